"""The doctor's findings, for the latest conversations and for one."""

from typing import TYPE_CHECKING

from fastapi import Response

from cerne.server.ui.paging import SIZE, PageNumber, fetch_page
from cerne.server.ui.turns import by_turn
from cerne.server.ui.visit import Visiting, new_router

if TYPE_CHECKING:
    from cerne.diagnose.doctor import Finding
    from cerne.engine import Engine

router = new_router()

ROUND = 10
MAX_CALLS_IN_ROUND = 300
"""A longer conversation is examined only on its own page, so that the list stays quick."""


@router.get("/doctor")
def rounds(visit: Visiting, page: PageNumber = 1) -> Response:
    found = fetch_page(visit.engine.log.conversations, page, ROUND)
    findings = {info.id: _examine(visit.engine, info.id) for info in found.rows if info.calls <= MAX_CALLS_IN_ROUND}
    return visit.page("doctor", page=found, findings=findings)


@router.get("/conversations/{id}/doctor")
def findings(visit: Visiting, id: str) -> Response:
    log, found = visit.engine.log, _examine(visit.engine, id)
    said = by_turn(log.messages(id))
    evidence = [(finding, [said[at] for at in finding.messages if at < len(said)]) for finding in found]
    return visit.page("findings", info=log.conversation(id), evidence=evidence, page_size=SIZE)


def _examine(engine: "Engine", conversation: str) -> list["Finding"]:
    from cerne.diagnose.doctor import examine
    from cerne.diagnose.readers.store import read_stored

    return examine(read_stored(engine, conversation), settings=engine.settings)
