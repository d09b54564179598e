"""Documents with their versions, phrasings and conflicts, how a file is read, and what a question finds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from fastapi import Response

from cerne.doors.ui.diff import changes
from cerne.doors.ui.visit import Form, PageNumber, Uploaded, Visit, Visiting, fetch_page, new_router, page_of
from cerne.errors import InputError
from cerne.text.folding import fold

if TYPE_CHECKING:
    from cerne.case.results import Fact, Recall
    from cerne.knowledge import Document

router = new_router()

VERSIONS, PASSAGES = 5, 20
_URGENCY = ("contradiction", "expired", "setting", "duplicate")
MAX_SUGGESTED = 500
_PAIR = re.compile(r"([^=:]+)[=:](.+)")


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
    if not upload.name:
        raise InputError("Choose a file.")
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


@dataclass(frozen=True, slots=True)
class Remembered:
    """What the memory of the user gives."""

    recall: "Recall"
    relevance: float
    rules: list["Fact"]


@router.get("/knowledge/try")
def trial(visit: Visiting, q: str = "", scope: str = "", user: str = "") -> Response:
    knowledge, q, user = visit.engine.knowledge, q.strip(), user.strip()
    return visit.page(
        "trial",
        asked={"q": q, "scope": scope, "user": user},
        report=knowledge.explain(q, scope=_scope_in(scope)) if q else None,
        memory=_remembered(visit, q, user) if q and user else None,
        documents=knowledge.documents()[:MAX_SUGGESTED] if q else [],
    )


@router.post("/knowledge/try")
def add_phrasing(visit: Visiting, form: Form) -> Response:
    visit.engine.knowledge.add_phrasing(form["id"], form["text"] or form["q"], passage=number_in(form["passage"]))
    return visit.done("phrased", "/knowledge/try", q=form["q"], scope=form["scope"], user=form["user"])


@router.get("/knowledge/unanswered")
def unanswered(visit: Visiting, page: PageNumber = 1) -> Response:
    return visit.page("unanswered", page=fetch_page(visit.engine.log.unanswered, page, 25))


@router.post("/knowledge/unanswered")
def dismiss(visit: Visiting, form: Form) -> Response:
    visit.engine.log.dismiss_unanswered(form["text"])
    return visit.done("dismissed", "/knowledge/unanswered")


def _scope_in(text: str) -> dict[str, str]:
    pairs = [_PAIR.fullmatch(each) for each in re.split("[,;]", text[:2000]) if each.strip()]
    if not all(pairs):
        raise InputError("A scope is written as name=value, with commas between several.")
    return {pair[1].strip(): pair[2].strip() for pair in pairs if pair}


def _remembered(visit: Visit, question: str, user: str) -> Remembered:
    memory = visit.engine.memory
    rules = [fact for fact in memory.facts(user=user) if fact.kind == "instruction"]
    return Remembered(memory.recall(question, user=user), memory.relevance(question, user=user), rules)
