"""One tenant's documents in the store."""

import secrets
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import sqlalchemy as sa

from cerne.knowledge.chunks import Passage
from cerne.knowledge.drafts import Details
from cerne.knowledge.governance import Version
from cerne.store import Store
from cerne.store.records import decoding
from cerne.store.tables import bases, chunks, documents
from cerne.text import wire

BATCH = 500
Row = sa.Row[*tuple[Any, ...]]

_STATE = sa.select(bases.c.generation, bases.c.revision).where(bases.c.tenant == sa.bindparam("tenant"))
_BRIEF = [column for column in documents.c if column.name not in ("text", "passages")]
_PLAIN = Details()


class DocumentStore:
    def __init__(self, store: Store, tenant: str) -> None:
        self.store = store
        self.tenant = tenant
        self._mine = documents.c.tenant == tenant

    def state(self) -> tuple[str, int] | None:
        """Generation and revision. None when nothing was ever added."""
        with self.store.read() as connection:
            row = connection.execute(_STATE, {"tenant": self.tenant}).first()
        return (row.generation, row.revision) if row else None

    def rows(self, ids: Collection[str] | None = None, *, text: bool = False) -> Sequence[Row]:
        query = sa.select(*_BRIEF, *([documents.c.text] if text else [])).where(self._mine)
        return self._all(query if ids is None else query.where(documents.c.id.in_(ids)))

    def keys(self) -> set[str]:
        return {row.key for row in self._all(sa.select(documents.c.key).where(self._mine))}

    def from_files(self) -> Sequence[Row]:
        stated = documents.c.origin.is_not(None) & documents.c.withdrawn_at.is_(None)
        return self._all(sa.select(*documents.c["id", "origin", "added_at"]).where(self._mine, stated))

    def changed_since(self, revision: int) -> Iterator[tuple[Sequence[Row], Sequence[Row]]]:
        """Batches of versions, each with its chunks in order."""
        changed = sa.select(documents.c.key).where(self._mine, documents.c.revision > revision)
        keys = [row.key for row in self._all(changed.order_by(documents.c.revision))]
        phrasing = sa.case((chunks.c.author.is_not(None), chunks.c.text)).label("phrasing")
        parts = sa.select(chunks.c.document, chunks.c.passage, chunks.c.embedder, chunks.c.vector, phrasing)
        parts = parts.order_by(chunks.c.document, chunks.c.passage, chunks.c.number)
        for at in range(0, len(keys), BATCH):
            batch = keys[at : at + BATCH]
            yield (
                self._all(sa.select(*_BRIEF, documents.c.passages).where(documents.c.key.in_(batch))),
                self._all(parts.where(chunks.c.document.in_(batch))),
            )

    def vectors(self, keys: Collection[str], embedder: str) -> dict[str, bytes]:
        """By chunk text, so that a new version embeds only what changed."""
        query = sa.select(chunks.c.text, chunks.c.vector).where(chunks.c.document.in_(keys), chunks.c.author.is_(None))
        return {row.text: row.vector for row in self._all(query.where(chunks.c.embedder == embedder))} if keys else {}

    def embedders(self) -> dict[str | None, int]:
        """How many chunks each has embedded. None counts those without a vector."""
        query = sa.select(chunks.c.embedder, sa.func.count()).join(documents).where(self._mine)
        return {row[0]: row[1] for row in self._all(query.group_by(chunks.c.embedder))}

    def unembedded(self, embedder: str | None, *, foreign: bool = False, everything: bool = False) -> Sequence[Row]:
        """Chunks that wait for a vector, and with `foreign` those with another embedder's too."""
        if embedder is None:
            return []
        query = (
            sa.select(chunks.c.document, chunks.c.number, chunks.c.text, chunks.c.author)
            .join(documents)
            .where(self._mine)
        )
        lacking = chunks.c.embedder.is_distinct_from(embedder) if foreign else chunks.c.embedder.is_(None)
        return self._all((query if everything else query.where(lacking)).order_by(chunks.c.document, chunks.c.number))

    def set_vectors(self, embedder: str, vectors: Sequence[tuple[Row, bytes]]) -> None:
        values = [
            {"key": row.document, "position": row.number, "embedded": row.text, "vector": vector}
            for row, vector in vectors
        ]
        chunk = (chunks.c.document == sa.bindparam("key")) & (chunks.c.number == sa.bindparam("position"))
        chunk &= chunks.c.text == sa.bindparam("embedded")  # an edit may have given a phrasing's number to another
        with self.writing() as (connection, revision):
            connection.execute(chunks.update().where(chunk).values(embedder=embedder), values)
            touched = documents.c.key.in_({row.document for row, _ in vectors})
            connection.execute(documents.update().where(touched).values(revision=revision))

    def synonyms(self) -> list[list[str]]:
        rows = self._all(sa.select(bases.c.synonyms).where(bases.c.tenant == self.tenant))
        with decoding("list of synonyms"):
            return [list(map(str, group)) for group in wire.load(rows[0].synonyms)] if rows and rows[0].synonyms else []

    def set_synonyms(self, groups: list[list[str]]) -> None:
        with self.writing() as (connection, _):
            connection.execute(bases.update().where(bases.c.tenant == self.tenant).values(synonyms=wire.dump(groups)))

    def withdraw(self, *which: sa.ColumnElement[bool]) -> int:
        chosen = documents.update().where(self._mine, documents.c.withdrawn_at.is_(None), *which)
        with self.writing() as (connection, revision):
            return connection.execute(chosen.values(withdrawn_at=time.time(), revision=revision)).rowcount

    def remove(self, id: str, version: str | None) -> int:
        chosen = documents.delete().where(self._mine, documents.c.id == id)
        with self.writing() as (connection, _):
            removed = connection.execute(chosen if version is None else chosen.where(documents.c.version == version))
            if removed.rowcount:
                renewed = bases.update().where(bases.c.tenant == self.tenant).values(generation=secrets.token_hex(8))
                connection.execute(renewed)
            return removed.rowcount

    @contextmanager
    def writing(self) -> Iterator[tuple[sa.Connection, int]]:
        """A transaction and its revision. It locks the tenant's row, so revisions commit in order."""
        first = self.store.insert(bases).values(tenant=self.tenant, revision=1, generation=secrets.token_hex(8))
        bump = first.on_conflict_do_update(index_elements=["tenant"], set_={"revision": bases.c.revision + 1})
        with self.store.write() as connection:
            yield connection, connection.execute(bump.returning(bases.c.revision)).scalar_one()

    def _all(self, query: sa.Select[*tuple[Any, ...]]) -> Sequence[Row]:
        with self.store.read() as connection:
            return connection.execute(query).all()


def stated(details: Details) -> dict[str, Any]:
    """Only what differs from the defaults, so that a field added later changes no digest."""
    values = ((each.name, getattr(details, each.name)) for each in fields(details))
    return {name: value for name, value in values if value != getattr(_PLAIN, name)}


@decoding("document")
def version_of(row: Row, *, with_passages: bool = False) -> Version:
    details = wire.load(row.details)
    for name in ("scope", "when"):
        details[name] = (
            {key: tuple(values) for key, values in details[name].items()} if name in details else _PLAIN.scope
        )
    details["phrasings"] = tuple(details.get("phrasings", ()))
    passages = tuple(Passage(*each) for each in wire.load(row.passages)) if with_passages else ()
    times = (row.valid_from, row.valid_until, row.added_at, row.withdrawn_at)
    return Version(row.key, row.id, row.number, row.version, Details(**details), *times, passages)
