"""A JSON result in few tokens: without spacing and transport metadata, and with like rows as a table."""

import json
import re
from typing import Any

from cerne.config.sections import PruneRule
from cerne.lang.phrases import TOOLS
from cerne.text import wire
from cerne.tools.use.reads import DEFAULT_RULE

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


MAX_LENGTH = 8_000_000


def prune(text: str, rule: PruneRule = DEFAULT_RULE, tool: str = "", *, each_item: bool = False) -> str:
    """Text that is not JSON comes back as it is. With `each_item`, a list's items are results of their own."""
    value = pruned_value(text, rule, tool, each_item=each_item)
    return text if value is None else compact(value)


def pruned_value(text: str, rule: PruneRule = DEFAULT_RULE, tool: str = "", *, each_item: bool = False) -> Any:
    """The parsed result without what the model has no use for, or None if it is not a JSON object or array."""
    if len(text) > MAX_LENGTH or not text.lstrip().startswith(("{", "[")):
        return None
    try:
        value = json.loads(text, parse_float=Number, parse_int=Number, parse_constant=Number, object_pairs_hook=_object)
        wire.check_depth(value)
    except (ValueError, RecursionError):
        return None
    if not TOOLS.about_transport.any_case.search(tool):
        kept = {*rule.keep, *(("request_id", "requestId") if TOOLS.about_requests.any_case.search(tool) else ())}
        is_wrapped = isinstance(value, list) and (each_item or len(value) == 1)  # n8n puts every result in a list
        value = [_unwrapped(item, kept) for item in value] if is_wrapped else _unwrapped(value, kept)
    return _without(value, set(rule.drop) - set(rule.keep)) if rule.drop else value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a repeated key would be lost")
    return found


def _unwrapped(value: Any, kept: set[str], in_envelope: bool = False) -> Any:
    """Only the outermost object and its envelopes lose anything: inside the data, any key may be the business's."""
    if not isinstance(value, dict):
        return value
    is_traced = in_envelope and any(_is_transport(_plain(key), each) for key, each in value.items())
    result = {}
    for key, each in value.items():
        name = _plain(key)
        if key in kept:
            result[key] = each
        elif isinstance(each, dict) and each and (name in TOOLS.words.envelopes or key == "_links"):
            inner = _without(each, TOOLS.words.doc_links - kept) if key == "_links" else _unwrapped(each, kept, True)
            result |= {key: inner} if inner else {}
        elif _is_transport(name, each) or (is_traced and TOOLS.server_key.regex.fullmatch(name)):
            inner = {k: v for k, v in each.items() if k in kept} if isinstance(each, dict) else {}
            result |= {key: inner} if inner else {}
        else:
            result[key] = each
    return result if result or in_envelope else value


def _is_transport(name: str, value: Any) -> bool:
    if name in ("headers", "httpheaders", "responseheaders") and isinstance(value, dict):
        names = {key.lower() for key in value}
        return any(map(TOOLS.http_header.regex.fullmatch, names)) and TOOLS.words.mail_headers.isdisjoint(names)
    if TOOLS.request_key.regex.fullmatch(name):
        return isinstance(value, str) and TOOLS.machine_id.regex.fullmatch(value) is not None and not value.isdigit()
    return bool(TOOLS.trace_key.regex.fullmatch(name) or TOOLS.timing_key.regex.fullmatch(name))


def _without(value: Any, keys: set[str] | frozenset[str]) -> Any:
    if isinstance(value, dict):
        return {key: _without(each, keys) for key, each in value.items() if key not in keys}
    return [_without(each, keys) for each in value] if isinstance(value, list) else value


def _plain(key: str) -> str:
    return key.lower().replace("_", "").replace("-", "")
