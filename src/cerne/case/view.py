"""One case in this process. Each use checks one row of the store, and loads only what has changed."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from cerne.case import file as files
from cerne.case import turns
from cerne.case.file import CaseFile, Subject
from cerne.case.note import Note
from cerne.case.recall.past import Past
from cerne.lang.reasons import reason
from cerne.log.episode import LOOKUP, Episode
from cerne.lru import Lru
from cerne.store import Store
from cerne.store.records import restore
from cerne.store.tables import cases, entries, notes

CACHE_BYTES = 256_000_000
ITEM_BYTES = 3000  # a vector, and the objects around it
QUEUED_SECONDS = 3600  # a turn with no vector after this long was stored while embeddings were off
# A revision goes back when the database does, as after a failover.
_CONTINUES = (cases.c.generation == sa.bindparam("same")) & (cases.c.revision >= sa.bindparam("seen"))
_SEEN = sa.case((_CONTINUES, sa.bindparam("seen")), else_=0)
_HAS_NEW_NOTES = sa.exists().where(notes.c.case_id == cases.c.id, notes.c.revision > _SEEN)
_TURN = [column.label(f"its_{column.name}") for column in turns.COLUMNS]
_NEWS = (  # the case's row, once for each turn that has changed
    sa.select(cases, _HAS_NEW_NOTES.label("has_new_notes"), *entries.c["is_covered", "embedder", "vector"], *_TURN)
    .outerjoin_from(cases, entries, (entries.c.case_id == cases.c.id) & (entries.c.revision > _SEEN))
    .where(cases.c.id == sa.bindparam("case"))
)
_NEW_NOTES = sa.select(notes.c.body, notes.c.embedder, notes.c.vector).where(
    notes.c.case_id == sa.bindparam("case"), notes.c.revision > sa.bindparam("seen")
)


class CaseView(Past):
    """Its lists only grow. When text is removed, the file's generation changes and a new view takes its place."""

    def __init__(self, file: CaseFile, embedder: str | None) -> None:
        super().__init__()
        self.file = file
        self.lock = threading.Lock()
        self.bytes = ITEM_BYTES
        self.turns: list[Episode] = []
        """In their order, with the lookups that recall leaves out."""
        self.numbers: dict[str, int] = {}
        self.covered: set[str] = set()
        """Both by a turn's id."""
        self.has_unsaid_notes = False
        """Whether any note is not from its turns, as an operator's is not."""
        self.revision = 0
        self._newest_of_another = 0  # the last turn that is not from the conversation of the very last one
        self._embedder = embedder
        self._failed: set[int] = set()
        self._foreign: set[int] = set()

    @property
    def notices(self) -> list[str]:
        causes = ((self._failed, reason("embedder_failed")), (self._foreign, reason("embedder_not_indexed")))
        return [reason("turns_unembedded", n=len(turns), why=why) for turns, why in causes if turns]

    @contextmanager
    def released(self) -> Iterator[None]:
        self.lock.release()
        try:
            yield
        finally:
            self.lock.acquire()

    def newest_outside(self, conversation: str) -> int:
        """The number of the last turn that is not from this conversation, or 0."""
        if self.turns and self.turns[-1].conversation != conversation:
            return self.turns[-1].turn
        return self._newest_of_another

    def catch_up(self, connection: sa.Connection, file: CaseFile, news: Sequence[sa.Row[Any]]) -> None:
        """Turns are read before notes, so that none is ever known as covered by a note that is not known yet."""
        for row in sorted((row for row in news if row.its_id), key=lambda row: row.its_turn):
            self._take(turn := Episode(*row[-len(_TURN) :]), row.embedder, row.vector)
            if row.is_covered:
                self.covered.add(turn.id)
        since = {"case": file.subject.id, "seen": self.revision}
        for body, embedder, vector in connection.execute(_NEW_NOTES, since) if news[0].has_new_notes else ():
            note = restore(Note, body)
            self.has_unsaid_notes |= note.by != "model" or not self.numbers.keys() >= set(note.sources or [""])
            self.bytes += ITEM_BYTES * (note.id not in self.notes)
            self.add_note(note, vector if embedder == self._embedder else None)
        self.file, self.revision = file, file.revision

    def _take(self, turn: Episode, embedder: str | None, vector: bytes | None) -> None:
        if turn.id not in self.numbers:
            if self.turns and self.turns[-1].conversation != turn.conversation:
                self._newest_of_another = self.turns[-1].turn
            self.turns.append(turn)
            self.numbers[turn.id] = turn.turn
            self.bytes += ITEM_BYTES + 3 * len(turn.text)
            if turn.role != LOOKUP and turn.text:
                self.add(turn)
        if (position := self.positions.get(turn.id)) is not None and self._embedder and self.file.subject.has_vectors:
            self._take_vector(position, turn, embedder, vector)

    def _take_vector(self, position: int, turn: Episode, embedder: str | None, vector: bytes | None) -> None:
        self._failed.discard(position)
        self._foreign.discard(position)
        if embedder is None and turn.stored_at > time.time() - QUEUED_SECONDS:
            return
        if embedder != self._embedder:
            self._foreign.add(position)
        elif vector is None:
            self._failed.add(position)
        else:
            self.new_vectors[position] = vector


class CaseViews:
    def __init__(self, store: Store, embedder: str | None) -> None:
        self._store, self._embedder = store, embedder
        self._cache: Lru[str, CaseView] = Lru(CACHE_BYTES)

    def of(self, subject: Subject) -> CaseView:
        """The case as the store has it now; an empty one if there is none. Hold its lock to search or iterate."""
        view = self._cache.get(subject.id) or CaseView(CaseFile.blank(subject), self._embedder)
        same, seen = view.file.generation, view.revision
        with self._store.read() as connection:
            news = connection.execute(_NEWS, {"case": subject.id, "same": same, "seen": seen}).all()
        if not news:
            self._cache.discard(subject.id)
            return CaseView(CaseFile.blank(subject), self._embedder)
        if (file := files.file_of(news[0])).generation != same or file.revision < seen:
            view = CaseView(file, self._embedder)
        with view.lock:
            if file.revision > view.revision:
                with self._store.read() as connection:
                    view.catch_up(connection, file, news)
                self._cache.put(subject.id, view, view.bytes)
        return view

    def clear(self) -> None:
        self._cache.clear()
