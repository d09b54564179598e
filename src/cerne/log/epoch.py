"""The fixed layer, and an epoch: every edit to what was already sent, made at once and then replayed unchanged."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from cerne.lang.reasons import Worded
from cerne.log.offers import Offer


@dataclass(frozen=True, slots=True)
class Edit:
    position: int
    reason: Worded
    text: str | None = None
    """What stands in the message's place. None removes it."""
    note: str = ""
    """Said before a message that otherwise stays as it is."""


@dataclass(frozen=True, slots=True)
class ToolSelection:
    """Which tools the model is given."""

    loaded: tuple[str, ...] | None = None
    """The caller's tools that are sent whole. None means all."""
    own: tuple[str, ...] = ()
    native: bool = False
    """Whether the provider's own deferral holds the rest."""
    kinds: str = ""
    subjects: str = ""
    """Of the knowledge, as its tool lists them."""
    is_in_repository: bool = False
    """Whether a correction may be saved for every repository."""

    def has(self, name: str) -> bool:
        return self.loaded is None or name in self.loaded


@dataclass(frozen=True)
class Epoch:
    """The default is the state before any edit: the whole history, as each message was first sent."""

    id: str = ""
    number: int = 0
    start: int = 0
    """How long the path was when it began. Offers on earlier messages are gone."""
    cut: int = 0
    """Messages before this position are in the digest."""
    kept: tuple[int, ...] = ()
    """Positions before the cut that stay in view, because they are required."""
    digest: str = ""
    digested_at: int = 0
    """The position of the newest user message when the cut last moved."""
    topics: tuple[str, ...] = ()
    quoted: tuple[int, ...] = ()
    """The positions of the messages that the digest gives whole."""
    quoted_turns: tuple[int, ...] = ()
    """The same for the case's turns from other conversations, by their numbers."""
    lacks_replies: bool = False
    """Whether the digest quotes the user's words without the agent's replies to them."""
    notes_shown: tuple[str, ...] = ()
    """The ids of the case's notes that open the digest."""
    case_version: int = 0
    case_edition: int = 0
    """Both as they were when the digest was written."""
    memory_tokens: int = 0
    """How much of the digest is from outside this conversation."""
    language: str = "en"
    edits: tuple[Edit, ...] = ()
    bare: int = 0
    """Messages before this position are sent without their thinking, for good."""
    tools: ToolSelection = ToolSelection()
    offers: tuple[Offer, ...] = ()
    """What was retrieved for the turn in hand, placed at `offers_at`."""
    offers_at: int = -1
    notices: tuple[Worded, ...] = ()

    def changed(self, **fields: Any) -> "Epoch":
        return replace(self, id=f"{self.id}+", **fields)

    def without_digest(self) -> "Epoch":
        return replace(
            self, digest="", quoted=(), quoted_turns=(), lacks_replies=False, notes_shown=(), memory_tokens=0
        )

    def edits_like(self, other: "Epoch") -> bool:
        """Whether both make the same of the history and the tools. Offers and thinking are not compared."""
        return all(getattr(self, name) == getattr(other, name) for name in ("cut", "kept", "digest", "edits", "tools"))

    @cached_property
    def edit_at(self) -> dict[int, Edit]:
        return {edit.position: edit for edit in self.edits}


@dataclass(frozen=True, slots=True)
class Part:
    name: str
    tokens: int
    text: str = ""


@dataclass(frozen=True)
class Fixed:
    """Stored once for a conversation, with only the names and sizes of the tools."""

    id: str
    system: Part
    files: tuple[Part, ...] = ()
    tools: tuple[Part, ...] = ()
    skills: str = ""
    """The list of skills that the skill tool shows, if there are any."""

    @cached_property
    def tokens(self) -> int:
        return self.system.tokens + sum(file.tokens for file in self.files)
