"""The list of conversations, and one conversation's calls and messages."""

from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING

from fastapi import Response

from cerne.server.ui import lookups
from cerne.server.ui.bill import Bill
from cerne.server.ui.chart import Chart
from cerne.server.ui.paging import SIZE, PageNumber, fetch_page, page_of
from cerne.server.ui.rendering import HEADERS
from cerne.server.ui.spreadsheet import spreadsheet
from cerne.server.ui.turns import Said, by_turn, prompts
from cerne.server.ui.visit import Visiting, new_router

if TYPE_CHECKING:
    from cerne.engine import Engine

router = new_router()


@router.get("")
@router.get("/")
def conversations(visit: Visiting, user: str = "", page: PageNumber = 1) -> Response:
    log, user = visit.engine.log, user.strip()
    found = fetch_page(partial(log.conversations, user=user or None), page)
    newest = map(log.report, lookups.latest_calls(visit.engine.store, [info.id for info in found.rows]))
    return visit.page("conversations", page=found, user=user, latest={each.conversation: each for each in newest})


@router.get("/conversations/{id}")
def conversation(visit: Visiting, id: str, page: PageNumber = 1) -> Response:
    bill = bill_of(visit.engine, id)
    return visit.page(
        "conversation",
        info=visit.engine.log.conversation(id),
        bill=bill,
        page=page_of(bill.lines, page),
        page_size=SIZE,
        prompts=_prompts(visit.engine, id, bill),
        token_chart=Chart(bill.lines, attrgetter("tokens")),
        cost_chart=Chart(bill.lines, attrgetter("cost")),
    )


@router.get("/conversations/{id}/calls.csv")
def export(visit: Visiting, id: str) -> Response:
    bill = bill_of(visit.engine, id)
    download = {"content-disposition": 'attachment; filename="cerne-calls.csv"'}
    body = spreadsheet(bill, _prompts(visit.engine, id, bill))
    return Response(body, headers=HEADERS | download, media_type="text/csv")


@router.get("/conversations/{id}/messages")
def messages(visit: Visiting, id: str, page: PageNumber = 1) -> Response:
    log = visit.engine.log
    return visit.page("messages", info=log.conversation(id), page=page_of(by_turn(log.messages(id)), page))


def bill_of(engine: "Engine", conversation: str) -> Bill:
    reports = engine.log.reports(conversation)  # first, since it refuses another tenant's conversation
    return Bill(reports, engine.settings.profiles, lookups.digesting_epochs(engine.store, conversation))


def _prompts(engine: "Engine", conversation: str, bill: Bill) -> dict[str, Said]:
    return prompts(by_turn(engine.log.messages(conversation)), [line.report for line in bill.lines])
