"""Dates as people write them, and moments: aware datetimes in the API, and seconds since 1970 in the store."""

import calendar
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from typing import Literal

from cerne.lang import file_of, languages, merged
from cerne.lang.phrases import DATES, Phrase
from cerne.text.folding import fold

DateOrder = Literal["dmy", "mdy"]
MAX_CHARACTERS = 4000

_DAY = re.compile(r"(?<![\d/])\d\d?/\d\d(?!\d)|\d{4}-\d\d-\d\d")
_NUMERIC = re.compile(r"(\d{4}|\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d?)(?!\d)")
_WORD = re.compile(r"[a-z]+|(?:19|20)\d\d")
_Span = tuple[date, date]
_Parts = dict[str, str]


def written_date(text: str, order: str) -> datetime:
    """A date with its year, and any time of day after it. Raises ValueError for anything else."""
    text = fold(text).strip()
    if found := _NUMERIC.match(text):
        first, _, second, third = found.groups()
        year, month, day = (third, first, second) if order == "mdy" else (third, second, first)
        year, month, day = (first, second, third) if int(first) > 31 else (year, month, day)
        return datetime.combine(_day(year, int(month), day), _time_of_day(text[found.end() :]))
    if (found := DATES.day_month.regex.fullmatch(text) or DATES.month_day.regex.fullmatch(text)) is None:
        raise ValueError(text)
    day, year = re.findall(r"\d+", text)
    name = "".join(filter(None, found.groups()))
    for full, month in _meanings("month").items():
        if name in (full, full[:3], full[:4]):
            return datetime.combine(_day(year, int(month), day), time.min)
    raise ValueError(text)


def possible_orders(text: str) -> set[DateOrder]:
    """The orders that a numeric date's first two numbers allow. Empty where the order does not matter."""
    found = _NUMERIC.match(text.strip())
    if not found or int(found[1]) > 31 or int(found[1]) == int(found[3]):
        return set()
    months: dict[DateOrder, str] = {"mdy": found[1], "dmy": found[3]}
    return {order for order, month in months.items() if int(month) <= 12}


def _day(year: str, month: int, day: str) -> date:
    if len(year) < 2:
        raise ValueError(year)  # a version, such as 1.2.3
    return date(int(year) + 2000 * (len(year) == 2), month, int(day))


def _time_of_day(text: str) -> time:
    if not text:
        return time.min
    if not DATES.time_of_day.regex.fullmatch(text):
        raise ValueError(text)
    hour, minute, *seconds = map(int, re.findall(r"\d+", text))
    if DATES.afternoon.regex.search(text):
        hour = hour % 12 + 12
    elif DATES.morning.regex.search(text):
        hour %= 12
    return time(hour, minute, sum(seconds))


@dataclass(frozen=True, slots=True)
class Period:
    first: date
    last: date
    phrase: str
    """As it was said, in lower case and without accents."""
    relative: bool
    """Whether its meaning depends on when it was said."""

    def __str__(self) -> str:
        if self.first == self.last:
            return self.first.isoformat()
        if (self.first.day, (self.last + timedelta(1)).day) == (1, 1):
            return f"{self.first:%Y-%m}" if self.first.month == self.last.month else str(self.first.year)
        return f"{self.first} to {self.last:%m-%d}"


def names_a_day(text: str) -> bool:
    """Whether it has a date, even one such as "5/11" whose order is unknown."""
    periods = () if (found := _DAY.search(text)) else periods_in(text, date(2000, 1, 1))
    return bool(found) or any(each.first == each.last and not each.relative for each in periods)


def periods_in(text: str, today: date) -> list[Period]:
    folded, found = fold(text[:MAX_CHARACTERS]), []
    words = set(_WORD.findall(folded))
    for kind, phrase, needs in _rules():
        for match in () if any(map(words.isdisjoint, needs)) else phrase.whole.finditer(folded):
            parts = {name: _meanings(name).get(said, said) for name, said in match.groupdict().items()}
            try:
                found.append(Period(*_READERS[kind](parts, today), match[0], kind not in ("dated", "year")))
            except (ValueError, OverflowError):  # such as 31 February
                continue
            folded = folded[: match.start()] + "\0" * len(match[0]) + folded[match.end() :]
    return found


