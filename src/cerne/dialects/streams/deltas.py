"""One Chat message from its deltas, as the same server would have sent it whole."""

from typing import Any

from cerne.dialects.streams.base import joined, merge
from cerne.wire import Json

_GROWING = ("content", "refusal", "reasoning", "reasoning_content", "reasoning_text")
_FRAGMENTED = ("content", "reasoning_details", "thinking")
_PART_TEXTS = ("text", "summary", "thinking")
_NAMES = ("type", "index", "id")


def assembled(deltas: list[Json]) -> Json:
    pieces: dict[str, list[Any]] = {}
    for delta in deltas:
        for key, value in delta.items():
            pieces.setdefault(key, []).extend([] if value is None else [value])
    return {key: _whole(key, values) for key, values in pieces.items()}


def _whole(key: str, values: list[Any]) -> Any:
    if key in _FRAGMENTED and any(isinstance(value, list) for value in values):
        # Mistral's content turns from a list into a string in mid-reply.
        lists = (value if isinstance(value, list) else [{"type": "text", "text": value}] for value in values if value)
        return _parts([part for parts in lists for part in parts])
    if key not in _GROWING and values and isinstance(values[0], str) and values.count(values[0]) == len(values):
        return values[0]  # a label that every delta repeats
    holder: Json = {key: None}
    for value in values:
        merge(holder, {key: value})
    return joined(holder)[key]


def _parts(fragments: list[Any]) -> list[Json]:
    runs: list[list[Json]] = []
    for fragment in fragments:
        if runs and _continues(runs[-1], fragment):
            runs[-1].append(fragment)
        else:
            runs.append([fragment])
    return [_part(run) for run in runs]


def _continues(run: list[Json], fragment: Json) -> bool:
    """A signature ends a part, and one without text, such as encrypted reasoning, comes whole."""
    first = run[0]
    is_same = all(first.get(key) == fragment.get(key) or None in (first.get(key), fragment.get(key)) for key in _NAMES)
    return is_same and any(key in first for key in _PART_TEXTS) and not run[-1].get("signature")


def _part(run: list[Json]) -> Json:
    part: Json = {}
    for fragment in run:
        part |= {key: value for key, value in fragment.items() if value or key not in part}
    for key in part.keys() & _PART_TEXTS:
        values = [fragment[key] for fragment in run if fragment.get(key) is not None]
        part[key] = "".join(values) if all(isinstance(value, str) for value in values) else _whole(key, values)
    return part
