"""Merging the compartments of an earlier release, which kept each provider key's users apart as `tenant/part`."""

import heapq
import re
import secrets
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from cerne.case import file as files
from cerne.case import notes
from cerne.case.file import CaseFile, Subject
from cerne.case.note import Note
from cerne.errors import ConfigError, InputError
from cerne.log import words
from cerne.log.conversations import session_id
from cerne.log.entries import ConversationOwner
from cerne.store import Store
from cerne.store.tables import audit, calls, cases, conversations, entries, jobs, metadata, spending
from cerne.store.tables import notes as note_table

_OF_A_PROVIDER_KEY = re.compile(r"[^/]+/[0-9a-f]{20}")
_COUNTS = [column.name for column in spending.c if not column.primary_key]


def compartments(store: Store) -> list[str]:
    held = (sa.select(table.c.tenant).where(table.c.tenant.contains("/")) for table in (conversations, cases))
    with store.read() as connection:
        return sorted(connection.scalars(sa.union(*held)))


def latest_in(store: Store, compartment: str) -> list[str]:
    """A few users or sessions, by which the operator can tell whose it is."""
    whose = sa.func.coalesce(conversations.c.user_id, conversations.c.session, conversations.c.id)
    query = sa.select(whose).where(conversations.c.tenant == compartment).order_by(conversations.c.active_at.desc())
    with store.read() as connection:
        return list(dict.fromkeys(connection.scalars(query.limit(5))))


def settle(store: Store) -> None:
    """One provider key is one business. Several may be strangers, and only the operator knows."""
    found = compartments(store)
    if len(found) == 1 and _OF_A_PROVIDER_KEY.fullmatch(found[0]):
        merge(store, found)
    elif found:
        raise ConfigError(
            f"The store {store.name} has {len(found)} compartment(s), such as {found[0]}, in which an earlier release "
            "kept each provider key's users apart. Nothing was changed. `cerne store compartments` lists them. "
            "If they are one business, run `cerne store merge --all`. Give one that is another business its own "
            "tenant and key: `cerne store merge NAME --into TENANT`, then `cerne keys add`."
        )


def merge(store: Store, names: Sequence[str], into: str | None = None) -> None:
    """Each into its own tenant, unless another is named. All or nothing."""
    if into is not None and (not into.strip() or "/" in into):
        raise InputError("A tenant's name cannot be empty or contain '/': {name}.", name=repr(into))
    with store.write() as connection:
        store.lock(connection, "merge")
        for name in names:
            parent = name.partition("/")[0] or "default"
            _move(store, connection, name, into or parent)
            store.add_former_names(into or parent, [name, parent])  # the marks of erasures are hashed with them


def _move(store: Store, connection: sa.Connection, source: str, tenant: str) -> None:
    for row in connection.execute(conversations.select().where(conversations.c.tenant == source)).all():
        if row.session is not None:
            _take_session(connection, row, session_id(store, ConversationOwner(tenant, row.user_id, row.session)))
    for file in files.where(store, cases.c.tenant == source, cases.c.is_personal):
        subject = Subject.of_user(store, tenant, file.subject.user or "")
        if own := files.hold(connection, subject.id):
            _join(store, connection, file, own)
        else:
            _rename_case(connection, file.subject.id, subject.id)
        connection.execute(audit.update().where(audit.c.owner == file.subject.id).values(owner=subject.id))
    for spent in connection.execute(spending.delete().where(spending.c.tenant == source).returning(spending)).all():
        more = {name: spending.c[name] + getattr(spent, name) for name in _COUNTS}
        insert = store.insert(spending).values(spent._asdict() | {"tenant": tenant})
        connection.execute(insert.on_conflict_do_update(index_elements=list(spending.primary_key), set_=more))
    for table in (conversations, cases, audit, jobs):
        connection.execute(table.update().where(table.c.tenant == source).values(tenant=tenant))


def _take_session(connection: sa.Connection, row: sa.Row[Any], id: str) -> None:
    """Of two conversations under one session, the later goes on. The other stays in the log and in the case."""
    if rival := connection.execute(conversations.select().where(conversations.c.id == id)).first():
        if rival.active_at >= row.active_at:
            return
        _rename_conversation(connection, rival, secrets.token_hex(16))
    _rename_conversation(connection, row, id)


