"""Erasing from the log. A keyed hash stays, so that a client that resends its history does not undo it."""

import secrets
from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from cerne import wire
from cerne.log import words
from cerne.log.entries import SentAs
from cerne.log.messages import Message
from cerne.log.tree import ConversationOwner, ConversationState
from cerne.store import Store
from cerne.store.records import restore
from cerne.store.tables.base import within
from cerne.store.tables.conversations import blobs, conversations, entries, epochs, tombstones
from cerne.text.redaction import ERASED, Redactor

COMMON_LENGTH = 24  # anyone may say something this short again, so it counts as erased only in its old place

_STRUCTURAL = frozenset(
    {"role", "type", "id", "call_id", "tool_call_id", "tool_use_id", "status", "signature", "encrypted_content"}
    | {"key", "category", "need", "kind", "section", "epoch", "fixed", "loaded", "own", "tools", "corrected"}
)
_ANY_MARK = sa.select(tombstones.c.mark).where(tombstones.c.owner == sa.bindparam("owner")).limit(1)


class LogEraser:
    def __init__(self, store: Store) -> None:
        self._store = store

    def tenants_of(self, tenant: str, user: str) -> list[str]:
        owned = within(conversations.c.tenant, tenant) & (conversations.c.user_id == user)
        query = sa.select(conversations.c.tenant).where(owned).distinct()
        with self._store.read() as connection:
            return sorted(connection.scalars(query))

    def erase_user(self, tenant: str, user: str) -> None:
        with self._store.write() as connection:
            for id in _conversations_of(connection, tenant, user):
                rows = connection.execute(sa.select(entries).where(entries.c.conversation == id)).all()
                self._bury(connection, ConversationOwner(tenant, user), rows, rows)
                connection.execute(sa.delete(conversations).where(conversations.c.id == id))

    def erase_text(self, tenant: str, user: str, texts: Sequence[str]) -> None:
        if not any(text.strip() for text in texts):
            return
        redact = Redactor(texts)
        with self._store.write() as connection:
            for id in _conversations_of(connection, tenant, user):
                rows = connection.execute(sa.select(entries).where(entries.c.conversation == id)).all()
                self._bury(
                    connection,
                    ConversationOwner(tenant, user),
                    [r for r in rows if _redact(connection, r, redact)],
                    rows,
                )
                _redact_derived(connection, id, redact)
                words.renew(connection, id)

    def buried(self, owner: ConversationOwner, previous: str, messages: Sequence[Message]) -> set[int]:
        """Which of these new messages, which follow the fingerprint `previous`, were erased before."""
        if owner.user is None or not messages:
            return set()
        key = {"owner": self._owner_key(owner)}
        with self._store.read() as connection:
            if connection.scalar(_ANY_MARK, key) is None:
                return set()
            marks = set(connection.scalars(_ANY_MARK.limit(None), key))
        found = set()
        for index, message in enumerate(messages):
            is_resent = index < len(messages) - 1 and (index == 0 or len(message.full_text) > COMMON_LENGTH)
            if self._pair(previous, message.fingerprint) in marks or (is_resent and message.fingerprint in marks):
                found.add(index)
            previous = message.fingerprint
        return found

    def _bury(
        self, connection: sa.Connection, owner: ConversationOwner, gone: Iterable[Any], rows: Iterable[Any]
    ) -> None:
        by_number = {row.number: row for row in rows}
        marks = set()
        for row in gone:
            before = by_number.get(row.parent)
            while before is not None and before.hidden:
                before = by_number.get(before.parent)
            marks |= {row.fingerprint, self._pair(before.fingerprint if before else "", row.fingerprint)}
        if marks:
            key = self._owner_key(owner)
            insert = self._store.insert(tombstones).on_conflict_do_nothing()
            connection.execute(insert, [{"owner": key, "mark": mark} for mark in marks])

    def _owner_key(self, owner: ConversationOwner) -> str:
        return self._store.keyed_hash("owner", owner.tenant, owner.user or "")

    def _pair(self, previous: str, fingerprint: str) -> str:
        return self._store.keyed_hash("pair", previous, fingerprint)


def _conversations_of(connection: sa.Connection, tenant: str, user: str) -> list[str]:
    owned = sa.select(conversations.c.id).where(conversations.c.tenant == tenant, conversations.c.user_id == user)
    return list(connection.scalars(owned.order_by(conversations.c.id).with_for_update()))


def _redact(connection: sa.Connection, row: Any, redact: Redactor) -> bool:
    """Redact one entry. True if the message itself held the text."""
    items = wire.load(row.body)
    redacted = _redacted(items, redact, numbers=True)
    form = restore(SentAs, wire.dump(_redacted(wire.load(row.form), redact)))
    form.own = form.own or redacted != items
    if redacted != items or form.dump() != row.form:
        this = sa.update(entries).where(entries.c.conversation == row.conversation, entries.c.number == row.number)
        connection.execute(this.values(body=wire.dump(redacted), form=form.dump()))
    return bool(redacted != items)


def _redact_derived(connection: sa.Connection, id: str, redact: Redactor) -> None:
    for table, key in ((epochs, epochs.c.id), (blobs, blobs.c.key)):
        owned = table.c.conversation == id
        for name, body in connection.execute(sa.select(key, table.c.body).where(owned)).all():
            if (redacted := wire.dump(_redacted(wire.load(body), redact))) != body:
                connection.execute(sa.update(table).where(owned, key == name).values(body=redacted))
    connection.execute(sa.delete(blobs).where(blobs.c.conversation == id, blobs.c.key == "digest"))
    this = conversations.c.id == id
    state = restore(ConversationState, connection.execute(sa.select(conversations.c.state).where(this)).scalar_one())
    state.pending = "erasure"
    connection.execute(
        sa.update(conversations).where(this).values(state=wire.dump(state), generation=secrets.token_hex(8))
    )


def _redacted(value: Any, redact: Redactor, numbers: bool = False) -> Any:
    if isinstance(value, dict):
        return {
            key: each if _is_structural(value, key) else _redacted(each, redact, numbers) for key, each in value.items()
        }
    if isinstance(value, list):
        return [_redacted(each, redact, numbers) for each in value]
    if isinstance(value, str):
        return redact(value)
    return ERASED if numbers and type(value) is int and ERASED in redact(str(value)) else value


def _is_structural(holder: dict[str, Any], key: str) -> bool:
    """A tool's own arguments can be called "id" too, but they are not typed items or Cerne's records."""
    return key in _STRUCTURAL and not holder.keys().isdisjoint(("type", "role", "settled", "reason", "own"))
