"""The values in a JSON or JSONL file, each with the place that an error should name, and the times written in them."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from itertools import pairwise
from typing import Any

from cerne.errors import InputError
from cerne.text import dates, wire
from cerne.text.dates import DateOrder, written_date

_SPACE = re.compile(r"\s*")
_CONVERSATION_KEYS = ("messages", "input", "contents", "content", "tools", "output")


@dataclass(frozen=True, slots=True)
class Record:
    place: str
    value: Any

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}" if self.place else problem)

    def field(self, *keys: str) -> Any:
        """What lies under these keys, one inside the other, or None."""
        value = self.value
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def object(self, key: str) -> wire.Json:
        if not isinstance(value := self.field(key), dict):
            raise self.error(f"{key!r} must be an object.")
        return value

    def count(self, *keys: str) -> int:
        return value if isinstance(value := self.field(*keys), int) and value > 0 else 0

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


TIME_KEYS = ("timestamp", "created_at", "createdAt", "at", "time", "ts")
_EPOCH = re.compile(r"\d{10}(?:\d{3})?(?:\.\d+)?")
_SERIAL = re.compile(r"[3-6]\d{4}(?:[.,]\d+)?")  # a spreadsheet's count of days
_SERIAL_START = datetime(1899, 12, 30, tzinfo=UTC)


def time_in(row: Any) -> Any:
    return next((row[key] for key in TIME_KEYS if row.get(key)), None) if isinstance(row, dict) else None


def read_times(
    values: Sequence[Any], places: Sequence[str], order: DateOrder | None, likely: DateOrder | None = None
) -> list[datetime | None]:
    """Whether the day or the month comes first is settled for the whole file.

    `likely` is the order that the file's language implies. It serves when the dates themselves allow both.
    """
    texts = ["" if value is None else str(value).strip() for value in values]
    readings = {each: [_read(text, each) for text in texts] for each in ([order] if order else ["dmy", "mdy"])}
    failures = {
        each: [index for index, at in enumerate(times) if at is None and texts[index]]
        for each, times in readings.items()
    }
    possible = [readings[each] for each in readings if not failures[each]]
    if not possible:
        index = min(failures.values(), key=len)[0]
        raise InputError(
            f"{places[index]}: {texts[index][:40]!r} is not a date and time. Write it as 2026-03-31 14:05."
        )
    if len(possible) == 1 or possible[0] == possible[1]:
        return possible[0]
    if len(ordered := [times for times in possible if _is_chronological(times)]) == 1 and not likely:
        return ordered[0]
    if likely:
        return readings[likely]
    index = next(index for index, (one, other) in enumerate(zip(*possible, strict=True)) if one != other)
    raise InputError(
        f"{places[index]}: {texts[index]!r} could have the day or the month first. Pass --dates dmy or --dates mdy."
    )


def _read(text: str, order: str) -> datetime | None:
    if _EPOCH.fullmatch(text):
        return dates.from_seconds(float(text) / (1000 if float(text) > 1e11 else 1))
    if _SERIAL.fullmatch(text):
        return _SERIAL_START + timedelta(seconds=round(86_400 * float(text.replace(",", "."))))
    with suppress(ValueError, OverflowError):
        return dates.moment(datetime.fromisoformat(text.removesuffix(" UTC"))).astimezone(UTC)
    with suppress(ValueError, OverflowError):
        return dates.moment(parsedate_to_datetime(text))
    with suppress(ValueError, OverflowError):
        return written_date(text, order).replace(tzinfo=UTC)
    return None


def _is_chronological(times: Sequence[datetime | None]) -> bool:
    return all(earlier.date() <= later.date() for earlier, later in pairwise(filter(None, times)))
