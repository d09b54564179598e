"""Every case, the open promises, and one case that can be corrected."""

from datetime import date
from typing import Any

from fastapi import Response

from cerne.case.corrections import STALE
from cerne.case.results import CaseEntry
from cerne.doors.ui import lookups
from cerne.doors.ui.paging import SIZE, Page, PageNumber, page_of
from cerne.doors.ui.visit import Form, Visit, Visiting, new_router
from cerne.errors import InputError

router = new_router()


@router.get("/cases")
def cases(visit: Visiting, page: PageNumber = 1) -> Response:
    kept = visit.engine.cases
    found = kept.all(limit=page * SIZE + 1)[(page - 1) * SIZE :]
    spent = sum(each.usage.input + each.usage.output for each in kept.spent())
    return visit.page("cases", page=Page(found[:SIZE], page, len(found) > SIZE), spent=spent)


@router.get("/cases/promises")
def promises(visit: Visiting, page: PageNumber = 1) -> Response:
    return visit.page("promises", page=page_of(visit.engine.cases.promises(), page))


@router.get("/cases/case")
def case(visit: Visiting, key: str) -> Response:
    kept = visit.engine.cases
    found = kept.get(key=key)
    places = lookups.places(visit.engine, [id for entry in found.entries + found.lapsed for id in entry.sources])
    versions = kept.versions(key=key)[::-1]
    return visit.page("case", case=found, versions=versions, places=places)


@router.post("/cases/add")
def add(visit: Visiting, form: Form) -> Response:
    kind: Any = form["kind"]
    due, until = _day(form["due"]), _day(form["until"])
    visit.engine.cases.add(kind, form["text"], about=form["about"], due=due, until=until, key=form["key"])
    return _back(visit, form)


@router.post("/cases/edit")
def edit(visit: Visiting, form: Form) -> Response:
    seen, due = _as_seen(visit, form), _day(form["due"])
    changes: dict[str, Any] = {"text": form["text"] or None, "status": form["status"] or None, "due": due}
    is_emptied = bool(seen and seen.due and not due)
    visit.engine.cases.edit(form["id"], key=form["key"], clear_due=is_emptied, expected=seen, **changes)
    return _back(visit, form)


@router.post("/cases/move")
def move(visit: Visiting, form: Form) -> Response:
    _as_seen(visit, form)
    visit.engine.cases.move(form["id"], to=form["to"], key=form["key"])
    return _back(visit, form)


@router.post("/cases/remove")
def remove(visit: Visiting, form: Form) -> Response:
    _as_seen(visit, form)
    visit.engine.cases.remove(form["id"], key=form["key"])
    return _back(visit, form)


def _as_seen(visit: Visit, form: Form) -> CaseEntry | None:
    """The entry that the form's page showed. An entry keeps its id when it changes, so the id alone does not tell."""
    if not form["seen"]:
        return None
    case = visit.engine.cases.get(key=form["key"])
    for entry in case.entries + case.lapsed:
        if entry.id == form["id"] and form["seen"] == visit.mark(entry.text, entry.status, entry.due):
            return entry
    raise InputError(STALE)


def _day(field: str) -> date | None:
    try:
        return date.fromisoformat(field) if field else None
    except ValueError:
        raise InputError("This date is not valid.") from None


def _back(visit: Visit, form: Form) -> Response:
    return visit.done("corrected", "/cases/case", key=form["key"])
