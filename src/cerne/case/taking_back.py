"""Turns that left their conversation: refused, or replaced by an edit. The case must not go on resting on them."""

from collections.abc import Collection
from dataclasses import replace

from cerne.case import rows
from cerne.case.rows import Subject
from cerne.store import Store
from cerne.store.tables.cases import turns


def take_back(store: Store, subject: Subject, ids: Collection[str]) -> None:
    """An entry that other turns also bear out stays, for the model to revise."""
    if rows.load(store, subject.id) is None:
        return
    with store.write() as connection:
        row = rows.hold_or_create(store, connection, subject)
        numbers = [turn.number for turn in rows.turns_of(store, subject.id) if turn.id in ids]
        connection.execute(turns.delete().where(turns.c.case_id == subject.id, turns.c.number.in_(numbers)))
        entries = row.case.entries
        kept = tuple(e for e in entries if e.by == "operator" or not e.sources or set(e.sources).difference(ids))
        if kept != entries:
            rows.add_version(connection, row, replace(row.case, entries=kept), "edit")
        if kept != entries or (numbers and row.lease):
            rows.overtake(row)
            rows.save(connection, row)
