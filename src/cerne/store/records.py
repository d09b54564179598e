"""Dataclasses kept as JSON in one column. A field added later takes its default in older rows."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from cerne.store.backends import unreadable
from cerne.text import wire

T = TypeVar("T")


def restore(kind: type[T], data: bytes) -> T:
    with decoding(kind.__name__):
        restored: T = _adapter(kind).validate_python(wire.load(data))  # type: ignore[arg-type]
    return restored


@contextmanager
def decoding(what: str) -> Iterator[None]:
    """Around code that only turns a row into values. The cause is left out, since it can quote a user's text."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise unreadable(what) from None


@cache
def _adapter(kind: type[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def plain(record: Any) -> dict[str, Any]:
    """A dataclass's own fields, without what its cached properties have added."""
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
