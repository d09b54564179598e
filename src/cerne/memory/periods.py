"""Days, weeks and months named in Portuguese or English, resolved against the day on which they were said."""

import calendar
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

from cerne.speech import fold

MAX_CHARACTERS = 4000


def _numbered(*listings: str, start: int) -> dict[str, int]:
    return {name: number for listing in listings for number, name in enumerate(listing.split(), start)}


_MONTHS = _numbered(
    "january february march april may june july august september october november december",
    "janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro dezembro",
    start=1,
)
_WEEKDAYS = _numbered(
    "monday tuesday wednesday thursday friday saturday sunday",
    "mon tues weds thurs fri",
    "segunda terca quarta quinta sexta sabado domingo",
    start=0,
)
_COUNTS = _numbered(
    "one two three four five six seven eight nine ten eleven twelve",
    "um dois tres quatro cinco seis sete oito nove dez onze doze",
    "uma duas",
    "a",
    start=1,
)
_DAYS = {
    **dict.fromkeys(("day before yesterday", "anteontem", "antes de ontem"), -2),
    **dict.fromkeys(("yesterday", "last night", "ontem"), -1),
    **dict.fromkeys(("today", "tonight", "this morning", "hoje", "hj"), 0),
    **dict.fromkeys(("day after tomorrow", "depois de amanha"), 2),
    **dict.fromkeys(("tomorrow", "amanha"), 1),
}
_UNITS = {
    **dict.fromkeys(("day", "days", "dia", "dias"), "day"),
    **dict.fromkeys(("weekend", "weekends", "fim de semana", "final de semana", "fds"), "weekend"),
    **dict.fromkeys(("week", "weeks", "semana", "semanas"), "week"),
    **dict.fromkeys(("month", "months", "mes", "meses"), "month"),
    **dict.fromkeys(("year", "years", "ano", "anos"), "year"),
}
_STEPS = {
    **dict.fromkeys(("retrasado", "retrasada"), -2),
    **dict.fromkeys(("last", "this past", "passado", "passada", "ultimo", "ultima"), -1),
    **dict.fromkeys(("this", "este", "esta", "esse", "essa", "neste", "nesta", "nesse", "nessa"), 0),
    **dict.fromkeys(("next", "proximo", "proxima", "que vem"), 1),
}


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


_Span = tuple[date, date]
_Parts = dict[str, str]


def _shifted(today: date, unit: str, steps: int) -> _Span:
    if unit == "day":
        return (today + timedelta(steps),) * 2
    if unit == "year":
        return date(today.year + steps, 1, 1), date(today.year + steps, 12, 31)
    if unit == "month":
        year, month = divmod(today.year * 12 + today.month - 1 + steps, 12)
        return _whole_month(year, month + 1)
    monday = today + timedelta(7 * steps - today.weekday())
    return monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(6)


def _whole_month(year: int, month: int) -> _Span:
    return date(year, month, 1), date(year, month, calendar.monthrange(year, month)[1])


def _count(parts: _Parts) -> int:
    return _COUNTS.get(parts["count"]) or int(parts["count"])


def _weekday(parts: _Parts, today: date) -> _Span:
    step, ahead = _STEPS[parts["step"]], _WEEKDAYS[parts["weekday"]] - today.weekday()
    days = ahead if step == 0 else (ahead % 7 or 7) if step > 0 else ahead % 7 + 7 * step
    return _shifted(today, "day", days)


def _dated(parts: _Parts, today: date) -> _Span:
    """Without a year, the latest such month that has begun."""
    month = _MONTHS.get(parts["month"]) or int(parts["month"])
    year = int(parts.get("year") or today.year - (month > today.month))
    return (date(year, month, int(parts["day"])),) * 2 if parts.get("day") else _whole_month(year, month)


def _one_of(name: str, words: dict[str, int] | dict[str, str], other: str = "") -> str:
    return f"(?P<{name}>{'|'.join(sorted(words, key=len, reverse=True))}{other})"


