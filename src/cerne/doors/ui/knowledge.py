"""Documents with their versions, phrasings and conflicts, and what a question finds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from fastapi import Response

from cerne.doors.ui.diff import changes
from cerne.doors.ui.impersonal import impersonal
from cerne.doors.ui.visit import SIZE, Form, PageNumber, Visit, Visiting, fetch_page, new_router, page_of
from cerne.errors import InputError
from cerne.text.folding import fold
from cerne.text.values import IDENTIFIER

if TYPE_CHECKING:
    from cerne.case.results import Fact, Recall
    from cerne.knowledge import Document

router = new_router()

VERSIONS, PASSAGES = 5, 20
_URGENCY = ("contradiction", "clash", "expired", "setting", "duplicate")
MAX_SUGGESTED = 500
_PAIR = re.compile(r"([^=:]+)[=:](.+)")


class _Loaded(NamedTuple):
    number: int
    version: str
    valid_from: float | None
    added_at: float


@router.get("/knowledge")
def documents(visit: Visiting, q: str = "", page: PageNumber = 1) -> Response:
    found = visit.engine.knowledge.documents()
    if wanted := fold(q.strip()):
        found = [each for each in found if wanted in fold(f"{each.id} {each.title} {each.collection} {each.text}")]
    return visit.page("documents", page=page_of(found, page), q=q)


@router.get("/knowledge/conflicts")
def conflicts(visit: Visiting, page: PageNumber = 1) -> Response:
    return _conflicts(visit, page, is_judged=False)  # opening a page must cost nothing


@router.post("/knowledge/conflicts")
def judge(visit: Visiting, form: Form) -> Response:
    """The judgement is not stored, so this answers with the page instead of a redirect."""
    return _conflicts(visit, 1, is_judged=True)


@router.post("/knowledge/conflicts/accept")
def accept(visit: Visiting, form: Form) -> Response:
    visit.engine.knowledge.accept(form["id"])
    return visit.done("saved", "/knowledge/conflicts")


def _conflicts(visit: Visit, page: int, is_judged: bool) -> Response:
    from cerne.knowledge.lint import key_of

    report, model = visit.engine.knowledge.lint_report(use_model=is_judged), visit.engine.knowledge.judge()
    found = sorted(report.findings, key=lambda each: _URGENCY.index(each.kind) if each.kind in _URGENCY else 99)
    rows = page_of([(each, key_of(each)) for each in found], page, max(len(found), 1) if is_judged else SIZE)
    return visit.page("conflicts", page=rows, checked=report.checked, model=model and model.name)


@router.get("/knowledge/document")
def versions(visit: Visiting, id: str, page: PageNumber = 1) -> Response:
    history = by_validity(visit.engine.knowledge.history(id))
    # A version that was cancelled before its date never held, so no other is compared with it.
    held = accumulate(history, _later_that_held)
    found = page_of(list(zip(history, [None, *held], strict=False))[::-1], page, VERSIONS)
    is_in_use = any(each.status in ("in_force", "scheduled", "expired") for each in history)
    rows = [(new, old, changes(old.text, new.text) if old else []) for new, old in found.rows]
    return visit.page("versions", newest=history[-1], count=len(history), page=found, rows=rows, is_in_use=is_in_use)


def _later_that_held(earlier: "Document", later: "Document") -> "Document":
    is_cancelled = later.status == "withdrawn" and (later.valid_from or later.added_at) > later.added_at
    return earlier if is_cancelled else later


@router.get("/knowledge/phrasings")
def phrasings(visit: Visiting, id: str, page: PageNumber = 1) -> Response:
    return visit.page("phrasings", id=id, page=page_of(visit.engine.knowledge.phrasings(id), page, PASSAGES))


@router.post("/knowledge/phrasings")
def set_phrasings(visit: Visiting, form: Form) -> Response:
    passage, texts = number_in(form["passage"]) or 0, form["texts"].splitlines()
    visit.engine.knowledge.set_phrasings(form["id"], texts, passage=passage, seen=form["seen"].splitlines())
    return visit.done("saved", "/knowledge/phrasings", id=form["id"], page=passage // PASSAGES + 1)


def by_validity(history: Sequence["Document"]) -> list["Document"]:
    """The earliest first: each version gives way to the next, whichever was loaded first."""
    from cerne.knowledge.governance import newest

    starts = [each.valid_from.timestamp() if each.valid_from else None for each in history]
    left = [
        _Loaded(number, each.version, starts[number], each.added_at.timestamp()) for number, each in enumerate(history)
    ]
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
    documents = knowledge.documents() if q else []
    facts = visit.engine.memory.facts(user=user) if q and user else []
    names = [fact.value for fact in facts if "name" in fact.attribute]
    return visit.page(
        "trial",
        asked={"q": q, "scope": scope, "user": user},
        report=knowledge.explain(q, scope=_scope_in(scope)) if q else None,
        memory=_remembered(visit, q, user) if q and user else None,
        documents=documents[:MAX_SUGGESTED],
        draft=impersonal(q[:2000], names, " ".join(f"{each.title} {each.text}" for each in documents[:MAX_SUGGESTED])),
    )


@router.post("/knowledge/try")
def add_phrasing(visit: Visiting, form: Form) -> Response:
    if IDENTIFIER.search(form["text"]):
        raise InputError("A phrasing outlives its user's erasure. Take the CPF, phone or e-mail address out of it.")
    visit.engine.knowledge.add_phrasing(form["id"], form["text"], passage=number_in(form["passage"]))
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
