"""How one note follows another: the same rules for a model, an operator and an import. Nothing here does I/O."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import get_args

from cerne.case.file import Action
from cerne.case.note import Authority, Fate, Note
from cerne.clock import moment

RANK = {name: rank for rank, name in enumerate(get_args(Authority))}
MAX_SOURCES = 12
KEPT_WHEN_CLOSED = ("matter", "promise")
"""That a matter ended, or a promise was kept, is worth knowing. An old address is only history."""


class Draft:
    """The next version of a case. It needs only the notes that the changes could meet."""

    def __init__(self, notes: Iterable[Note], version: int, last_entry: int) -> None:
        self.version, self.last_entry = version, last_entry
        self.current: dict[str, Note] = {}
        """By entry."""
        self.ended: list[Note] = []
        self.changed: dict[str, Note] = {}
        """By id."""
        self.actions: dict[Action, list[str]] = defaultdict(list)
        self._entry_of: dict[object, str] = {}  # by slot and by wording
        self._ended_at: dict[object, datetime] = {}  # by wording
        self._past: set[object] = set()  # each ended note's wording, with each of its sources
        for note in notes:
            self._index(note)

    def put(self, new: Note, old: Note | None = None) -> Note:
        """Add a note, or let it follow `old`, the note in its slot, or one that says the same. Returns it as stored."""
        old = old or self.current.get(self._entry_of.get(new.wording) or self._entry_of.get(new.slot) or "")
        if old is None:
            return new if self._has_ended_since(new) else self._add(new, self._next_entry(), "learn")
        if new.repeats(old):
            return self._confirm(old, new)
        if _is_older(new, old) and (new.wording, new.sources[-1]) in self._past:
            return old  # its turn is being read again, and the history has it already
        if _is_outranked(new, old):
            return self._add(_ended(new, "overruled", new.at, self.version), old.entry, "overrule")
        if _is_older(new, old):  # a turn that arrives late takes its place in the past
            past = replace(_ended(new, "replaced", old.at, self.version), replaced_by=old.id)
            return self._add(past, old.entry, "supersede") if new.is_fact and new.wording != old.wording else old
        if new.status != "open" and new.kind not in KEPT_WHEN_CLOSED:
            return self.end(old, new.at)
        self.end(old, new.at, successor=new.id)
        return self._add(new, old.entry, "learn")

    def end(self, note: Note, at: datetime | None = None, *, successor: str | None = None) -> Note:
        ended = _ended(note, "replaced" if successor else "withdrawn", at or moment(), self.version)
        self.actions["supersede"].append(note.id)
        return self.amend(replace(ended, replaced_by=successor))

    def add_ended(self, note: Note) -> Note:
        """History from another store."""
        return self.amend(replace(note, entry=self._next_entry(), added_in=self.version, ended_in=self.version))

    def revive(self, note: Note) -> Note:
        """Let an ended note hold again."""
        return self.amend(replace(note, fate="current", ended_at=None, ended_in=None, replaced_by=None))

    def amend(self, note: Note) -> Note:
        """Change a note in place, as for its sources or a mark. What it says is never changed in this way."""
        if (held := self.current.get(note.entry)) and held.id == note.id:
            del self.current[note.entry]
            for key in (held.wording, held.slot):
                self._entry_of.pop(key, None)
        self.changed[note.id] = note
        self._index(note)
        return note

    def _add(self, note: Note, entry: str, action: Action) -> Note:
        self.actions[action].append(note.id)
        return self.amend(replace(note, entry=entry, added_in=self.version))

    def _confirm(self, old: Note, new: Note) -> Note:
        if new.by == "operator" and new.text != old.text:  # other accents or punctuation: the history keeps both
            self.end(old, new.at, successor=new.id)
            return self._add(new, old.entry, "learn")
        self.actions["repeat"].append(old.id)
        is_stronger = old.by == "rules" or RANK[new.authority] > RANK[old.authority]
        author = new if is_stronger else old
        confirmed = replace(
            old,
            sources=tuple(dict.fromkeys([*old.sources, *new.sources]))[-MAX_SOURCES:],
            confirmed_at=max(filter(None, (old.confirmed_at, old.at, new.at)), default=None),
            refreshed_at=new.stored_at,
            by=author.by,
            authority=author.authority,
            is_pinned=old.is_pinned or new.is_pinned,
            is_doubted=False,
        )
        return self.amend(confirmed)

    def _index(self, note: Note) -> None:
        if note.fate == "current":
            self.current[note.entry] = note
            self._entry_of |= dict.fromkeys(filter(None, (note.wording, note.slot)), note.entry)
            return
        self.ended.append(note)
        if note.ended_at and note.by != "rules":
            self._ended_at[note.wording] = note.ended_at
            self._past.update((note.wording, source) for source in note.sources)

    def _has_ended_since(self, new: Note) -> bool:
        """Reading an old turn again must not bring back what ended after it. The user may say it anew."""
        since = self._ended_at.get(new.wording)
        return bool(new.sources and new.at and since and new.at < since)

    def _next_entry(self) -> str:
        self.last_entry += 1
        return f"e{self.last_entry}"


def _ended(note: Note, fate: Fate, at: datetime | None, version: int) -> Note:
    return replace(note, fate=fate, ended_at=at, ended_in=version, is_pinned=False)


def _is_outranked(new: Note, old: Note) -> bool:
    """The model may close a matter or a promise that an operator wrote, but no fact."""
    if old.is_pinned and new.authority != "operator":
        return old.kind in ("detail", "rule", "person") or new.wording != old.wording
    return new.authority == "inferred" and old.authority != "inferred"


def _is_older(new: Note, old: Note) -> bool:
    is_comparable = bool(new.sources) and new.by == "model" and (old.is_fact or old.by == "model")
    return bool(is_comparable and new.at and old.at and new.at < old.at)
