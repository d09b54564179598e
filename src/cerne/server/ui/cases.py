"""Every case, the open promises, and one case that can be corrected."""

from datetime import date
from typing import Any

from fastapi import Response

from cerne.errors import InputError
from cerne.server.ui import lookups
from cerne.server.ui.paging import SIZE, Page, PageNumber, page_of
from cerne.server.ui.visit import Form, Visit, Visiting, new_router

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
    places = lookups.places(visit.engine, [id for entry in found.entries for id in entry.sources])
    return visit.page("case", case=found, versions=kept.versions(key=key)[::-1], places=places)


@router.post("/cases/add")
def add(visit: Visiting, form: Form) -> Response:
    kind: Any = form["kind"]
    visit.engine.cases.add(kind, form["text"], about=form["about"], due=_day(form["due"]), key=form["key"])
    return _back(visit, form)


@router.post("/cases/edit")
def edit(visit: Visiting, form: Form) -> Response:
    kept, status = visit.engine.cases, form["status"] or None
    now = next((entry for entry in kept.get(key=form["key"]).entries if entry.id == form["id"]), None)
    if now and form["seen"] and form["seen"] != visit.mark(now.text, now.status, now.due):
        raise InputError("Nothing was saved: this entry has changed since it was read. Look at what holds now.")
    changes: dict[str, Any] = {"text": form["text"] or None, "status": status, "due": _day(form["due"])}
    kept.edit(form["id"], key=form["key"], **changes)
    return _back(visit, form)


@router.post("/cases/move")
def move(visit: Visiting, form: Form) -> Response:
    visit.engine.cases.move(form["id"], to=form["to"], key=form["key"])
    return _back(visit, form)


@router.post("/cases/remove")
def remove(visit: Visiting, form: Form) -> Response:
    visit.engine.cases.remove(form["id"], key=form["key"])
    return _back(visit, form)


def _day(field: str) -> date | None:
    try:
        return date.fromisoformat(field) if field else None
    except ValueError:
        raise InputError("This date is not valid.") from None


def _back(visit: Visit, form: Form) -> Response:
    return visit.done("corrected", "/cases/case", key=form["key"])
