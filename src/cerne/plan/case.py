"""The case as planning sees it: its notes up to a boundary, and from there the dialogue, each message with its time."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass

from cerne.log.entries import Entry
from cerne.log.episode import Episode
from cerne.log.messages import Message
from cerne.text import tokens
from cerne.tools.use.reads import Rules
from cerne.tools.use.records import ToolUse, with_calls

PREFIX = "case:"
LONG_TOKENS = 500
"""A user's message of this size is pasted text, which no case holds."""


@dataclass(frozen=True, slots=True)
class CaseText:
    text: str = ""
    shown: tuple[str, ...] = ()
    """The ids of its notes."""
    left_out: int = 0


@dataclass(frozen=True, slots=True)
class CaseInput:
    write: Callable[[str, int, float | None], CaseText]
    """Its text in a language and at most so many tokens, given the time of the oldest quote that goes with it."""
    outside: Callable[[int], Sequence[Episode]]
    """The turns after this number that are not from this conversation."""
    topics: Callable[[], tuple[str, ...]]
    covered: Container[str]
    """The ids of the turns that its notes stand in for."""
    numbers: Mapping[str, int]
    """Each turn's, by its id."""
    version: int
    edition: int
    knows_more: bool
    """Whether it holds anything that this conversation's own messages do not."""
    notices: Callable[[], Sequence[str]]
    spent: int = 0
    """What its updates have cost, of those that a conversation pays for."""
    ended: Callable[[Episode], Sequence[str]] = lambda turn: ()
    """What a turn stated that no longer holds."""

    def covers(self, entry: Entry, *, can_recall: bool) -> bool:
        """A call is covered with its result. Long pasted text stays until the model can ask for it."""
        is_pasted = entry.message.role == "user" and entry.message.tokens >= LONG_TOKENS
        return entry.id in self.covered and (can_recall or not is_pasted)

    def covers_turn(self, turn: Episode, *, can_recall: bool) -> bool:
        """The same, for what was said in another conversation."""
        if turn.id not in self.covered:
            return False
        is_long = turn.role == "user" and len(turn.text) >= LONG_TOKENS  # most are too short to be worth counting
        return can_recall or not (is_long and tokens.count(turn.text) >= LONG_TOKENS)

    def first_turn_in(self, entries: Sequence[Entry]) -> int | None:
        return next((self.numbers[entry.id] for entry in entries if entry.id in self.numbers), None)


def times_of(entries: Sequence[Entry]) -> list[float | None]:
    """None where nobody saw it sent: the log's own time is no guide for a history that came all at once."""
    times: list[float | None] = []
    is_live = True
    for entry in reversed(entries):
        if entry.form.is_aside:
            times.append(entry.at)
        elif entry.message.role == "assistant":
            call = entry.parent.form.sent if entry.parent else None
            is_live = call is not None
            times.append(call.at if call else None)
        else:
            times.append(entry.at if is_live else None)
    return times[::-1]


def said_from(path: Sequence[Entry], start: int, rules: Rules) -> list[tuple[Entry, Message | ToolUse]]:
    """The client's messages from `start` on, with each result as the record of its call."""
    first = next((at for at in range(min(start, len(path)) - 1, -1, -1) if path[at].message.role == "assistant"), 0)
    pairs = zip(path[first:], with_calls((entry.message for entry in path[first:]), rules), strict=True)
    return [(e, said) for e, said in pairs if e.position >= start and not (e.hidden or e.is_out)]
