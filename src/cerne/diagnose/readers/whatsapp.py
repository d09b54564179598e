"""Chats exported from WhatsApp, on Android and iOS, or copied from WhatsApp Web."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import groupby

from cerne.diagnose.readers.records import read_times
from cerne.diagnose.transcript import TimedMessage, Transcript
from cerne.dialects import CHAT
from cerne.errors import InputError
from cerne.lang.phrases import DOCTOR
from cerne.text.dates import DateOrder
from cerne.text.folding import fold

_LEAD = 2  # cues by which one speaker must lead to be taken for the agent
_MARKS = "\u200e\u200f\u202a\u202c\u2068\u2069\ufeff"
_UNMARKED = str.maketrans("\u202f\xa0", "  ", _MARKS)
_DATE = r"(?P<date>\d{1,4}[/.-]\d{1,2}[/.-]\d{2,4})"
_HALF_DAY = r"(?:\s?[^\W\d]{1,5}(?:[.\s-]{1,2}[^\W\d]{1,9})?\.?)?"  # such as "p. m." or "da tarde"
_TIME = rf"(?P<time>(?:[^\W\d]{{1,5}}\s)?\d{{1,2}}[:.h]\d\d(?:[:.]\d\d)?{_HALF_DAY})"
_GAP = r"(?P<gap>,?\s{1,2})"
_LAYOUTS = [
    re.compile(rf"[{_MARKS}\s]*+{layout}\s++")
    for layout in (
        rf"(?P<ios>\[)?{_DATE}{_GAP}{_TIME}(?(ios)\]|\s++[-–])",
        rf"{_DATE}{_GAP}{_TIME}:",  # old iOS
        rf"\[{_TIME}{_GAP}{_DATE}\]",  # copied from WhatsApp Web
    )
]
_SPEAKER = re.compile(r"([^:\n\"“]{1,80}):(?:\s|$)")


@dataclass
class _Bubble:
    line: int
    stamp: str
    speaker: str
    lines: list[str]

    @property
    def text(self) -> str:
        return DOCTOR.whatsapp_edited.regex.sub("", "\n".join(self.lines)).translate(_UNMARKED).strip()


def is_export(text: str) -> bool:
    return _layout(text) is not None


def _layout(text: str) -> re.Pattern[str] | None:
    """That of the first stamp, so that a stamp of another kind, pasted into a message, stays text.

    A few lines of title may come first, when a chat was pasted into a document.
    """
    lines = text.lstrip()[:4000].split("\n")[:8]
    return next((layout for line in lines for layout in _LAYOUTS if layout.match(line)), None)


def read(text: str, agent: str | None, dates: DateOrder | None) -> Transcript:
    bubbles = [bubble for bubble in _bubbles(text) if bubble.speaker and bubble.text]
    if not bubbles:
        raise InputError("the chat has no messages.")
    stamps, places = [bubble.stamp for bubble in bubbles], [f"line {bubble.line}" for bubble in bubbles]
    is_day_first = DOCTOR.day_first_export.regex.search(fold(text)) or DOCTOR.day_first_stamp.regex.fullmatch(stamps[0])
    times = read_times(stamps, places, dates, "dmy" if is_day_first else None)
    speakers = list(dict.fromkeys(bubble.speaker for bubble in bubbles))
    chosen = _named(agent, speakers) if agent else _likely_agent(bubbles, speakers)
    entries = []
    for is_agent, run in groupby(zip(bubbles, times, strict=True), lambda pair: pair[0].speaker == chosen):
        burst, moments = zip(*run, strict=True)
        named = len(speakers) > 2 and not is_agent
        said = "\n".join(f"{bubble.speaker}: {bubble.text}" if named else bubble.text for bubble in burst)
        # The wait for a reply runs from the user's last bubble to the agent's first.
        entries.append(
            TimedMessage(CHAT.assistant(said), moments[0]) if is_agent else TimedMessage(CHAT.user(said), moments[-1])
        )
    notices = [] if agent else [f"{chosen} was taken to be the agent. Pass --agent NAME if that is wrong."]
    return replace(Transcript.of_entries("", CHAT, entries), notices=notices)


def _bubbles(text: str) -> list[_Bubble]:
    bubbles: list[_Bubble] = []
    layout = _layout(text) or _LAYOUTS[0]
    for number, line in enumerate(text.split("\n"), 1):
        if start := layout.match(line):
            rest = line[start.end() :]
            named = _SPEAKER.match(rest)
            said = rest[named.end() :] if named else ""
            # Android's own notices have no speaker. iOS gives them one, and a direction mark.
            is_notice = said.startswith("\u200e") and DOCTOR.whatsapp_notice.regex.search(fold(said))
            speaker = named[1].translate(_UNMARKED).strip("~ ") if named and not is_notice else ""
            stamp = "".join(start.group("date", "gap", "time")).translate(_UNMARKED)
            bubbles.append(_Bubble(number, stamp, speaker, [said.rstrip()]))
        elif bubbles:
            bubbles[-1].lines.append(line.rstrip())
    return bubbles


def _named(agent: str, speakers: list[str]) -> str:
    wanted = fold(agent.strip())
    matches = [name for name in speakers if fold(name) == wanted] or [name for name in speakers if wanted in fold(name)]
    if len(matches) != 1:
        raise InputError(f"--agent {agent!r} must name one of its speakers: {_listed(speakers)}.")
    return matches[0]


def _likely_agent(bubbles: list[_Bubble], speakers: list[str]) -> str:
    cues = Counter({name: _LEAD * bool(DOCTOR.business.whole.search(fold(name))) for name in speakers})
    for bubble in bubbles:
        said = fold(bubble.text)
        cues[bubble.speaker] += bool(DOCTOR.agent_says.whole.search(said)) - bool(
            DOCTOR.customer_says.whole.search(said)
        )
    (leader, most), *others = cues.most_common(2)
    if not others or most - others[0][1] < _LEAD:
        raise InputError(f"it does not show who the agent is. Pass --agent with one of: {_listed(speakers)}.")
    return leader


def _listed(speakers: list[str]) -> str:
    return ", ".join(map(repr, speakers[:10]))
