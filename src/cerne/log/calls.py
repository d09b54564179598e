"""What is stored about calls: their epochs and their reports."""

import time
from typing import TypeVar

import sqlalchemy as sa

from cerne import wire
from cerne.errors import StoreError
from cerne.log.entries import Entry
from cerne.log.epoch import Epoch
from cerne.log.fixed import Fixed
from cerne.log.report import StoredCall
from cerne.log.tree import Conversation
from cerne.store import Store
from cerne.store.records import plain, restore
from cerne.store.tables.conversations import blobs, calls, epochs

T = TypeVar("T")

RECENT_CALLS = 50

_ADD_CALL = sa.insert(calls)
_ADD_EPOCH = sa.insert(epochs)
_CHANGE_CALL = sa.update(calls).where(calls.c.id == sa.bindparam("call"))


class CallStore:
    def __init__(self, store: Store) -> None:
        self._store = store

    def epoch_of(self, conversation: Conversation, path: list[Entry]) -> Epoch:
        return self.epoch(conversation, next((entry.form.epoch for entry in reversed(path) if entry.form.epoch), ""))

    def epoch(self, conversation: Conversation, id: str) -> Epoch:
        known = conversation.epoch
        if not id or (known and known.id == id):
            return known if known and id else _NO_EPOCH
        epoch = conversation.epoch = self._need(Epoch, conversation, epochs, epochs.c.id == id)
        return epoch

    def fixed(self, conversation: Conversation, id: str) -> Fixed:
        return self._need(Fixed, conversation, blobs, blobs.c.key == id)

    def save_epoch(self, connection: sa.Connection, conversation: Conversation, epoch: Epoch) -> None:
        connection.execute(
            _ADD_EPOCH, {"conversation": conversation.id, "id": epoch.id, "body": wire.dump_record(plain(epoch))}
        )
        conversation.epoch = epoch

    def save_call(self, connection: sa.Connection, conversation: Conversation, call: StoredCall, fixed: Fixed) -> None:
        if conversation.saved_fixed != fixed.id:
            blob = {"conversation": conversation.id, "key": fixed.id, "body": wire.dump(plain(fixed))}
            connection.execute(self._store.insert(blobs).on_conflict_do_nothing(), blob)  # it may have been redacted
            conversation.saved_fixed = fixed.id
        row = {"id": call.report.id, "conversation": conversation.id, "body": _body(call), "touched_at": time.time()}
        connection.execute(_ADD_CALL, row)

    def save_outcome(self, connection: sa.Connection, call: StoredCall) -> None:
        usage = call.report.usage and wire.dump(call.report.usage)
        connection.execute(_CHANGE_CALL, {"call": call.report.id, "body": _body(call), "usage": usage})

    def recent(self, conversation: Conversation, id: str | None = None) -> list[StoredCall]:
        """The newest first; or only the one with this id."""
        query = sa.select(calls.c.body).where(calls.c.conversation == conversation.id)
        query = query.where(calls.c.id == id) if id else query.order_by(calls.c.number.desc()).limit(RECENT_CALLS)
        with self._store.read() as connection:
            return [restore(StoredCall, body) for body in connection.scalars(query).all()]

    def blob(self, kind: type[T], conversation: Conversation, key: str) -> T | None:
        return self._load(kind, conversation, blobs, blobs.c.key == key)

    def save_blob(self, connection: sa.Connection, conversation: Conversation, key: str, record: object) -> None:
        self._put_blob(connection, conversation, key, wire.dump(record))

    def _put_blob(self, connection: sa.Connection, conversation: Conversation, key: str, body: bytes) -> None:
        insert = self._store.insert(blobs).values(conversation=conversation.id, key=key, body=body)
        connection.execute(insert.on_conflict_do_update(index_elements=["conversation", "key"], set_={"body": body}))

    def _load(
        self, kind: type[T], conversation: Conversation, table: sa.Table, which: sa.ColumnElement[bool]
    ) -> T | None:
        with self._store.read() as connection:
            body = connection.scalar(sa.select(table.c.body).where(table.c.conversation == conversation.id, which))
        return None if body is None else restore(kind, body)

    def _need(self, kind: type[T], conversation: Conversation, table: sa.Table, which: sa.ColumnElement[bool]) -> T:
        if (found := self._load(kind, conversation, table, which)) is None:
            raise StoreError(f"Part of a conversation is missing from {self._store.name}: it was erased or is damaged.")
        return found


def _body(call: StoredCall) -> bytes:
    return wire.dump_record({"report": call.report.to_dict(items=False), "basis": call.basis})


_NO_EPOCH = Epoch()
