"""Choosing how much of each line fits. `choose` spends the room on what is shed last, first."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from cerne import tokens
from cerne.plan.digest.transcript import Exchange, Kind, Quote

Wish = list[tuple[Quote, int]]
"""Lines that stay or go together, each with the tokens that it may take."""

WHOLE = 2000
SHORT: dict[Kind, int] = {
    "user": 100, "answer": 200, "reply": 0, "remark": 40,
    "action": 180, "edit": 90, "plan": 30, "lookup": 60,
}  # fmt: skip
LONGER = (60, 200, WHOLE)
IN_PLAY_TOKENS, RUN_TOKENS, REPORT_TOKENS = 450, 250, 120
LINE_OVERHEAD = 4  # its speaker and its line break
RECENT_REQUESTS = 30
MIN_DETAILS = 200  # tokens; in a small digest too, who the user is comes before their last questions
REQUEST_SHARE, ACTION_SHARE, RECENT_SHARE, DETAIL_SHARE = 0.5, 0.3, 0.3, 0.25  # of the room
IN_PLAY_SHARE, REPORT_SHARE = 0.6, 0.3  # of what is left of it


@dataclass(frozen=True, slots=True)
class Priorities:
    """The lines that a rule gave a reason to keep longer, each list with the first to keep last."""

    whole: Sequence[Quote] = ()
    runs: Sequence[Quote] = ()
    in_play: Sequence[Quote] = ()
    details: Sequence[Quote] = ()
    is_agent: bool = False


@dataclass
class Kept:
    room: int
    texts: dict[Quote, str] = field(default_factory=dict)
    _limits: dict[Quote, int] = field(default_factory=dict)
    _sizes: dict[Quote, int] = field(default_factory=dict)

    def take(self, wishes: Iterable[Wish], share: float | None = None) -> None:
        """Grant wishes until one does not fit, so that what stays is the newest, and hides no later change."""
        allowed = self.room if share is None else min(self.room, int(share))
        for wish in wishes:
            texts = {line: (limit, line.text(limit)) for line, limit in wish if limit > self._limits.get(line, -1)}
            sizes = {line: tokens.count(" ".join([t, *line.marks])) + LINE_OVERHEAD for line, (_, t) in texts.items()}
            cost = sum(size - self._sizes.get(line, 0) for line, size in sizes.items())
            if cost > allowed:
                return
            allowed, self.room = allowed - cost, self.room - cost
            self._sizes |= sizes
            for line, (limit, text) in texts.items():
                self._limits[line], self.texts[line] = limit, text

    def has(self, line: Quote) -> bool:
        return line in self.texts


def choose(exchanges: Sequence[Exchange], first: Priorities, room: int) -> dict[Quote, str]:
    kept, newest = Kept(room), exchanges[::-1]
    actions = [_short([line]) for line in _each(newest, "action")]
    if first.is_agent:
        kept.take(map(_with_question, _each(newest, "user", "answer")[:RECENT_REQUESTS]), REQUEST_SHARE * room)
    for line in reversed(first.whole):
        kept.take([[*_with_question(line), (line, min(WHOLE, int(0.9 * kept.room)))]])
    kept.take([(line, min(RUN_TOKENS, room // 6))] for line in first.runs)
    kept.take(actions, ACTION_SHARE * room)
    if first.is_agent:
        kept.take(([(line, REPORT_TOKENS)] for line in _each(newest, "reply")), REPORT_SHARE * kept.room)
    kept.take(([(line, IN_PLAY_TOKENS)] for line in _last_edits(newest)), IN_PLAY_SHARE * kept.room)
    for line in reversed(first.in_play):
        kept.take([[(line, IN_PLAY_TOKENS)]], IN_PLAY_SHARE * kept.room)
    kept.take(map(_with_question, reversed(first.details)), max(DETAIL_SHARE * room, MIN_DETAILS))
    kept.take(actions)
    kept.take(_recent(newest), RECENT_SHARE * room)
    kept.take(_talk(exchange) for exchange in newest if not exchange.is_small_talk)
    if first.is_agent:
        kept.take(_short([line]) for line in _each(newest, "edit", "lookup", "remark"))
    _fill(kept, newest)
    return kept.texts


def _fill(kept: Kept, exchanges: Sequence[Exchange]) -> None:
    """Use the room that is left: on what was said, and then on what was looked up."""
    told = [exchange for exchange in exchanges if any(map(kept.has, exchange.of_kind("user", "reply")))]
    said = [line for line in _each(told, "user", "reply") if kept.has(line)]
    kept.take([(line, 4 * SHORT["user"])] for line in said if line.kind == "user")
    kept.take([(line, LONGER[0])] for line in said)
    kept.take(_short([line]) for line in _each(told, "action", "edit", "lookup", "remark"))
    kept.take(map(_talk, exchanges))  # small talk, as far back as everything else reaches
    for limit in LONGER[1:]:
        kept.take(
            [(line, limit)] for line in _each(told, "user", "reply", "remark", "action", "edit") if kept.has(line)
        )
    for line in _each(told, "lookup"):
        kept.take([[(line, IN_PLAY_TOKENS)]])


def _recent(newest: Sequence[Exchange]) -> Iterator[Wish]:
    """The agent is likely still at work on what it last said and looked up, so that stays longer."""
    for exchange in newest:
        yield [*_talk(exchange), *((line, LONGER[1]) for line in exchange.of_kind("reply"))]
        yield from ([(line, IN_PLAY_TOKENS)] for line in _each([exchange], "lookup"))


def _last_edits(newest: Sequence[Exchange]) -> Iterator[Quote]:
    """The newest edit of each file, and then the others."""
    edits, files = _each(newest, "edit"), set[str]()
    for line in edits:
        if line.record and not files.issuperset(line.record.written):
            files.update(line.record.written)
            yield line
    yield from edits


def _talk(exchange: Exchange) -> Wish:
    question = [exchange.question] if exchange.question else []
    return _short([*question, *exchange.of_kind("user", "reply", "answer")])


def _with_question(line: Quote) -> Wish:
    return _short([line.asked, line] if line.asked and line.asked.question else [line])


def _short(lines: Iterable[Quote]) -> Wish:
    return [(line, SHORT[line.kind]) for line in lines]


def _each(newest: Sequence[Exchange], *kinds: Kind) -> list[Quote]:
    return [line for exchange in newest for line in reversed(exchange.lines) if line.kind in kinds]
