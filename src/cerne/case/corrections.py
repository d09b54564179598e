"""Notes that are written on purpose: by an operator, or by a model through a tool."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime

import sqlalchemy as sa

from cerne.case import notes
from cerne.case.file import Subject
from cerne.case.keeper import Keeper
from cerne.case.note import RANK, Authority, Draft, Note, is_single, labelled
from cerne.case.results import NOTE
from cerne.config.sections import FieldSettings
from cerne.errors import InputError, NotFoundError
from cerne.lang import meanings
from cerne.speech import mask_secrets, sounds_like_a_rule
from cerne.store.tables import notes as table
from cerne.text.dates import moment
from cerne.text.folding import fold

MAX_CHARACTERS = 2000
BORNE_OUT = 0.6
"""What a model saves is the user's own if they said this share of its words."""
STALE = "Nothing was saved: this has changed since it was read. Look at what holds now."


@contextmanager
def correcting(
    keeper: Keeper, subject: Subject, which: sa.ColumnElement[bool], *, maker: str = "operator", is_news: bool = True
) -> Iterator[Draft]:
    """A draft with the notes chosen, which is stored at the end. With `is_news`, every next call shows it."""
    with keeper.changing(subject) as (connection, file):
        yield (draft := notes.draft_of(file, notes.load(connection, subject.id, which)))
        notes.commit(keeper.store, connection, file, draft, maker)
        file.state.edition += is_news and bool(draft.changed)
        keeper.embed_soon(subject)
        keeper.webhooks.after_change(subject, draft)


def add(keeper: Keeper, subject: Subject, note: Note, *, is_news: bool = True) -> Note:
    view = keeper.views.of(subject)
    with view.lock:
        alike = (old for old in view.current.values() if old.wording == note.wording or old.slot == (note.slot or 0))
        could_meet = table.c.entry.in_([old.entry for old in alike]) | (table.c.revision > view.revision)
    maker = "operator" if note.by == "operator" else "tool"
    with correcting(keeper, subject, could_meet, maker=maker, is_news=is_news) as draft:
        return draft.put(note)


def of_entry(subject: Subject, id: str) -> sa.ColumnElement[bool]:
    """Every version of the entry with this id, or of the one that has a note with this id."""
    its_entry = sa.select(table.c.entry).where(table.c.case_id == subject.id, table.c.id == str(id)).correlate(None)
    return (table.c.entry == str(id)) | table.c.entry.in_(its_entry)


def current(draft: Draft, id: str) -> Note:
    """By its entry's id or its own. A note that has ended was read before somebody changed it."""
    if note := draft.current.get(id) or next((each for each in draft.current.values() if each.id == id), None):
        return note
    if any(each.id == id for each in draft.ended):
        raise InputError(STALE)
    raise NotFoundError("There is no fact or entry with the id {id}.", id=repr(str(id)[:40]))


def by_operator(old: Note, **changes: object) -> Note:
    """The note that follows `old`, pinned."""
    fresh = Note(old.kind, old.value)
    own = {"id": fresh.id, "stored_at": fresh.stored_at, "confirmed_at": None, "refreshed_at": None}
    mine = {"by": "operator", "authority": "operator", "is_pinned": True, "is_doubted": False}
    return replace(old, **(own | mine | {"at": _now_or_later(old)} | changes))  # type: ignore[arg-type]


def reworded(old: Note, text: str) -> dict[str, object]:
    """The changes that put `text` in a note's place. For a detail it may be the bare value."""
    if text == old.text:
        return {}
    label, value = labelled(text) if old.kind in ("detail", "rule") else ("", text)
    if old.kind == "rule" and label != old.label:
        label, value = "", text
    return {"label": label or (old.label if old.kind == "detail" else ""), "value": value, "quote": ""}


def release(draft: Draft, note: Note) -> None:
    """What the user said against a pinned note meanwhile now counts."""
    draft.amend(released := replace(note, is_pinned=False))
    unheeded = [
        n for n in draft.ended if n.fate == "overruled" and n.authority == "user" and n.added_in > note.added_in
    ]
    for said in unheeded[-1:]:
        draft.end(released, _now_or_later(note), successor=said.id if said.status == "open" else None)
        if said.status == "open":
            draft.revive(replace(said, added_in=draft.version))


def stated(
    text: str,
    attribute: str | None,
    authority: Authority,
    at: datetime,
    known: Iterable[Note],
    declared: Mapping[str, FieldSettings],
) -> Note:
    """A value of an attribute, a text such as "plan: Pro", an instruction, or else a plain note."""
    if authority not in RANK:
        raise InputError("An authority is one of: {rank}.", rank=", ".join(RANK))
    is_operators = authority == "operator"
    note = Note("detail", text, by="operator" if is_operators else "model", authority=authority, at=at)
    note = replace(note, is_pinned=is_operators)
    name, value = (attribute, text) if attribute else labelled(text)
    if attribute == "rule" or (not name and sounds_like_a_rule(text)):
        # A model can be talked into anything, so what it only infers never becomes an order.
        return note if authority == "inferred" else replace(note, kind="rule")
    if not name or name == NOTE:
        return note
    name, written = fold(name), name
    earlier = next((n for n in known if n.is_fact and name in (n.attribute, fold(n.label)) and n.attribute), None)
    team = next((key for key, each in declared.items() if name in (fold(key), fold(each.label or key))), None)
    key = team or (earlier.attribute if earlier else attribute or meanings("case", "attribute").get(name, name))
    if not (attribute or team or earlier or is_single(key, declared)):
        return note
    label = (team and declared[team].label) or (earlier and earlier.label) or written
    single = declared[team].single if team else is_single(key, declared) or (earlier.is_single if earlier else True)
    return replace(note, value=value, label=label, attribute=key, is_single=single)


def checked(text: str) -> str:
    if not isinstance(text, str) or not text.strip() or len(text) > MAX_CHARACTERS:
        raise InputError("A fact or an instruction is a text of 1 to {limit:,} characters.", limit=MAX_CHARACTERS)
    return mask_secrets(text.strip())


def _now_or_later(note: Note) -> datetime:
    return max(filter(None, (moment(), note.at, note.confirmed_at)))
