"""The doctor's findings, for the latest conversations and for one. Only a POST calls a model, since that spends."""

from dataclasses import replace
from typing import TYPE_CHECKING

from fastapi import Response

from cerne.doors.ui.rendering import language_of
from cerne.doors.ui.turns import Thread
from cerne.doors.ui.visit import SIZE, Form, PageNumber, Visit, Visiting, fetch_page, new_router
from cerne.errors import InputError

if TYPE_CHECKING:
    from cerne.call.archive import ConversationInfo
    from cerne.diagnose.doctor import DoctorFinding, DoctorReview
    from cerne.engine import Engine

router = new_router()

MAX_CALLS_EACH, MAX_CALLS = 300, 3000
"""Past these, a conversation is examined only on its own page, so that the list stays quick."""
_NO_MODEL = "There is no model to read this conversation. Add [model] to the settings."


@router.get("/doctor")
def rounds(visit: Visiting, page: PageNumber = 1) -> Response:
    """Those with signs come first, then those with measures, then those not examined."""
    found, findings, room = fetch_page(visit.engine.log.conversations, page), {}, MAX_CALLS
    for info in found.rows:
        if info.calls <= min(room, MAX_CALLS_EACH):
            findings[info.id], room = _examine(visit.engine, info.id), room - info.calls

    def urgency(info: "ConversationInfo") -> tuple[int, int, bool]:
        kinds = [finding.kind for finding in findings.get(info.id, [])]
        return kinds.count("sign"), len(kinds), info.id not in findings

    ordered = replace(found, rows=sorted(found.rows, key=urgency, reverse=True))
    return visit.page("doctor", page=ordered, findings=findings)


@router.get("/conversations/{id}/doctor")
def findings(visit: Visiting, id: str) -> Response:
    from cerne.diagnose.doctor import review
    from cerne.diagnose.doctor.reading import estimate
    from cerne.diagnose.readers import read_stored

    transcript, settings = read_stored(visit.engine, id), visit.engine.settings
    model = visit.engine._background_model()
    cost = estimate([transcript], model.name, settings) if model else None
    return _page(visit, id, review(transcript, settings=settings), model=model.name if model else None, estimate=cost)


@router.post("/conversations/{id}/doctor")
def read(visit: Visiting, id: str, form: Form) -> Response:
    """The reading is not stored, so this answers with the page instead of a redirect."""
    from cerne.diagnose.doctor import review
    from cerne.diagnose.readers import read_stored

    if (model := visit.engine._background_model()) is None:
        raise InputError(_NO_MODEL)
    transcript, language = read_stored(visit.engine, id), language_of(visit.request).code
    return _page(visit, id, review(transcript, settings=visit.engine.settings, model=model, language=language))


def _page(visit: Visit, id: str, review: "DoctorReview", **values: object) -> Response:
    log = visit.engine.log
    said = Thread(*log.tree(id)).main
    evidence = [(finding, [said[at] for at in finding.messages if at < len(said)]) for finding in review.findings]
    return visit.page("findings", info=log.conversation(id), review=review, evidence=evidence, page_size=SIZE, **values)


def _examine(engine: "Engine", conversation: str) -> list["DoctorFinding"]:
    from cerne.diagnose.doctor import examine
    from cerne.diagnose.readers import read_stored

    return examine(read_stored(engine, conversation), settings=engine.settings)
