"""Dates as people write them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime, time, tzinfo

from cerne.errors import InputError
from cerne.speech import fold, language_of

_TIME = r"(?:,? +(\d{1,2})[:h](\d\d)(?::(\d\d))? ?([ap]m)?)?"
_NUMERIC = re.compile(rf"(\d{{1,2}})([/.-])(\d{{1,2}})\2(\d{{4}}|\d\d){_TIME}")
_YEAR_FIRST = re.compile(rf"(\d{{4}})([/.-])(\d{{1,2}})\2(\d{{1,2}}){_TIME}")
_DAY_MONTH = re.compile(
    r"(?P<day>\d{1,2})(?:o|st|nd|rd|th)?[ /-](?:de )?(?P<month>[a-z]{3,9})\.?,?[ /-](?:de )?(?P<year>\d{4}|\d\d)"
)
_MONTH_DAY = re.compile(r"(?P<month>[a-z]{3,9})\.? (?P<day>\d{1,2})(?:st|nd|rd|th)?,? (?P<year>\d{4})")
_MONTH_NAMES = (
    "janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro dezembro "
    "january february march april may june july august september october november december"
)
_MONTHS = {name[:length]: at % 12 + 1 for at, name in enumerate(_MONTH_NAMES.split()) for length in (3, 4, 9)}


@dataclass(frozen=True, slots=True)
class Calendar:
    zone: tzinfo
    order: str = "auto"
    """"dmy" or "mdy". With "auto", a date that could be either is refused."""

    def judging_by(self, values: Iterable[object], prose: str = "", portuguese: bool = False) -> "Calendar":
        """With the order that one file's dates show, or else the setting, or else its language."""
        found = [match for value in values if isinstance(value, str) and (match := _NUMERIC.fullmatch(fold(value)))]
        day_first, month_first = (any(int(match[part]) > 12 for match in found) for part in (1, 3))
        if day_first != month_first:
            return replace(self, order="dmy" if day_first else "mdy")
        if found and not day_first and self.order == "auto" and (portuguese or language_of(prose) == "pt"):
            return replace(self, order="dmy")
        return self

    def seconds(self, value: object, *, end: bool) -> float:
        """A day stands for its first moment, or with `end` for its last."""
        moment = self.read(value) if isinstance(value, str) else value
        if not isinstance(moment, date):
            raise InputError(f"'{value}' is not a date. Write it like 2026-03-31")
        if not isinstance(moment, datetime):
            moment = datetime.combine(moment, time(23, 59, 59, 999_000) if end else time.min)
        moment = min(
            max(moment, datetime(1970, 1, 2, tzinfo=moment.tzinfo)), datetime(9999, 12, 30, tzinfo=moment.tzinfo)
        )
        return (moment if moment.tzinfo else moment.replace(tzinfo=self.zone)).timestamp()

    def read(self, text: str) -> date | None:
        """None when the text is no date. Spreadsheets add midnight to a day, so that counts as the day."""
        try:
            found = self._read(fold(text.strip()))
        except InputError:
            raise
        except (ValueError, KeyError):
            return None
        is_day = isinstance(found, datetime) and not found.tzinfo and found.time() == time.min
        return found.date() if is_day else found

    def _read(self, text: str) -> datetime:
        if match := _YEAR_FIRST.fullmatch(text):
            return _moment(match[1], int(match[3]), int(match[4]), *match.groups()[4:])
        if match := _NUMERIC.fullmatch(text):
            first, second = int(match[1]), int(match[3])
            if self.order == "auto" and first != second and max(first, second) <= 12:
                raise InputError(
                    f"'{text}' could be day/month or month/day. Write it like 2026-03-31, or set knowledge.date_order"
                )
            month_first = self.order == "mdy" or (self.order == "auto" and second > 12)
            return _moment(match[4], *((first, second) if month_first else (second, first)), *match.groups()[4:])
        if match := _DAY_MONTH.fullmatch(text) or _MONTH_DAY.fullmatch(text):
            return _moment(match["year"], _MONTHS[match["month"]], int(match["day"]))
        return datetime.fromisoformat(text.upper())


def _moment(year: str, month: int, day: int, *clock: str | None) -> datetime:
    hour, minute, second = (int(part or 0) for part in clock[:3]) if clock else (0, 0, 0)
    if clock and clock[3]:
        hour = hour % 12 + 12 * (clock[3] == "pm")
    return datetime.combine(date(int(year) + 2000 * (len(year) == 2), month, day), time(hour, minute, second))
