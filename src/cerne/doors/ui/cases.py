"""The pages that show and correct what is known: cases, promises, and the memory of each user as a timeline."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import date
from typing import Any

from fastapi import Response

from cerne.case import fields
from cerne.case.corrections import STALE
from cerne.case.matters import Matter
from cerne.case.results import CaseEntry, Erasure, Fact
from cerne.config.sections import FieldSettings
from cerne.doors.ui import lookups
from cerne.doors.ui.rendering import spreadsheet
from cerne.doors.ui.visit import SIZE, Form, Page, PageNumber, Visit, Visiting, new_router, page_of
from cerne.engine import Engine
from cerne.errors import InputError
from cerne.text.folding import fold

router = new_router()

USERS = 25
FIELD = "field_"


@router.get("/cases")
def cases(visit: Visiting, page: PageNumber = 1) -> Response:
    kept = visit.engine.cases
    found = kept.all(limit=page * SIZE + 1)[(page - 1) * SIZE :]
    spent = sum(each.usage.input + each.usage.output for each in kept.spent())
    return visit.page("cases", page=Page(found[:SIZE], page, len(found) > SIZE), spent=spent)


@router.get("/cases/promises")
def promises(visit: Visiting, page: PageNumber = 1) -> Response:
    return visit.page("promises", page=page_of(visit.engine.cases.promises(), page))


@router.get("/cases/matters")
def matters(visit: Visiting, q: str = "", status: str = "", page: PageNumber = 1) -> Response:
    wanted, found = _matters(visit, q, status)
    return visit.page("matters", page=page_of(found, page), known=_fields(visit), wanted=wanted, q=q, status=status)


@router.get("/cases/matters.csv")
def export_matters(visit: Visiting, q: str = "", status: str = "") -> Response:
    columns = ["user", "session", "id", "status", "at", "about", "text", *(FIELD + name for name in _fields(visit))]
    rows = (
        asdict(m) | {FIELD + name: value for name, value in m.fields.items()} for m in _matters(visit, q, status)[1]
    )
    return spreadsheet("cerne-matters", columns, rows)


@router.post("/cases/fields")
def set_fields(visit: Visiting, form: Form) -> Response:
    _as_seen(visit, form)
    visit.engine.cases.set_fields(form["id"], fields=_fields_in(form), key=form["key"])
    return _to_case(visit, form)


def _fields(visit: Visit) -> dict[str, FieldSettings]:
    return fields.BUILT_IN | visit.engine.settings.case.fields


def _fields_in(given: Mapping[str, str]) -> dict[str, str]:
    return {name.removeprefix(FIELD): value for name, value in given.items() if name.startswith(FIELD)}


def _matters(visit: Visit, query: str, status: Any) -> tuple[dict[str, str], list[Matter]]:
    wanted = {name: value.strip() for name, value in _fields_in(visit.request.query_params).items() if value.strip()}
    return wanted, visit.engine.cases.matters(query, fields=wanted, status=status or None)


@router.get("/cases/case")
def case(visit: Visiting, key: str) -> Response:
    kept = visit.engine.cases
    found = kept.get(key=key)
    places = lookups.places(visit.engine, [id for entry in found.entries + found.lapsed for id in entry.sources])
    versions = kept.versions(key=key)[::-1]
    return visit.page("case", case=found, versions=versions, places=places, known=fields.of_matters(_fields(visit)))


@router.post("/cases/add")
def add(visit: Visiting, form: Form) -> Response:
    kind: Any = form["kind"]
    due, until = _day(form["due"]), _day(form["until"])
    visit.engine.cases.add(kind, form["text"], about=form["about"], due=due, until=until, key=form["key"])
    return _to_case(visit, form)


@router.post("/cases/edit")
def edit(visit: Visiting, form: Form) -> Response:
    seen, due = _as_seen(visit, form), _day(form["due"])
    changes: dict[str, Any] = {"text": form["text"] or None, "status": form["status"] or None, "due": due}
    is_emptied = bool(seen and seen.due and not due)
    visit.engine.cases.edit(form["id"], key=form["key"], clear_due=is_emptied, expected=seen, **changes)
    return _to_case(visit, form)


@router.post("/cases/move")
def move(visit: Visiting, form: Form) -> Response:
    _as_seen(visit, form)
    visit.engine.cases.move(form["id"], to=form["to"], key=form["key"])
    return _to_case(visit, form)


@router.post("/cases/remove")
def remove(visit: Visiting, form: Form) -> Response:
    _as_seen(visit, form)
    visit.engine.cases.remove(form["id"], key=form["key"])
    return _to_case(visit, form)


def _as_seen(visit: Visit, form: Form) -> CaseEntry | None:
    """The entry that the form's page showed. An entry keeps its id when it changes, so the id alone does not tell."""
    if not form["seen"]:
        return None
    case = visit.engine.cases.get(key=form["key"])
    for entry in case.entries + case.lapsed:
        if entry.id == form["id"] and form["seen"] == visit.mark(entry.text, entry.status, entry.due, entry.fields):
            return entry
    raise InputError(STALE)


