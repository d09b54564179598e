"""A note is one version of one entry of a case. A model, an operator and an import all follow the same rules."""

import re
import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property
from typing import Literal, get_args

from cerne.case.file import Action
from cerne.config.sections import FieldSettings
from cerne.text import tokens
from cerne.text.dates import moment
from cerne.text.folding import fold
from cerne.text.values import terms_of

Kind = Literal["person", "detail", "rule", "matter", "promise", "awaited", "next"]
Status = Literal["open", "done", "withdrawn", "broken"]
Author = Literal["model", "operator", "rules"]
"""Only an upgraded store has notes by "rules": patterns found them, and no model has read their turns yet."""
Authority = Literal["inferred", "user", "operator"]
Fate = Literal["current", "replaced", "withdrawn", "overruled"]
"""An overruled note never held, because a higher authority had said otherwise."""

MAX_TEXT, MAX_NAME = 700, 60  # characters
LINE_OVERHEAD = 5  # tokens
_SINGLE = ("name", "city", "address", "email", "phone", "plan")
_LABELLED = re.compile(r"([^:\n]{1,40}): +(\S.*)", re.DOTALL)
_SPACING = re.compile(r"(?![.,]\d\d?\b)[^\w+#@]|_")  # all marks but a decimal point


@dataclass(frozen=True)
class Note:
    """Stored as JSON. A change of wording makes a new note with the same `entry`, and ends this one."""

    kind: Kind
    value: str
    label: str = ""
    """A detail's name in the user's language, or what a rule is about."""
    attribute: str = ""
    """A detail's name for programs, such as "city"."""
    about: str = ""
    """Whom it concerns, by name. Empty for the user."""
    is_speakers: bool = False
    """Whether `about` names one of several people who write under the user's id."""
    is_single: bool = False
    """Whether a newer value of the attribute replaces it."""
    status: Status = "open"
    due: date | None = None
    until: date | None = None
    """The last day on which it holds."""
    fields: dict[str, str] = field(default_factory=dict, hash=False)
    """A matter's, for programs. The agent's model is sent the text alone, which says the same."""
    # Where it came from.
    sources: tuple[str, ...] = ()
    """The ids of the turns that bear it out."""
    quote: str = ""
    by: Author = "model"
    authority: Authority = "user"
    is_pinned: bool = False
    """An operator wrote it, and the model cannot reword it until it is released."""
    is_doubted: bool = False
    """The model tried to change it and was refused, so it may be out of date."""
    at: datetime | None = None
    """When it began to hold. None if nobody saw when its turns were sent."""
    confirmed_at: datetime | None = None
    stored_at: datetime = field(default_factory=moment)
    refreshed_at: datetime | None = None
    """When it was last stated again, by the real clock."""
    # Its place in the case's history.
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    entry: str = ""
    """Such as "e3"."""
    added_in: int = 0
    ended_in: int | None = None
    """The case's version."""
    fate: Fate = "current"
    ended_at: datetime | None = None
    replaced_by: str | None = None

    @property
    def text(self) -> str:
        return f"{self.label}: {self.value}" if self.label else self.value

    @property
    def is_fact(self) -> bool:
        """Whether `engine.memory` lists it: a detail of the user's own, or one of their rules."""
        return self.kind == "rule" or (self.kind == "detail" and (not self.about or self.is_speakers))

    @cached_property
    def wording(self) -> tuple[str, str, str, str]:
        """What it shares with a note that only repeats it."""
        return self.kind, fold(self.about), self.attribute or same(self.label), same(self.value)

    @cached_property
    def slot(self) -> tuple[str, str] | None:
        """What it shares with the note that it would replace. One that holds only for a time replaces none."""
        if self.kind == "next":
            return "", "next"
        return (fold(self.about), self.attribute) if self.is_single and not self.until else None

    @cached_property
    def size(self) -> int:
        return tokens.count(f"{self.about} {self.text}") + LINE_OVERHEAD

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset().union(*terms_of(f"{self.about} {self.text}"))

    def repeats(self, other: "Note") -> bool:
        mine, theirs = ((note.wording, note.status, note.due, note.until, note.fields) for note in (self, other))
        return mine == theirs

    def holds_on(self, day: date) -> bool:
        return self.fate == "current" and (self.until is None or day <= self.until)


def labelled(text: str) -> tuple[str, str]:
    """The label and the value of "cidade: Recife". The label is empty if there is none."""
    found = _LABELLED.fullmatch(text)
    return (found[1], found[2]) if found else ("", text)


def is_single(attribute: str, declared: Mapping[str, FieldSettings]) -> bool:
    return declared[attribute].single if attribute in declared else attribute in _SINGLE


def same(value: str) -> str:
    """What two spellings of one value share."""
    folded = fold(value).rstrip(".!")
    return _SPACING.sub("", folded) or folded


def searched_text(note: Note) -> str:
    return " ".join(filter(None, (note.about, note.text, note.quote)))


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
        if not old and (old := self.current.get(self._entry_of.get(new.wording) or self._entry_of.get(new.slot) or "")):
            new = replace(new, fields=old.fields | new.fields) if old.fields else new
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
