"""A case's own row: whose it is, and how far it has got. Writers hold it after the conversation's row."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, TypeVar

import sqlalchemy as sa

from cerne.case import audit
from cerne.config.sections import Pace
from cerne.errors import InputError
from cerne.lang.reasons import Worded
from cerne.log.entries import REPOSITORY
from cerne.store import Store
from cerne.store.records import restore
from cerne.store.tables import cases, entries, notes
from cerne.text import wire

Action = Literal[
    "record",
    "learn",
    "repeat",
    "supersede",
    "overrule",
    "recall",
    "export",
    "expire",
    "erase",
    "rebuild",
    "take_over",
    "give_back",
    "change",
]
T = TypeVar("T")

MAX_USER_LENGTH = 512
_ROW = sa.select(cases).where(cases.c.id == sa.bindparam("key"))
_HELD_ROW = _ROW.with_for_update()
_SAVE = cases.update().where(cases.c.id == sa.bindparam("key"))
_SAVE_IF_SAME = _SAVE.where(cases.c.generation == sa.bindparam("same"), cases.c.revision == sa.bindparam("seen"))


@dataclass(frozen=True, slots=True)
class Subject:
    """Whose case it is: a user's, or that of a conversation which has no long-term memory."""

    id: str
    tenant: str
    user: str | None = None
    session: str | None = None
    is_personal: bool = False

    @property
    def has_vectors(self) -> bool:
        """A conversation's own case and a repository's are searched by words alone, so they need no embedder."""
        return self.is_personal and not (self.user or "").startswith(REPOSITORY)

    @classmethod
    def of_user(cls, store: Store, tenant: str, user: str) -> "Subject":
        if not isinstance(user, str) or not user.strip() or len(user) > MAX_USER_LENGTH:
            raise InputError("Memory needs a user id: a string of 1 to {limit} characters.", limit=MAX_USER_LENGTH)
        return cls(store.keyed_hash("memory", tenant, user), tenant, user, is_personal=True)


@dataclass(frozen=True, slots=True)
class Version:
    """One change to the notes. What the case held then follows from their `added_in` and `ended_in`."""

    number: int = 0
    maker: str = ""
    """A model's name, "operator", "edit" or "erasure"."""
    made_at: datetime | None = None
    notices: tuple[Worded, ...] = ()
    """What was refused in making it."""


@dataclass(slots=True)
class CaseState:
    """Stored as JSON. Turns are numbered from 1, in the order in which they were stored."""

    last_turn: int = 0
    read: int = 0
    """The model has been shown the turns up to this one. Each turn says for itself whether it is covered."""
    batch_ends: list[int] = field(default_factory=list)
    """The last turn of each batch that is due to be read."""
    unread_tokens: int = 0
    """Of the turns after the last batch, as the model would read them."""
    unread_weight: int = 0
    """Of the same turns, as calls carry them."""
    carrying_cost: float = 0
    """What calls have paid to carry them, in uncached tokens."""
    spent: int = 0
    """The estimated cost of the updates that conversations pay for from their accounts."""
    pace: Pace = "lazy"
    """As the last call asked."""
    last_added: int = 0
    """The last turn that came from no call."""
    edition: int = 0
    """Rises with every change that conversations under way must see at once."""
    last_entry: int = 0
    """Ids are never used twice."""
    language: str = "en"
    versions: list[Version] = field(default_factory=list)
    """The last few, the newest last."""
    drawn: list[str] = field(default_factory=list)
    """The keys of the passages of knowledge whose figures the agent gave, in any conversation."""

    @property
    def version(self) -> Version:
        return self.versions[-1] if self.versions else Version()


@dataclass(slots=True)
class CaseFile:
    subject: Subject
    generation: str
    revision: int
    state: CaseState

    @classmethod
    def blank(cls, subject: Subject) -> "CaseFile":
        """Stands for one that the store lacks, or that was not read."""
        return cls(subject, "", 0, CaseState())

    def start_over(self) -> None:
        """Tell every cache and running job, in any process, that text was removed."""
        self.generation = secrets.token_hex(8)


def load(store: Store, id: str) -> CaseFile | None:
    with store.read() as connection:
        row = connection.execute(_ROW, {"key": id}).first()
    return file_of(row) if row else None


def where(store: Store, *conditions: sa.ColumnElement[bool], limit: int | None = None) -> list[CaseFile]:
    query = sa.select(cases).where(*conditions).order_by(cases.c.user_id, cases.c.id).limit(limit)
    with store.read() as connection:
        return [file_of(row) for row in connection.execute(query)]


def hold(connection: sa.Connection, id: str) -> CaseFile | None:
    """Until the transaction ends, and at its next revision. `save` must follow any change."""
    if row := connection.execute(_HELD_ROW, {"key": id}).first():
        file = file_of(row)
        file.revision += 1
        return file
    return None


def hold_or_create(store: Store, connection: sa.Connection, subject: Subject) -> CaseFile:
    while (file := hold(connection, subject.id)) is None:
        whose = {"id": subject.id, "tenant": subject.tenant, "user_id": subject.user, "session": subject.session}
        blank = _values(CaseFile(subject, secrets.token_hex(8), 0, CaseState()))
        insert = store.insert(cases).values(is_personal=subject.is_personal, **whose, **blank)
        connection.execute(insert.on_conflict_do_nothing())
    return file


def save(connection: sa.Connection, file: CaseFile) -> None:
    connection.execute(_SAVE, {"key": file.subject.id} | _values(file))


def change(
    store: Store, connection: sa.Connection, seen: CaseFile, edit: Callable[[CaseFile], T]
) -> tuple[CaseFile, T]:
    """Edit, save and hold a case. If it has changed since it was `seen`, it is read and `edit` runs again."""
    state = replace(seen.state, batch_ends=list(seen.state.batch_ends), versions=list(seen.state.versions))
    if seen.revision:
        result = edit(file := replace(seen, revision=seen.revision + 1, state=state))
        expected = {"key": seen.subject.id, "same": seen.generation, "seen": seen.revision}
        if connection.execute(_SAVE_IF_SAME, expected | _values(file)).rowcount:
            return file, result
    result = edit(file := hold_or_create(store, connection, seen.subject))
    save(connection, file)
    return file, result


def drop_if_empty(connection: sa.Connection, id: str) -> None:
    """The row holds the user's id, which must not outlast their memory."""
    holds_any = sa.or_(*(sa.exists().where(table.c.case_id == id) for table in (entries, notes)))
    connection.execute(cases.delete().where(cases.c.id == id, ~holds_any))


def add_to_audit(
    store: Store, subject: Subject, action: Action, actor: str, items: Sequence[str] = (), count: int | None = None
) -> None:
    add_all_to_audit(store, subject, {(action, actor): items}, count)


def add_all_to_audit(
    store: Store, subject: Subject, done: Mapping[tuple[Action, str], Sequence[str]], count: int | None = None
) -> None:
    """By action and actor. Joins the caller's transaction, if any. Only what is done to a user's memory is audited."""
    rows = [
        audit.row(subject.tenant, subject.id, action, actor, items, len(items) if count is None else count)
        for (action, actor), items in done.items()
        if items or count is not None
    ]
    if rows and subject.is_personal:
        audit.write(store, rows)


def _values(file: CaseFile) -> dict[str, object]:
    return {"generation": file.generation, "revision": file.revision, "state": wire.dump_record(file.state)}


def file_of(row: sa.Row[Any]) -> CaseFile:
    subject = Subject(row.id, row.tenant, row.user_id, row.session, row.is_personal)
    return CaseFile(subject, row.generation, row.revision, restore(CaseState, row.state))
