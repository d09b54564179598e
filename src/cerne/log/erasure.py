"""Erasing from the log. Tombstones stay, so that a client that resends its history brings nothing back."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal, Protocol

import sqlalchemy as sa

from cerne.errors import CerneError
from cerne.log import requests, words
from cerne.log.conversations import Revive
from cerne.log.entries import ConversationOwner, ConversationState
from cerne.log.messages import Message
from cerne.log.tombstones import LoadedMarks, Tombstones, quoted_lines
from cerne.store import Store
from cerne.store.records import decoding, restore
from cerne.store.tables import blobs, calls, conversations, entries, epochs
from cerne.text import wire
from cerne.text.dates import from_seconds
from cerne.text.redaction import Redactor

LEAD, SHOWN = 100, 400  # characters


@dataclass(frozen=True, slots=True)
class ErasedItem:
    kind: Literal["fact", "instruction", "message", "conversation", "case"]
    id: str
    fate: Literal["erased", "redacted", "kept"]
    """A kept fact holds the value as part of its own, as an e-mail address can, and is forgotten only by its own id."""
    tenant: str
    before: str = ""
    """Only a dry run gives it. A long text is cut to where it first changes."""
    after: str = ""
    role: str = ""
    session: str | None = None
    at: datetime | None = None


def excerpts(before: str, after: str) -> tuple[str, str]:
    first = next((at for at, (one, other) in enumerate(zip(before, after, strict=False)) if one != other), 0)
    start = max(0, first - LEAD) if len(before) > SHOWN else 0

    def cut(text: str) -> str:
        return "…" * bool(start) + text[start : start + SHOWN] + "…" * (len(text) > start + SHOWN)

    return cut(before), cut(after)


# In Cerne's own records, these hold ids, codes and names of tools. Any other string may be a person's.
_STRUCTURAL = frozenset(
    {"type", "id", "key", "category", "need", "kind", "section", "epoch", "fixed", "loaded", "own", "tools", "case"}
    | {"corrected", "response_ids", "conversation", "at", "model", "dialect", "workload", "outcome", "fallback"}
    | {"asked", "own_tools", "language", "notes_shown"}
)


class OvertakenError(Exception):
    """A conversation began during the erasure, which must be rolled back and started again."""


class RedactMessage(Protocol):
    def __call__(self, message: Message, redact: Redactor, *, is_later: bool = False) -> Message:
        """The same object if nothing in it changes."""


class RedactPiece(Protocol):
    def __call__(
        self, piece: requests.Piece, dialect_name: str, redact: Redactor, *, is_later: bool
    ) -> requests.Piece: ...


class LogEraser:
    def __init__(self, store: Store, revive: Revive, redacted: RedactMessage, redacted_piece: RedactPiece) -> None:
        self._store, self._revive, self._redacted, self._redacted_piece = store, revive, redacted, redacted_piece
        self.loaded = LoadedMarks(store)

    def hold(self, tenant: str, user: str) -> None:
        with self._store.write() as connection:
            connection.execute(_owned(tenant, user).with_for_update())

    def tombstones(self, owner: ConversationOwner) -> Tombstones | None:
        """None if nothing of this user's was ever erased."""
        self.loaded.refresh(owner)
        return self.loaded.of(owner)

    def erase_user(self, tenant: str, user: str, said: Sequence[str]) -> list[ErasedItem]:
        """`said` has the turns of their case, some of which no conversation holds."""
        marks, lost = Tombstones(self._store, ConversationOwner(tenant, user)), []
        with self._store.write() as connection:
            marks.bury_said(said)
            for each in _conversations_of(connection, tenant, user):
                marks.bury_all(rows := _entries_of(connection, each.id))
                marks.bury_lines(text for row in rows for text in self._said(row))
                connection.execute(sa.delete(conversations).where(conversations.c.id == each.id))
                at = from_seconds(each.active_at)
                lost.append(ErasedItem("conversation", each.id, "erased", tenant, session=each.session, at=at))
        return lost

    def erase_text(self, tenant: str, user: str, redact: Redactor) -> list[ErasedItem]:
        marks, lost = Tombstones(self._store, ConversationOwner(tenant, user)), []
        with self._store.write() as connection:
            marks.bury_phrases(redact)
            for each in _conversations_of(connection, tenant, user):
                rows = _entries_of(connection, each.id)
                changed = list(self._redact_entries(connection, rows, redact))
                marks.bury([row for row, _, _ in changed], rows)
                marks.bury_lines(text for row, _, _ in changed for text in self._said(row) if redact(text) != text)
                lost += [_loss(each, *change) for change in changed]
                _redact_derived(connection, each, redact)
                self._redact_requests(connection, each.id, redact)
        return lost

    def _redact_requests(self, connection: sa.Connection, conversation: str, redact: Redactor) -> None:
        is_later = False
        for id, kept in requests.kept_in(connection, conversation).items():
            has_changed = False
            for piece in kept.new_pieces():
                if (left := self._redacted_piece(piece, kept.dialect, redact, is_later=is_later)) != piece:
                    piece.update(left)
                    is_later = has_changed = True
            if has_changed:
                requests.save(connection, id, kept)

    def _said(self, row: Any) -> list[str]:
        """A person's words without their template, and what they quote."""
        try:
            with decoding("message"):
                message, heard = self._revive(row.dialect, row.body), wire.load(row.form or b"{}").get("words")
        except CerneError:  # a damaged row must not keep its user from being erased
            return []
        if message.role not in ("user", "assistant"):
            return []
        quoted = quoted_lines(message.text) if message.role == "user" else []
        return [heard or message.speech, *(line.said for line in quoted)]

    def _redact_entries(
        self, connection: sa.Connection, rows: Sequence[Any], redact: Redactor
    ) -> Iterator[tuple[Any, Message, Message]]:
        """Those that held a phrase, before and after."""
        is_later = False
        for row in rows:
            with decoding("message"):
                message, stored = self._revive(row.dialect, row.body), dict(wire.load(row.form or b"{}"))
            left, form = self._redacted(message, redact), _redacted_record(stored, redact)
            if left is not message:
                yield row, message, left
            is_later = is_later or left is not message or form != stored
            left = self._redacted(left, redact, is_later=True) if is_later and left.thinking else left
            if left is not message or form != stored:
                form |= {"overrides_client": True} if left is not message else {}
                this = (entries.c.conversation == row.conversation, entries.c.number == row.number)
                found = words.of_message(left.body, form.get("speaker", "")) if row.words else None
                connection.execute(
                    sa.update(entries).where(*this).values(body=left.body, form=wire.dump(form), words=found)
                )


