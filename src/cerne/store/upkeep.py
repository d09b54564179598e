"""Finding damage in a store, and backup, restore and copy.

A check changes nothing. A copy moves one snapshot row by row, and reads it all back before it counts.
"""

import hashlib
import marshal
import os
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from cerne.errors import InputError, StoreError
from cerne.store.backends import DamageError, path_of
from cerne.store.database import Store
from cerne.store.migrate import OlderFormatError
from cerne.store.records import decoding
from cerne.store.tables import Vector, conversations, entries, epochs, is_vector, meta, metadata
from cerne.text import wire

BATCH = 500
MAX_EXAMPLES = 3

Problem = tuple[str, Sequence[Any]]
"""What is wrong, and the key of the row."""


@dataclass(frozen=True, slots=True)
class Damage:
    table: str | None
    """None for the database as a whole."""
    problem: str
    rows: int = 0
    examples: tuple[str, ...] = ()
    """The keys of the first few rows."""

    def __str__(self) -> str:
        where = f" ({self.rows:,} in all: {', '.join(self.examples)})" if self.rows else ""
        return f"{self.table}: {self.problem}{where}." if self.table else self.problem


def check(store: str | Path) -> list[Damage]:
    """Read all of a store or a backup, which may be in use. The list is empty if it is sound."""
    try:
        with Store(store, as_is=True) as opened:
            return damage_in(opened)
    except DamageError as error:
        return [Damage(None, str(error))]


def damage_in(store: Store) -> list[Damage]:
    """Each stage runs only if those before it found nothing, since it relies on them."""
    with store.snapshot() as connection:
        tables = metadata.sorted_tables
        return (
            [Damage(None, f"The file is damaged: {line}") for line in store.backend.damage(connection)]
            or list(_in_schema(connection))
            or [d for t in tables for d in _summed(t, chain(_orphans(store, t), _unreadable(store, t)))]
            or _summed(conversations, chain(_gaps(store), _lost_heads(store), _lost_epochs(store)))
        )


def batches(store: Store, query: sa.Executable) -> Iterator[Sequence[Any]]:
    """Inside a snapshot or a transaction: a result of any size, in bounded memory."""
    with store.read() as connection:
        result = connection.execute(query.execution_options(yield_per=BATCH))
    while True:
        with store.read():  # a failure names this store, and not one that the caller is writing to
            rows = result.fetchmany(BATCH)
        if not rows:
            return
        yield rows


def _rows(store: Store, query: sa.Executable) -> Iterator[Any]:
    return chain.from_iterable(batches(store, query))


def _summed(table: sa.Table, problems: Iterable[Problem]) -> list[Damage]:
    found: dict[str, Damage] = {}
    for problem, key in problems:
        known = found.get(problem) or Damage(table.name, problem)
        examples = (*known.examples, "/".join(map(str, key)))[:MAX_EXAMPLES]
        found[problem] = Damage(table.name, problem, known.rows + 1, examples)
    return list(found.values())


def _in_schema(connection: sa.Connection) -> Iterator[Damage]:
    inspector = sa.inspect(connection)
    for table in metadata.sorted_tables:
        if not inspector.has_table(table.name):
            yield Damage(table.name, "the table is missing")
            continue
        columns = set(table.c.keys()) - set(connection.exec_driver_sql(f"SELECT * FROM {table.name} LIMIT 0").keys())
        indexes = {index.name for index in table.indexes} - {each["name"] for each in inspector.get_indexes(table.name)}
        yield from (Damage(table.name, f"the column {name} is missing") for name in sorted(columns))
        yield from (Damage(table.name, f"the index {name} is missing") for name in sorted(map(str, indexes)))


def _orphans(store: Store, table: sa.Table) -> Iterator[Problem]:
    for link in table.foreign_keys:
        query = sa.select(*table.primary_key).where(
            link.parent.is_not(None), ~sa.exists().where(link.column == link.parent)
        )
        yield from ((f"rows have lost their row in {link.column.table.name}", key) for key in _rows(store, query))


