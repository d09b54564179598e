"""Writing parsed JSON in few tokens: without spacing, and with arrays of like objects as tables."""

import json
import re
from typing import Any

MIN_ROWS = 3
MIN_FILLED = 0.7
GROUP = "#"

_NEEDS_QUOTES = re.compile(r'[|\n\r"]|^\s|\s$|^(?:null|true|false|)$')
_MISSING = object()


class Number(str):
    """A number as it was written: 49.90 must not become 49.9."""

    __slots__ = ()


def compact(value: Any, tables: bool = True) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_quoted(key)}:{compact(each, tables)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return (tables and _table(value)) or "[" + ",".join(compact(each, tables) for each in value) + "]"
    return value if isinstance(value, Number) else _quoted(value)


def _table(items: list[Any]) -> str | None:
    rows = _rows(items)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    if len(rows) < MIN_ROWS or not columns or sum(map(len, rows)) < MIN_FILLED * len(rows) * len(columns):
        return None
    cells = {column: [_cell(row.get(column, _MISSING)) for row in rows] for column in columns}
    shared = [column for column in columns[1:] if len(set(cells[column])) == 1]
    varying = [column for column in cells if len(set(cells[column])) > 1 or column == columns[0]]
    title = f"{len(rows)} rows" + (f" in {len(items)} groups ({GROUP})" if isinstance(items[0], list) else "")
    title += "; in every row " + ", ".join(f"{_cell(c)}={cells[c][0]}" for c in shared) if shared else ""
    lines = map("|".join, zip(*(cells[column] for column in varying), strict=True))
    return "\n".join([f"[{title}", "|".join(map(_cell, varying)), *lines, "]"])


def _rows(items: list[Any]) -> list[dict[str, Any]]:
    """Objects, or lists of objects such as the legs of each itinerary. Anything else is no table."""
    if all(isinstance(item, dict) for item in items):
        return [_flat(item) for item in items]
    if all(
        isinstance(item, list) and item and all(isinstance(r, dict) and GROUP not in r for r in item) for item in items
    ):
        return [{GROUP: Number(number), **_flat(row)} for number, item in enumerate(items, 1) for row in item]
    return []


def _flat(row: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    can_nest = not any("." in key for key in row)  # or two columns could get one name
    for key, value in row.items():
        is_nested = can_nest and isinstance(value, dict) and value
        flat |= _flat(value, f"{prefix}{key}.") if is_nested else {prefix + key: value}
    return flat


def _cell(value: Any) -> str:
    if value is _MISSING:
        return ""
    return value if isinstance(value, str) and not _NEEDS_QUOTES.search(value) else compact(value, tables=False)


def _quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
