"""What the doctor found and how far it can be trusted, worded when it is shown."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from cerne.lang import FALLBACK, file_of
from cerne.log.messages import Usage


@dataclass(frozen=True, slots=True)
class DoctorFinding:
    code: str
    turns: tuple[int, ...]
    """The turns that show it. Each message of the user's begins a turn, counted from 1."""
    messages: tuple[int, ...]
    """The same places as indexes into `Transcript.messages`, which tell more in an agent's one long turn."""
    numbers: Mapping[str, float]
    quotes: Mapping[str, str]
    """Words from the conversation. They are users' text, and so is a `detail` that holds them."""
    read_by: str | None = None
    """The model that found it. Its quotes are then `said`, `evidence`, and the model's own `why`."""

    @property
    def kind(self) -> Literal["measure", "sign"]:
        """A measure says how much is sent. A sign suggests that something went wrong, and is not proof."""
        return "sign" if wording(self.code, FALLBACK)["kind"] == "sign" else "measure"

    def title(self, language: str = FALLBACK) -> str:
        return self._text("title", language)

    def detail(self, language: str = FALLBACK) -> str:
        return self._text("detail", language)

    def remedy(self, language: str = FALLBACK) -> str:
        return self._text("remedy", language)

    def to_dict(self, language: str = FALLBACK) -> dict[str, Any]:
        texts = {part: self._text(part, language) for part in ("title", "detail", "remedy")}
        places = {"turns": list(self.turns), "messages": list(self.messages)}
        return {**asdict(self), **places, "kind": self.kind, **texts}

    def _text(self, part: str, language: str) -> str:
        numbers = {name: number_in(language, number) for name, number in self.numbers.items()}
        section = "review" if self.read_by and part == "detail" else self.code
        return wording(section, language)[part].format(**numbers, **self.quotes).strip()


def wording(section: str, language: str) -> dict[str, str]:
    return {**file_of(FALLBACK, "findings")[section], **file_of(language, "findings").get(section, {})}


def number_in(language: str, number: float) -> str:
    labels = wording("labels", language)
    return f"{number:,}".translate(str.maketrans(",.", labels["thousands"] + labels["decimal"]))


@dataclass(frozen=True, slots=True)
class DoctorReview:
    findings: list[DoctorFinding]
    read_by: str | None = None
    """The model that read the conversation. None when the doctor only counted."""
    discarded: int = 0
    """Findings of the model's whose quotes were not where it said."""
    parts: int = 1
    usage: Usage = field(default_factory=Usage)
    """What the model's reading took, as its provider reported."""

    def caveat(self, language: str = FALLBACK) -> str:
        """What the signs, or their absence, are worth."""
        return _notice("with_model" if self.read_by else "without_model", language, model=self.read_by)

    def notices(self, language: str = FALLBACK) -> list[str]:
        """What limited the model's reading of this conversation."""
        counts = {"discarded": self.discarded, "in_parts": self.parts if self.parts > 1 else 0}
        return [_notice(name, language, count=count) for name, count in counts.items() if count]


def _notice(name: str, language: str, **values: object) -> str:
    return wording("review", language)[name].format(**values)