def _rename_conversation(connection: sa.Connection, row: sa.Row[Any], id: str) -> None:
    _rename(connection, conversations, row.id, id, words=words.of_ids(id, row.user_id, row.session))
    _rename_case(connection, row.id, id)
    for number in connection.scalars(sa.select(calls.c.number).where(calls.c.conversation == id)).all():
        body = connection.execute(sa.select(calls.c.body).where(calls.c.number == number)).scalar_one()
        renamed = body.replace(row.id.encode(), id.encode())  # a report names its conversation
        connection.execute(calls.update().where(calls.c.number == number).values(body=renamed))


def _rename_case(connection: sa.Connection, old: str, new: str) -> None:
    _rename(connection, cases, old, new)
    connection.execute(jobs.delete().where(jobs.c.subject == new))
    connection.execute(jobs.update().where(jobs.c.subject == old).values(subject=new))


def _rename(connection: sa.Connection, table: sa.Table, old: str, new: str, **changes: str) -> None:
    """Give a row another id, with all that hangs from it."""
    if row := connection.execute(table.select().where(table.c.id == old)).first():
        connection.execute(table.insert().values(row._asdict() | {"id": new} | changes))
        for link in (link for each in metadata.sorted_tables for link in each.foreign_keys if link.references(table)):
            connection.execute(link.parent.table.update().where(link.parent == old).values({link.parent: new}))
        connection.execute(table.delete().where(table.c.id == old))


def _join(store: Store, connection: sa.Connection, other: CaseFile, own: CaseFile) -> None:
    """One user's two cases become one."""
    _join_turns(connection, other, own)
    _join_notes(store, connection, other, own)
    own.state.edition += other.state.edition + 1
    own.state.drawn = list(dict.fromkeys([*other.state.drawn, *own.state.drawn]))
    own.state.spent += other.state.spent
    own.start_over()
    files.save(connection, own)
    connection.execute(jobs.delete().where(jobs.c.subject == other.subject.id))
    connection.execute(cases.delete().where(cases.c.id == other.subject.id))


def _join_turns(connection: sa.Connection, other: CaseFile, own: CaseFile) -> None:
    """In the order of time. Reading goes on from the first turn that either case had not read."""
    query = sa.select(*entries.c["row", "case_id", "turn", "at"]).order_by(entries.c.turn)
    read, state = {file.subject.id: file.state.read for file in (own, other)}, own.state
    both = [connection.execute(query.where(entries.c.case_id == id)).all() for id in read]
    said = list(heapq.merge(*both, key=lambda row: row.at))
    connection.execute(entries.update().where(entries.c.case_id.in_(read)).values(turn=None))
    for number, row in enumerate(said, 1):
        place = {"case_id": own.subject.id, "turn": number, "revision": own.revision}
        connection.execute(entries.update().where(entries.c.row == row.row).values(place))
    state.last_turn = len(said)
    state.read = next((at for at, row in enumerate(said) if row.turn > read[row.case_id]), len(said))
    state.batch_ends = [len(said)] if state.read < len(said) else []
    state.last_added = min(state.last_added, state.last_turn)


def _join_notes(store: Store, connection: sa.Connection, other: CaseFile, own: CaseFile) -> None:
    """Where both state the same thing, the stronger or later value holds, and the other stays in the history."""
    known = notes.load(connection, own.subject.id)
    draft, ids = notes.draft_of(own, known), {note.id for note in known}
    held = {key: note for note in draft.current.values() for key in (note.wording, note.slot) if key}
    for stored in (note for note in notes.load(connection, other.subject.id) if note.id not in ids):
        its_row = (note_table.c.case_id == other.subject.id) & (note_table.c.id == stored.id)
        connection.execute(note_table.update().where(its_row).values(case_id=own.subject.id))  # with its vector
        number = own.state.last_entry + int(stored.entry[1:])
        ended_in, draft.last_entry = stored.ended_in and draft.version, max(draft.last_entry, number)
        note = draft.amend(replace(stored, entry=f"e{number}", added_in=draft.version, ended_in=ended_in))
        rival = held.get(note.wording) or held.get(note.slot or ())  # type: ignore[arg-type]
        if note.fate == "current" and rival and rival.entry in draft.current:
            weaker, stronger = sorted((rival, note), key=_standing)
            draft.end(weaker, max(each.at or each.stored_at for each in (rival, note)), successor=stronger.id)
    notes.commit(store, connection, own, draft, "operator")


def _standing(note: Note) -> tuple[bool, bool, datetime]:
    return note.is_pinned, note.authority != "inferred", note.confirmed_at or note.at or note.stored_at
