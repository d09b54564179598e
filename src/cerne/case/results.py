"""What `engine.cases` and `engine.memory` return. Both show the same notes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal

from cerne.case.file import Action, CaseFile, Version
from cerne.case.note import Author, Authority, Kind, Note, Status
from cerne.case.text import written
from cerne.log.erasure import ErasedItem
from cerne.text import wire
from cerne.text.blocks import indented
from cerne.text.dates import moment

NOTE = "note"
"""The attribute of a fact that has none."""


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
    """The ids of the turns that bear it out."""
    at: datetime | None = None
    """When the last of those was said."""
    by: Author = "model"
    is_doubted: bool = False
    """The model tried to change it, with values that could not be checked. So it may be out of date."""
    until: date | None = None
    """The last day on which it holds."""
    attribute: str = ""
    fields: dict[str, str] = field(default_factory=dict, hash=False)
    """A matter's."""

    @classmethod
    def of(cls, note: Note) -> "CaseEntry":
        said = (note.entry, note.kind, note.text, note.about, note.status, note.due)
        return cls(
            *said, note.sources, note.at, note.by, note.is_doubted, note.until, note.attribute, dict(note.fields)
        )

    def is_still(self, read: "CaseEntry | str") -> bool:
        """Whether it is as it was read. A bare text vouches only for the wording."""
        if isinstance(read, str):
            return read.strip() in (self.line(), self.text, f"{self.about}: {self.text}")
        return (self.text, self.status, self.due) == (read.text, read.status, read.due)

    def line(self) -> str:
        marks = [self.status, f"due {self.due}" if self.due else "", f"until {self.until}" if self.until else ""]
        marks += ["doubtful"] * self.is_doubted + ["found by rules"] * (self.by == "rules")
        said = f"{self.about}: {self.text}" if self.about else self.text
        return f"{self.id} {self.kind} ({', '.join(filter(None, marks))}) {indented(said)}"


@dataclass(frozen=True, slots=True)
class Case:
    key: str
    """Names it in this store, also when it has neither a user nor a session."""
    user: str | None
    session: str | None
    version: int
    maker: str
    """A model's name, "operator", "edit" or "erasure". Empty before the first update."""
    updated_at: datetime | None
    language: str
    entries: tuple[CaseEntry, ...]
    text: str
    unread: int
    """Turns that wait for the next update."""
    error: str | None
    """Why the last update failed, if it did."""
    notices: tuple[str, ...]
    lapsed: tuple[CaseEntry, ...] = ()
    """Entries whose last day has passed. No model sees them."""

    @classmethod
    def of(cls, file: CaseFile, version: Version, notes: Sequence[Note], error: str | None) -> "Case":
        subject, state = file.subject, file.state
        whose, made = (subject.id, subject.user, subject.session), (version.number, version.maker, version.made_at)
        content = (state.language, tuple(map(CaseEntry.of, notes)), written(notes, state.language))
        return cls(*whose, *made, *content, state.last_turn - state.read, error, version.notices)

    def listing(self) -> str:
        """One entry to a line, after the id by which it is corrected."""
        return "\n".join(entry.line() for entry in self.entries)

    def to_dict(self) -> wire.Json:
        """Plain JSON values."""
        plain: wire.Json = wire.load(wire.dump(self))
        return plain


@dataclass(frozen=True, slots=True)
class Promise:
    key: str
    user: str | None
    session: str | None
    entry: CaseEntry


@dataclass(frozen=True, slots=True)
class Briefing:
    text: str
    """For the person who takes over: the case, and then the last messages."""
    case: Case
    is_current: bool
    """False if the model could not read the newest turns. They are quoted instead."""


@dataclass(frozen=True, slots=True)
class Fact:
    """One of the user's details or standing instructions, over the time that it held."""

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
    status: Literal["current", "replaced", "withdrawn", "overruled", "lapsed"] = "current"
    """An overruled one never held, because a higher authority had said otherwise."""
    replaced_by: str | None = None
    pinned: bool = False
    """The operator set it, so the user cannot change it until it is released."""
    by: Author = "model"
    entry: str = ""
    """Its id in the case."""
    is_doubted: bool = False
    """As in the case: it may be out of date."""

    @classmethod
    def of(cls, note: Note) -> "Fact":
        start = note.at or note.stored_at
        lapses_at = datetime.combine(note.until + timedelta(1), time(), start.tzinfo or UTC) if note.until else None
        has_lapsed = note.fate == "current" and lapses_at is not None and lapses_at <= moment()
        return cls(
            id=note.id,
            kind="instruction" if note.kind == "rule" else "fact",
            attribute=note.attribute or ("rule" if note.kind == "rule" else NOTE),
            value=note.value,
            text=note.text,
            quote=note.quote or note.text,
            single=note.is_single,
            authority=note.authority,
            speaker=note.about if note.is_speakers else "",
            sources=note.sources,
            valid_from=start,
            learned_at=note.stored_at,
            confirmed_at=note.confirmed_at or start,
            valid_until=(note.ended_at or start) if note.fate != "current" else lapses_at,
            status="lapsed" if has_lapsed else note.fate,
            replaced_by=note.replaced_by,
            pinned=note.is_pinned,
            by=note.by,
            entry=note.entry,
            is_doubted=note.is_doubted,
        )

    @property
    def caveats(self) -> list[str]:
        return ["doubtful"] * self.is_doubted + ["found by rules"] * (self.by == "rules")


@dataclass(frozen=True, slots=True)
class Recalled:
    id: str
    kind: Literal["episode", "fact", "instruction", "case"]
    text: str
    at: datetime
    relevance: float


@dataclass(frozen=True, slots=True)
class Recall:
    text: str = ""
    """Ready for a prompt, and empty when nothing is relevant."""
    items: tuple[Recalled, ...] = ()
    """The notes and then the turns, each with the best first."""
    tokens: int = 0
    notices: tuple[str, ...] = ()
    """Fallbacks that happened, such as searching by words alone."""


@dataclass(frozen=True, slots=True)
class Counts:
    """How many turns, and how many notes, were erased or imported."""

    episodes: int = 0
    statements: int = 0


@dataclass(frozen=True, slots=True)
class Erasure(Counts):
    """What was erased or, in a dry run, what would be. It is false if that is nothing."""

    items: tuple[ErasedItem, ...] = ()
    dry_run: bool = False

    def __bool__(self) -> bool:
        return bool(self.episodes or self.statements or self.items)


@dataclass(frozen=True, slots=True)
class AuditRecord:
    at: datetime
    action: Action
    actor: str
    user: str | None
    """None once the user has been forgotten."""
    count: int
    items: tuple[str, ...]
    """Ids of notes and turns. For a "change" outside users' memory, the operation and what it was done to."""
    key: str | None = None
    """The name of the Cerne key that it was done with."""


@dataclass(frozen=True, slots=True)
class FailingJob:
    user: str
    """Or the session of a case that has no user. Empty for phrasings."""
    stage: str
    attempts: int
    error: str
    queued_at: datetime
    is_parked: bool
    """Whether it waits for `retry`, as against being tried again by itself."""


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
    """How long the oldest job has been due."""
    duplicate_rate: float
    """The share of the facts stated that repeated a known one."""
    contradiction_rate: float
    """The share of the facts stated that have ended or were overruled."""
