"""A case in the store. Writers hold its row, after the conversation's and the memory owner's."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from cerne import wire
from cerne.case.state import CaseTurn, CaseVersion, Progress
from cerne.clock import moment
from cerne.memory.owners import Owner
from cerne.store import Store
from cerne.store.records import restore
from cerne.store.tables.cases import cases, turns, versions

KEPT_VERSIONS = 20
_ROW = sa.select(cases).where(cases.c.id == sa.bindparam("key"))


@dataclass(frozen=True, slots=True)
class Subject:
    """Whose case it is: a user's, or that of a conversation which has no long-term memory."""

    id: str
    tenant: str
    user: str | None = None
    session: str | None = None
    owner: Owner | None = None

    @classmethod
    def of_user(cls, owner: Owner) -> "Subject":
        return cls(owner.id, owner.tenant, owner.user, None, owner)


@dataclass(slots=True)
class CaseRow:
    subject: Subject
    generation: str
    case: CaseVersion
    progress: Progress
    due_at: float | None = None
    lease: str | None = None
    attempts: int = 0
    error: str | None = None


def load(store: Store, id: str) -> CaseRow | None:
    return next(iter(_rows(store, _ROW, {"key": id})), None)


def where(store: Store, *conditions: sa.ColumnElement[bool], limit: int | None = None) -> list[CaseRow]:
    query = sa.select(cases).where(*conditions).order_by(cases.c.user_id, cases.c.id)
    return _rows(store, query.limit(limit), {})


def hold(store: Store, subject: Subject) -> CaseRow | None:
    """Inside a transaction."""
    return next(iter(_rows(store, _ROW.with_for_update(), {"key": subject.id})), None)


def hold_or_create(store: Store, connection: sa.Connection, subject: Subject) -> CaseRow:
    if subject.owner:
        subject.owner.advance(connection, 0)
    if row := hold(store, subject):
        return row
    row = CaseRow(subject, secrets.token_hex(8), CaseVersion(), Progress())
    whose = {"id": subject.id, "tenant": subject.tenant, "user_id": subject.user, "session": subject.session}
    connection.execute(
        cases.insert(), whose | {"owner" if subject.owner else "conversation": subject.id} | _values(row)
    )
    return row


def save(connection: sa.Connection, row: CaseRow) -> None:
    connection.execute(cases.update().where(cases.c.id == row.subject.id), _values(row))


def add_version(connection: sa.Connection, row: CaseRow, case: CaseVersion, maker: str) -> None:
    row.case = replace(case, number=row.case.number + 1, maker=maker, made_at=moment())
    id, number = row.subject.id, row.case.number
    connection.execute(versions.insert(), {"case_id": id, "number": number, "body": wire.dump_record(row.case)})
    connection.execute(versions.delete().where(versions.c.case_id == id, versions.c.number <= number - KEPT_VERSIONS))


def overtake(row: CaseRow) -> None:
    """Void any update under way, and make conversations show the case anew."""
    row.generation = secrets.token_hex(8)
    row.progress.edition += 1


def versions_of(store: Store, id: str) -> list[CaseVersion]:
    query = sa.select(versions.c.body).where(versions.c.case_id == id).order_by(versions.c.number)
    with store.read() as connection:
        return [restore(CaseVersion, body) for body in connection.scalars(query)]


def turns_of(store: Store, id: str, after: int = 0, through: int | None = None) -> list[CaseTurn]:
    query = sa.select(turns.c.body).where(turns.c.case_id == id, turns.c.number > after).order_by(turns.c.number)
    query = query if through is None else query.where(turns.c.number <= through)
    with store.read() as connection:
        return [restore(CaseTurn, body) for body in connection.scalars(query)]


def add_turns(connection: sa.Connection, id: str, said: Sequence[CaseTurn]) -> None:
    if said:
        connection.execute(turns.insert(), [{"case_id": id, "number": t.number, "body": wire.dump(t)} for t in said])


def drop_turns(connection: sa.Connection, id: str, through: int) -> None:
    connection.execute(turns.delete().where(turns.c.case_id == id, turns.c.number <= through))


def _values(row: CaseRow) -> dict[str, object]:
    promises = sum(entry.kind == "promise" and entry.status == "open" for entry in row.case.entries)
    plain = {name: getattr(row, name) for name in ("generation", "due_at", "lease", "attempts", "error")}
    return plain | {"body": wire.dump_record(row.case), "progress": wire.dump(row.progress), "promises": promises}


def _rows(store: Store, query: sa.Executable, values: dict[str, str]) -> list[CaseRow]:
    with store.read() as connection:
        found = connection.execute(query, values).all()
    return [
        CaseRow(
            Subject(r.id, r.tenant, r.user_id, r.session, r.owner and Owner(store, r.tenant, r.user_id, r.owner)),
            r.generation,
            restore(CaseVersion, r.body),
            restore(Progress, r.progress),
            *(r.due_at, r.lease, r.attempts, r.error),
        )
        for r in found
    ]
