"""Documents, their versions and phrasings, the conflicts between them, and how a file is read."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from fastapi import Response

from cerne.doors.ui.diff import changes
from cerne.doors.ui.paging import PageNumber, page_of
from cerne.doors.ui.uploads import Uploaded
from cerne.doors.ui.visit import Form, Visiting, new_router
from cerne.errors import InputError
from cerne.text.folding import fold

if TYPE_CHECKING:
    from cerne.knowledge import Document

router = new_router()

VERSIONS, PASSAGES = 5, 20
_URGENCY = ("contradiction", "expired", "setting", "duplicate")


class _Loaded(NamedTuple):
    number: int
    version: str
    valid_from: float | None


@router.get("/knowledge")
def documents(visit: Visiting, q: str = "", page: PageNumber = 1) -> Response:
    found = visit.engine.knowledge.documents()
    if wanted := fold(q.strip()):
        found = [each for each in found if wanted in fold(f"{each.id} {each.title} {each.collection} {each.text}")]
    return visit.page("documents", page=page_of(found, page), q=q)


@router.get("/knowledge/conflicts")
def conflicts(visit: Visiting, page: PageNumber = 1) -> Response:
    report = visit.engine.knowledge.lint_report(use_model=False)  # opening a page must cost nothing
    found = sorted(report.findings, key=lambda each: _URGENCY.index(each.kind) if each.kind in _URGENCY else 99)
    return visit.page("conflicts", page=page_of(found, page), checked=report.checked)


@router.get("/knowledge/document")
def versions(visit: Visiting, id: str, page: PageNumber = 1) -> Response:
    history = by_validity(visit.engine.knowledge.history(id))
    found = page_of(list(zip(history, [None, *history], strict=False))[::-1], page, VERSIONS)
    rows = [(new, old, changes(old.text, new.text) if old else []) for new, old in found.rows]
    return visit.page("versions", newest=history[-1], count=len(history), page=found, rows=rows)


@router.get("/knowledge/phrasings")
def phrasings(visit: Visiting, id: str, page: PageNumber = 1) -> Response:
    return visit.page("phrasings", id=id, page=page_of(visit.engine.knowledge.phrasings(id), page, PASSAGES))


@router.post("/knowledge/phrasings")
def set_phrasings(visit: Visiting, form: Form) -> Response:
    passage, texts = number_in(form["passage"]) or 0, form["texts"].splitlines()
    visit.engine.knowledge.set_phrasings(form["id"], texts, passage=passage)
    return visit.done("saved", "/knowledge/phrasings", id=form["id"], page=passage // PASSAGES + 1)


@router.get("/knowledge/file")
def choose_file(visit: Visiting) -> Response:
    return visit.page("file", ingested=None, form={})


@router.post("/knowledge/file")
def read_file(visit: Visiting, upload: Uploaded) -> Response:
    form = upload.fields
    exclude = [name.strip() for name in form["exclude"].split(",") if name.strip()] or None
    outcome = visit.engine.knowledge.upload(
        upload.name, upload.content, header_row=number_in(form["header_row"]), dry_run=not form["load"], exclude=exclude
    )
    return visit.page("file", ingested=outcome, form=form)


def by_validity(history: Sequence["Document"]) -> list["Document"]:
    """The earliest first: each version gives way to the next, whichever was loaded first."""
    from cerne.knowledge.governance import newest

    starts = [each.valid_from.timestamp() if each.valid_from else None for each in history]
    left = [_Loaded(number, each.version, starts[number]) for number, each in enumerate(history)]
    ordered: list[Document] = []
    while left:
        left.remove(last := newest(left))
        ordered.insert(0, history[last.number])
    return sorted(ordered, key=lambda each: each.status == "scheduled")


def number_in(field: str) -> int | None:
    if field and not (field.isdecimal() and len(field) < 10):
        raise InputError("A whole number was expected.")
    return int(field) if field else None
