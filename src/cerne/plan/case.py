"""The case, as planning sees it: its notes up to a boundary, and the dialogue from there on."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass

from cerne.log.entries import Entry
from cerne.log.episode import Episode
from cerne.text import tokens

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
