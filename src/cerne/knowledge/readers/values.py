"""A table's numbers and dates in one notation, whichever the file was saved in."""

import re
from collections.abc import Iterable
from typing import Any

from cerne.errors import InputError
from cerne.knowledge.drafts import Calendar
from cerne.text import wire

FIGURE = re.compile(r"[-+R$€£\s]*+\d[\d.,/:%\s-]*+")
_DATE = re.compile(r"\d\d?([/.-])\w{1,3}\1\d{4}|\d{4}([/.-])\d\d?\2\d")  # "1.2.10" and "10/12/14" may be no dates
_CURRENCY = r"(?P<before>(?:R\$|US\$|[$€£])? ?-?)"
_NOTATIONS = {  # by decimal mark
    ",": re.compile(rf"{_CURRENCY}(?P<number>(?:[1-9]\d{{0,2}}(?:[. ]\d{{3}})+|\d+)(?:,\d+)?)(?P<after> ?[%€]?)"),
    ".": re.compile(rf"{_CURRENCY}(?P<number>(?:[1-9]\d{{0,2}}(?:,\d{{3}})+|\d+)(?:\.\d+)?)(?P<after> ?[%€]?)"),
}


def decimal_mark(values: Iterable[str]) -> str | None:
    """The one that a column's numbers agree on. With none, as when all look like 1.234, they stay as typed.

    Groups of three digits alone prove nothing, since addresses and codes have them too.
    """
    marks = set()
    for value in values:
        fits = [mark for mark, notation in _NOTATIONS.items() if notation.fullmatch(value)]
        if not fits and re.fullmatch(r"\d[\d.,]*", value):
            return None  # a column of codes or lists, such as 36,38,40
        if len(fits) == 1 and (fits[0] in value or re.search("[$€£]", value)):
            marks.add(fits[0])
    return marks.pop() if len(marks) == 1 else None


def readings(value: str) -> dict[str, float]:
    """The number under each decimal mark that fits it."""
    found = {mark: notation.fullmatch(value) for mark, notation in _NOTATIONS.items()}
    return {mark: float("-" * ("-" in value) + _digits(each, mark)) for mark, each in found.items() if each}


def shown(value: Any, mark: str | None, calendar: Calendar | None) -> str:
    if not isinstance(value, str):
        return (
            ", ".join(value) if isinstance(value, list) and all(isinstance(v, str) for v in value) else wire.text(value)
        )
    if mark and (found := _NOTATIONS[mark].fullmatch(value)):
        return f"{found['before']}{_digits(found, mark)}{found['after']}"
    try:
        day = calendar.read(value) if calendar and _DATE.match(value) else None
    except InputError:
        day = None
    return day.isoformat() if day else value


def _digits(found: re.Match[str], mark: str) -> str:
    return re.sub(rf"[^\d{mark}]", "", found["number"]).replace(",", ".")
