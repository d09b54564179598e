"""The case, as planning sees it."""

from collections.abc import Callable
from dataclasses import dataclass

from cerne.log.epoch import Epoch
from cerne.offers import Offer

PREFIX = "case:"


@dataclass(frozen=True, slots=True)
class CaseInput:
    write: Callable[[str, int], str] = lambda language, room: ""
    """Its text in at most so many tokens. Empty if it has nothing to say, or too little room for what binds."""
    edition: int = 0
    covers: int = 0
    """It stands in for the messages before this position."""
    quoted: frozenset[str] = frozenset()
    """Except for those with these ids, whose own words still matter."""
    knows_more: bool = False
    """Whether it was fed anything from outside this conversation."""
    notices: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return f"{PREFIX}{self.edition}"

    def keys_in(self, epoch: Epoch, notes: list[Offer]) -> set[str]:
        """The editions that are in view."""
        return {key for key in (epoch.case, *(note.key for note in notes)) if key.startswith(PREFIX)}
