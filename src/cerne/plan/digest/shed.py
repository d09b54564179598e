"""How much of each line fits. Lines go from the old end, so a value is never shown without its later change."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from cerne.plan.digest.standing import Standing
from cerne.plan.digest.transcript import Exchange, Kind, Quote
from cerne.text import tokens
from cerne.text.values import GAP
from cerne.tools.use.reads import command_of, shows_file

Group = list[tuple[Quote, int]]
"""Lines that stay or go together, each with the tokens that it may take."""

LONG, WHOLE = 2000, 10**7
SHORT: dict[Kind, int] = {
    "user": 100, "answer": 200, "reply": 60, "remark": 40,
    "action": 180, "edit": 90, "plan": 30, "lookup": 60,
}  # fmt: skip
REPLY_TOKENS, LOOKUP_TOKENS = 200, 100
IN_PLAY_TOKENS, RUN_TOKENS, REPORT_TOKENS = 450, 250, 120
TASK_TOKENS, COMMAND_TOKENS = 300, 100
LINE_OVERHEAD = 4  # its speaker and its line break
RECENT_REQUESTS = 30
BARE_ANSWER_WORDS = 4
TYPED_LENGTH = 1000  # characters
REQUEST_SHARE, ACTION_SHARE, RECENT_SHARE = 0.5, 0.3, 0.3  # of the room
IN_PLAY_SHARE, REPORT_SHARE, PLAN_SHARE, COMMAND_SHARE = 0.6, 0.3, 0.7, 0.3  # of what is left of it


@dataclass(frozen=True, slots=True)
class Priorities:
    """The lines that have a reason to stay longer, each list with the first to keep last."""

    rules: Sequence[Sequence[Quote]] = ()
    """Each with the later lines that touch it."""
    plans: Sequence[Quote] = ()
    standing: Standing = field(default_factory=dict)
    in_play: Sequence[Quote] = ()
    in_hand: Sequence[Exchange] = ()
    """The exchanges since the conversation last paused."""


@dataclass
class Kept:
    room: int
    texts: dict[Quote, str] = field(default_factory=dict)
    _limits: dict[Quote, int] = field(default_factory=dict)
    _sizes: dict[Quote, int] = field(default_factory=dict)

    def take(self, groups: Iterable[Group], share: float | None = None) -> bool:
        """Take groups until one does not fit, so that what stays is the newest. Returns whether all did."""
        allowed = self.room if share is None else min(self.room, int(share))
        for group in groups:
            texts = {line: (limit, line.text(limit)) for line, limit in group if limit > self._limits.get(line, -1)}
            sizes = {line: tokens.count(" ".join([t, *line.marks])) + LINE_OVERHEAD for line, (_, t) in texts.items()}
            cost = sum(size - self._sizes.get(line, 0) for line, size in sizes.items())
            if cost > allowed:
                return False
            allowed, self.room = allowed - cost, self.room - cost
            self._sizes |= sizes
            for line, (limit, text) in texts.items():
                self._limits[line], self.texts[line] = limit, text
        return True

    def has(self, line: Quote) -> bool:
        return line in self.texts


def for_chat(
    exchanges: Sequence[Exchange], first: Priorities, room: int, most: int, rule_room: int
) -> dict[Quote, str]:
    """Everything, if it fits in `most`. Else the user's words and the actions, and then replies while `room` lasts."""
    newest, whole = exchanges[::-1], Kept(most)
    if whole.take(_all_of(exchange, WHOLE) for exchange in newest):
        return whole.texts
    kept = Kept(most)
    kept.take((_short(lines) for lines in reversed(first.rules)), rule_room)
    for line in reversed(first.in_play):
        kept.take([[(line, IN_PLAY_TOKENS)]], IN_PLAY_SHARE * min(room, kept.room))
    kept.take(_in_hand(first.in_hand[::-1]), RECENT_SHARE * room)
    kept.take(_as_typed(line) for line in _each(newest, "user", "answer", "action", "edit", "plan"))
    said = [line for line in _each(newest, "user") if kept.has(line)]
    kept.take([(line.asked, 0)] for line in said if line.asked and _is_bare_answer(line))
    kept.take([(line, 4 * SHORT["user"])] for line in said)
    kept.room -= most - room
    kept.take(_all_of(exchange, REPLY_TOKENS) for exchange in newest)
    kept.take([(line, LONG)] for line in _each(newest, "user", "reply") if kept.has(line))
    return kept.texts


