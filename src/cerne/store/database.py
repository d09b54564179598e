"""Opening a store, and the transactions that every part shares."""

import hashlib
import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Self

import sqlalchemy as sa

from cerne.errors import StoreError
from cerne.store import backends
from cerne.store.backends import Backend, DamageError, Upsert, explained, path_of
from cerne.store.migrate import bring_up_to_date, known_revision, refuse_if_migrated, require_current, revisions
from cerne.store.tables import meta

_FORMER_NAMES = "former names"


class _Held(threading.local):
    connection: sa.Connection | None = None
    in_transaction = False


class Store:
    """A migrated database. Every database failure leaves it as a StoreError.

    With `as_is`, the store must exist in this release's format, and opening it changes nothing.

    The pool cannot deadlock. A thread holds one connection at most, however it nests its reads and writes, and
    transactions, which wait for each other, never take the connections that readers need.
    """

    def __init__(self, location: str | Path, *, as_is: bool = False) -> None:
        self.backend: Backend = backend_for(str(location), as_is=as_is)
        self.closed = False
        self._held = _Held()
        self._writers = threading.BoundedSemaphore(self.backend.writers)
        self._format: str | None = None
        try:
            self._check_format(as_is=as_is)
            self._format = revisions()[-1]
            self._secret = self._load_secret()
            self._former = self._load_former_names()
        except BaseException:
            self.close()
            raise

    @property
    def name(self) -> str:
        """Where the store is, without any password."""
        return self.backend.name

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A connection on which each statement sees the latest commit."""
        outer = self._held.connection
        if outer is None and self.closed:
            raise StoreError("The store {name} is closed.", name=self.name)
        try:
            with self.backend.engine.connect() if outer is None else nullcontext(outer) as connection:
                self._held.connection = connection
                yield connection
        except sa.exc.SQLAlchemyError as error:
            raise explained(self.name, error) from error
        finally:
            self._held.connection = outer
            if self.closed:  # by another thread, while this one had a connection
                self.backend.engine.pool.dispose()

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """One transaction. Reads and writes that this thread opens inside it are part of it."""
        is_outermost = not self._held.in_transaction
        turn = self._turn_to_write() if self._held.connection is None else nullcontext()
        with turn, self._transaction(self.backend.begin) as connection:
            if is_outermost and self._format:
                refuse_if_migrated(self.backend, connection, self._format)
            yield connection

    def snapshot(self) -> AbstractContextManager[sa.Connection]:
        """A connection on which every statement sees the same moment. Writers do not wait for it."""
        return self._transaction(self.backend.begin_snapshot)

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

    def names_of(self, tenant: str) -> list[str]:
        """Its own, and then those of the compartments that were merged into it."""
        return [tenant, *self._former.get(tenant, ())]

    def add_former_names(self, tenant: str, names: Iterable[str]) -> None:
        with self.write() as connection:
            self._former = former = self._load_former_names()
            former[tenant] = sorted({*former.get(tenant, ()), *names} - {tenant})
            connection.execute(meta.delete().where(meta.c.key == _FORMER_NAMES))
            connection.execute(meta.insert().values(key=_FORMER_NAMES, value=json.dumps(former)))

    def scrub(self) -> None:
        """After an erasure has committed, remove its traces from the database's own files."""
        with self.read() as connection:
            self.backend.scrub(connection)

    def close(self) -> None:
        self.closed = True
        self.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        if not self._writers.acquire(timeout=6 * backends.WAIT_SECONDS):
            raise StoreError("The store {name} is locked by a long write in this process.", name=self.name)
        try:
            yield
        finally:
            self._writers.release()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sa.Connection]:
        with self.read() as connection:
            if self._held.in_transaction:
                yield connection
                return
            self._held.in_transaction = True
            try:
                connection.exec_driver_sql(begin)
                yield connection
                connection.commit()
            except BaseException:
                connection.rollback()
                raise
            finally:
                self._held.in_transaction = False

    def _check_format(self, *, as_is: bool) -> None:
        with self.read() as connection:
            if as_is:
                require_current(self.backend, connection)
                return
            current = known_revision(self.backend, connection)
            self.backend.adopt(connection)
        if current != revisions()[-1]:
            with self.write() as connection:
                bring_up_to_date(self.backend, connection)

    def _load_former_names(self) -> dict[str, list[str]]:
        with self.read() as connection:
            return dict(
                json.loads(connection.scalar(sa.select(meta.c.value).where(meta.c.key == _FORMER_NAMES)) or "{}")
            )

    def _load_secret(self) -> bytes:
        with self.read() as connection:
            secret = connection.scalar(sa.select(meta.c.value).where(meta.c.key == "secret"))
        try:
            return bytes.fromhex(str(secret))
        except ValueError:
            raise DamageError(
                "The store {name} is damaged: it has lost its secret. Restore a backup.", name=self.name
            ) from None


def backend_for(location: str, *, as_is: bool) -> Backend:
    if path_of(location):
        from cerne.store.sqlite import Sqlite

        return Sqlite(location, as_is=as_is)
    from cerne.store.postgres import Postgres

    return Postgres(location)
