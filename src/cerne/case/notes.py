"""Notes in the store."""

from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from cerne.case import file as files
from cerne.case.file import CaseFile, Version
from cerne.case.note import Draft, Note
from cerne.store import Store
from cerne.store.records import plain, restore
from cerne.store.tables import notes
from cerne.text import wire
from cerne.text.dates import moment

KEPT_VERSIONS = 20


def load(connection: sa.Connection, case: str, *which: sa.ColumnElement[bool]) -> list[Note]:
    bodies = connection.scalars(sa.select(notes.c.body).where(notes.c.case_id == case, *which))
    return in_order(restore(Note, body) for body in bodies)


def in_order(found: Iterable[Note]) -> list[Note]:
    """By entry, and then as they were written."""
    return sorted(found, key=lambda note: (len(note.entry), note.entry, note.added_in, note.stored_at))


def draft_of(file: CaseFile, known: Iterable[Note]) -> Draft:
    return Draft(known, file.state.version.number + 1, file.state.last_entry)


def commit(
    store: Store, connection: sa.Connection, file: CaseFile, draft: Draft, maker: str, notices: Sequence[str] = ()
) -> None:
    """Store a draft as the case's next version. The caller holds the file, and saves it."""
    if not (draft.changed or notices):
        return
    write(store, connection, file, draft.changed.values())
    file.state.last_entry = draft.last_entry
    add_version(file, maker, notices)
    for action, ids in draft.actions.items():
        files.add_to_audit(store, file.subject, action, "operator" if maker == "operator" else "model", ids)


def add_version(file: CaseFile, maker: str, notices: Sequence[str] = ()) -> None:
    version = Version(file.state.version.number + 1, maker, moment(), tuple(notices))
    file.state.versions = [*file.state.versions, version][-KEPT_VERSIONS:]


def write(store: Store, connection: sa.Connection, file: CaseFile, written: Iterable[Note]) -> None:
    """New notes, or changes to stored ones, which keep their vectors."""
    if rows := [_row(file, note) for note in written]:
        insert = store.insert(notes)
        changes = {name: insert.excluded[name] for name in rows[0] if name not in ("case_id", "id")}
        connection.execute(insert.on_conflict_do_update(index_elements=["case_id", "id"], set_=changes), rows)


def delete(connection: sa.Connection, file: CaseFile, gone: Iterable[Note]) -> None:
    """With their vectors. Conversations that show them begin an epoch."""
    if ids := [{"which": note.id} for note in gone]:
        this = notes.delete().where(notes.c.case_id == file.subject.id, notes.c.id == sa.bindparam("which"))
        connection.execute(this, ids)
        file.start_over()
        file.state.edition += 1


def _row(file: CaseFile, note: Note) -> dict[str, Any]:
    repeated = {name: getattr(note, name) for name in ("id", "entry", "kind", "attribute", "status")}
    own = {"case_id": file.subject.id, "revision": file.revision, "is_current": note.fate == "current"}
    return repeated | own | {"body": wire.dump(plain(note))}
