"""One user's memory in this process. Each use checks one row of the store, and loads only what has changed."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from cerne.lang.reasons import reason
from cerne.lru import Lru
from cerne.memory import episodes, statements
from cerne.memory.episodes import Episode
from cerne.memory.owners import Owner
from cerne.memory.past import FactHistory, Past
from cerne.memory.timeline import Statement
from cerne.store.tables import memory as tables

CACHE_BYTES = 256_000_000
_ITEM_BYTES = 3000  # a vector, and the objects around it
_QUEUED_SECONDS = 3600  # a turn with no vector after this long was stored while embeddings were off
_STATE = sa.select(tables.owners.c.generation, tables.owners.c.version, tables.owners.c.statements_version).where(
    tables.owners.c.id == sa.bindparam("owner")
)
_CHANGED = sa.select(tables.episodes.c.embedder, tables.episodes.c.vector, *episodes.COLUMNS).where(
    tables.episodes.c.owner == sa.bindparam("owner"), tables.episodes.c.version > sa.bindparam("seen")
)


class MemoryView(Past):
    def __init__(self, owner: Owner, embedder: str | None, generation: str = "") -> None:
        super().__init__(owner.store.keyed_hash)
        self.owner = owner
        self.generation = generation
        self.lock = threading.Lock()
        self.bytes = _ITEM_BYTES
        self._embedder = embedder
        self.version = self._statements_version = 0
        self._failed: set[int] = set()
        self._foreign: set[int] = set()

    @property
    def notices(self) -> list[str]:
        causes = (
            (self._failed, reason("embedder_failed")),
            (self._foreign, reason("embedder_not_indexed")),
        )
        return [reason("turns_unembedded", n=len(turns), why=why) for turns, why in causes if turns]

    @contextmanager
    def released(self) -> Iterator[None]:
        self.lock.release()
        try:
            yield
        finally:
            self.lock.acquire()

    def catch_up(self, connection: sa.Connection, version: int, statements_version: int) -> None:
        """Rows newer than `version` may come too. They come again next time, which does no harm."""
        rows = connection.execute(_CHANGED, {"owner": self.owner.id, "seen": self.version})
        for embedder, vector, *values in sorted(rows, key=lambda row: row.number):
            self._take(Episode(*values), embedder, vector)
        if statements_version > self._statements_version:
            table = tables.statements
            query = sa.select(table.c.embedder, table.c.vector, *statements.COLUMNS)
            said = connection.execute(query.where(table.c.owner == self.owner.id)).all()
            vectors = {row.id: row.vector for row in said if row.vector and row.embedder == self._embedder}
            self.facts = FactHistory([Statement(*row[2:]) for row in said], vectors)
        self.version, self._statements_version = version, statements_version

    def _take(self, episode: Episode, embedder: str | None, vector: bytes | None) -> None:
        if episode.number not in self.numbered:
            self.add(episode)
            self.bytes += _ITEM_BYTES + 3 * len(episode.text)
        position = self.numbered[episode.number]
        self._failed.discard(position)
        self._foreign.discard(position)
        if self._embedder is None or (embedder is None and episode.stored_at > time.time() - _QUEUED_SECONDS):
            return
        if embedder != self._embedder:
            self._foreign.add(position)
        elif vector is None:
            self._failed.add(position)
        else:
            self._new_vectors[position] = vector


class MemoryViews:
    def __init__(self, embedder: str | None) -> None:
        self._embedder = embedder
        self._cache: Lru[str, MemoryView] = Lru(CACHE_BYTES)

    @contextmanager
    def of(self, owner: Owner) -> Iterator[MemoryView]:
        """The user's memory as the store has it now, held for this thread."""
        with owner.store.read() as connection:
            state = connection.execute(_STATE, {"owner": owner.id}).first()
        if state is None:
            self._cache.discard(owner.id)
        view = self._cache.get(owner.id) if state else None
        if view is None or (state and view.generation != state.generation):
            view = MemoryView(owner, self._embedder, state.generation if state else "")
        with view.lock:
            if state and state.version > view.version:
                with owner.store.read() as connection:
                    view.catch_up(connection, state.version, state.statements_version)
                self._cache.put(owner.id, view, view.bytes + _ITEM_BYTES * len(view.facts.by_id))
            yield view

    def clear(self) -> None:
        self._cache.clear()