_UNIT, _STEP, _MONTH = _one_of("unit", _UNITS), _one_of("step", _STEPS), _one_of("month", _MONTHS)
_COUNT, _WEEKDAY = _one_of("count", _COUNTS, r"|\d{1,3}"), _one_of("weekday", _WEEKDAYS) + "(?:[- ]feira)?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th|o)?", r"(?P<year>(?:19|20)\d\d)"
_AFTER = "(?=passad|retrasad|que vem)" + _STEP
_BEFORE = "(?<!the )(?!passad|retrasad|que vem)" + _STEP
_YEARS = [str(year) for year in range(1900, 2100)]
_WORD = re.compile(r"[a-z]+|(?:19|20)\d\d")


def _last_days(parts: _Parts, today: date) -> _Span:
    return _shifted(today, _UNITS[parts["unit"]], -_count(parts))[0], today


def _ago(parts: _Parts, today: date) -> _Span:
    return _shifted(today, _UNITS[parts["unit"]], -_count(parts))


def _ahead(parts: _Parts, today: date) -> _Span:
    return _shifted(today, _UNITS[parts["unit"]], _count(parts))


def _stepped(parts: _Parts, today: date) -> _Span:
    return _shifted(today, _UNITS[parts["unit"]], _STEPS[parts["step"]])


def _named_day(parts: _Parts, today: date) -> _Span:
    return _shifted(today, "day", _DAYS[parts["day"]])


def _year(parts: _Parts, today: date) -> _Span:
    return _shifted(date(int(parts["year"]), 1, 1), "year", 0)


class _Rule:
    """A text is searched only if it has a word from each of `needs`, which spares most texts every search."""

    def __init__(self, read: Callable[[_Parts, date], _Span], pattern: str, *needs: Iterable[str]) -> None:
        self.read = read
        self.needs = [frozenset(phrase.split()[-1] for phrase in phrases) for phrases in needs]
        self._pattern = pattern

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(rf"\b{self._pattern}\b")


_RULES = [
    _Rule(_named_day, f"{_one_of('day', _DAYS)}(?! em dia)", _DAYS),
    _Rule(_last_days, f"(?:last|past|ultim[oa]s) {_COUNT} {_UNIT}", ["last", "past", "ultimos", "ultimas"], _UNITS),
    _Rule(_ago, f"{_COUNT} {_UNIT} (?:ago|atras)", ["ago", "atras"]),
    _Rule(_ago, f"(?:ha|faz) {_COUNT} {_UNIT}", ["ha", "faz"], _UNITS),
    _Rule(_ahead, f"daqui (?:a )?{_COUNT} {_UNIT}", ["daqui"]),
    _Rule(_stepped, f"{_BEFORE} (?!d[ai]){_UNIT}", _UNITS, _STEPS),
    _Rule(_stepped, f"{_UNIT} {_AFTER}", _UNITS, _STEPS),
    _Rule(_weekday, f"{_BEFORE} {_WEEKDAY}(?! via| vez)", _WEEKDAYS),
    _Rule(_weekday, f"{_WEEKDAY} {_AFTER}", _WEEKDAYS),
    _Rule(_dated, rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)", _YEARS),
    _Rule(_dated, rf"{_DAY} (?:of |de )?{_MONTH}(?:,? ?(?:de )?{_YEAR})?", _MONTHS),
    _Rule(_dated, rf"{_MONTH} {_DAY}(?:,? ?{_YEAR})?", _MONTHS),
    _Rule(_dated, rf"{_MONTH},? (?:of |de )?{_YEAR}", _MONTHS),
    _Rule(_dated, rf"(?:in|of|during|last|early|late|mid|em|mes de|durante) {_MONTH}", _MONTHS),  # not "you may"
    _Rule(_year, f"(?:in|during|em|durante) {_YEAR}", _YEARS),
]
_NEEDED = frozenset().union(*(words for rule in _RULES for words in rule.needs))


def periods_in(text: str, today: date) -> list[Period]:
    folded = fold(text[:MAX_CHARACTERS])
    words, found = _NEEDED.intersection(_WORD.findall(folded)), []
    for rule in _RULES if words else ():
        for match in () if any(map(words.isdisjoint, rule.needs)) else rule.pattern.finditer(folded):
            try:
                found.append(Period(*rule.read(match.groupdict(), today), match[0], rule.read not in (_dated, _year)))
            except (ValueError, OverflowError):  # such as 31 February
                continue
            folded = folded[: match.start()] + "\0" * len(match[0]) + folded[match.end() :]
    return found
