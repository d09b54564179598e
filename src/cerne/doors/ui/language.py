"""The inspector's languages. Texts are written in English, and looked up in each language's `inspector.toml`."""

import re
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from functools import cache
from typing import Literal, Self

from cerne.doors.ui.phrasebook import Phrasebook
from cerne.lang import FALLBACK, file_of, languages, reasons

_RANGE = re.compile(r"\s*([a-z]+)(?:-[\w-]*)?\s*(?:;\s*q=([01](?:\.\d*)?))?\s*", re.IGNORECASE)
_SPEC = re.compile(r"\{(\w+)(:[^}]*)?\}")
_TRACE = re.compile(r"\[(\w+)")


@dataclass(frozen=True, slots=True)
class Language:
    code: str

    @classmethod
    def offered(cls) -> list[Self]:
        return [cls(code) for code in languages() if file_of(code, "inspector")]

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
        """One of the inspector's own texts, with its blanks filled."""
        text = catalogue(self.code, "interface").get(english, english)
        shown = {name: self.number(value) if isinstance(value, int) else value for name, value in values.items()}
        return text.format(**shown) if values else text

    def count(self, n: int, one: str, many: str) -> str:
        return self.text(one if n == 1 else many, n=n)

    def engine(self, english: str) -> str:
        """A reason, label, notice or error that the engine wrote. One that is not known stays in English."""
        if self.code == FALLBACK:
            return str(english)
        if not isinstance(english, reasons.Reason):
            return _phrasebook(self.code).translate(english)
        values = {name: self._value(name, value) for name, value in english.values.items()}
        return reasons.worded(reasons.reason(english.code, **values), self.code)

    def scope(self, names: str) -> str:
        """Such as "channel". A name of the team's own stays as it is."""
        return re.sub(r"\w+", lambda word: catalogue(self.code, "scope").get(word[0], word[0]), names)

    def trace(self, english: str) -> str:
        """Such as "[image: a.jpg]"."""
        return _TRACE.sub(lambda kind: f"[{self.text(kind[1])}", english, count=1)

    def number(self, value: float, places: int = 0) -> str:
        return f"{value:,.{places}f}".translate(_marks(self.code))

    def brief(self, value: float) -> str:
        """For a chart's scale."""
        size, suffix = (1e6, "M") if value >= 1e6 else (1e3, "k") if value >= 1e3 else (1, "")
        return f"{value / size:g}{suffix}".translate(_marks(self.code))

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
        return (catalogue(FALLBACK, "style") | catalogue(self.code, "style"))[name]

    def _value(self, name: str, value: object) -> object:
        """A reason's blank may hold a scope's names, or a cause that was written in English."""
        if not isinstance(value, str):
            return value
        if name in ("names", "name"):
            return self.scope(value)
        return self.engine(value) if isinstance(value, reasons.Reason) or name in ("why", "error") else value


def catalogue(code: str, section: Literal["style", "interface", "scope", "engine"]) -> dict[str, str]:
    found: dict[str, str] = file_of(code, "inspector").get(section, {})
    return found


@cache
def _marks(code: str) -> dict[int, int]:
    return str.maketrans(",.", reasons.catalogue(code).get(reasons.NUMBER_MARKS, ",."))


@cache
def _phrasebook(code: str) -> Phrasebook:
    """For errors, and for reports that were stored as English sentences."""
    own = reasons.catalogue(code)
    pairs = ((english, own[key]) for key, english in reasons.catalogue(FALLBACK).items() if key in own)
    older = {_SPEC.sub(_as_blank, english): _SPEC.sub(r"{\1}", target) for english, target in pairs}
    telling = {english: target for english, target in older.items() if len(_SPEC.sub("", english)) > 3}
    return Phrasebook(catalogue(code, "engine") | telling, _marks(code))


def _as_blank(found: re.Match[str]) -> str:
    return f"{{{found[1]}:{'n' if found[2] or found[1] in ('n', 'm') else 't'}}}"
