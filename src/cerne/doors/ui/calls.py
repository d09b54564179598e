"""One call: what came in beside what went out, with each item's reason."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Annotated

from fastapi import Query, Response

from cerne.dialects.decoder import Decoder
from cerne.doors.ui.conversations import read
from cerne.doors.ui.turns import attachments_of
from cerne.doors.ui.visit import PageNumber, Visiting, new_router, page_of
from cerne.errors import NotFoundError
from cerne.log.report import Item
from cerne.log.requests import Side
from cerne.text import wire

router = new_router()

MIN_FOLD = 3
RECENT_SHOWN = 8
ROWS = 100
_FATE = attrgetter("fate")
Index = Annotated[int, Query(ge=0)]


@dataclass(frozen=True, slots=True)
class Row:
    """One item, or a folded stretch of items with the same fate."""

    start: int
    items: Sequence[Item]


@router.get("/calls/{id}")
def call(visit: Visiting, id: str, page: PageNumber = 1) -> Response:
    report = visit.engine.log.report(id)
    bill, thread = read(visit.engine, report.conversation)
    line = next((line for line in bill.lines if line.report.id == id), None)
    if line is None:
        raise NotFoundError("This call has just been erased.")
    info, rows = visit.engine.log.conversation(report.conversation), list(_folded(_arranged(report.items)))
    exchange = {"prompt": thread.prompt_of(line), "reply": thread.reply_to(line)}
    stored_as = next(
        (number for number, maker in thread.makers(thread.main, bill.lines).items() if maker is line), None
    )
    return visit.page(
        "call",
        info=info,
        bill=bill,
        line=line,
        report=report,
        page=page_of(rows, page, ROWS),
        stored_as=stored_as,
        **exchange,
    )


@router.get("/calls/{id}/request")
def request(visit: Visiting, id: str, side: Side = "provider") -> Response:
    """As one text, with nothing cut."""
    log = visit.engine.log
    report = log.report(id)
    sent = Decoder().decode(log.request(id, side=side), report.dialect)
    messages = [(each, attachments_of(each)) for each in (*sent.preamble, *sent.leading, *sent.messages)]
    read_apart = (sent.dialect.history_key, sent.dialect.system_key, "tools")
    parameters = wire.text({key: value for key, value in sent.body.items() if key not in read_apart})
    bill, thread = read(visit.engine, report.conversation)
    reply = next((thread.reply_to(line) for line in bill.lines if line.report.id == id), None)
    shown = {"messages": messages, "tools": [tool.name for tool in sent.toolset.tools], "parameters": parameters}
    return visit.page(
        "request", info=log.conversation(report.conversation), report=report, side=side, reply=reply, **shown
    )


@router.get("/calls/{id}/items")
def items(visit: Visiting, id: str, start: Index = 0, count: Index = 1, page: PageNumber = 1) -> Response:
    """A folded stretch in full, or one item with its whole text."""
    report = visit.engine.log.report(id)
    chosen = page_of(list(enumerate(_arranged(report.items)[start : start + count], start)), page)
    if not chosen.rows:
        raise NotFoundError("This call has no such item.")
    rows = [Row(index, [item]) for index, item in chosen.rows]
    info = visit.engine.log.conversation(report.conversation)
    return visit.page("items", info=info, report=report, page=chosen, rows=rows, is_whole=count == 1)


def _arranged(items: Sequence[Item]) -> list[Item]:
    """In the request's order, except that tools with the same fate stand together."""
    runs = ((is_tool, list(run)) for is_tool, run in groupby(items, lambda item: item.category == "tools"))
    return [item for is_tool, run in runs for item in (sorted(run, key=_FATE, reverse=True) if is_tool else run)]


def _folded(items: Sequence[Item]) -> Iterator[Row]:
    """The last messages that were sent stay open, and so does every message or note that is required."""
    sent = [index for index, item in enumerate(items) if item.layer == "conversation" and item.tokens]
    recent = set(sent[-RECENT_SHOWN:])

    def stretch(index: int) -> object:
        item = items[index]
        is_note = item.fate == "added" and item.category != "tools" and not item.text
        if index in recent or item.need == "required" or is_note:
            return index
        return item.layer, item.category == "tools", item.fate

    for _, group in groupby(range(len(items)), stretch):
        indexes = list(group)
        if len(indexes) >= MIN_FOLD:
            yield Row(indexes[0], items[indexes[0] : indexes[-1] + 1])
        else:
            yield from (Row(index, [items[index]]) for index in indexes)