def _shifted(today: date, unit: str, steps: int) -> _Span:
    if unit == "day":
        return (today + timedelta(steps),) * 2
    if unit == "year":
        return date(today.year + steps, 1, 1), date(today.year + steps, 12, 31)
    if unit == "month":
        year, month = divmod(today.year * 12 + today.month - 1 + steps, 12)
        return date(year, month + 1, 1), date(year, month + 1, calendar.monthrange(year, month + 1)[1])
    monday = today + timedelta(7 * steps - today.weekday())
    return monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(6)


def _weekday(parts: _Parts, today: date) -> _Span:
    step, ahead = int(parts["step"]), int(parts["weekday"]) - today.isoweekday()
    days = ahead if step == 0 else (ahead % 7 or 7) if step > 0 else ahead % 7 + 7 * step
    return _shifted(today, "day", days)


def _dated(parts: _Parts, today: date) -> _Span:
    """Without a year, the latest such month that has begun."""
    month = int(parts["month"])
    year = int(parts.get("year") or today.year - (month > today.month))
    return _shifted(date(year, month, int(parts.get("day") or 1)), "day" if parts.get("day") else "month", 0)


# In the order in which they are tried. Each reads the patterns of that name under [periods] in dates.toml.
_READERS: dict[str, Callable[[_Parts, date], _Span]] = {
    "named_day": lambda parts, today: _shifted(today, "day", int(parts["named_day"])),
    "until_today": lambda parts, today: (_shifted(today, parts["unit"], -int(parts["count"]))[0], today),
    "ago": lambda parts, today: _shifted(today, parts["unit"], -int(parts["count"])),
    "ahead": lambda parts, today: _shifted(today, parts["unit"], int(parts["count"])),
    "stepped": lambda parts, today: _shifted(today, parts["unit"], int(parts["step"])),
    "weekday": _weekday,
    "dated": _dated,
    "year": lambda parts, today: _shifted(date(int(parts["year"]), 1, 1), "year", 0),
}
_IN_FIGURES = {"count": r"\d{1,3}", "day": r"\d\d?", "year": r"(?:19|20)\d\d"}
_PART = re.compile(r"(?<!\?P)<([a-z_]+)>")


@cache
def _meanings(part: str) -> dict[str, str]:
    """What each name for a part stands for, in any language: "3" for "march"."""
    return {name: meant for meant, names in merged("dates", part).items() for name in re.split(", |\n", names)}


@cache
def _rules() -> list[tuple[str, Phrase, list[set[str]]]]:
    return [
        (kind, *_rule(line, language))
        for kind in _READERS
        for language in languages()
        for line in file_of(language, "dates").get("periods", {}).get(kind, ())
    ]


def _rule(line: str, language: str) -> tuple[Phrase, list[set[str]]]:
    """A pattern, and sets of words of which a text needs one each. That spares most texts every search."""
    pattern, needs = Phrase(line, "dates").source, []
    for part in _PART.findall(line):
        names = [name for listed in file_of(language, "dates").get(part, {}).values() for name in listed.split(", ")]
        forms = filter(None, [*sorted(names, key=len, reverse=True), _IN_FIGURES.get(part)])
        pattern = pattern.replace(f"<{part}>", f"(?P<{part}>{'|'.join(forms)})")
        needs += [] if part in _IN_FIGURES else [{name.split()[-1] for name in names}]
    return Phrase(pattern), needs or [{str(year) for year in range(1900, 2100)}]


def moment(value: datetime | None = None) -> datetime:
    """`value` as an aware datetime, or the present. A naive one is taken as UTC."""
    if value is None:
        return datetime.now(UTC)
    return value if value.tzinfo else value.replace(tzinfo=UTC)


def from_seconds(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
