"""Opening a store, and the transactions that every part shares."""

import hashlib
import secrets
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import sqlalchemy as sa

from cerne.errors import StoreError
from cerne.store.backends import Backend, Upsert, backend_for
from cerne.store.migrate import migrate
from cerne.store.tables.base import meta


class Store:
    """A migrated database. Every database failure leaves it as a StoreError."""

    def __init__(self, location: str | Path) -> None:
        self.backend: Backend = backend_for(str(location))
        self.closed = False
        self._open = threading.local()
        try:
            migrate(self)
            self._secret = self._load_secret()
        except StoreError:
            self.close()
            raise

    @property
    def name(self) -> str:
        """Where the store is, without any password."""
        return self.backend.name

    def read(self) -> AbstractContextManager[sa.Connection]:
        """A connection on which each statement sees the latest commit."""
        return self._connection(writing=False)

    def write(self) -> AbstractContextManager[sa.Connection]:
        """One transaction. Reads and writes that this thread opens inside it are part of it."""
        return self._connection(writing=True)

    def insert(self, table: sa.Table) -> Upsert:
        """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
        return self.backend.insert(table)

    def lock(self, connection: sa.Connection, name: str) -> None:
        """Inside `write`, keep every other process from holding `name` until this transaction ends."""
        self.backend.lock(connection, name)

    def keyed_hash(self, *parts: str | bytes) -> str:
        """128 bits that identify the parts in this store only."""
        digest = hashlib.blake2b(key=self._secret, digest_size=16)
        for part in parts:
            data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
            digest.update(len(data).to_bytes(8) + data)
        return digest.hexdigest()

    def scrub(self) -> None:
        """After an erasure has committed, remove its traces from the database's own files."""
        with self.read() as connection:
            self.backend.scrub(connection)

    def close(self) -> None:
        self.closed = True
        self.backend.close()

    @contextmanager
    def _connection(self, writing: bool) -> Iterator[sa.Connection]:
        if current := getattr(self._open, "transaction", None):
            yield current
            return
        if self.closed:
            raise StoreError(f"The store {self.name} is closed.")
        try:
            with self.backend.transaction() if writing else self.backend.connect() as connection:
                self._open.transaction = connection if writing else None
                try:
                    yield connection
                finally:
                    self._open.transaction = None
        except sa.exc.SQLAlchemyError as error:
            raise StoreError(f"The store {self.name} {_diagnose(error)}") from error

    def _load_secret(self) -> bytes:
        query = sa.select(meta.c.value).where(meta.c.key == "secret")
        with self.read() as connection:
            secret = connection.scalar(query)
        if secret is None:
            with self.write() as connection:
                fresh = self.insert(meta).values(key="secret", value=secrets.token_hex(32))
                connection.execute(fresh.on_conflict_do_nothing())
                secret = connection.scalar(query)
        return bytes.fromhex(str(secret))


_DIAGNOSES = {
    "locked": "is locked by another process. Nothing was changed; try again when it has finished.",
    "not a database": "is not a Cerne store, or is damaged. It was left as it is; restore a backup.",
    "malformed": "is damaged. It was left as it is; restore a backup.",
    "is full": "has no room left on its disk. Nothing was changed; free some space.",
    "readonly": "cannot be written by this user.",
}


def _diagnose(error: sa.exc.SQLAlchemyError) -> str:
    # Only the driver's first line: the rest can quote a statement's values.
    cause = str(getattr(error, "orig", error)).partition("\n")[0]
    return next((advice for sign, advice in _DIAGNOSES.items() if sign in cause), f"failed: {cause}")
