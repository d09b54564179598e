"""The objects within an item of JSON."""

from collections.abc import Iterator, Mapping
from typing import Any

from cerne.knowledge.readers.columns import costs_among
from cerne.knowledge.readers.exports import is_unpublished
from cerne.knowledge.readers.file import File, listed
from cerne.knowledge.readers.values import shown
from cerne.text import wire

LONG = 1200
"""An item of more characters may be cut, and each part must then say where it is from."""
_NAMES = ("name", "title", "nome", "titulo", "id")


def for_customers(file: File, value: Any) -> Any:
    """Without costs and drafts, at any depth."""
    if isinstance(value, list):
        return [for_customers(file, each) for each in value if not _is_draft(file, each)]
    if not isinstance(value, dict):
        return value
    if costs := costs_among(value):
        file.notice("left out as costs or margins: {names}, within its items", names=listed(map(repr, costs)))
    kept = ((name, each) for name, each in value.items() if name not in costs and not _is_draft(file, each))
    return {name: for_customers(file, each) for name, each in kept}


def _is_draft(file: File, value: Any) -> bool:
    marks = (
        [name for name, each in value.items() if each is not None and is_unpublished(name, each)]
        if isinstance(value, dict)
        else []
    )
    if marks:
        file.notice("left out as not published: what is marked by '{name}', within its items", name=marks[0])
    return bool(marks)


def needs_headings(values: Mapping[str, Any]) -> bool:
    return any(map(_is_nested, values.values())) and len(wire.text(values)) > LONG


def outline(values: Mapping[str, Any], level: int = 1) -> Iterator[str]:
    """Markdown, with a heading for each object."""
    for name, value in values.items():
        if not _is_nested(value):
            yield f"{name}: {shown(value, None, None)}".replace("\n", "\n    ")
    for name, value in values.items():
        if _is_nested(value):
            yield f"{'#' * min(level, 6)} {' '.join(name.split())}"
            yield from outline(value if isinstance(value, dict) else _by_name(value), level + 1)


def _by_name(items: list[Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for number, item in enumerate(items, start=1):
        name = next((str(item[key]) for key in _NAMES if isinstance(item, dict) and key in item), str(number))
        found[f"{name} ({number})" if name in found else name] = item
    return found


def _is_nested(value: object) -> bool:
    return bool(value) and (isinstance(value, dict) or (isinstance(value, list) and dict in map(type, value)))
