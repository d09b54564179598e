"""The doctor's findings, for the latest conversations and for one."""

from dataclasses import replace
from typing import TYPE_CHECKING

from fastapi import Response

from cerne.server.ui.paging import SIZE, PageNumber, fetch_page
from cerne.server.ui.turns import Thread
from cerne.server.ui.visit import Visiting, new_router

if TYPE_CHECKING:
    from cerne.call.archive import ConversationInfo
    from cerne.diagnose.doctor import Finding
    from cerne.engine import Engine

router = new_router()

MAX_CALLS_EACH, MAX_CALLS = 300, 3000
"""Past these, a conversation is examined only on its own page, so that the list stays quick."""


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
    log, found = visit.engine.log, _examine(visit.engine, id)
    said = Thread(*log.tree(id)).main
    evidence = [(finding, [said[at] for at in finding.messages if at < len(said)]) for finding in found]
    return visit.page("findings", info=log.conversation(id), evidence=evidence, page_size=SIZE)


def _examine(engine: "Engine", conversation: str) -> list["Finding"]:
    from cerne.diagnose.doctor import examine
    from cerne.diagnose.readers.store import read_stored

    return examine(read_stored(engine, conversation), settings=engine.settings)
