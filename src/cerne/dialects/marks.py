"""The client's cache marks. It moves them on every call, so they stay out of the log and are put back later."""

from collections.abc import Iterator, Sequence

from cerne.dialects.content import content_hash
from cerne.log.messages import CacheMark
from cerne.wire import Json

KEYS = ("cache_control", "prompt_cache_breakpoint")
_LISTS = ("content", "output", "tool_calls")
_UNMARKABLE = ("thinking", "redacted_thinking")


def taken_from(items: list[Json]) -> tuple[CacheMark, ...]:
    """Remove the marks from these items, and return them in their order."""
    found = [(holder, depth, key, holder.pop(key)) for holder, depth in holders(items) for key in KEYS if key in holder]
    return tuple(
        CacheMark(key, value, content_hash(holder) if depth else None)
        for holder, depth, key, value in found
        if isinstance(value, dict)
    )


def put_back(items: list[Json], marks: Sequence[CacheMark]) -> None:
    """Each goes on the part that it came on. If Cerne has changed that part, it goes on the last one."""
    parts = [(content_hash(holder), holder) for holder, depth in holders(items) if depth]
    last = next((holder for holder, depth in reversed(list(holders(items))) if depth == 1 and takes_mark(holder)), None)
    for mark in reversed(marks):
        same = (holder for id, holder in reversed(parts) if id == mark.part and mark.key not in holder)
        if (holder := items[-1] if mark.part is None else next(same, last)) is not None:
            holder[mark.key] = dict(mark.value)


def controls_in(items: Sequence[Json]) -> list[Json]:
    return [holder["cache_control"] for holder, _ in holders(items) if holder.get("cache_control")]


def takes_mark(part: Json) -> bool:
    return part.get("type") not in _UNMARKABLE and part.get("text") != ""


def holders(items: Sequence[Json], depth: int = 0) -> Iterator[tuple[Json, int]]:
    """Items and their parts, each after its own parts. A tool's arguments and schemas are not looked into."""
    for item in items:
        for key in _LISTS if depth < 3 else ():
            if isinstance(parts := item.get(key), list):
                yield from holders([part for part in parts if isinstance(part, dict)], depth + 1)
        yield item, depth
