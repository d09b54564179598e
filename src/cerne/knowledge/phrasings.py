"""Phrasings in the store: chunks that are searched, and never sent. Each belongs to one passage of one version."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from cerne.knowledge.chunks import Passage
from cerne.knowledge.documents import DocumentStore
from cerne.knowledge.records import Author
from cerne.search.analyser import spelled_out
from cerne.search.embeddings import Embeddings
from cerne.search.index import Index
from cerne.search.vectors import pack, unpack
from cerne.store.records import decoding
from cerne.store.tables import chunks, documents, phrasing_jobs
from cerne.text import wire


@dataclass(frozen=True, slots=True)
class StoredPhrasing:
    passage: int
    text: str
    author: Author
    embedder: str | None = None
    vector: bytes | None = None


def embedded(embeddings: Embeddings, phrasings: Sequence[StoredPhrasing]) -> list[StoredPhrasing]:
    """They are embedded as queries are, since they stand for queries."""
    vectors = map(pack, embeddings.documents([spelled_out(each.text) for each in phrasings]))
    return [
        replace(each, vector=vector, embedder=embeddings.identity if vector else None)
        for each, vector in zip(phrasings, vectors, strict=True)
    ]


def of_versions(connection: sa.Connection, keys: Collection[str]) -> dict[str, list[StoredPhrasing]]:
    query = sa.select(chunks).where(chunks.c.document.in_(keys), chunks.c.author.is_not(None))
    found = defaultdict(list)
    for row in connection.execute(query.order_by(chunks.c.number)):
        found[row.document].append(StoredPhrasing(row.passage, row.text, row.author, row.embedder, row.vector))
    return found


def append(connection: sa.Connection, revision: int, key: str, phrasings: Sequence[StoredPhrasing]) -> None:
    """To a version that may have been deleted meanwhile."""
    last = connection.scalar(sa.select(sa.func.max(chunks.c.number)).where(chunks.c.document == key))
    names = ("passage", "text", "author", "embedder", "vector")
    if last is not None and phrasings:
        rows = [{name: getattr(each, name) for name in names} for each in phrasings]
        connection.execute(
            chunks.insert(), [row | {"document": key, "number": at} for at, row in enumerate(rows, start=last + 1)]
        )
    connection.execute(documents.update().where(documents.c.key == key).values(revision=revision))


def beside_closest(connection: sa.Connection, key: str, phrasings: Sequence[StoredPhrasing]) -> list[StoredPhrasing]:
    """Each moved to the passage of that version that is closest to it, in meaning and in words."""
    if not phrasings:
        return []
    own = sa.select(chunks).where(chunks.c.document == key, chunks.c.author.is_(None)).order_by(chunks.c.number)
    parts, index = connection.execute(own).all(), Index()
    index.add([part.text for part in parts], [unpack(part.vector) for part in parts])
    matches = (index.match(each.text, unpack(each.vector), unseen=3) for each in phrasings)
    return [
        replace(each, passage=parts[int((match.cosine + match.coverage).argmax())].passage)
        for each, match in zip(phrasings, matches, strict=True)
        if parts
    ]


def carry_over(
    connection: sa.Connection, revision: int, earlier: Mapping[str, str], authors: Collection[Author]
) -> None:
    """`earlier` has, for each version's key, that of the one before it.

    A model's phrasings follow only a passage that is unchanged. The team's also follow one that was rewritten.
    """
    stored = of_versions(connection, set(earlier.values()))
    for new, old in earlier.items():
        if kept := [each for each in stored.get(old, ()) if each.author in authors]:
            places = {passage: at for at, passage in enumerate(_passages(connection, new))}
            moved = {at: places[each] for at, each in enumerate(_passages(connection, old)) if each in places}
            same = [replace(each, passage=moved[each.passage]) for each in kept if each.passage in moved]
            loose = [each for each in kept if each.passage not in moved and each.author == "team"]
            append(connection, revision, new, [*same, *beside_closest(connection, new, loose)])
            if done := {each.passage for each in same if each.author == "model"}:
                connection.execute(phrasing_jobs.insert(), [{"document": new, "passage": at} for at in done])


class PhrasingStore:
    """What a team reads and edits."""

    def __init__(self, shelf: DocumentStore, embeddings: Embeddings) -> None:
        self._shelf = shelf
        self._embeddings = embeddings

    def read(self, key: str) -> list[tuple[Passage, list[StoredPhrasing]]]:
        with self._shelf.store.read() as connection:
            passages, stored = _passages(connection, key), of_versions(connection, [key])[key]
        return [(passage, [each for each in stored if each.passage == at]) for at, passage in enumerate(passages)]

    def add(self, key: str, text: str, passage: int | None, later: Sequence[str]) -> None:
        """`later` has the keys of versions that wait for their date, which get the team's phrasings too."""
        new = embedded(self._embeddings, [StoredPhrasing(passage or 0, text, "team")])
        with self._shelf.writing() as (connection, revision):
            new = new if passage is not None else beside_closest(connection, key, new)
            self._write(connection, revision, key, new, later)

    def replace(self, key: str, passage: int, texts: Sequence[str], later: Sequence[str]) -> None:
        """Those that stay keep their author. The document's own are changed where it states them."""
        new = embedded(self._embeddings, [StoredPhrasing(passage, text, "team") for text in texts])
        editable = (chunks.c.document == key) & (chunks.c.passage == passage) & chunks.c.author.in_(("team", "model"))
        with self._shelf.writing() as (connection, revision):
            connection.execute(chunks.delete().where(editable, chunks.c.text.not_in(texts)))
            self._write(connection, revision, key, new, later)

    def _write(
        self, connection: sa.Connection, revision: int, key: str, new: Sequence[StoredPhrasing], later: Sequence[str]
    ) -> None:
        known = {(each.passage, each.text) for each in of_versions(connection, [key])[key]}
        append(connection, revision, key, [each for each in new if (each.passage, each.text) not in known])
        connection.execute(chunks.delete().where(chunks.c.document.in_(later), chunks.c.author == "team"))
        connection.execute(documents.update().where(documents.c.key.in_(later)).values(revision=revision))
        carry_over(connection, revision, dict.fromkeys(later, key), ["team"])


def _passages(connection: sa.Connection, key: str) -> list[Passage]:
    stored = connection.scalar(sa.select(documents.c.passages).where(documents.c.key == key))
    with decoding("document"):
        return [Passage(*each) for each in wire.load(stored or b"[]")]
