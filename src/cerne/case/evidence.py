"""Whether turns bear out the ids, amounts and dates in a text. Honest rewording passes."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from functools import cached_property

from cerne.lang import meanings
from cerne.text.dates import periods_in
from cerne.text.folding import fold

NAME_START = 4  # letters that a nickname or another ending shares with a name
NEAR_DAYS = 62  # a bare "on the 15th" is within this many days
MAX_SPAN_DAYS = 400

_CODE = re.compile(r"[\w.+-]+@[\w.-]*\w|[\w/-]+\.[a-z]{2,4}\b|\b[a-z]+[-_#]?\d[a-z\d]*(?:-[a-z\d]+)*|\b\d+[a-z]+\d\w*")
_DATE = re.compile(r"(?<![\d/-])(?:\d{4}-(\d\d)-(\d\d)|(\d\d?)/(\d\d?)(?:/(?:\d{4}|\d\d))?)(?![\d/-])")
_CLOCK = re.compile(r"\b(\d\d?)h(\d\d)?(?:min)?\b")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_BARE_DAY = re.compile(r"(?<![\d:.,/-])(\d\d?)(?![\d:h/-]|[.,]\d)")
_COUNTED = re.compile(r"(\d+(?:[.,]\d)?) ?([a-z]+)")
_WORD = re.compile(r"[^\W\d_]+")
_PIECE = re.compile(r"\d+|[^\W\d_]+")
_LONG_NUMBER = re.compile(r"\d[\d ().\-/]{6,}\d")


class Evidence:
    """Texts, each with the day on which it was said, if that is known."""

    def __init__(self, said: Sequence[tuple[str, date | None]]) -> None:
        self._said = [(fold(text), day) for text, day in said]
        self._text = "\n".join(text for text, _ in self._said)

    def lacks(self, text: str) -> list[str]:
        """The ids, amounts, dates and weekdays of `text` that are not borne out."""
        rest = _CLOCK.sub(r"\1:\2", fold(text))
        missing = [code for code in _CODE.findall(rest) if not self._has_code(code)]
        rest = _LONG_NUMBER.sub(self._unless_regrouped, _CODE.sub(" ", rest))
        missing += [found[0] for found in _DATE.finditer(rest) if self._days.isdisjoint(_readings(found))]
        missing += [number for number in _NUMBER.findall(_DATE.sub(" ", rest)) if not self._has_number(number)]
        return missing + [word for word in _WORD.findall(rest) if self._is_other_weekday(word)]

    def lacks_name(self, name: str) -> bool:
        """Only a capitalised word is taken for a name: "mother" may well be the model's word for "mum"."""
        words = (fold(word) for word in _WORD.findall(name) if word[0].isupper())
        return any(word[:NAME_START] not in self._text for word in words)

    def has_phrase(self, value: str, text: str) -> bool:
        """Whether it has the value with the two words that follow it in `text`, as in "12 de dezembro"."""
        found = re.search(rf"\b{re.escape(value)}(?: [a-z]+){{2}}", fold(text))
        return found is not None and re.search(rf"\b{found[0]}\b", self._text) is not None

    def has_day(self, day: date) -> bool:
        return (day.day, day.month) in self._days

    def _has_code(self, code: str) -> bool:
        """However it is spaced or punctuated, but not as the start of a longer number."""
        pieces = map(re.escape, _PIECE.findall(code))
        return re.search(r"[\W_]{0,3}".join(pieces) + r"(?!\d)", self._text) is not None

    def _has_number(self, number: str) -> bool:
        """Or the last digits of a long one, as in "the phone that ends in 4321"."""
        return _amount(number) in self._numbers or (len(number) == 4 and f"{number} " in self._long_numbers)

    def _unless_regrouped(self, found: re.Match[str]) -> str:
        digits = re.sub(r"\D", "", found[0])
        return " " if len(digits) >= 8 and digits in self._long_numbers else found[0]

    def _is_other_weekday(self, word: str) -> bool:
        weekday = meanings("case", "weekday").get(word) if len(word) > 4 else None
        if weekday is None or word in self._text or not self._weekdays:
            return False
        return int(weekday) not in self._weekdays | {day.isoweekday() for day in self._dates}

    @cached_property
    def _long_numbers(self) -> str:
        """Phones and documents, which are grouped in many ways."""
        runs = (re.sub(r"\D", "", run) for run in _LONG_NUMBER.findall(self._text))
        return "".join(f"{run} " for run in runs if len(run) >= 8)

    @cached_property
    def _weekdays(self) -> set[int]:
        return _weekdays_in(self._text)

    @cached_property
    def _numbers(self) -> set[str]:
        written, words = _NUMBER.findall(self._text), meanings("case", "number")
        found = {"0", *map(_amount, written), *(words[word] for word in _WORD.findall(self._text) if word in words)}
        found |= {_amount(part) for number in written if _is_list(number) for part in re.split("[.,]", number)}
        for number, unit in _COUNTED.findall(self._text):
            if meanings("case", "unit").get(unit) == "thousand":
                found.add(str(round(float(number.replace(",", ".")) * 1000)))
        hours = {int(number) for number in found if number.isdigit() and len(number) <= 2 and 0 < int(number) < 24}
        found |= {str((hour + 12) % 24) for hour in hours}  # 2 pm is 14:00
        return found | {str(part) for day in self._dates for part in (day.day, day.year)}

    @cached_property
    def _dates(self) -> set[date]:
        return {day for text, today in self._said if today for day in _dates_meant(text, today)}

    @cached_property
    def _days(self) -> set[tuple[int, int]]:
        """Each as its day and its month."""
        found = {(day.day, day.month) for day in self._dates}
        for text, today in self._said:
            found |= {reading for each in _DATE.finditer(text) for reading in _readings(each)}
            bare = set(map(int, _BARE_DAY.findall(text)))
            months = {int(month) for word in _WORD.findall(text) if (month := meanings("case", "month").get(word))}
            near = (today + timedelta(n) for n in range(-NEAR_DAYS // 2, NEAR_DAYS)) if today and bare else ()
            found |= {(day.day, day.month) for day in near if day.day in bare}
            found |= {(day, month) for day in bare for month in months}
        return found


def _readings(found: re.Match[str]) -> set[tuple[int, int]]:
    if found[1]:
        return {(int(found[2]), int(found[1]))}
    return {(int(found[3]), int(found[4])), (int(found[4]), int(found[3]))}


def _amount(number: str) -> str:
    """One spelling for 1.250,00 and 1,250 and 1250."""
    whole, cents = re.fullmatch(r"(.*?)(?:[.,](\d\d?))?", number).groups("")  # type: ignore[union-attr]
    return f"{re.sub('[.,]', '', whole).lstrip('0') or '0'}.{cents}".rstrip("0").rstrip(".")


def _is_list(number: str) -> bool:
    """Such as 3,4,5 or a time written as 14.30."""
    return all(len(part) <= 2 for part in re.split("[.,]", number))


def _weekdays_in(text: str) -> set[int]:
    return {int(day) for word in _WORD.findall(text) if (day := meanings("case", "weekday").get(word))}


def _dates_meant(text: str, today: date) -> Iterator[date]:
    yield today
    for period in periods_in(text, today):
        if period.relative:
            yield from (period.first + timedelta(n) for n in range(min((period.last - period.first).days + 1, 31)))
    weekdays = _weekdays_in(text)
    yield from (day for n in range(-7, 15) if (day := today + timedelta(n)).isoweekday() in weekdays)
    for number, unit in _COUNTED.findall(text):
        length = meanings("case", "unit").get(unit, "")
        if length.isdigit() and number.isdigit() and (days := int(number[:6]) * int(length) // 24) <= MAX_SPAN_DAYS:
            working = min(days * 7 // 5 + 2, days + 14) if days else 0  # if only working days count
            yield from (today + timedelta(n) for n in range(days, working + 1))
