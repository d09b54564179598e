"""The values in a JSON or JSONL file, each with the place that an error should name."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from cerne.errors import InputError
from cerne.text import wire

_SPACE = re.compile(r"\s*")
_CONVERSATION_KEYS = ("messages", "input", "content", "tools", "output")


@dataclass(frozen=True, slots=True)
class Record:
    place: str
    value: Any

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}" if self.place else problem)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise self.error(str(error)) from None


def records_in(text: str) -> list[Record]:
    """One for each line of JSONL, or for each item when the file is a single list."""
    records = list(_documents(text))
    if len(records) > 1:
        return records
    value = _unwrapped(records[0].value)
    if isinstance(value, list):
        return [Record(f"item {number}", item) for number, item in enumerate(value, 1)]
    return [Record("", value)]


def _documents(text: str) -> Iterator[Record]:
    decoder, end, line, counted = json.JSONDecoder(), 0, 1, 0
    while (start := _after_space(text, end)) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
            wire.check_depth(value)
        except json.JSONDecodeError as error:
            # A cut line of JSONL is only noticed where the next one begins.
            blamed = line if _is_one_a_line(text, start) else error.lineno
            raise InputError(f"line {blamed}: not valid JSON: {error.msg.removesuffix(' at')}.") from None
        except (RecursionError, InputError):
            raise InputError(f"line {line}: the JSON is nested more than {wire.MAX_DEPTH} levels deep.") from None
        except ValueError as error:
            raise InputError(f"line {line}: not valid JSON: {error}") from None
        yield Record(f"line {line}", value)


def _after_space(text: str, start: int) -> int:
    return found.end() if (found := _SPACE.match(text, start)) else start


def _is_one_a_line(text: str, start: int) -> bool:
    first, _, rest = text[start:].partition("\n")
    return len(first.strip()) > 1 and (not rest.strip() or rest.lstrip("\n").startswith(first[0]))


def _unwrapped(value: Any) -> Any:
    """Database clients export a table as {"its name": [rows]}."""
    if isinstance(value, dict) and len(value) == 1:
        ((key, rows),) = value.items()
        if isinstance(rows, list) and key not in _CONVERSATION_KEYS:
            return rows
    return value