def _owned(tenant: str, user: str) -> sa.Select[Any]:
    owned = sa.select(conversations).where(conversations.c.tenant == tenant, conversations.c.user_id == user)
    return owned.order_by(conversations.c.id)


def _conversations_of(connection: sa.Connection, tenant: str, user: str) -> Sequence[Any]:
    """It never waits: a call in a conversation that began after `hold` may itself be waiting for the user's case."""
    held = connection.execute(_owned(tenant, user).with_for_update(skip_locked=True)).all()
    if len(held) < len(connection.execute(_owned(tenant, user)).all()):
        raise OvertakenError
    return held


def _entries_of(connection: sa.Connection, id: str) -> Sequence[Any]:
    """Without their vectors: a damaged one must not keep its user from being erased."""
    rows = sa.select(*(column for column in entries.c if column is not entries.c.vector))
    return connection.execute(rows.where(entries.c.conversation == id).order_by(entries.c.number)).all()


def _loss(conversation: Any, row: Any, message: Message, left: Message) -> ErasedItem:
    is_in_text = message.full_text != left.full_text
    before, after = excerpts(*(each.full_text if is_in_text else each.body.decode() for each in (message, left)))
    where = message.role, conversation.session, from_seconds(row.at)
    return ErasedItem("message", row.id, "redacted", conversation.tenant, before, after, *where)


def _redact_derived(connection: sa.Connection, conversation: Any, redact: Redactor) -> None:
    for table, key in ((epochs, epochs.c.id), (blobs, blobs.c.key), (calls, calls.c.id)):
        owned = table.c.conversation == conversation.id
        for name, body in connection.execute(sa.select(key, table.c.body).where(owned)).all():
            with decoding("record"):
                stored = wire.load(body)
            if (left := _redacted_record(stored, redact)) != stored:
                connection.execute(sa.update(table).where(owned, key == name).values(body=wire.dump(left)))
    state = restore(ConversationState, conversation.state)
    state.pending = "erasure"
    state.takeover = state.takeover and replace(state.takeover, by=redact(state.takeover.by))
    this = sa.update(conversations).where(conversations.c.id == conversation.id)
    connection.execute(this.values(state=wire.dump(state), generation=secrets.token_hex(8)))


def _redacted_record(value: Any, redact: Redactor) -> Any:
    if isinstance(value, dict):
        return {key: each if key in _STRUCTURAL else _redacted_record(each, redact) for key, each in value.items()}
    if isinstance(value, list):
        return [_redacted_record(each, redact) for each in value]
    return redact(value) if isinstance(value, str) else value
