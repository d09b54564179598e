"""What `engine.cases` returns."""

from dataclasses import dataclass
from datetime import datetime

from cerne import wire
from cerne.case.rows import CaseRow
from cerne.case.state import CaseEntry, CaseVersion
from cerne.case.text import written


@dataclass(frozen=True, slots=True)
class Case:
    key: str
    """Names it in this store, also when it has neither a user nor a session."""
    user: str | None
    session: str | None
    version: int
    maker: str
    """A model's name, "operator" or "erasure". Empty before the first update."""
    updated_at: datetime | None
    language: str
    entries: tuple[CaseEntry, ...]
    text: str
    unread: int
    """Turns that wait for the next update."""
    error: str | None
    """Why the last update failed, if it did."""
    notices: tuple[str, ...]

    @classmethod
    def of(cls, row: CaseRow, version: CaseVersion | None = None) -> "Case":
        subject, case = row.subject, version or row.case
        whose = (subject.id, subject.user, subject.session)
        content = (case.language, case.entries, written(case.entries, case.language))
        unread = row.progress.fed - row.progress.read
        return cls(*whose, case.number, case.maker, case.made_at, *content, unread, row.error, case.notices)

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
