"""A conversation's calls as CSV."""

import csv
import io
import re
from collections.abc import Mapping

from cerne.server.ui.bill import Bill, Line
from cerne.server.ui.turns import Said
from cerne.wire import well_formed

MESSAGE_LENGTH = 500
COLUMNS = (
    *("call", "turn", "at", "model", "shadow", "hidden_round", "digest", "epoch_reason"),
    *("tokens_everything", "tokens_cerne", "tokens_cached", "tokens_reported"),
    *("cost_everything", "cost_cerne", "cost_reported", "cost_unit", "message"),
)
# Where a cell may begin with a formula. Spreadsheets set to Portuguese also split a line at each semicolon.
_FORMULA = re.compile(r"(?:^|(?<=;))(?=[\s\"]*[=+\-@＝＋－＠])")


def spreadsheet(bill: Bill, prompts: Mapping[str, Said]) -> bytes:
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(COLUMNS)
    unit = "USD" if bill.in_dollars else "tokens"
    for line in bill.lines:
        row = _row(line, prompts.get(line.report.id), unit)
        writer.writerow(_inert(cell) if isinstance(cell, str) else cell for cell in row)
    return well_formed(file.getvalue()).encode("utf-8-sig")  # without the mark, Excel misreads accents


def _row(line: Line, prompt: Said | None, unit: str) -> list[object]:
    report, reported = line.report, line.reported
    return [
        *(line.number, prompt and prompt.turn, report.at.isoformat(timespec="seconds"), report.model),
        *(int(report.shadow), report.hidden_round, int(line.digested), report.epoch_reason),
        *(line.everything.tokens, line.cerne.tokens, line.cerne.cached, reported and reported.tokens),
        *(charge and round(charge.cost, 8) for charge in (line.everything, line.cerne, reported)),
        *(unit, prompt.message.speech if prompt and prompt.message.role == "user" else ""),
    ]


def _inert(text: str) -> str:
    return _FORMULA.sub("'", " ".join(text[:MESSAGE_LENGTH].replace("\0", " ").split()))
