"""Turns and notes that can be searched: a case, or one conversation's own earlier part."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from cerne.case.note import Note
from cerne.log.episode import Episode

if TYPE_CHECKING:
    from cerne.case.recall.ranking import Ranker


def reference_of(item: Note | Episode) -> str:
    return item.id if isinstance(item, Note) else item.id[:12]


class Past:
    def __init__(self) -> None:
        self.episodes: list[Episode] = []
        self.positions: dict[str, int] = {}
        """By id."""
        self.by_reference: dict[str | int, int] = {}
        """The same, by the start of the id, which offers name, and by the turn's number."""
        self.before: list[int] = []
        self.after: list[int] = []
        """For each position, its neighbours in the same session, or -1."""
        self.notes: dict[str, Note] = {}
        """Every version, by id."""
        self.current: dict[str, Note] = {}
        """By entry."""
        self.new_vectors: dict[int, bytes] = {}
        self.new_notes: dict[str, bytes | None] = {}
        """Both are what the ranker has yet to take in."""
        self._ended_by_source: dict[str, dict[str, Note]] = {}
        self._last: dict[str, int] = {}
        self._ranker: Ranker | None = None

    @property
    def notices(self) -> list[str]:
        return []

    def released(self) -> AbstractContextManager[None]:
        """Lets other threads in while this one waits for something slow. They may add turns and notes."""
        return nullcontext()

    def add(self, episode: Episode) -> None:
        position = self.positions[episode.id] = len(self.episodes)
        self.by_reference |= dict.fromkeys((reference_of(episode), episode.turn), position)
        self.episodes.append(episode)
        self.before.append(self._last.get(episode.session, -1))
        self.after.append(-1)
        if self.before[position] >= 0:
            self.after[self.before[position]] = position
        self._last[episode.session] = position

    def add_note(self, note: Note, vector: bytes | None) -> None:
        self.notes[note.id], self.new_notes[note.id] = note, vector
        if note.fate == "current":
            self.current[note.entry] = note
            return
        if (held := self.current.get(note.entry)) and held.id == note.id:
            del self.current[note.entry]
        for source in note.sources:
            self._ended_by_source.setdefault(source, {})[note.entry] = note

    def take_notes_of(self, other: "Past") -> None:
        for note in other.notes.values():
            if self.notes.get(note.id) is not note:
                self.add_note(note, None)
        for id in self.notes.keys() - other.notes.keys():  # it was taken back or expired
            if self.notes[id].fate == "current":
                self.add_note(replace(self.notes[id], fate="withdrawn", sources=()), None)

    def outdated_in(self, episode: Episode) -> list[Note]:
        """What this turn stated and no longer holds. A value that the user has gone back to holds."""
        ended = self._ended_by_source.get(episode.id, {}).values()
        return [old for old in ended if not (new := self.current.get(old.entry)) or new.wording != old.wording]

    def ranker(self) -> "Ranker":
        """Built on the first search, because most calls need no index."""
        if self._ranker is None:
            from cerne.case.recall.ranking import Ranker

            self._ranker = Ranker(self)
        self._ranker.update()
        self.new_vectors, self.new_notes = {}, {}
        return self._ranker
