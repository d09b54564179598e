"""A visitor's language, and how texts, numbers and dates are written in it."""

import re
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from typing import Self

from cerne.lang import FALLBACK, file_of, languages, texts

_RANGE = re.compile(r"\s*([a-z]+)(?:-[\w-]*)?\s*(?:;\s*q=([01](?:\.\d*)?))?\s*", re.IGNORECASE)
_TRACE = re.compile(r"\[(\w+)")


@dataclass(frozen=True, slots=True)
class Language:
    code: str

    @classmethod
    def offered(cls) -> list[Self]:
        return [cls(code) for code in languages() if file_of(code, "texts")]

    @classmethod
    def preferred(cls, accepted: str) -> Self:
        """From an Accept-Language header. Between equal weights, the first wins."""
        ranges = filter(None, map(_RANGE.fullmatch, accepted[:500].split(",")))
        weighed = [(float(each[2] or 1), cls(each[1].lower())) for each in ranges]
        known = [(weight, language) for weight, language in weighed if weight and language in cls.offered()]
        return max(known, key=lambda pair: pair[0], default=(0, cls(FALLBACK)))[1]

    @property
    def name(self) -> str:
        return self._style("name")

    @property
    def tag(self) -> str:
        return self._style("tag")

    def text(self, english: str, /, **values: object) -> str:
        """One of the pages' own texts, with its blanks filled."""
        shown = {name: self.number(value) if isinstance(value, int) else value for name, value in values.items()}
        return self.engine(texts.say(english, **shown))

    def count(self, n: int, one: str, many: str) -> str:
        return self.text(one if n == 1 else many, n=n)

    def engine(self, text: str) -> str:
        """A reason, label, notice or error that the engine wrote."""
        return texts.worded(text, self.code)

    def scope(self, names: str) -> str:
        return texts.scope_names(names, self.code)

    def trace(self, english: str) -> str:
        """Such as "[image: a.jpg]"."""
        return _TRACE.sub(lambda kind: f"[{self.text(kind[1])}", english, count=1)

    def number(self, value: float, places: int = 0) -> str:
        return texts.number(value, self.code, f",.{places}f")

    def brief(self, value: float) -> str:
        """For a chart's scale."""
        size, suffix = (1e6, "M") if value >= 1e6 else (1e3, "k") if value >= 1e3 else (1, "")
        return texts.number(value / size, self.code, "g") + suffix

    def dollars(self, amount: float, places: int | None = None) -> str:
        places = (4 if 0 < abs(amount) < 0.1 else 2) if places is None else places
        return "−" * (round(amount, places) < 0) + self._style("dollars").format(self.number(abs(amount), places))

    def change(self, before: float, after: float) -> str:
        percent = round(100 * (after - before) / before) if before else 0
        return f"{'+' if percent > 0 else '−' if percent else ''}{self.number(abs(percent))}%"

    def date(self, at: date, zone: tzinfo | None = None) -> str:
        return (at.astimezone(zone) if zone and isinstance(at, datetime) else at).strftime(self._style("date"))

    def moment(self, at: datetime, zone: tzinfo) -> str:
        return f"{self.date(at, zone)} {at.astimezone(zone):%H:%M}"

    def _style(self, name: str) -> str:
        return texts.catalogue(self.code, "style")[name]
