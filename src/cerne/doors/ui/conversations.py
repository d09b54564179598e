"""The list of conversations, and one conversation with its calls, charts and messages."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil, floor, log10
from operator import attrgetter
from statistics import fmean
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from fastapi import Response
from fastapi.responses import RedirectResponse

from cerne.call.desk import Desk
from cerne.diagnose.cost import Bill, BillLine, Charge, bought
from cerne.doors.ui import lookups
from cerne.doors.ui.rendering import HEADERS, Record, spreadsheet, url
from cerne.doors.ui.turns import Thread
from cerne.doors.ui.visit import (
    LAST_PAGE,
    SIZE,
    Form,
    Page,
    PageNumber,
    Visit,
    Visiting,
    fetch_page,
    new_router,
    page_of,
)
from cerne.errors import InputError
from cerne.log.entries import RUNNING_SESSION

if TYPE_CHECKING:
    from cerne.engine import Engine

router = new_router()

MAX_BARS = 100
MIN_SLOTS = 12
STEPS = 4
COLUMNS = (
    *("call", "turn", "at", "model", "shadow", "hidden_round", "digest", "epoch_reason"),
    *("tokens_everything", "tokens_cerne", "tokens_cached", "tokens_reported"),
    *("cost_everything", "cost_cerne", "cost_reported", "cost_unit", "message", "outcome", "status"),
)


@dataclass(frozen=True, slots=True)
class Bar:
    """One call, or the average of several neighbours."""

    lines: Sequence[BillLine]
    everything: float
    cerne: float
    cached: float

    @property
    def digested(self) -> bool:
        return any(line.digested for line in self.lines)


class Chart:
    """The geometry is in percentages, so that a chart stretches to any width and its labels keep their size."""

    def __init__(self, lines: Sequence[BillLine], measure: Callable[[Charge], float]) -> None:
        self.calls_per_bar = size = max(ceil(len(lines) / MAX_BARS), 1)
        self.bars = [_bar(lines[start : start + size], measure) for start in range(0, len(lines), size)]
        self.slot = 100 / max(len(self.bars), MIN_SLOTS)
        peak = max((max(bar.everything, bar.cerne) for bar in self.bars), default=0) or 1
        step = _round_up(peak / STEPS)
        self.ticks = [step * index for index in range(ceil(peak / step) + 1)]
        self.places = max(2, -floor(log10(step)))
        """The decimal places that tell one tick from the next."""
        self.labelled_every = max(int(_round_up(max(len(self.bars), MIN_SLOTS) / 8)), 1)

    def height(self, value: float) -> float:
        return round(100 * value / self.ticks[-1], 2)


def _bar(lines: Sequence[BillLine], measure: Callable[[Charge], float]) -> Bar:
    everything, cerne = fmean(measure(line.everything) for line in lines), fmean(measure(line.cerne) for line in lines)
    return Bar(lines, everything, cerne, fmean(line.cerne.cached for line in lines))


def _round_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    unit = 10.0 ** floor(log10(value))
    return next(unit * multiple for multiple in (1, 2, 5, 10) if unit * multiple >= value)


@router.get("")
@router.get("/")
def conversations(visit: Visiting, q: str = "", user: str = "", page: PageNumber = 1) -> Response:
    log, q, user, sightings = visit.engine.log, q.strip(), user.strip(), {}
    if q:
        seen = fetch_page(partial(lookups.search, visit.engine, lookups.checked_terms(q)), page)
        sightings = {each.conversation: each for each in seen.rows}
        found = Page([log.conversation(id) for id in sightings], page, seen.has_more)
    else:
        found = fetch_page(partial(log.conversations, user=user or None), page)
    latest = lookups.latest_calls(visit.engine.store, [info.id for info in found.rows])
    return visit.page("conversations", page=found, q=q or user, latest=latest, sightings=sightings)


@router.get("/conversations/{id}")
def conversation(visit: Visiting, id: str, page: PageNumber = 1) -> Response:
    bill, thread = read(visit.engine, id)
    return visit.page(
        "conversation",
        info=visit.engine.log.conversation(id),
        bill=bill,
        thread=thread,
        bought=bought(line.call for line in bill.lines),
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
    return spreadsheet("cerne-calls", COLUMNS, ({**_record(line, thread, visit.zone), **unit} for line in bill.lines))


@router.get("/conversations/{id}/messages")
def messages(visit: Visiting, id: str, through: int | None = None, page: PageNumber = LAST_PAGE) -> Response:
    bill, thread = read(visit.engine, id)
    branch = thread.main if through is None else thread.branch_through(through)
    makers, unanswered = thread.makers(branch, bill.lines), defaultdict(list)
    for line in bill.lines:
        if not line.report.is_billed and (prompt := thread.prompt_of(line)):
            unanswered[prompt.entry.number].append(line)
    shown = {"page": page_of(branch, page), "is_main": branch is thread.main}
    info = visit.engine.log.conversation(id)
    cases, whose = _desk(visit, id)
    takeover = cases.takeover(**whose) if info.user or info.session else None
    return visit.page("messages", info=info, takeover=takeover, makers=makers, failures=unanswered, **shown)


@router.post("/conversations/take-over")
def take_over(visit: Visiting, form: Form) -> Response:
    if form["minutes"] and not form["minutes"].isdecimal():
        raise InputError("Give the minutes as a whole number.")
    cases, whose = _desk(visit, form["id"])
    cases.take_over(speaker=form["speaker"], minutes=float(form["minutes"]) if form["minutes"] else None, **whose)
    return visit.done("taken", f"/conversations/{form['id']}/messages")


@router.post("/conversations/give-back")
def give_back(visit: Visiting, form: Form) -> Response:
    cases, whose = _desk(visit, form["id"])
    cases.give_back(**whose)
    return visit.done("given", f"/conversations/{form['id']}/messages")


def _desk(visit: Visit, id: str) -> tuple[Desk, dict[str, Any]]:
    info = visit.engine.log.conversation(id)
    whose = {"user": info.user, "session": info.session or RUNNING_SESSION}
    return visit.engine.cases, whose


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
    bill = Bill(calls, engine.settings.profiles, lookups.digesting_epochs(engine.store, id))
    return bill, Thread(*engine.log.tree(id))


def _record(line: BillLine, thread: Thread, zone: ZoneInfo) -> Record:
    report, prompt = line.report, None if line.report.hidden_round else thread.prompt_of(line)
    record: dict[str, object] = {name: getattr(report, name) for name in COLUMNS if hasattr(report, name)}
    record |= {
        "call": line.number,
        "turn": prompt and prompt.turn,
        "at": report.at.astimezone(zone).isoformat(timespec="seconds"),
    }
    record |= {"shadow": int(report.shadow), "digest": int(line.digested), "tokens_cached": line.cerne.cached}
    for side in ("everything", "cerne", *(["reported"] if line.reported.tokens else [])):
        record |= {f"tokens_{side}": getattr(line, side).tokens, f"cost_{side}": getattr(line, side).cost}
    if prompt and prompt.message.role == "user":
        record["message"] = " ".join([prompt.message.speech, *prompt.attachments])
    return record
