"""The questions that found no knowledge. Only places in the log are kept, so they are erased and expire with it."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from cerne.dialects import dialect_named
from cerne.log.entries import SentAs
from cerne.store import Store
from cerne.store.records import decoding, restore
from cerne.store.tables import conversations, entries, unanswered
from cerne.text import wire
from cerne.text.dates import from_seconds
from cerne.text.folding import fold
from cerne.text.redaction import ERASED
from cerne.text.values import clip

MAX_UNANSWERED = 5000
QUESTION_LENGTH = 300
_GIVES_UP = re.compile("human|hand_?off|escala|atendente|transfer", re.IGNORECASE)
"""In a tool's name."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Unanswered:
    text: str
    """As it was last asked."""
    count: int
    asked_at: datetime
    conversation: str
    """The id of the one where it was last asked."""
    user: str | None
    scope: Mapping[str, str]
    """Both of that call."""


class UnansweredList:
    def __init__(self, store: Store, tenant: str) -> None:
        self._store = store
        self._tenant = tenant

    def add(self, connection: sa.Connection, conversation: str, entry: int, at: float) -> None:
        insert = self._store.insert(unanswered).values(conversation=conversation, entry=entry, at=at)
        connection.execute(insert.on_conflict_do_nothing())

    def grouped(self, is_answered: Callable[[str, Mapping[str, str]], bool]) -> Iterator[Unanswered]:
        """Those that are still open in a scope where they were asked. The most often asked first, then the newest."""
        for text, rows in sorted(self._groups().values(), key=lambda group: -len(group[1])):
            scopes = [tuple(_form(row.form).scope.items()) for row in rows]
            lacking = {scope for scope in set(scopes) if not is_answered(text, dict(scope))}
            if still := [(row, scope) for row, scope in zip(rows, scopes, strict=True) if scope in lacking]:
                last, scope = still[0]
                yield Unanswered(
                    text=text,
                    count=len(still),
                    asked_at=from_seconds(last.at),
                    conversation=last.conversation,
                    user=last.user_id,
                    scope=dict(scope),
                )

    def dismiss(self, text: str) -> int:
        _, rows = self._groups().get(_key(text), ("", []))
        with self._store.write() as connection:
            for row in rows:
                this = (unanswered.c.conversation == row.conversation) & (unanswered.c.entry == row.entry)
                connection.execute(unanswered.delete().where(this))
        return len(rows)

    def _groups(self) -> dict[str, tuple[str, list[Any]]]:
        groups: dict[str, tuple[str, list[Any]]] = {}
        for row in self._newest():
            with decoding("message"):
                text = clip(dialect_named(row.dialect).unmarked(wire.load(row.body)).speech, QUESTION_LENGTH)
                if _key(text.replace(ERASED, "")) and not _was_served(row):
                    groups.setdefault(_key(text), (text, []))[1].append(row)
        return groups

    def _newest(self) -> list[Any]:
        """Each with the reply to it, and the result of that reply's first call."""
        asked, reply, result = (entries.alias(name) for name in ("asked", "reply", "result"))

        def follows(entry: sa.FromClause, steps: int) -> sa.ColumnElement[bool]:
            return (entry.c.conversation == unanswered.c.conversation) & (entry.c.number == unanswered.c.entry + steps)

        its_reply = (reply.c[name].label(f"reply_{name}") for name in ("dialect", "body", "hidden"))
        query = (
            sa.select(unanswered, conversations.c.user_id, *asked.c["dialect", "body", "form"], *its_reply)
            .add_columns(result.c.form.label("result_form"))
            .select_from(unanswered.join(conversations).join(asked, follows(asked, 0)))
            .outerjoin(reply, follows(reply, 1) & (reply.c.parent == asked.c.number))
            .outerjoin(result, follows(result, 2) & (result.c.parent == reply.c.number))
            .where(conversations.c.tenant == self._tenant)
        )
        with self._store.read() as connection:
            return list(connection.execute(query.order_by(unanswered.c.at.desc()).limit(MAX_UNANSWERED)))


def _was_served(row: Any) -> bool:
    """Whether the agent had a tool for it, or found a passage by its own search."""
    if row.reply_hidden:
        return bool(_form(row.result_form).offers)
    calls = dialect_named(row.reply_dialect).unmarked(wire.load(row.reply_body)).calls if row.reply_body else ()
    return bool(calls) and not any(_GIVES_UP.search(call.name) for call in calls)


def _form(stored: bytes | None) -> SentAs:
    return restore(SentAs, stored) if stored else SentAs()


def _key(text: str) -> str:
    return " ".join("".join(each if each.isalnum() else " " for each in fold(text)).split())
