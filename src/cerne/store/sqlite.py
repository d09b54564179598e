"""A store in one file."""

import os
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from cerne.errors import NotFoundError, StoreError
from cerne.store import backends
from cerne.store.backends import CONNECTIONS, LEAVING_SECONDS, VERSION_TABLE, Upsert

SIDE_FILES = ("-wal", "-shm", "-journal")
_FINDINGS = 10


class Sqlite:
    begin, begin_snapshot = "BEGIN IMMEDIATE", "BEGIN"
    writers = 1  # SQLite waits for its lock by sleeping and polling; a process's own threads queue faster outside

    def __init__(self, location: str, *, as_is: bool) -> None:
        # Threads cannot share SQLite's own in-memory database, so a private file stands in for it.
        self._scratch = tempfile.TemporaryDirectory(prefix="cerne-") if location == ":memory:" else None
        self.path = Path(self._scratch.name, "cerne.db") if self._scratch else Path(location).expanduser().absolute()
        self.name = str(self.path)
        try:
            self._find_file(as_is)
        except OSError as error:
            raise StoreError(
                "The store {name} cannot be opened or created: {strerror}.", name=self.name, strerror=error.strerror
            ) from None
        self.engine = sa.create_engine(
            "sqlite://",
            creator=self._open,
            poolclass=sa.QueuePool,
            pool_size=CONNECTIONS,
            max_overflow=0,
            pool_use_lifo=True,
            hide_parameters=True,
        )

    def insert(self, table: sa.Table) -> Upsert:
        return insert(table)

    def adopt(self, connection: sa.Connection) -> None:
        names = connection.exec_driver_sql("SELECT name FROM sqlite_master").scalars().all()
        if names and VERSION_TABLE not in names:
            raise StoreError(
                "{name} is another program's database. It was left as it is; choose another path.", name=self.name
            )
        # SQLite does not wait its turn for this statement, and processes that start together all send it.
        deadline = time.monotonic() + backends.WAIT_SECONDS
        while True:
            try:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL").close()
                return
            except sa.exc.OperationalError as error:
                if "locked" not in str(error.orig) or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def lock(self, connection: sa.Connection, name: str) -> None:
        """A SQLite transaction already excludes every other writer."""

    def scrub(self, connection: sa.Connection) -> None:
        # secure_delete has zeroed the pages; their older images are still in the write-ahead log.
        deadline = time.monotonic() + backends.WAIT_SECONDS
        while connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
            if time.monotonic() > deadline:
                raise StoreError(
                    "The data is erased, but a reader keeps old pages in {name}-wal. Erase again.", name=self.name
                )
            time.sleep(0.01)  # a checkpoint does not wait for another one

    def damage(self, connection: sa.Connection) -> list[str]:
        found: list[str] = list(connection.exec_driver_sql(f"PRAGMA integrity_check({_FINDINGS})").scalars())
        return [line for text in found for line in text.splitlines() if line != "ok" and not line.startswith("***")]

    def close(self) -> None:
        self.engine.pool.dispose()
        if self._scratch:
            self._scratch.cleanup()

    def _find_file(self, as_is: bool) -> None:
        if self.path.is_dir():
            raise StoreError(
                "{name} is a folder. A store is a file, such as {what}.", name=self.name, what=self.path / "cerne.db"
            )
        if self.path.exists():
            # A reader of a write-ahead log leaves side files, which would then keep the store's owner from writing.
            if not (as_is or os.access(self.path, os.W_OK)):
                raise StoreError("The store {name} cannot be written by this user.", name=self.name)
        elif as_is:
            raise NotFoundError("There is no store at {name}.", name=self.name)
        else:  # only for a new file: closing any descriptor of an open database drops this process's locks on it
            self.path.parent.mkdir(parents=True, exist_ok=True)
            os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))

    def _open(self) -> sqlite3.Connection:
        wait = backends.WAIT_SECONDS
        connection = sqlite3.connect(self.path, timeout=wait, isolation_level=None, check_same_thread=False)
        for pragma in ("synchronous=NORMAL", "foreign_keys=ON", "secure_delete=ON", "journal_size_limit=67108864"):
            connection.execute(f"PRAGMA {pragma}")
        return connection


def is_in_use(path: Path) -> bool:
    """Whether any connection has this database open."""
    try:
        with closing(sqlite3.connect(path, timeout=LEAVING_SECONDS, isolation_level=None)) as connection:
            connection.execute("PRAGMA locking_mode=EXCLUSIVE")
            connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        return "locked" in str(error)
    return False
