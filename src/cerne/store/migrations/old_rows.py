"""Moving the rows of format 0006 into the tables of 0007. Only one user's ids and notes are in memory at a time."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from cerne.log.words import said_in
from cerne.store.backends import DamageError
from cerne.store.migrations.old_memory import notes_from
from cerne.store.migrations.old_turns import Json, OldCase, Place, Turn, held_turn, mark_read, with_unread
from cerne.store.records import decoding
from cerne.store.tables import Text, Vector
from cerne.text import wire

BATCH = 500
Row = sa.Row[Any]


def table(name: str, columns: str) -> sa.TableClause:
    """As it was at this format, whatever later releases make of it."""
    kinds: dict[str, Any] = {"vector": Vector, "text": Text, "speaker": Text, "words": Text}
    return sa.table(f"cerne_{name}", *(sa.column(each, kinds.get(each)) for each in dict.fromkeys(columns.split())))


_TREE = "id conversation number parent fingerprint dialect hidden body form version at"
_SAID = "role speaker text at utc_offset embedder vector"
_STATED = "id kind attribute value text quote single authority origin speaker source at position stored_at"

entries = table("entries", _TREE)
owners = table("memory_owners", "id tenant user_id generation")
episodes = table("memory_episodes", f"owner number id session stored_at {_SAID}")
statements = table("memory_statements", f"owner {_STATED} embedder vector")
old_jobs, erasures = table("memory_jobs", "owner"), table("memory_erasures", "owner mark at")
old_cases = table("cases", "id conversation tenant user_id session generation progress")
old_turns, old_versions = (table(name, "case_id number body") for name in ("case_turns", "case_versions"))

conversations = table("conversations", "id tenant user_id session state words")
tombstones = table("tombstones", "owner mark at")
messages = table("messages", f"row {_TREE} words case_id turn session stored_at is_covered revision {_SAID}")
files = table("case_files", "id tenant user_id session is_personal generation revision state")
notes = table("notes", "case_id id entry kind attribute status is_current body revision embedder vector")
jobs = table("jobs", "kind subject tenant asked queued_at due_at leased_until attempts")

UPDATE_MESSAGE = messages.update().where(messages.c.row == sa.bindparam("key"))


def each_row(connection: sa.Connection, of: sa.TableClause, *conditions: sa.ColumnElement[bool]) -> Iterator[Row]:
    query, last = sa.select(of).where(*conditions).order_by(of.c.id).limit(BATCH), ""
    while rows := connection.execute(query.where(of.c.id > last)).all():
        yield from rows
        last = rows[-1].id


class Mover:
    def __init__(self, connection: sa.Connection) -> None:
        self.run, self.now = connection.execute, time.time()
        self._connection = connection

    def move_all(self) -> None:
        self._move_log()
        self._move_marks()
        for owner in each_row(self._connection, owners):
            self._move_user(owner)
        for case in each_row(self._connection, old_cases, old_cases.c.conversation.is_not(None)):
            self._move_conversations_case(case)

    def _move_log(self) -> None:
        rows = sa.select(entries).order_by(entries.c.conversation, entries.c.number)
        self.run(messages.insert().from_select(_TREE.split(), rows))
        if self._connection.dialect.name == "postgresql":  # its planner would take the new table for empty
            self.run(sa.text("ANALYZE cerne_messages"))

    def _move_marks(self) -> None:
        same = (erasures.c.owner == tombstones.c.owner) & (erasures.c.mark == tombstones.c.mark)
        self.run(tombstones.delete().where(sa.exists().where(same).correlate(tombstones)))
        self.run(tombstones.insert().from_select(["owner", "mark", "at"], sa.select(erasures)))

    def _move_user(self, owner: Row) -> None:
        case = self._old_case(owner.id)
        places = self._places(conversations.c.tenant == owner.tenant, conversations.c.user_id == owner.user_id)
        query = sa.select(episodes.c.id, episodes.c.session, episodes.c.stored_at, episodes.c.number)
        found = self.run(query.where(episodes.c.owner == owner.id).order_by(episodes.c.number))
        turns = with_unread([Turn(*row) for row in found], case, places, self.now)
        self._write(owner._asdict() | {"is_personal": True}, case, turns, places)

    def _move_conversations_case(self, old: Row) -> None:
        """It kept no text of the turns that it had read, so they are only marked."""
        case, places = self._old_case(old.id), self._places(conversations.c.id == old.id)
        held = {turn["id"]: held_turn(turn, places.get(turn["id"]), self.now) for turn in case.held}
        last = max((places[id].number for id in case.surely_read if id in places), default=-1)
        read = sa.select(messages.c.id, messages.c.at, messages.c.body).order_by(messages.c.number)
        read = read.where(messages.c.conversation == old.id, messages.c.hidden.is_(False), messages.c.number <= last)
        emptied = []
        for row in self.run(read):
            if row.id not in held and (role := _role_in(row.body)):
                columns = {"role": role, "speaker": "", "text": "", "at": row.at}
                emptied.append(Turn(row.id, old.session or "", self.now, columns=columns))
        whose = {name: getattr(old, name) for name in ("id", "tenant", "user_id", "session", "generation")}
        self._write(whose | {"is_personal": False}, case, [*emptied, *held.values()], places)

    def _old_case(self, id: str) -> OldCase:
        progress = self.run(sa.select(old_cases.c.progress).where(old_cases.c.id == id)).scalar()
        if progress is None:
            return OldCase()
        with decoding("case"):
            return OldCase(wire.load(progress), self._records(old_versions, id), self._records(old_turns, id))

    def _records(self, of: sa.TableClause, id: str) -> list[Json]:
        query = sa.select(of.c.body).where(of.c.case_id == id).order_by(of.c.number)
        return [wire.load(body) for body in self.run(query).scalars()]

    def _places(self, *which: sa.ColumnElement[bool]) -> dict[str, Place]:
        columns = (messages.c[name] for name in ("row", "id", "conversation", "number", "parent", "at"))
        query = sa.select(*columns, conversations.c.session).where(messages.c.conversation == conversations.c.id)
        return {row.id: Place(**row._asdict()) for row in self.run(query.where(*which))}

    def _write(self, whose: Json, case: OldCase, turns: Sequence[Turn], places: Mapping[str, Place]) -> None:
        id = whose["id"]
        mark_read(turns, case, places)
        read = next((at for at, turn in enumerate(turns) if not turn.is_read), len(turns))
        self.run(files.insert(), whose | {"revision": 1, "state": b""})
        state = self._write_notes(id, case)
        unread_tokens = sum(self._write_turns(id, turns, places)[read:])
        state |= {
            "last_turn": len(turns),
            "read": read,
            "unread_tokens": unread_tokens,
            "unread_weight": unread_tokens,
            "last_added": max((number for number, turn in enumerate(turns, 1) if turn.id not in places), default=0),
            "edition": max(state["edition"], case.progress.get("edition", 0)),
        }
        self.run(files.update().where(files.c.id == id), {"state": wire.dump(state)})
        self._queue_embedding(id, whose["tenant"])

    def _write_notes(self, id: str, case: OldCase) -> Json:
        """Returns the part of the case's state that follows from them."""
        stated = self.run(sa.select(statements).where(statements.c.owner == id)).all()
        bodies, state = notes_from([row._asdict() | {"single": bool(row.single)} for row in stated], case.versions)
        embedded = {row.text: row for row in stated if row.vector}
        rows = []
        for body in bodies:
            found = embedded.get(": ".join(filter(None, (body.get("label"), body["value"]))))
            row = {name: body[name] for name in ("id", "entry", "kind", "attribute", "status")}
            row |= {"case_id": id, "is_current": body["fate"] == "current", "body": wire.dump(body), "revision": 1}
            rows.append(row | {"embedder": found and found.embedder, "vector": found and found.vector})
        if rows:
            self.run(notes.insert(), rows)
        return state

    def _write_turns(self, id: str, turns: Sequence[Turn], places: Mapping[str, Place]) -> list[int]:
        """Returns about how many tokens each takes."""
        sizes = []
        for start in range(0, len(turns), BATCH):
            batch = turns[start : start + BATCH]
            rows = self._turn_rows(id, batch, start + 1)
            sizes += [len(row["text"]) // 4 + 5 for row in rows]
            if logged := [row | {"key": places[row["id"]].row} for row in rows if row["id"] in places]:
                self.run(UPDATE_MESSAGE, logged)
            if apart := [row for row in rows if row["id"] not in places]:
                self.run(messages.insert(), apart)
        return sizes

    def _turn_rows(self, id: str, turns: Sequence[Turn], first: int) -> list[Json]:
        numbers = [turn.episode for turn in turns if turn.episode is not None] or [0]
        query = sa.select(episodes).where(episodes.c.owner == id, episodes.c.number.between(numbers[0], numbers[-1]))
        said = {row.number: row._asdict() for row in self.run(query)}
        return [
            {name: said.get(turn.episode, turn.columns).get(name) for name in _SAID.split()}
            | {"id": turn.id, "session": turn.session, "stored_at": turn.stored_at, "is_covered": turn.is_covered}
            | {"case_id": id, "turn": number, "revision": 1}
            for number, turn in enumerate(turns, first)
        ]

    def _queue_embedding(self, id: str, tenant: str) -> None:
        is_due = sa.or_(
            sa.exists().where(old_jobs.c.owner == id),
            *(sa.exists().where(each.c.case_id == id, each.c.vector.is_(None)) for each in (messages, notes)),
        )
        if self.run(sa.select(is_due)).scalar():
            job = {"kind": "embed", "subject": id, "tenant": tenant, "asked": 0, "leased_until": 0, "attempts": 0}
            self.run(jobs.insert(), job | {"queued_at": self.now, "due_at": self.now})


def _role_in(body: bytes) -> str | None:
    """None unless somebody spoke. A damaged message moves as it is, and must not keep the rest of the store shut."""
    with suppress(DamageError):
        if said_in(body):
            is_users = any(isinstance(item, dict) and item.get("role") == "user" for item in wire.load(body))
            return "user" if is_users else "assistant"
    return None