def _day(field: str) -> date | None:
    try:
        return date.fromisoformat(field) if field else None
    except ValueError:
        raise InputError("This date is not valid.") from None


def _to_case(visit: Visit, form: Form) -> Response:
    return visit.done("corrected", "/cases/case", key=form["key"])


@router.get("/memory")
def users(visit: Visiting, q: str = "", page: PageNumber = 1) -> Response:
    known = visit.engine.memory.users()
    if wanted := fold(q.strip()):
        terms = lookups.checked_terms(q) or [wanted]
        named = lookups.named(visit.engine, terms)
        known = [each for each in known if each in named or wanted in fold(each) or lookups.has_all(each, terms)]
    found = page_of(sorted(known), page, USERS)
    facts = {user: visit.engine.memory.facts(user=user) for user in found.rows}
    return visit.page("users", page=found, facts=facts, q=q)


@router.get("/memory/user")
def timeline(visit: Visiting, user: str, page: PageNumber = 1) -> Response:
    engine = visit.engine
    history = engine.memory.history(user=user)
    found = page_of(history[::-1], page)
    return visit.page(
        "timeline",
        user=user,
        page=found,
        current=[fact for fact in history if fact.status == "current"],
        history=history,
        by_id={fact.id: fact for fact in history},
        places=_where_said(engine, found.rows),
        case=lookups.case_of(engine, user),
    )


@router.post("/memory/edit")
def edit_fact(visit: Visiting, form: Form) -> Response:
    engine, user = visit.engine, form["user"]
    seen = next((fact.text for fact in engine.memory.history(user=user) if visit.mark(fact.text) == form["seen"]), "")
    fact = engine.memory.edit(form["id"], form["text"], user=user, expected=seen if form["seen"] else None)
    if form["release"]:
        engine.memory.release(fact.id, user=user)
    return _to_timeline(visit, form, "edited" if form["release"] else "pinned")


@router.post("/memory/release")
def release(visit: Visiting, form: Form) -> Response:
    visit.engine.memory.release(form["id"], user=form["user"])
    return _to_timeline(visit, form, "released")


@router.post("/memory/withdraw")
def withdraw(visit: Visiting, form: Form) -> Response:
    visit.engine.memory.withdraw(form["id"], user=form["user"])
    return _to_timeline(visit, form, "withdrawn")


@router.get("/memory/erasure")
def erasure(visit: Visiting, user: str, id: str = "", person: str = "", page: PageNumber = 1) -> Response:
    """All that forgetting a fact, a person or else the user would take."""
    if id or person:
        preview = _forget(visit, user, id, person, dry_run=True)
    else:
        preview = visit.engine.memory.forget_user(user, dry_run=True)
    items = sorted(preview.items, key=lambda item: item.kind not in ("fact", "instruction"))
    whose = {"user": user, "id": id, "person": person}
    return visit.page("erasure", whose=whose, preview=preview, page=page_of(items, page, 200))


@router.post("/memory/forget")
def forget(visit: Visiting, form: Form) -> Response:
    _forget(visit, form["user"], form["id"], form["person"], dry_run=False)
    return _to_timeline(visit, form, "forgotten")


@router.post("/memory/forget-user")
def forget_user(visit: Visiting, form: Form) -> Response:
    if form["confirm"].strip() != form["user"].strip():
        raise InputError("Nothing was erased: the id that you typed is not this user's.")
    visit.engine.forget(user=form["user"])
    return visit.done("erased", "/memory")


def _where_said(engine: Engine, facts: Sequence[Fact]) -> dict[str, tuple[str, int]]:
    """By fact. The user's own words go first, since a model often cites the reply too."""
    turns, said = [id for fact in facts for id in fact.sources], dict[str, tuple[str, int]]()
    for places in (lookups.places(engine, turns), lookups.places(engine, turns, role="user")):
        said |= {fact.id: places[id] for fact in facts for id in fact.sources if id in places}
    return said


def _forget(visit: Visit, user: str, id: str, person: str, *, dry_run: bool) -> Erasure:
    if person:
        return visit.engine.memory.forget_person(person, user=user, dry_run=dry_run)
    return visit.engine.memory.forget(id, user=user, dry_run=dry_run)


def _to_timeline(visit: Visit, form: Form, what: str) -> Response:
    return visit.done(what, "/memory/user", user=form["user"])
