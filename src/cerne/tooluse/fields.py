"""Parsed JSON as rows of key=value, which can be chosen one by one and still make sense."""

import json
from collections.abc import Iterator
from typing import Any

MAX_INLINE_ROWS, MAX_INLINE_COLUMNS, MAX_INLINE_LENGTH = 8, 6, 220


def fields_of(value: Any, name: str = "") -> Iterator[list[str]]:
    """First an object's own fields, then a row for each object or list that is nested in it."""
    label = f"{name}: " if name else ""
    if not _has_objects(value):
        yield [label + _bare(value)]
    elif isinstance(value, dict):
        label = "" if name in value.values() else label  # a record filed under its own id
        own = [f"{key}={_bare(each)}" for key, each in value.items() if not _has_objects(each)]
        yield from ([[label + own[0], *own[1:]]] if own else [])
        for key, each in value.items():
            yield from fields_of(each, key) if _has_objects(each) else ()
    elif _is_small_table(value):
        cells = "; ".join("|".join(map(_bare, row.values())) for row in value)
        yield [f"{name}({'|'.join(value[0])}): {cells}"]
    else:
        for item in value:
            rows = list(fields_of(item, name))
            # What is nested in one item of a list means nothing apart from it.
            yield from [[part for row in rows for part in row]] if isinstance(item, dict) else rows


def _is_small_table(items: list[Any]) -> bool:
    if not 1 < len(items) <= MAX_INLINE_ROWS or not all(isinstance(item, dict) for item in items):
        return False
    cells = [each for item in items for each in item.values()]
    is_flat = not any(map(_has_objects, cells)) and sum(len(str(each)) + 1 for each in cells) <= MAX_INLINE_LENGTH
    return is_flat and len(items[0]) <= MAX_INLINE_COLUMNS and all(list(item) == list(items[0]) for item in items)


def _has_objects(value: Any) -> bool:
    return bool(value) and (isinstance(value, dict) or (isinstance(value, list) and any(map(_is_container, value))))


def _is_container(value: Any) -> bool:
    return isinstance(value, dict | list)


def _bare(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_bare, value))}]"
    return value if isinstance(value, str) and value else json.dumps(value)
