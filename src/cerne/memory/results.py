"""What memory returns."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from cerne.log.losses import ErasedItem

Authority = Literal["inferred", "user", "operator"]
Action = Literal["record", "learn", "repeat", "supersede", "overrule", "recall", "export", "expire", "erase", "rebuild"]


@dataclass(frozen=True, slots=True)
class Fact:
    """One value of one attribute, or one standing instruction, over the time that it held."""

    id: str
    kind: Literal["fact", "instruction"]
    attribute: str
    value: str
    text: str
    """States this one alone, in the user's language."""
    quote: str
    """The sentence that it came from."""
    single: bool
    """Whether a new value of the attribute replaces it."""
    authority: Authority
    speaker: str
    """Whom it is about, when several named people share the user id. Otherwise empty."""
    sources: tuple[str, ...]
    """The ids of the turns that stated it."""
    valid_from: datetime
    learned_at: datetime
    confirmed_at: datetime
    """When it was last stated."""
    valid_until: datetime | None = None
    status: Literal["current", "replaced", "withdrawn", "overruled"] = "current"
    """An overruled one never held, because a higher authority had said otherwise."""
    replaced_by: str | None = None
    pinned: bool = False
    """The operator set it, so the user cannot change it until it is released."""


@dataclass(frozen=True, slots=True)
class Recalled:
    id: str
    kind: Literal["episode", "fact", "instruction"]
    text: str
    at: datetime
    relevance: float


@dataclass(frozen=True, slots=True)
class Recall:
    text: str = ""
    """Ready for a prompt, and empty when nothing is relevant."""
    items: tuple[Recalled, ...] = ()
    """The facts and then the turns, each with the best first."""
    tokens: int = 0
    notices: tuple[str, ...] = ()
    """Fallbacks that happened, such as searching by words alone."""


@dataclass(frozen=True, slots=True)
class Counts:
    """How much was erased, expired or imported."""

    episodes: int = 0
    statements: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.episodes + other.episodes, self.statements + other.statements)


@dataclass(frozen=True, slots=True, eq=False)
class Erasure(Counts):
    """What was erased or, in a dry run, what would be. It is false if that is nothing."""

    items: tuple[ErasedItem, ...] = ()
    dry_run: bool = False

    def __bool__(self) -> bool:
        return bool(self.episodes or self.statements or self.items)

    def __eq__(self, other: object) -> bool:
        """As the plain counts that it extends."""
        return isinstance(other, Counts) and (self.episodes, self.statements) == (other.episodes, other.statements)

    def __hash__(self) -> int:
        return hash((self.episodes, self.statements))


@dataclass(frozen=True, slots=True)
class AuditRecord:
    at: datetime
    action: Action
    actor: str
    user: str | None
    """None once the user has been forgotten."""
    count: int
    items: tuple[str, ...]
    """Ids of facts and turns."""


@dataclass(frozen=True, slots=True)
class ParkedJob:
    user: str
    stage: str
    attempts: int
    error: str
    queued_at: datetime


@dataclass(frozen=True, slots=True)
class Stats:
    users: int
    episodes: int
    facts: int
    instructions: int
    unembedded: int
    """Turns that have no vector from the configured embedder, and so are found by their words alone."""
    queued: int
    failing: int
    """Queued jobs that have failed and will be tried again."""
    parked: int
    lag_seconds: float
    """The age of the oldest queued job."""
    duplicate_rate: float
    """The share of statements that repeated a known fact."""
    contradiction_rate: float
    """The share of statements that ended a fact or were overruled."""
