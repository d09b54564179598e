"""Rewriting what formats 0003 to 0006 stored about a conversation, so that no other code has to know their ways.

A damaged row stays as it is, and must not keep the rest of the store shut.
"""

import hashlib
import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from types import SimpleNamespace
from typing import Any

import sqlalchemy as sa

from cerne.dialects import dialect_named
from cerne.errors import CerneError
from cerne.log.calls import columns_of, repeated_by, stored_call
from cerne.log.messages import Message, identity
from cerne.log.words import of_ids, said_in, words_of
from cerne.plan.profiles import profile_of
from cerne.store.migrations.old_rows import UPDATE_MESSAGE, Row, conversations, each_row, messages, table
from cerne.store.records import decoding
from cerne.text import wire
from cerne.text.dates import from_seconds

_FIGURES = [
    f"{side}_{count}"
    for side in ("everything", "cerne", "reported")
    for count in ("input", "output", "cache_read", "cache_write")
]
calls = table("calls", f"number conversation body usage at model outcome status hidden_round {' '.join(_FIGURES)}")
epochs, blobs, meta = table("epochs", "conversation id body"), table("blobs", "key"), table("meta", "key value")

_FORM_KEYS = {
    "notes": "offers",
    "gathered": "has_retrieved",
    "own": "overrides_client",
    "on_trial": "was_refused_once",
    "awaited": "awaits_reply",
}
_EPOCH_KEYS = {"notes": "offers", "notes_at": "offers_at"}
_HEX_HANDLE = re.compile(rb"\b[0-9a-f]{10}\b")


def rewrite_log(connection: sa.Connection) -> None:
    connection.execute(blobs.delete().where(blobs.c.key == "digest"))
    secret = connection.scalar(sa.select(meta.c.value).where(meta.c.key == "secret"))
    for conversation in each_row(connection, conversations):
        rewriter = _Rewriter(connection, conversation.id, bytes.fromhex(secret or ""))
        rewriter.rewrite_conversation(conversation)
        rewriter.rewrite_messages()
        rewriter.rewrite_epochs()
        rewriter.rewrite_calls()


class _Rewriter:
    def __init__(self, connection: sa.Connection, conversation: str, secret: bytes) -> None:
        self._run, self._id, self._secret = connection.execute, conversation, secret
        names = ("row", "id", "number", "parent", "fingerprint", "dialect", "hidden", "body", "form", "at")
        self._rows = self._own_rows(messages, *names).order_by(messages.c.number)
        self._handles = {id[:10].encode() for id in connection.scalars(self._own_rows(messages, "id"))}
        self._anchors: dict[int | None, int | None] = {None: None}
        """For each message, the nearest one that the client knows."""
        self._replies: dict[tuple[int | None, datetime], int] = {}
        """By the message that they answer, and their time."""

    def rewrite_conversation(self, row: Row) -> None:
        columns: dict[str, Any] = {"words": of_ids(row.id, row.user_id, row.session)}
        with suppress(CerneError), decoding("state"):
            state = wire.load(row.state)
            state["heads"] = [_renamed(head, {"voice": "prompt_sample"}) for head in state.get("heads", ())]
            columns["state"] = wire.dump(state)
        self._run(conversations.update().where(conversations.c.id == self._id), columns)

    def rewrite_messages(self) -> None:
        changes = []
        for row in self._run(self._rows):
            before = self._anchors.get(row.parent)
            self._anchors[row.number] = before if row.hidden else row.number
            with suppress(CerneError), decoding("message"):
                form = wire.dump(_renamed(self._record(row.form or b"{}"), _FORM_KEYS))
                message = dialect_named(row.dialect).unmarked(wire.load(row.body))
                words = None if row.hidden else words_of(said_in(row.body)) or None
                fingerprint = self._fingerprint(row, message)
                changes.append({"key": row.row, "form": form, "words": words, "fingerprint": fingerprint})
                if message.role == "assistant" and not row.hidden:
                    self._replies.setdefault((before, from_seconds(row.at)), row.number)
        if changes:
            self._run(UPDATE_MESSAGE, changes)

    def rewrite_epochs(self) -> None:
        for row in self._run(self._own_rows(epochs, "id", "body")).all():
            with suppress(CerneError), decoding("epoch"):
                epoch = _renamed(self._record(row.body), _EPOCH_KEYS)
                epoch |= {"language": "pt"} if epoch.pop("portuguese", False) else {}
                this = epochs.update().where(epochs.c.conversation == self._id, epochs.c.id == row.id)
                self._run(this, {"body": wire.dump(epoch)})

    def rewrite_calls(self) -> None:
        """Format 0003 kept no status, no figures and no link to the reply, which it logged with its call's time."""
        old = self._own_rows(calls, "number", "body", "usage", "at").where(calls.c.status.is_(None))
        changes: dict[int, dict[str, Any]] = {}
        last_whole, last_billed = None, dict[str, Any]()
        for row in self._run(old.order_by(calls.c.number)).all():
            with suppress(CerneError):
                call = stored_call(row)
                report, columns = call.report, dict[str, Any]()
                if call.reply is None and report.is_billed:
                    call.reply = self._replies.get((self._anchors.get(call.basis.head), report.at))
                if row.at is None:
                    caching = profile_of(report.model)
                    call.repeated = 0 if report.hidden_round else repeated_by(call, last_whole, caching)
                    columns = columns_of(call, caching)
                    if report.hidden_round:  # the round before it did not give the client's reply
                        last_billed["everything_output"] = 0
                    last_whole = SimpleNamespace(**columns) if columns["everything_input"] else last_whole
                    last_billed = columns if columns["cerne_input"] else last_billed
                columns["body"] = wire.dump(wire.load(row.body) | {"reply": call.reply, "repeated": call.repeated})
                changes[row.number] = columns
        for number, columns in changes.items():
            self._run(calls.update().where(calls.c.number == number), columns)

    def _own_rows(self, of: sa.TableClause, *names: str) -> sa.Select[Any]:
        return sa.select(*(of.c[name] for name in names)).where(of.c.conversation == self._id)

    def _record(self, body: bytes) -> Any:
        """Format 0003 wrote handles in hex."""

        def in_digits(found: re.Match[bytes]) -> bytes:
            return b"%012d" % int(found[0], 16) if found[0] in self._handles else found[0]

        return wire.load(_HEX_HANDLE.sub(in_digits, body))

    def _fingerprint(self, row: Row, message: Message) -> str:
        """Format 0003 left unknown items out of it. One that fits neither way is of a text that was since changed."""
        known = replace(message, state=(), opaque=() if message.role == "assistant" else message.opaque)
        is_old = (message.state or message.opaque) and row.fingerprint == self._hash(known)
        return self._hash(message) if is_old else str(row.fingerprint)

    def _hash(self, message: Message) -> str:
        parts = (part.encode(errors="surrogatepass") for part in identity(message))
        data = b"".join(len(part).to_bytes(8) + part for part in parts)
        return hashlib.blake2b(data, key=self._secret, digest_size=16).hexdigest()


def _renamed(record: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    return {names.get(key, key): value for key, value in record.items()}
