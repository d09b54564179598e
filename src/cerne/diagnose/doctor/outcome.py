"""One conversation's findings, and how far they can be trusted."""

from dataclasses import dataclass, field

from cerne.diagnose.doctor.finding import DoctorFinding, wording
from cerne.lang import FALLBACK
from cerne.log.messages import Usage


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
