"""Long lists, a page at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Annotated, Generic, TypeVar

from fastapi import Query

T = TypeVar("T")

SIZE = 50
PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    rows: Sequence[T]
    number: int
    has_more: bool
    last: int | None = None
    """None when the list was not counted."""


def page_of(rows: Sequence[T], number: int, size: int = SIZE) -> Page[T]:
    """A number past the end gives the last page, since the list may have shrunk."""
    last = max(ceil(len(rows) / size), 1)
    number = min(number, last)
    return Page(rows[(number - 1) * size : number * size], number, number < last, last)


def fetch_page(fetch: Callable[..., Sequence[T]], number: int, size: int = SIZE) -> Page[T]:
    rows = fetch(limit=size + 1, offset=(number - 1) * size)
    return Page(rows[:size], number, len(rows) > size)
