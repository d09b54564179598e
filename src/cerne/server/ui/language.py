"""The inspector's two languages. Texts are written in English, and looked up in `pt.toml` for Portuguese."""

import re
import tomllib
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import cache
from importlib import resources
from typing import Literal, Self

from cerne.lang import reasons
from cerne.server.ui.phrasebook import Phrasebook

LANGUAGES: tuple[Literal["en", "pt"], ...] = ("en", "pt")
_RANGE = re.compile(r"\s*(en|pt)(?:-[\w-]*)?\s*(?:;\s*q=([01](?:\.\d*)?))?\s*", re.IGNORECASE)
_SPEC = re.compile(r"\{(\w+)(:[^}]*)?\}")
_BRAZILIAN = str.maketrans(",.", ".,")


@dataclass(frozen=True, slots=True)
class Language:
    code: Literal["en", "pt"]

    @classmethod
    def preferred(cls, accepted: str) -> Self:
        """From an Accept-Language header. Between equal weights, the first wins."""
        ranges = filter(None, map(_RANGE.fullmatch, accepted[:500].split(",")))
        weighed = [(weight, each[1].lower()) for each in ranges if (weight := float(each[2] or 1))]
        _, best = max(weighed, key=lambda pair: pair[0], default=(0, "en"))
        return cls("pt" if best == "pt" else "en")

    @property
    def tag(self) -> str:
        return "pt-BR" if self.code == "pt" else "en"

    def text(self, english: str, /, **values: object) -> str:
        """One of the inspector's own texts, with its blanks filled."""
        text = catalogue("interface").get(english, english) if self.code == "pt" else english
        shown = {name: self.number(value) if isinstance(value, int) else value for name, value in values.items()}
        return text.format(**shown) if values else text

    def count(self, n: int, one: str, many: str) -> str:
        return self.text(one if n == 1 else many, n=n)

    def engine(self, english: str) -> str:
        """A reason, label, notice or error that the engine wrote. One that is not known stays in English."""
        if isinstance(english, reasons.Reason):
            return reasons.worded(english, self.code)
        return _phrasebook().translate(english) if self.code == "pt" else english

    def number(self, value: float, places: int = 0) -> str:
        return f"{value:,.{places}f}".translate(_BRAZILIAN if self.code == "pt" else {})

    def brief(self, value: float) -> str:
        """For a chart's scale."""
        size, suffix = (1e6, "M") if value >= 1e6 else (1e3, "k") if value >= 1e3 else (1, "")
        return f"{value / size:g}{suffix}".translate(_BRAZILIAN if self.code == "pt" else {})

    def dollars(self, amount: float, places: int | None = None) -> str:
        places = (2 if amount >= 0.1 else 4) if places is None else places
        return ("US$\N{NO-BREAK SPACE}" if self.code == "pt" else "$") + self.number(amount, places)

    def change(self, before: float, after: float) -> str:
        percent = round(100 * (after - before) / before) if before else 0
        return f"{'+' if percent > 0 else '−' if percent else ''}{self.number(abs(percent))}%"

    def date(self, at: datetime, zone: tzinfo | None = None) -> str:
        return f"{at.astimezone(zone) if zone else at:{'%d/%m/%Y' if self.code == 'pt' else '%Y-%m-%d'}}"

    def moment(self, at: datetime, zone: tzinfo) -> str:
        return f"{self.date(at, zone)} {at.astimezone(zone):%H:%M}"


@cache
def catalogue(section: Literal["interface", "engine"]) -> dict[str, str]:
    return dict(tomllib.loads(resources.files(__package__).joinpath("pt.toml").read_text("utf-8"))[section])


@cache
def _phrasebook() -> Phrasebook:
    """For errors, and for reports that were stored as English sentences."""
    portuguese = reasons.catalogue("pt")
    pairs = ((english, portuguese[code]) for code, english in reasons.catalogue("en").items() if code in portuguese)
    older = {_SPEC.sub(_as_blank, english): _SPEC.sub(r"{\1}", target) for english, target in pairs}
    return Phrasebook(catalogue("engine") | {k: v for k, v in older.items() if len(_SPEC.sub("", k)) > 3}, _BRAZILIAN)


def _as_blank(found: re.Match[str]) -> str:
    return f"{{{found[1]}:{'n' if found[2] or found[1] in ('n', 'm') else 't'}}}"
