"""The few things that SQLite and PostgreSQL do differently."""

from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeAlias

import sqlalchemy as sa

from cerne.errors import ConfigError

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
