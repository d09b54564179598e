"""Dataclasses kept as JSON in one column. A field added later takes its default in older rows."""

import dataclasses
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from cerne import wire
from cerne.errors import StoreError

T = TypeVar("T")


def restore(kind: type[T], data: bytes) -> T:
    try:
        restored: T = _adapter(kind).validate_python(wire.load(data))  # type: ignore[arg-type]
    except ValueError:
        raise StoreError(f"The store is damaged: a stored {kind.__name__} cannot be read. Restore a backup.") from None
    return restored


@cache
def _adapter(kind: type[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def plain(record: Any) -> dict[str, Any]:
    """A dataclass's own fields, without what its cached properties have added."""
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
