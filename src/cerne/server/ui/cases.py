"""Every case with the open promises, and one case that can be corrected."""

from typing import Any

from fastapi import Response

from cerne.server.ui.paging import PageNumber, page_of
from cerne.server.ui.visit import Form, Visit, Visiting, new_router

router = new_router()

MAX_CASES, MAX_PROMISES = 1000, 50


@router.get("/cases")
def cases(visit: Visiting, page: PageNumber = 1) -> Response:
    kept = visit.engine.cases
    spent = sum(each.usage.input + each.usage.output for each in kept.spent())
    listed = page_of(kept.all(limit=MAX_CASES), page)
    return visit.page("cases", page=listed, promises=kept.promises()[:MAX_PROMISES], spent=spent)


@router.get("/cases/case")
def case(visit: Visiting, key: str) -> Response:
    kept = visit.engine.cases
    return visit.page("case", case=kept.get(key=key), versions=kept.versions(key=key)[::-1])


@router.post("/cases/edit")
def edit(visit: Visiting, form: Form) -> Response:
    status: Any = form["status"] or None
    visit.engine.cases.edit(form["id"], text=form["text"] or None, status=status, key=form["key"])
    return _back(visit, form)


@router.post("/cases/move")
def move(visit: Visiting, form: Form) -> Response:
    visit.engine.cases.move(form["id"], to=form["to"], key=form["key"])
    return _back(visit, form)


def _back(visit: Visit, form: Form) -> Response:
    return visit.done("corrected", "/cases/case", key=form["key"])
