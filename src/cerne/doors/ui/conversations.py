"""The list of conversations, and one conversation's calls and messages."""

from collections import defaultdict
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING

from fastapi import Response
from fastapi.responses import RedirectResponse

from cerne.diagnose.cost import Bill, BillLine
from cerne.doors.ui import lookups, search
from cerne.doors.ui.chart import Chart
from cerne.doors.ui.paging import SIZE, Page, PageNumber, fetch_page, page_of
from cerne.doors.ui.rendering import HEADERS, url
from cerne.doors.ui.spreadsheet import Record, spreadsheet
from cerne.doors.ui.turns import Thread
from cerne.doors.ui.visit import Visiting, new_router

if TYPE_CHECKING:
    from cerne.engine import Engine

router = new_router()

COLUMNS = (
    *("call", "turn", "at", "model", "shadow", "hidden_round", "digest", "epoch_reason"),
    *("tokens_everything", "tokens_cerne", "tokens_cached", "tokens_reported"),
    *("cost_everything", "cost_cerne", "cost_reported", "cost_unit", "message", "outcome", "status"),
)


@router.get("")
@router.get("/")
def conversations(visit: Visiting, q: str = "", user: str = "", page: PageNumber = 1) -> Response:
    log, q, user, sightings = visit.engine.log, q.strip(), user.strip(), {}
    if q:
        seen = fetch_page(partial(search.find, visit.engine, search.checked_terms(q)), page)
        sightings = {each.conversation: each for each in seen.rows}
        found = Page([log.conversation(id) for id in sightings], page, seen.has_more)
    else:
        found = fetch_page(partial(log.conversations, user=user or None), page)
    newest = map(log.report, lookups.latest_calls(visit.engine.store, [info.id for info in found.rows]))
    latest = {each.conversation: each for each in newest}
    return visit.page("conversations", page=found, q=q or user, latest=latest, sightings=sightings)


@router.get("/conversations/{id}")
def conversation(visit: Visiting, id: str, page: PageNumber = 1) -> Response:
    bill, thread = read(visit.engine, id)
    return visit.page(
        "conversation",
        info=visit.engine.log.conversation(id),
        bill=bill,
        thread=thread,
        has_expired=thread.lost_calls_before(min((line.report.at for line in bill.lines), default=None)),
        page=page_of(bill.lines, page),
        page_size=SIZE,
        token_chart=Chart(bill.lines, attrgetter("tokens")),
        cost_chart=Chart(bill.lines, attrgetter("cost")),
    )


@router.get("/conversations/{id}/calls.csv")
def export(visit: Visiting, id: str) -> Response:
    bill, thread = read(visit.engine, id)
    unit = {"cost_unit": "USD" if bill.in_dollars else "tokens"}
    return spreadsheet("cerne-calls", COLUMNS, ({**_record(line, thread), **unit} for line in bill.lines))


@router.get("/conversations/{id}/messages")
def messages(visit: Visiting, id: str, through: int | None = None, page: PageNumber = 1) -> Response:
    bill, thread = read(visit.engine, id)
    branch = thread.main if through is None else thread.branch_through(through)
    makers, unanswered = {}, defaultdict(list)
    for line in bill.lines:
        if reply := thread.reply_to(line):
            makers[reply.entry.number] = line
        elif not line.report.is_billed and (prompt := thread.prompt_of(line)):
            unanswered[prompt.entry.number].append(line)
    shown = {"page": page_of(branch, page), "is_main": branch is thread.main}
    return visit.page("messages", info=visit.engine.log.conversation(id), makers=makers, failures=unanswered, **shown)


@router.get("/conversations/{id}/messages/{number}")
def message(visit: Visiting, id: str, number: int) -> Response:
    log = visit.engine.log
    return visit.page("message", info=log.conversation(id), said=Thread(*log.tree(id)).said(number))


@router.get("/conversations/{id}/at/{number}")
def locate(visit: Visiting, id: str, number: int) -> Response:
    """Leads to a message in its place, whichever branch and page that is."""
    thread = Thread(*visit.engine.log.tree(id))
    position = thread.said(number).position
    through = None if thread.branch_through(number) is thread.main else number
    address = url(f"/conversations/{id}/messages", through=through, page=position // SIZE + 1)
    return RedirectResponse(f"{address}#message-{position}", 303, HEADERS)


def read(engine: "Engine", id: str) -> tuple[Bill, Thread]:
    calls = engine.log.calls(id)  # first, since it refuses another tenant's conversation
    return Bill(calls, engine.settings.profiles, lookups.digesting_epochs(engine.store, id)), Thread(
        *engine.log.tree(id)
    )


def _record(line: BillLine, thread: Thread) -> Record:
    report, prompt = line.report, None if line.report.hidden_round else thread.prompt_of(line)
    record: dict[str, object] = {name: getattr(report, name) for name in COLUMNS if hasattr(report, name)}
    record |= {"call": line.number, "turn": prompt and prompt.turn, "at": report.at.isoformat(timespec="seconds")}
    record |= {"shadow": int(report.shadow), "digest": int(line.digested), "tokens_cached": line.cerne.cached}
    for side in ("everything", "cerne", *(["reported"] if line.reported.tokens else [])):
        record |= {f"tokens_{side}": getattr(line, side).tokens, f"cost_{side}": getattr(line, side).cost}
    if prompt and prompt.message.role == "user":
        record["message"] = " ".join([prompt.message.speech, *prompt.attachments])
    return record
