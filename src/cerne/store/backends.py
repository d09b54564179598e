"""The few things that SQLite and PostgreSQL do differently, and what a database's failure means for the operator."""

from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeAlias

import sqlalchemy as sa

from cerne.errors import ConfigError, StoreError
from cerne.lang.texts import say

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql, sqlite

Upsert: TypeAlias = "sqlite.Insert | postgresql.Insert"

WAIT_SECONDS = 10
LEAVING_SECONDS = 1  # the last connection of a store that has just closed may take a moment to go
CONNECTIONS = 20
VERSION_TABLE = "cerne_version"


class Backend(Protocol):
    name: str
    engine: sa.Engine
    """Its connections commit each statement by itself, until `begin` or `begin_snapshot` is sent."""
    begin: str
    begin_snapshot: str
    writers: int
    """How many transactions one process may have open."""

    def insert(self, table: sa.Table) -> Upsert: ...

    def adopt(self, connection: sa.Connection) -> None:
        """Refuse a database that cannot serve as a store, or else make it ready."""

    def lock(self, connection: sa.Connection, name: str) -> None: ...

    def scrub(self, connection: sa.Connection) -> None: ...

    def damage(self, connection: sa.Connection) -> list[str]:
        """What the database itself finds wrong with its files."""

    def close(self) -> None: ...


def path_of(location: str | Path) -> Path | None:
    """None for a PostgreSQL URL."""
    scheme, is_url, _ = str(location).partition("://")
    if not is_url:
        return Path(location).expanduser().absolute()
    if scheme.partition("+")[0] not in ("postgresql", "postgres"):
        raise ConfigError(f"A store is a file's path or a postgresql:// URL, not a {scheme}:// URL.")
    return None


class DamageError(StoreError):
    """Waiting will not help: the store must be restored."""


_LOCKED = say("is locked by another process. Nothing was changed; try again when it has finished.")
_FULL = say("has no room left on its disk. Nothing was changed; free some space.")
_READ_ONLY = say("cannot be written by this user.")
_DAMAGED = say("is damaged. It was left as it is; restore a backup.")
_FOREIGN = say("is not a Cerne store, or is damaged. It was left as it is; restore a backup.")
_MEANINGS = {
    "database is locked": _LOCKED,
    "lock timeout": _LOCKED,
    "QueuePool limit": say("is busy: all of this process's connections to it are in use."),
    "disk is full": _FULL,
    "No space left": _FULL,
    "disk I/O error": say("could not be read or written: its disk is full or failing. Nothing was changed."),
    "readonly database": _READ_ONLY,
    "read-only transaction": _READ_ONLY,
    "unable to open database": say("cannot be opened by this user, who must be able to write to it and to its folder."),
    "file is not a database": _FOREIGN,
    "malformed": _DAMAGED,
    "Could not decode to UTF-8": _DAMAGED,
    "invalid page in block": _DAMAGED,
}


def unreadable(what: str) -> DamageError:
    return DamageError("The store is damaged: a stored {what} cannot be read. Restore a backup.", what=what)


def explained(name: str, error: sa.exc.SQLAlchemyError) -> StoreError:
    # Only the driver's first line: the rest can quote a statement's values.
    cause = str(getattr(error, "orig", error)).partition("\n")[0]
    if cause.startswith(("connection ", "failed to resolve host")) or getattr(error, "connection_invalidated", False):
        return StoreError("The store {name} cannot be reached: {cause}", name=name, cause=cause)
    meaning = next(
        (meaning for sign, meaning in _MEANINGS.items() if sign in cause), say("failed: {cause}", cause=cause)
    )
    kind = DamageError if meaning in (_DAMAGED, _FOREIGN) else StoreError
    return kind(say("The store {name} {meaning}", name=name, meaning=meaning))
