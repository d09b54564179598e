"""A tenant's matters as rows, found by their fields and by words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import groupby

import sqlalchemy as sa

from cerne.case import fields as case_fields
from cerne.case.note import Note, Status
from cerne.config.sections import FieldSettings
from cerne.log import words
from cerne.store import Store
from cerne.store.records import restore
from cerne.store.tables import cases, notes
from cerne.text.folding import fold

ANY = "*"


@dataclass(frozen=True, slots=True)
class Matter:
    key: str
    user: str | None
    session: str | None
    id: str
    """Its entry. Empty in the one row of a case that has no matter."""
    text: str
    about: str
    status: Status | None
    at: datetime | None
    fields: dict[str, str]
    """Its own, and those of its user."""


def find(
    store: Store,
    whose: sa.ColumnElement[bool],
    declared: Mapping[str, FieldSettings],
    today: date,
    query: str,
    wanted: Mapping[str, str],
) -> Iterator[Matter]:
    known, terms = {**case_fields.BUILT_IN, **declared}, words.terms_of(query)
    is_any = {name: "" for name, value in wanted.items() if value == ANY}
    loose = {name: each.model_copy(update={"pattern": None}) for name, each in known.items()}  # a part will do
    values = case_fields.checked(loose, {**wanted, **is_any}) | dict.fromkeys(is_any, ANY)
    attributes = {name: each for name, each in declared.items() if each.of == "user"}
    needed = sa.true() if query else (notes.c.kind == "matter") | notes.c.attribute.in_(attributes)
    select = sa.select(cases.c.id, cases.c.user_id, cases.c.session, notes.c.body).join_from(notes, cases)
    with store.read() as connection:
        rows = connection.execute(select.where(whose, notes.c.is_current, needed).order_by(cases.c.id)).all()
    for owner, its_rows in groupby(rows, lambda row: row[:3]):
        held = [note for row in its_rows if (note := restore(Note, row.body)).holds_on(today)]
        others = [*owner[1:], *(f"{note.about} {note.text}" for note in held if note.kind != "matter")]
        for matter in _rows(owner, held, attributes):
            said = " ".join(filter(None, [*others, matter.about, matter.text, *matter.fields.values()]))
            has_words = not query or (terms and all(term in words.words_of(said) for term in terms))
            if has_words and all(_fits(known[name], matter.fields.get(name), each) for name, each in values.items()):
                yield matter


def _rows(owner: Sequence[str], held: list[Note], attributes: Mapping[str, FieldSettings]) -> list[Matter]:
    key, user, session = owner
    own: dict[str, str] = {}
    for note in (note for note in held if note.attribute in attributes and note.is_fact):
        value = case_fields.normal(attributes[note.attribute], note.value) or note.value
        own[note.attribute] = f"{own[note.attribute]}; {value}" if note.attribute in own else value
    matters = (note for note in held if note.kind == "matter")
    found = [Matter(key, user, session, n.entry, n.text, n.about, n.status, n.at, own | n.fields) for n in matters]
    return found or [Matter(key, user, session, "", "", "", None, None, own)] * bool(held)


def _fits(field: FieldSettings, value: str | None, wanted: str) -> bool:
    if not value or wanted in (ANY, ""):
        return wanted == (ANY if value else "")
    return wanted in value.split("; ") if case_fields.form_of(field) else fold(wanted) in fold(value)