def _unreadable(store: Store, table: sa.Table) -> Iterator[Problem]:
    """Every column is fetched, so that the database reads every page. Binary ones hold JSON or a vector."""
    binary = [column for column in table.c if isinstance(column.type, sa.LargeBinary | Vector)]
    unchecked = (
        sa.type_coerce(c, c.type.load_dialect_impl(store.backend.engine.dialect)) if isinstance(c.type, Vector) else c
        for c in table.c
    )
    for row in _rows(store, sa.select(*unchecked)):
        values = dict(zip(table.c, row, strict=True))
        for column in binary:
            is_readable = is_vector if isinstance(column.type, Vector) else _is_json
            if values[column] is not None and not is_readable(values[column]):
                yield f"values of {column.name} cannot be read", [values[key] for key in table.primary_key]


def _is_json(value: object) -> bool:
    try:
        return isinstance(value, bytes) and isinstance(wire.load(value), dict | list)
    except (ValueError, RecursionError):
        return False


def _gaps(store: Store) -> Iterator[Problem]:
    has_gap = sa.func.count() != sa.func.max(entries.c.number) + 1
    gaps = sa.select(entries.c.conversation).where(entries.c.number.is_not(None))
    gaps = gaps.group_by(entries.c.conversation).having(has_gap)
    yield from (("conversations lack some of their messages", key) for key in _rows(store, gaps))
    loops = sa.select(entries.c.conversation).where(entries.c.parent >= entries.c.number).distinct()
    yield from (("conversations have a message that follows a later one", key) for key in _rows(store, loops))


def _lost_heads(store: Store) -> Iterator[Problem]:
    newest = sa.select(sa.func.max(entries.c.number)).where(entries.c.conversation == conversations.c.id)
    query = sa.select(conversations.c.id, conversations.c.state, sa.func.coalesce(newest.scalar_subquery(), -1))
    for id, state, last in _rows(store, query):
        with decoding("conversation"):
            is_ahead = any(head["number"] > last for head in wire.load(state).get("heads", ()))
        if is_ahead:
            yield "conversations lack their newest messages", [id]


def _lost_epochs(store: Store) -> Iterator[Problem]:
    stored = sa.select(epochs.c.id).where(
        epochs.c.conversation == sa.bindparam("key"), epochs.c.id == sa.bindparam("id")
    )
    for id, form in _rows(store, sa.select(entries.c.conversation, entries.c.form).where(entries.c.form.is_not(None))):
        with decoding("message"):
            epoch = str(wire.load(form).get("epoch") or "")
        if epoch:
            with store.read() as connection:
                is_stored = connection.scalar(stored, {"key": id, "id": epoch})
            if not is_stored:
                yield "conversations lack one of their epochs", [id]


Counts = dict[str, int]
"""Rows by table."""


def backup(store: str | Path, file: str | Path, *, overwrite: bool = False) -> Counts:
    """Write one moment of a store, which may be in use, to a file. The file is itself a SQLite store."""
    return copy(store, _file(file), overwrite=overwrite)


def restore(file: str | Path, store: str | Path, *, overwrite: bool = False) -> Counts:
    """Check a backup, made by this release or an earlier one, and fill a store of either kind from it."""
    with _upgraded(_file(file)) as source:
        if found := damage_in(source):
            raise StoreError(f"The backup {file} is damaged, so nothing was restored. {found[0]}")
        return _copy(source, store, overwrite)


def copy(source: str | Path, destination: str | Path, *, overwrite: bool = False) -> Counts:
    """Copy one moment of a store, all tenants and its secret included, to a store of either kind."""
    with Store(source, as_is=True) as opened:
        return _copy(opened, destination, overwrite)


def _copy(source: Store, destination: str | Path, overwrite: bool) -> Counts:
    if str(destination) == ":memory:":
        raise InputError("A copy in :memory: would be gone at once. Give a path or a postgresql:// URL.")
    if path := path_of(destination):
        return _to_file(source, path.resolve(), overwrite)
    return _to_server(source, str(destination), overwrite)


