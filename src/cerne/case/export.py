"""All that is held of one user as a JSON document: for the user who asks for it, and for another store."""

from collections.abc import Iterable, Iterator
from typing import Any

import sqlalchemy as sa

from cerne import wire
from cerne.case import file as files
from cerne.case import notes, turns
from cerne.case.file import CaseFile, Subject
from cerne.case.note import Note
from cerne.case.results import Fact
from cerne.clock import from_seconds
from cerne.log.episode import LOOKUP, TOOL
from cerne.store import Store
from cerne.store.records import decoding, plain
from cerne.store.tables.cases import cases
from cerne.store.tables.conversations import blobs, calls, conversations, entries

FORMAT = "cerne-memory/2"


def facts_in(known: Iterable[Note]) -> list[Fact]:
    """Every version of the user's own details and rules, the oldest first."""
    stated = (note for note in notes.in_order(known) if note.is_fact and note.status == "open")
    return sorted(map(Fact.of, stated), key=lambda fact: fact.valid_from)


def export(store: Store, subject: Subject) -> wire.Json:
    theirs = files.where(store, cases.c.tenant == subject.tenant, cases.c.user_id == subject.user)
    own = next((file for file in theirs if file.subject.is_personal), None)
    with store.snapshot() as connection:
        document = {"format": FORMAT, "user": subject.user, **_case(connection, subject.id, own)}
        others = (file for file in theirs if file is not own)
        document["other_cases"] = [_case(connection, file.subject.id, file) for file in others]
        document["conversations"] = list(_conversations(connection, subject))
    exported: wire.Json = wire.load(wire.dump(document))
    files.add_to_audit(store, subject, "export", "operator", count=len(exported["episodes"]) + len(exported["notes"]))
    return exported


def _case(connection: sa.Connection, id: str, file: CaseFile | None) -> wire.Json:
    known, said = notes.load(connection, id), turns.load(connection, id, entries.c.role != LOOKUP, entries.c.text != "")
    covered = set(connection.scalars(sa.select(entries.c.id).where(entries.c.case_id == id, entries.c.is_covered)))
    episodes, actions = list[wire.Json](), list[wire.Json]()
    for turn in said:
        row = {name: getattr(turn, name) for name in ("id", "session", "role", "speaker", "text")}
        row |= {"at": turn.when or from_seconds(turn.at), "stored_at": from_seconds(turn.stored_at)}
        row["is_covered"] = turn.id in covered
        if turn.role == TOOL:
            actions.append(row | {"after": len(episodes)})
        else:
            episodes.append(row)
    return {
        "facts": facts_in(known),  # for people; an import reads the notes
        "episodes": episodes,
        "actions": actions,
        "notes": [plain(note) for note in known],
        "versions": file.state.versions if file else [],
        "language": file.state.language if file else "en",
    }


def _loaded(body: bytes) -> Any:
    with decoding("record"):
        return wire.load(body)


def _conversations(connection: sa.Connection, subject: Subject) -> Iterator[wire.Json]:
    """As the client sent them, with their branches, tool results, system prompts and waiting messages."""
    theirs = conversations.select().where(
        conversations.c.tenant == subject.tenant, conversations.c.user_id == subject.user
    )
    for each in connection.execute(theirs.order_by(conversations.c.started_at)).all():
        said = connection.execute(entries.select().where(entries.c.conversation == each.id).order_by(entries.c.number))
        messages = [
            {"number": row.number, "parent": row.parent, "at": from_seconds(row.at), "items": _loaded(row.body)}
            for row in said
        ]
        kept = connection.scalars(sa.select(blobs.c.body).where(blobs.c.conversation == each.id))
        reports = sa.select(calls.c.body).where(calls.c.conversation == each.id).order_by(calls.c.number)
        yield {
            "id": each.id,
            "session": each.session,
            "started_at": from_seconds(each.started_at),
            "messages": messages,
            "kept_with_it": [_loaded(body) for body in kept],
            "reports": [_loaded(body)["report"] for body in connection.scalars(reports)],
        }