def for_agent(exchanges: Sequence[Exchange], first: Priorities, room: int, rule_room: int) -> dict[Quote, str]:
    """An agent goes on from where its work stands, its requests, the commands that it ran and its edits."""
    kept, newest = Kept(room), exchanges[::-1]
    actions = [_short([line]) for line in _each(newest, "action")]
    kept.take((_short(lines) for lines in reversed(first.rules)), min(rule_room, ACTION_SHARE * room))
    kept.take([[(line, min(TASK_TOKENS, room // 8)) for line in first.standing if not line.record]])
    kept.take(map(_with_reply, _each(newest, "user", "answer")[:RECENT_REQUESTS]), REQUEST_SHARE * room)
    kept.take([(line, min(RUN_TOKENS, room // 6))] for line in first.standing if line.record and line.kind != "plan")
    for line in reversed([line for line in first.standing if line.kind == "plan"]):
        kept.take([[(line, min(LONG, int(PLAN_SHARE * kept.room)))]])
    for line in reversed(first.plans):
        kept.take([[*_with_reply(line), (line, min(LONG, int(0.9 * kept.room)))]])
    kept.take(actions, ACTION_SHARE * room)
    kept.take(([(line, REPLY_TOKENS)] for line in _each(newest, "user") if kept.has(line)), REPORT_SHARE * kept.room)
    kept.take(([(line, REPORT_TOKENS)] for line in _each(newest, "reply")), REPORT_SHARE * kept.room)
    kept.take(([(line, COMMAND_TOKENS)] for line in _last_commands(newest)), COMMAND_SHARE * kept.room)
    kept.take(([(line, IN_PLAY_TOKENS)] for line in _last_edits(newest)), IN_PLAY_SHARE * kept.room)
    for line in reversed(first.in_play):
        kept.take([[(line, IN_PLAY_TOKENS)]], IN_PLAY_SHARE * kept.room)
    kept.take(actions)
    kept.take(_in_hand(newest), RECENT_SHARE * room)
    kept.take(map(_with_reply, _each(newest, "user", "answer")))
    kept.take(_short([line]) for line in _each(newest, "lookup", "remark", "reply") if not _is_listed(line))
    for line in _last_edits(newest):
        kept.take([[(line, IN_PLAY_TOKENS)]])
    for limit in (REPLY_TOKENS, LONG):
        kept.take([(line, limit)] for line in _each(newest, "user", "reply", "remark", "action") if kept.has(line))
    for line in _each(newest, "lookup"):
        kept.take([[(line, IN_PLAY_TOKENS)]])
    return kept.texts


def _all_of(exchange: Exchange, limit: int) -> Group:
    """Of a lookup, only as much as is not bulky."""
    limits = {"lookup": LOOKUP_TOKENS, "action": SHORT["action"]}
    return [(line, limits.get(line.kind, limit)) for line in exchange.lines]


def _in_hand(newest: Sequence[Exchange]) -> Iterator[Group]:
    """The agent is likely still at work on what it last said and looked up."""
    for exchange in newest:
        said = _short(exchange.of_kind("user", "answer", "action"))
        yield [*said, *((line, REPLY_TOKENS) for line in exchange.of_kind("reply"))]
        yield from ([(line, IN_PLAY_TOKENS)] for line in _each([exchange], "lookup"))


def _last_edits(newest: Sequence[Exchange]) -> Iterator[Quote]:
    """The newest edit of each file, and then the others that need no cut: pieces of those would tell nothing."""
    edits, files = _each(newest, "edit"), set[str]()
    for line in edits:
        if line.record and not files.issuperset(line.record.written):
            files.update(line.record.written)
            yield line
    yield from (line for line in edits if line.record and GAP not in line.record.called(IN_PLAY_TOKENS))


def _last_commands(newest: Sequence[Exchange]) -> Iterator[Quote]:
    """The last run of each command that does more than read. They show what was done, and how it is done here."""
    seen: set[str | None] = {None}
    for line in _each(newest, "lookup"):
        if line.record and not line.record.read and (command := command_of(line.record.call)) not in seen:
            seen.add(command)
            yield line


def _is_listed(line: Quote) -> bool:
    """The read of a file is quoted without its text, so it adds little to the list of files."""
    return bool(line.record and line.record.read and shows_file(line.record.call))


def _is_bare_answer(line: Quote) -> bool:
    """A "yes" or a "14h" means nothing without its question."""
    return bool(line.asked and line.asked.question) and len(line.words.split(maxsplit=9)) <= BARE_ANSWER_WORDS


def _with_reply(line: Quote) -> Group:
    """Without the reply that it answered, a "do it all" would seem to answer whatever is quoted before it."""
    if line.asked and line.is_answer:
        return [(line.asked, REPORT_TOKENS), *_short([line])]
    return [(line.asked, 0), *_short([line])] if line.asked and line.asked.question else _short([line])


def _as_typed(line: Quote) -> Group:
    """A change may be anywhere in a message, so one of a length that people type is not cut to keep an older one."""
    return [(line, WHOLE)] if line.kind == "user" and len(line.words) <= TYPED_LENGTH else _short([line])


def _short(lines: Iterable[Quote]) -> Group:
    return [(line, SHORT[line.kind]) for line in lines]


def _each(newest: Sequence[Exchange], *kinds: Kind) -> list[Quote]:
    return [line for exchange in newest for line in reversed(exchange.lines) if line.kind in kinds]
