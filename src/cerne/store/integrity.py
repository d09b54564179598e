"""Finding damage: in the files, in the schema, between rows and inside them. Nothing is changed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from cerne.store.backends import DamageError
from cerne.store.database import Store
from cerne.store.records import decoding
from cerne.store.tables import Vector, conversations, entries, epochs, is_vector, metadata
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