def _to_file(source: Store, path: Path, overwrite: bool) -> Counts:
    """Built beside its place and then renamed, so that the path never holds half a store."""
    from cerne.store.sqlite import SIDE_FILES, is_in_use

    def check_place() -> None:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder, a pipe or a device. Name a file.")
        if path.exists():
            is_source = Path(source.name).exists() and path.samefile(source.name)
            _check_replaceable(str(path), is_source, not overwrite, lambda: is_in_use(path))

    try:
        check_place()
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{path.name}-", dir=path.parent) as folder:
            with Store(draft := Path(folder, path.name)) as target:
                with target.read() as connection:  # one file, which can be read on a read-only disk
                    connection.exec_driver_sql("PRAGMA journal_mode=DELETE").close()
                counts = _fill(source, target)
            check_place()
            for suffix in SIDE_FILES:  # SQLite would replay an old log into the new file
                Path(f"{path}{suffix}").unlink(missing_ok=True)
            draft.replace(path)
        _sync_folder(path.parent)
    except OSError as error:
        raise StoreError(f"{path} cannot be written: {error.strerror}.") from None
    return counts


def _to_server(source: Store, url: str, overwrite: bool) -> Counts:
    from cerne.store.postgres import is_in_use, is_pooled, restart_numbering

    tables = [table for table in metadata.sorted_tables if table is not meta]
    with Store(url) as target, target.read() as connection:
        if is_pooled(connection.connection.driver_connection):
            raise StoreError(f"{target.name} is behind a pooler, which hides who uses it. Name the server itself.")
        holds_data = any(connection.scalar(sa.select(sa.exists().select_from(table))) for table in tables)
        is_source = target.name == source.name
        _check_replaceable(target.name, is_source, holds_data and not overwrite, lambda: is_in_use(connection))
        with target.write():
            connection.exec_driver_sql(f"TRUNCATE {', '.join(metadata.tables)}")
            counts = _fill(source, target)
            for table in tables:
                restart_numbering(connection, table)
                connection.exec_driver_sql(f"ANALYZE {table.name}")
    return counts


def _check_replaceable(name: str, is_source: bool, is_protected: bool, is_in_use: Callable[[], bool]) -> None:
    if is_source:
        raise InputError(f"{name} cannot be copied onto itself.")
    if is_protected:
        raise InputError(f"{name} already exists, and was left as it is. To replace it, pass --overwrite.")
    if is_in_use():
        raise StoreError(f"{name} is in use, and was left as it is. Stop its servers and workers first.")


def _fill(source: Store, target: Store) -> Counts:
    counts = {}
    with source.snapshot(), target.write() as writing:
        writing.execute(meta.delete())
        for table in metadata.sorted_tables:
            sent, stored = _Tally(), _Tally()
            for rows in batches(source, table.select()):
                writing.execute(table.insert(), [row._asdict() for row in rows])
                sent.add(rows)
            for rows in batches(target, table.select()):
                stored.add(rows)
            if stored != sent:
                raise StoreError(f"The copy of {table.name} differs from its source, so none of the copy was kept.")
            counts[table.name] = sent.rows
    return counts


@dataclass
class _Tally:
    """Stands for a set of rows in any order, since the two databases sort text differently."""

    rows: int = 0
    total: int = 0

    def add(self, rows: Sequence[sa.Row[Any]]) -> None:
        self.rows += len(rows)
        # Version 2 of marshal writes equal values alike, whichever objects hold them.
        self.total += sum(int.from_bytes(hashlib.sha256(marshal.dumps(tuple(row), 2)).digest()) for row in rows)


@contextmanager
def _upgraded(path: Path) -> Iterator[Store]:
    """The backup in this release's format. An older one is upgraded in a scratch copy."""
    with ExitStack() as stack:
        try:
            store = Store(path, as_is=True)
        except OlderFormatError:
            store = Store(stack.enter_context(scratch_copy(path)))
        yield stack.enter_context(store)


@contextmanager
def scratch_copy(path: Path) -> Iterator[Path]:
    """Of a SQLite store that must stay as it is, since opening one may migrate it or apply its retention."""
    with tempfile.TemporaryDirectory(prefix="cerne-") as folder:
        scratch = Path(folder, path.name)
        try:
            source = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
            with closing(source), closing(sqlite3.connect(scratch)) as target:
                source.backup(target)
        except sqlite3.Error as error:
            raise StoreError(f"The store {path} could not be read into {folder}: {error}.") from None
        yield scratch


def _file(location: str | Path) -> Path:
    if (path := path_of(location)) is None:
        raise InputError("A backup is a file, not a URL. To go from one store to another, use `copy`.")
    return path


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
