"""Trying a question against knowledge and memory, and the questions that found nothing."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fastapi import Response

from cerne.doors.ui.knowledge import number_in
from cerne.doors.ui.paging import PageNumber, fetch_page
from cerne.doors.ui.visit import Form, Visit, Visiting, new_router
from cerne.errors import InputError

if TYPE_CHECKING:
    from cerne.case.results import Fact, Recall

router = new_router()

MAX_SUGGESTED = 500
_PAIR = re.compile(r"([^=:]+)[=:](.+)")


@dataclass(frozen=True, slots=True)
class Remembered:
    """What one compartment's memory of the user gives."""

    compartment: str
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
        memories=_memories(visit, q, user) if q and user else [],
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


def _memories(visit: Visit, question: str, user: str) -> list[Remembered]:
    found: list[Remembered] = []
    for compartment in [*map(visit.compartment_of, visit.engine.memory.compartments(user=user)), ""]:
        memory = visit.inside(compartment).memory
        rules = [fact for fact in memory.facts(user=user) if fact.kind == "instruction"]
        recall, relevance = memory.recall(question, user=user), memory.relevance(question, user=user)
        if rules or relevance or not found:
            found.append(Remembered(compartment, recall, relevance, rules))
    return found
