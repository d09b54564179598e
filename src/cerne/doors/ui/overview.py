"""What happened over some days, as a page and as a CSV with the same totals, and the background queue."""

from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import Depends, Query, Response

from cerne.diagnose.cost import Charge, total
from cerne.doors.ui.period import Period, Tally
from cerne.doors.ui.rendering import Record, spreadsheet
from cerne.doors.ui.visit import Form, PageNumber, Visit, Visiting, fetch_page, new_router, page_of
from cerne.errors import InputError
from cerne.log.report import UNBILLED
from cerne.text.dates import from_seconds

router = new_router()

DAYS, SHOWN = 30, 5
COLUMNS = (
    *("kind", "at", "user", "session", "conversation", "call", "model", "outcome", "status"),
    *("hidden_round", "tokens_everything", "tokens_sent", "tokens_reported", "cache_read_reported"),
    *("cache_write_reported", "output_reported", "cost_everything", "cost_sent", "cost_reported", "cost_saved"),
    *("cost_unit", "text"),
)
_AS_STORED = ("model", "outcome", "status", "hidden_round")


def _period(visit: Visiting, first: Annotated[str, Query(alias="from")] = "", to: str = "") -> Period:
    try:
        last = date.fromisoformat(to) if to else visit.today
        return Period(visit.engine, date.fromisoformat(first) if first else last - timedelta(days=DAYS - 1), last)
    except (ValueError, OverflowError):
        raise InputError("This period is not valid: give two dates, the earlier one first.") from None


Chosen = Annotated[Period, Depends(_period)]


@router.get("/overview")
def overview(visit: Visiting, period: Chosen) -> Response:
    return visit.page(
        "overview",
        period=period,
        totals=period.totals,
        background=total(charge for _, charge in period.background),
        questions=list(period.unanswered(SHOWN)),
        promises=period.overdue(visit.today),
        spans=[(days, visit.today - timedelta(days=days - 1)) for days in (1, 7, DAYS)],
        shown=SHOWN,
    )


@router.get("/overview/calls")
def troubled(
    visit: Visiting, period: Chosen, outcome: Literal["fallback", "unbilled"], page: PageNumber = 1
) -> Response:
    found = fetch_page(partial(period.calls_that, UNBILLED if outcome == "unbilled" else [outcome]), page)
    rows = [(row, visit.engine.log.report(row.id)) for row in found.rows]
    return visit.page("troubled", period=period, page=found, rows=rows, is_fallback=outcome == "fallback")


@router.get("/overview.csv")
def export(visit: Visiting, period: Chosen) -> Response:
    return spreadsheet(f"cerne-{period.first}-{period.last}", COLUMNS, _records(visit, period))


def _records(visit: Visit, period: Period) -> Iterator[Record]:
    for row, tally in period.each_call():
        about = {"kind": "call", "call": row.id, **{name: getattr(row, name) for name in _AS_STORED}}
        yield _priced(period, row.model, about | _whose(visit, row) | _figures(tally))
    for spent, charge in period.background:
        about = {"kind": "background", "at": spent.day, "model": spent.model, "text": spent.purpose}
        yield _priced(period, spent.model, about | _reported(charge) | {"cost_saved": -charge.cost})
    for row, text in period.unanswered():
        yield {"kind": "unanswered", "text": text} | _whose(visit, row)
    for promise in period.overdue(visit.today):
        whose = {"user": promise.user, "session": promise.session}
        yield {"kind": "overdue_promise", "at": promise.entry.due, "text": promise.entry.text} | whose


def _whose(visit: Visit, row: Any) -> dict[str, object]:
    at = from_seconds(row.at).astimezone(visit.zone).isoformat(timespec="seconds")
    return {"at": at, "user": row.user_id, "session": row.session, "conversation": row.conversation}


def _figures(tally: Tally) -> dict[str, object]:
    tokens = {"tokens_everything": tally.everything.tokens, "tokens_sent": tally.sent.tokens}
    costs = {"cost_everything": tally.everything.cost, "cost_sent": tally.sent.cost, "cost_saved": tally.saved}
    return {**tokens, **costs, **(_reported(tally.reported) if tally.with_usage else {})}


def _reported(charge: Charge) -> dict[str, object]:
    cache = {"cache_read_reported": charge.cached, "cache_write_reported": charge.written}
    return {"tokens_reported": charge.tokens, "output_reported": charge.output, "cost_reported": charge.cost, **cache}


def _priced(period: Period, model: str, record: dict[str, object]) -> Record:
    """An unknown cost is empty, not zero."""
    if period.tariff.covers(model):
        return record | {"cost_unit": "USD" if period.tariff.in_dollars else "tokens"}
    return {name: value for name, value in record.items() if not name.startswith("cost_")}


@router.get("/audit")
def audit(visit: Visiting, page: PageNumber = 1) -> Response:
    found = fetch_page(lambda limit, offset: visit.engine.memory.audit(limit=offset + limit)[offset:], page)
    return visit.page("audit", page=found)


@router.get("/queue")
def queue(visit: Visiting, page: PageNumber = 1) -> Response:
    memory = visit.engine.memory
    return visit.page("queue", stats=memory.stats(), page=page_of(memory.failing(), page))


@router.post("/queue/retry")
def retry(visit: Visiting, form: Form) -> Response:
    visit.engine.memory.retry()
    return visit.done("retried", "/queue")
