"""Whose memory a row is. Every write starts by advancing the owner's row, which makes writers take turns."""

import secrets
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import sqlalchemy as sa

from cerne.errors import InputError
from cerne.memory.results import Action
from cerne.store import Store
from cerne.store.tables.conversations import conversations
from cerne.store.tables.memory import audit, episodes, erasures, owners, statements
from cerne.text.folding import fold

MAX_USER_LENGTH = 512
_AUDITED_IDS = 200
_MARKS_AT_ONCE = 500
_AUDIT = audit.insert()
_ERASED = sa.select(erasures.c.mark, erasures.c.at).where(
    erasures.c.owner == sa.bindparam("owner"), erasures.c.mark.in_(sa.bindparam("marks", expanding=True))
)
_ADVANCE = (
    owners.update()
    .where(owners.c.id == sa.bindparam("owner"))
    .values(version=owners.c.version + sa.bindparam("by"))
    .returning(owners.c.version, owners.c.generation)
)


class OvertakenError(Exception):
    """Text was erased while a job was working on it, so the job's result must not be stored."""


@dataclass(frozen=True, slots=True)
class Owner:
    store: Store
    tenant: str
    user: str
    id: str

    @classmethod
    def of(cls, store: Store, tenant: str, user: str) -> "Owner":
        if not isinstance(user, str) or not user.strip() or len(user) > MAX_USER_LENGTH:
            raise InputError(f"Memory needs a user id: a string of 1 to {MAX_USER_LENGTH} characters.")
        return cls(store, tenant, user, store.keyed_hash("memory", tenant, user))

    def advance(self, connection: sa.Connection, by: int = 1, *, generation: str | None = None) -> int:
        """Hold the owner until the transaction ends, and return the last of `by` new version numbers.

        A job passes the generation at which it read its episodes. Without one, a new owner is created.
        """
        while not (row := connection.execute(_ADVANCE, {"owner": self.id, "by": by}).first()) and not generation:
            fresh = {"generation": secrets.token_hex(8), "version": 0, "statements_version": 0}
            create = self.store.insert(owners).values(id=self.id, tenant=self.tenant, user_id=self.user, **fresh)
            connection.execute(create.on_conflict_do_nothing())
        if not row or generation not in (None, row.generation):
            raise OvertakenError
        return int(row.version)

    def generation(self, connection: sa.Connection) -> str:
        found: str | None = connection.scalar(sa.select(owners.c.generation).where(owners.c.id == self.id))
        if found is None:
            raise OvertakenError
        return found

    def drop_if_empty(self, connection: sa.Connection) -> None:
        """The row holds the user's id, which must not outlast their memory."""
        held = [sa.exists().where(table.c.owner == self.id) for table in (episodes, statements)]
        connection.execute(owners.delete().where(owners.c.id == self.id, ~sa.or_(*held)))

    def statements_changed(self, connection: sa.Connection) -> None:
        connection.execute(owners.update().where(owners.c.id == self.id).values(statements_version=owners.c.version))

    def start_over(self, connection: sa.Connection) -> None:
        """Tell every cache and every running job, in any process, that text was removed."""
        connection.execute(owners.update().where(owners.c.id == self.id).values(generation=secrets.token_hex(8)))

    def mark(self, *texts: str) -> str:
        """Recognises the texts again, whatever their case, accents and spacing, without keeping them."""
        return self.store.keyed_hash(self.id, *(" ".join(fold(text).split()) for text in texts))

    def bury(self, connection: sa.Connection, marks: Iterable[str]) -> None:
        now = time.time()
        if rows := [{"owner": self.id, "mark": mark, "at": now} for mark in set(marks)]:
            insert = self.store.insert(erasures)
            connection.execute(insert.on_conflict_do_update(index_elements=["owner", "mark"], set_={"at": now}), rows)

    def buried(self, connection: sa.Connection, marks: Iterable[str]) -> dict[str, float]:
        """Those of the marks that were erased, and when."""
        found: dict[str, float] = {}
        remaining = iter(marks)
        while some := list(islice(remaining, _MARKS_AT_ONCE)):
            found.update((mark, at) for mark, at in connection.execute(_ERASED, {"owner": self.id, "marks": some}))
        return found

    def audit(self, action: Action, actor: str, items: Sequence[str] = (), count: int | None = None) -> None:
        """Joins the caller's transaction, if there is one. Nothing is written about no items."""
        if count is None and not items:
            return
        row = {
            "id": f"{time.time_ns():016x}{secrets.token_hex(4)}",
            "tenant": self.tenant,
            "owner": self.id,
            "at": time.time(),
            "action": action,
            "actor": actor,
            "count": len(items) if count is None else count,
            "items": " ".join(items[:_AUDITED_IDS]),
        }
        with self.store.write() as connection:
            connection.execute(_AUDIT, row)


def owners_where(store: Store, *conditions: sa.ColumnElement[bool]) -> list[Owner]:
    query = sa.select(owners.c.tenant, owners.c.user_id, owners.c.id).where(*conditions).order_by(owners.c.user_id)
    with store.read() as connection:
        return [Owner(store, *row) for row in connection.execute(query)]


def tenants_holding(store: Store, user: str) -> list[str]:
    """In memory or in the log, across the whole store. Only for its operator, never for a tenant."""
    query = sa.union(*(sa.select(each.c.tenant).where(each.c.user_id == user) for each in (owners, conversations)))
    with store.read() as connection:
        return sorted({tenant.partition("/")[0] for tenant in connection.scalars(query)})
