"""What a case is made of. These are stored as JSON, so their keys keep their names."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal

from cerne.lang.reasons import Worded

Kind = Literal["person", "detail", "rule", "matter", "promise", "awaited", "next"]
Status = Literal["open", "done", "withdrawn"]
Author = Literal["model", "operator"]

MAX_TEXT, MAX_NAME = 700, 60  # characters
OUTSIDE = ""
"""The conversation of a turn that did not come through a call, such as a person's reply after a hand-off."""


@dataclass(frozen=True, slots=True)
class CaseEntry:
    id: str
    kind: Kind
    text: str
    about: str = ""
    """Whom it concerns, by name. Empty for the user."""
    status: Status = "open"
    due: date | None = None
    sources: tuple[str, ...] = ()
    """The ids of the turns that bear it out, as the log and memory know them."""
    at: datetime | None = None
    """When the last of those was said."""
    by: Author = "model"
    is_doubted: bool = False
    """The model tried to change it, with values that could not be checked. So it may be out of date."""

    @property
    def binds(self) -> bool:
        """Whether it must stay until someone closes it."""
        return self.status == "open" and (self.kind in ("promise", "rule") or self.by == "operator")


@dataclass(frozen=True, slots=True)
class CaseVersion:
    number: int = 0
    entries: tuple[CaseEntry, ...] = ()
    maker: str = ""
    """The model's name, or "operator"."""
    made_at: datetime | None = None
    language: str = "en"
    last_id: int = 0
    """Ids are never used twice."""
    notices: tuple[Worded, ...] = ()
    """What was rejected or left out in making it."""

    @property
    def promised_in(self) -> set[str]:
        """The turns behind promises not kept. A user holds the agent to its very words, so those stay quoted."""
        unkept = (entry for entry in self.entries if entry.kind == "promise" and entry.status != "done")
        return {id for entry in unkept for id in entry.sources}


@dataclass(frozen=True, slots=True)
class CaseTurn:
    """A message as the model that keeps the case reads it."""

    id: str
    role: str
    text: str
    at: datetime | None = None
    """Where the user was. None if nobody saw it sent."""
    speaker: str = ""
    conversation: str = OUTSIDE
    position: int = 0
    is_whole: bool = True
    number: int = 0


@dataclass(slots=True)
class Progress:
    """How far a case was fed, and how far its model has read."""

    fed: int = 0
    read: int = 0
    ends: list[int] = field(default_factory=list)
    """The last turn of each batch that is complete and not yet read."""
    weight: int = 0
    """Of the batch that is still filling, as it counts towards an update."""
    size: int = 0
    """Of that batch, in the prompt."""
    fed_to: dict[str, int] = field(default_factory=dict)
    """For each recent conversation, the position that follows its last turn."""
    read_to: dict[str, tuple[int, str]] = field(default_factory=dict)
    """For each recent conversation, the position and the id of the last turn that was read."""
    outside: int = 0
    """The last turn that came from no call."""
    doubted: list[str] = field(default_factory=list)
    """The turns that a rejected entry cited. The case does not stand in for them."""
    edition: int = 0
    """Rises with every change that a conversation under way must see at once."""
