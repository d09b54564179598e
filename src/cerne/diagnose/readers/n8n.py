"""Exports of n8n's `n8n_chat_histories` table, whose rows hold LangChain messages, as JSON or CSV."""

import csv
import io
import re
from collections import defaultdict
from typing import Any

from cerne.diagnose.readers.records import Record, read_times, time_in
from cerne.diagnose.transcript import TimedMessage, Transcript
from cerne.dialects import CHAT
from cerne.dialects.content import Content, as_text, objects
from cerne.errors import InputError
from cerne.log.messages import Call, Message
from cerne.text import wire
from cerne.text.dates import DateOrder
from cerne.text.wire import Json

_COLUMNS = {"id": "id", "sessionid": "session_id", "message": "message", "createdat": "created_at"}
_ROLES = {"human": "user", "ai": "assistant", "tool": "tool", "system": "system"}
_HEADER = re.compile(r"^(?=.*session[ _-]?id)(?=.*message).{0,500}$", re.IGNORECASE | re.MULTILINE)
_HEADLESS = re.compile(r'\s*\d+([,;\t|])[^\n]{1,260}?\1"?\{')
_LOOKED_AT = 20_000
_MAX_CELL = 2**31 - 1


def is_row(value: Any) -> bool:
    row = _columns(value)
    return "message" in row and ("session_id" in row or "id" in row) and "role" not in row


def rows_in_table(text: str) -> list[Record] | None:
    """The rows of a CSV export, with any delimiter and any title above them. None if the text is not one."""
    if header := _HEADER.search(text[:_LOOKED_AT]):
        start, delimiter, names = header.start(), max(",;\t|", key=header[0].count), []
    elif headless := _HEADLESS.match(text):
        start, delimiter, names = 0, headless[1], ["id", "session_id", "message", "created_at"]
    else:
        return None
    csv.field_size_limit(_MAX_CELL)
    reader = csv.reader(io.StringIO(text[start:]), delimiter=delimiter, skipinitialspace=True)
    above, line, records = text.count("\n", 0, start), 0, []
    for cells in reader:
        place, line = f"line {above + line + 1}", reader.line_num
        if not names:
            names = cells
        elif cells != names and any(cell.strip() for cell in cells):
            records.append(Record(place, dict(zip(names, map(str.strip, cells), strict=False))))
    return records


def read(records: list[Record], dates: DateOrder | None) -> list[Transcript]:
    rows = [(record, _columns(record.value)) for record in records]
    if all(_serial(row).isdecimal() for _, row in rows):
        rows.sort(key=lambda pair: int(_serial(pair[1])))
    times = read_times([time_in(row) for _, row in rows], [record.place for record, _ in rows], dates)
    sessions: defaultdict[str, list[TimedMessage]] = defaultdict(list)
    for (record, row), at in zip(rows, times, strict=True):
        with record.blamed():
            sessions[as_text(row.get("session_id")).strip()].append(TimedMessage(_message(row.get("message")), at))
    return [Transcript.of_entries(session, CHAT, entries) for session, entries in sessions.items()]


def _columns(value: Any) -> Json:
    """A row under the table's own column names. A workflow's output wraps each one in "json"."""
    row = value.get("json", value) if isinstance(value, dict) else None
    if not isinstance(row, dict):
        return {}
    return {_COLUMNS.get(re.sub("[^a-z]", "", key.lower())) or key: cell for key, cell in row.items()}


def _serial(row: Json) -> str:
    """The id, without the separators or the decimals that a spreadsheet adds."""
    return re.sub(r"[.,]0{1,2}$|[., ]", "", as_text(row.get("id"))[:30])


def _message(cell: Any) -> Message:
    try:
        stored = wire.parse(cell) if isinstance(cell, str) else cell
    except InputError:
        raise InputError("the column 'message' does not hold valid JSON.") from None
    kind = stored.get("type") if isinstance(stored, dict) else None
    if not isinstance(kind, str) or kind not in _ROLES:
        raise InputError(f"'message' must be a JSON object whose type is one of: {', '.join(_ROLES)}.")
    fields = stored["data"] if isinstance(stored.get("data"), dict) else stored
    content = fields.get("content")
    text = Content().add(content).fields()["text"] if isinstance(content, list) else as_text(content)
    if kind == "tool":
        return CHAT.result(Call(as_text(fields.get("tool_call_id")), "", ""), text)
    if kind == "ai":
        calls = objects(fields.get("tool_calls") or [], "tool_calls")
        made = [Call(as_text(call.get("id")), as_text(call.get("name")), as_text(call.get("args"))) for call in calls]
        return CHAT.assistant(text, made)
    return CHAT.message([{"role": _ROLES[kind], "content": text}])
