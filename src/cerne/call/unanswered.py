"""Questions that found no knowledge. Only their places in the log are kept, so they are erased and expire with it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from cerne.dialects import dialect_named
from cerne.store import Store
from cerne.store.records import decoding
from cerne.store.tables import conversations, entries, unanswered, within
from cerne.text import wire
from cerne.text.clock import from_seconds
from cerne.text.folding import fold
from cerne.text.redaction import ERASED
from cerne.text.values import clip

NEWEST = 5000
LENGTH = 300


@dataclass(frozen=True, slots=True, kw_only=True)
class Unanswered:
    text: str
    """As it was last asked."""
    count: int
    asked_at: datetime
    conversation: str
    """The id of the one where it was last asked."""


class UnansweredList:
    """Of a tenant and its compartments."""

    def __init__(self, store: Store, tenant: str) -> None:
        self._store = store
        self._tenant = tenant

    def add(self, connection: sa.Connection, conversation: str, entry: int, at: float) -> None:
        insert = self._store.insert(unanswered).values(conversation=conversation, entry=entry, at=at)
        connection.execute(insert.on_conflict_do_nothing())

    def grouped(self) -> list[Unanswered]:
        """The most often asked first, then the newest."""
        found = [
            Unanswered(text=text, count=len(rows), asked_at=from_seconds(rows[0].at), conversation=rows[0].conversation)
            for text, rows in self._groups().values()
        ]
        return sorted(found, key=lambda each: -each.count)

    def dismiss(self, text: str) -> int:
        _, rows = self._groups().get(_key(text), ("", []))
        with self._store.write() as connection:
            for row in rows:
                this = (unanswered.c.conversation == row.conversation) & (unanswered.c.entry == row.entry)
                connection.execute(unanswered.delete().where(this))
        return len(rows)

    def _groups(self) -> dict[str, tuple[str, list[sa.Row[str, int, float]]]]:
        groups: dict[str, tuple[str, list[sa.Row[str, int, float]]]] = {}
        for text, row in self._newest():
            groups.setdefault(_key(text), (text, []))[1].append(row)
        return groups

    def _newest(self) -> Iterator[tuple[str, sa.Row[str, int, float]]]:
        its_entry = (entries.c.conversation == unanswered.c.conversation) & (entries.c.number == unanswered.c.entry)
        query = (
            sa.select(unanswered, entries.c.dialect, entries.c.body)
            .select_from(unanswered.join(conversations).join(entries, its_entry))
            .where(within(conversations.c.tenant, self._tenant))
        )
        with self._store.read() as connection:
            rows = connection.execute(query.order_by(unanswered.c.at.desc()).limit(NEWEST)).all()
        for row in rows:
            with decoding("message"):
                text = clip(dialect_named(row.dialect).unmarked(wire.load(row.body)).speech, LENGTH)
            if _key(text.replace(ERASED, "")):
                yield text, row


def _key(text: str) -> str:
    return " ".join("".join(each if each.isalnum() else " " for each in fold(text)).split())
