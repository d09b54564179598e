"""What the doctor found, worded when it is shown, and the transcript under examination."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal
from unicodedata import is_normalized, normalize

from cerne.config.sections import PruneRule
from cerne.diagnose.transcript import Transcript
from cerne.dialects.decoder import Decoder
from cerne.dialects.request import Request
from cerne.lang import FALLBACK
from cerne.lang.texts import catalogue, filled, number
from cerne.log.messages import Call, Message, Usage
from cerne.plan.profiles import Profile
from cerne.text.values import clip


@dataclass(frozen=True, slots=True)
class DoctorFinding:
    code: str
    turns: tuple[int, ...]
    """The turns that show it. Each message of the user's begins a turn, counted from 1."""
    messages: tuple[int, ...]
    """The same places as indexes into `Transcript.messages`, which tell more in an agent's one long turn."""
    numbers: Mapping[str, float]
    quotes: Mapping[str, str]
    """Words from the conversation. They are users' text, and so is a `detail` that holds them."""
    read_by: str | None = None
    """The model that found it. Its quotes are then `said`, `evidence`, and the model's own `why`."""

    @property
    def kind(self) -> Literal["measure", "sign"]:
        """A measure says how much is sent. A sign suggests that something went wrong, and is not proof."""
        return "sign" if catalogue(FALLBACK, self.code)["kind"] == "sign" else "measure"

    def title(self, language: str = FALLBACK) -> str:
        return self._text("title", language)

    def detail(self, language: str = FALLBACK) -> str:
        return self._text("detail", language)

    def remedy(self, language: str = FALLBACK) -> str:
        return self._text("remedy", language)

    def to_dict(self, language: str = FALLBACK) -> dict[str, Any]:
        texts = {part: self._text(part, language) for part in ("title", "detail", "remedy")}
        places = {"turns": list(self.turns), "messages": list(self.messages)}
        return {**asdict(self), **places, "kind": self.kind, **texts}

    def _text(self, part: str, language: str) -> str:
        numbers = {name: number(value, language) for name, value in self.numbers.items()}
        section = "review" if self.read_by and part == "detail" else self.code
        return filled(catalogue(language, section)[part], {**numbers, **self.quotes}, language).strip()


@dataclass(frozen=True, slots=True)
class DoctorReview:
    findings: list[DoctorFinding]
    read_by: str | None = None
    """The model that read the conversation. None when the doctor only counted."""
    discarded: int = 0
    """Findings of the model's whose quotes were not where it said."""
    parts: int = 1
    usage: Usage = field(default_factory=Usage)
    """What the model's reading took, as its provider reported."""

    def caveat(self, language: str = FALLBACK) -> str:
        """What the signs, or their absence, are worth."""
        return _notice("with_model" if self.read_by else "without_model", language, model=self.read_by)

    def notices(self, language: str = FALLBACK) -> list[str]:
        """What limited the model's reading of this conversation."""
        counts = {"discarded": self.discarded, "in_parts": self.parts if self.parts > 1 else 0}
        return [_notice(name, language, count=count) for name, count in counts.items() if count]


def _notice(name: str, language: str, **values: object) -> str:
    return filled(catalogue(language, "review")[name], values, language)


Findings = Iterator[DoctorFinding]

LONGEST_QUOTE = 120


@dataclass(frozen=True, slots=True)
class Load:
    """The size of one call, in the model's tokens."""

    position: int
    total: int
    history: int
    tools: int


@dataclass(frozen=True)
class Checkup:
    transcript: Transcript
    profile: Profile
    prune_rules: Mapping[str, PruneRule]

    def finding(self, code: str, positions: Iterable[int], **values: float | str) -> DoctorFinding:
        last = len(self.messages) - 1
        places = tuple(sorted({min(position, last) for position in positions}))
        turns = tuple(sorted({self.transcript.turns[place] for place in places}))
        numbers = {name: value for name, value in values.items() if not isinstance(value, str)}
        quotes = {name: clip(value, LONGEST_QUOTE) for name, value in values.items() if isinstance(value, str)}
        return DoctorFinding(code, turns, places, numbers, quotes)

    @cached_property
    def messages(self) -> list[Message]:
        """With each accent joined to its letter, however the keyboard sent it."""
        return [
            each if is_normalized("NFC", each.text) else replace(each, text=normalize("NFC", each.text))
            for each in self.transcript.messages
        ]

    @cached_property
    def system(self) -> str:
        return normalize("NFC", self.transcript.whole.system)

    @cached_property
    def replies(self) -> dict[int, Message]:
        """The agent's messages, by position."""
        return {position: message for position, message in enumerate(self.messages) if message.role == "assistant"}

    @cached_property
    def answered(self) -> dict[int, Call]:
        """The call that each tool result answers, by the result's position."""
        calls: dict[str, Call] = {}
        answered = {}
        for position, message in enumerate(self.messages):
            calls |= {call.id: call for call in message.calls}
            if message.answers in calls:
                answered[position] = calls[message.answers]
        return answered

    @cached_property
    def tokens_before(self) -> list[int]:
        """The tokens of all the messages before each position, and of them all at the end."""
        return [0, *accumulate(message.tokens for message in self.transcript.messages)]

    @cached_property
    def logged(self) -> list[tuple[int, Request]]:
        """The requests that were really sent, with their positions, when the source has them."""
        decoder = Decoder()
        return [(call.position, decoder.decode(call.request)) for call in self.transcript.logged]

    @cached_property
    def is_managed(self) -> bool:
        """Whether Cerne chose what was sent, so that the waste in the client's history never reached the model."""
        return any(not report.shadow for report in self.transcript.reports)

    @cached_property
    def loads(self) -> list[Load]:
        if self.transcript.reports:
            return self._reported_loads()
        if self.logged:
            return [self._load(at, sent, sum(each.tokens for each in sent.messages)) for at, sent in self.logged]
        return [self._load(at, self.transcript.whole, self.tokens_before[at]) for at in self.transcript.call_positions]

    def _load(self, position: int, request: Request, history: int) -> Load:
        system, tools, history = (
            round(size * self.profile.token_ratio) for size in (request.system_tokens, request.toolset.tokens, history)
        )
        usage = self.transcript.usages[position] if position < len(self.messages) else None
        return Load(position, usage.input if usage else system + tools + history, history, tools)

    def _reported_loads(self) -> list[Load]:
        """Calls are lined up with replies from the end, since Cerne may have joined a conversation under way."""
        reports = [report for report in self.transcript.reports if not report.hidden_round]
        loads = []
        for position, report in zip(reversed(self.transcript.call_positions), reversed(reports), strict=False):
            sent = report.before if report.shadow else report.after
            history = sent.get("messages", 0) + sent.get("tool_results", 0)
            loads.append(Load(position, sum(sent.values()), history, sent.get("tools", 0)))
        return loads[::-1]


def percent(part: float, whole: float) -> int:
    return round(100 * part / whole) if whole else 0
