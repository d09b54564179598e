"""Keyed hashes of erased turns and values, which keep them from returning through `add` or an import."""

import time
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace
from itertools import islice

import sqlalchemy as sa

from cerne.case.file import Subject
from cerne.case.note import Note
from cerne.case.results import Fact
from cerne.log.entries import ConversationOwner
from cerne.log.episode import Episode
from cerne.log.tombstones import LoadedMarks
from cerne.store import Store
from cerne.store.tables import tombstones
from cerne.text.folding import fold

MARKS_AT_ONCE = 500
PERSONAL = ("person", "detail", "rule")
"""Such a note goes whole when its value holds what is erased. Any other only loses those words."""


def of_turn(store: Store, subject: Subject, turn: Episode) -> str:
    return _mark(store, subject, turn.text)


def of_note(store: Store, subject: Subject, note: Note) -> str:
    folded = fold(note.value).rstrip(".!")
    value = "".join(letter for letter in folded if letter.isalnum() or letter in "+#@") or folded
    return _mark(store, subject, "value", Fact.of(note).attribute, value)


def bury(store: Store, subject: Subject, turns: Iterable[Episode], notes: Iterable[Note]) -> None:
    marks = {*(of_turn(store, subject, turn) for turn in turns), *(of_note(store, subject, note) for note in notes)}
    if marks:
        now, insert = time.time(), store.insert(tombstones)
        with store.write() as connection:
            upsert = insert.on_conflict_do_update(index_elements=["owner", "mark"], set_={"at": now})
            connection.execute(upsert, [{"owner": subject.id, "mark": mark, "at": now} for mark in sorted(marks)])


def buried(store: Store, subject: Subject, marks: Iterable[str]) -> dict[str, float]:
    """Those of the marks that were erased, and when."""
    found: dict[str, float] = {}
    remaining, query = (
        iter(marks),
        sa.select(tombstones.c.mark, tombstones.c.at).where(tombstones.c.owner == subject.id),
    )
    with store.read() as connection:
        while some := list(islice(remaining, MARKS_AT_ONCE)):
            found.update((mark, at) for mark, at in connection.execute(query.where(tombstones.c.mark.in_(some))))
    return found


def selves(store: Store, subject: Subject) -> list[Subject]:
    """The same user under each name that the tenant has had, since a mark cannot be hashed anew."""
    former = store.names_of(subject.tenant)[1:] if subject.is_personal else []
    return [subject, *(Subject.of_user(store, name, subject.user or "") for name in former)]


def unless_erased(store: Store, subject: Subject, turns: Sequence[Episode]) -> list[Episode]:
    left = list(turns)
    for each in selves(store, subject):
        marks = [of_turn(store, each, turn) for turn in left]
        erased = buried(store, each, marks)
        left = [turn for turn, mark in zip(left, marks, strict=True) if mark not in erased]
    return left


def left_by_erasure(store: Store, subject: Subject, notes: Sequence[Note], erased_turns: Set[str]) -> Iterator[Note]:
    """What the user's erasures would have left of these notes, had they been here."""
    owner, loaded = ConversationOwner(subject.tenant, subject.user), LoadedMarks(store)
    loaded.refresh(owner)
    phrases, names, erased = loaded.of(owner), selves(store, subject), dict[str, float]()
    for each in names:
        erased |= buried(store, each, (of_note(store, each, note) for note in notes))
    with store.read() as connection:
        last = connection.scalar(
            sa.select(sa.func.max(tombstones.c.at)).where(tombstones.c.owner.in_([s.id for s in names]))
        )
    for note in notes:
        stored = note.stored_at.timestamp()
        was_erased = any(erased.get(of_note(store, each, note), 0) >= stored for each in names)
        if was_erased or not erased_turns.isdisjoint(note.sources):
            continue
        if phrases is None or (last is not None and stored > last):
            yield note
        elif not phrases.is_of_whole_user:
            texts = {name: getattr(note, name) for name in ("value", "label", "about", "quote")}
            left = {name: (phrases.redactor_for(text) or str)(text) for name, text in texts.items()}
            if note.kind not in PERSONAL or (left["value"], left["about"]) == (note.value, note.about):
                yield replace(note, **left)  # type: ignore[arg-type]


def _mark(store: Store, subject: Subject, *texts: str) -> str:
    """Recognises the texts again, whatever their case, accents and spacing. Stored marks depend on this very form."""
    return store.keyed_hash(subject.id, *(" ".join(fold(text).split()) for text in texts))
