"""The few things that SQLite and PostgreSQL do differently."""

import os
import sqlite3
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeAlias

import sqlalchemy as sa

from cerne.errors import ConfigError, StoreError

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql, sqlite

Upsert: TypeAlias = "sqlite.Insert | postgresql.Insert"

WAIT_SECONDS = 10
POOL_SIZE = 10


class Backend(Protocol):
    name: str
    engine: sa.Engine

    def connect(self) -> AbstractContextManager[sa.Connection]: ...
    def transaction(self) -> AbstractContextManager[sa.Connection]: ...
    def insert(self, table: sa.Table) -> Upsert: ...
    def lock(self, connection: sa.Connection, name: str) -> None: ...
    def scrub(self, connection: sa.Connection) -> None: ...
    def close(self) -> None: ...


def backend_for(location: str) -> Backend:
    scheme, is_url, _ = location.partition("://")
    if not is_url:
        return Sqlite(location)
    if scheme.partition("+")[0] in ("postgresql", "postgres"):
        return Postgres(location)
    raise ConfigError(f"A store is a file's path or a postgresql:// URL, not a {scheme}:// URL.")


class Sqlite:
    def __init__(self, location: str) -> None:
        # Threads cannot share SQLite's own in-memory database, so a private file stands in for it.
        self._scratch = tempfile.TemporaryDirectory(prefix="cerne-") if location == ":memory:" else None
        self.path = Path(self._scratch.name, "cerne.db") if self._scratch else Path(location).expanduser().absolute()
        self.name = str(self.path)
        self._create_private_file()
        self._writer = threading.Lock()
        self.engine = sa.create_engine(
            "sqlite://",
            creator=self._open,
            poolclass=sa.QueuePool,
            pool_size=POOL_SIZE,
            pool_use_lifo=True,
            hide_parameters=True,
        )

    def connect(self) -> sa.Connection:
        return self.engine.connect()

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        # SQLite waits for a lock by sleeping and polling; this process's own threads queue faster here.
        if not self._writer.acquire(timeout=6 * WAIT_SECONDS):
            raise StoreError(f"The store {self.name} is locked by a long write in this process.")
        try:
            with self.engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        finally:
            self._writer.release()

    def insert(self, table: sa.Table) -> Upsert:
        from sqlalchemy.dialects.sqlite import insert

        return insert(table)

    def lock(self, connection: sa.Connection, name: str) -> None:
        """A SQLite transaction already excludes every other writer."""

    def scrub(self, connection: sa.Connection) -> None:
        # secure_delete has zeroed the pages; their older images are still in the write-ahead log.
        if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
            raise StoreError(f"The data is erased, but a reader keeps old pages in {self.name}-wal. Erase again.")

    def close(self) -> None:
        self.engine.dispose()
        if self._scratch:
            self._scratch.cleanup()

    def _create_private_file(self) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # Closing any descriptor of an open database would drop this process's locks on it.
            if not self.path.exists():
                os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
        except OSError as error:
            raise StoreError(f"The store {self.name} cannot be created: {error.strerror}.") from None

    def _open(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")
        return connection


class Postgres:
    def __init__(self, location: str) -> None:
        try:
            url = sa.make_url(location).set(drivername="postgresql+psycopg")
            self.engine = sa.create_engine(
                url,
                pool_size=POOL_SIZE,
                max_overflow=POOL_SIZE,
                pool_timeout=WAIT_SECONDS,
                pool_pre_ping=True,
                hide_parameters=True,
                isolation_level="AUTOCOMMIT",
                connect_args={"connect_timeout": WAIT_SECONDS},
            )
        except ImportError:
            raise ConfigError.missing_extra("postgres", "A PostgreSQL store") from None
        except (sa.exc.ArgumentError, ValueError):
            raise ConfigError("The store's URL should look like postgresql://user:password@host:5432/name.") from None
        self.name = url.set(drivername="postgresql", query={}).render_as_string(hide_password=True)

    def connect(self) -> sa.Connection:
        return self.engine.connect()

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        with self.engine.connect() as connection:
            connection.execution_options(isolation_level="READ COMMITTED")
            with connection.begin():
                yield connection

    def insert(self, table: sa.Table) -> Upsert:
        from sqlalchemy.dialects.postgresql import insert

        return insert(table)

    def lock(self, connection: sa.Connection, name: str) -> None:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtextextended(name, 0))))

    def scrub(self, connection: sa.Connection) -> None:
        """Dead rows go with the server's own vacuum; its WAL and backups are the operator's to expire."""

    def close(self) -> None:
        self.engine.dispose()
