"""Is too much context this conversation's problem? Measures say how much is sent; signs, what may have gone wrong."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cerne.background.models import BackgroundModel
from cerne.config import Settings, as_settings
from cerne.config.sections import ModelSettings
from cerne.diagnose.doctor.counted import CHECKS
from cerne.diagnose.doctor.finding import Checkup, DoctorFinding, DoctorReview
from cerne.diagnose.doctor.reading import read_signs
from cerne.diagnose.transcript import Transcript
from cerne.lang import FALLBACK
from cerne.plan.profiles import profile_of

__all__ = ["DoctorFinding", "DoctorReview", "examine", "review"]


def review(
    transcript: Transcript,
    *,
    settings: Settings | Mapping[str, Any] | None = None,
    model: ModelSettings | BackgroundModel | None = None,
    language: str = FALLBACK,
) -> DoctorReview:
    """What a model read, then what was counted. `settings` give the model's profile and the rules for pruning.

    Only a `model` passed here is called. It explains its findings in `language`, and its failure is an UpstreamError.
    A tenant's background model counts the reading in that tenant's spending, under its daily cap.
    """
    if not transcript.messages:
        return DoctorReview([])
    known = as_settings(settings)
    checkup = Checkup(transcript, profile_of(transcript.model, known.profiles), known.context.prune)
    counted = [finding for check in CHECKS for finding in check(checkup)]
    if model is None:
        return DoctorReview(counted)
    reading = read_signs(checkup, model, known, language)
    return replace(reading, findings=[*reading.findings, *counted])


def examine(
    transcript: Transcript,
    *,
    settings: Settings | Mapping[str, Any] | None = None,
    model: ModelSettings | BackgroundModel | None = None,
    language: str = FALLBACK,
) -> list[DoctorFinding]:
    """The findings of a `review`."""
    return review(transcript, settings=settings, model=model, language=language).findings
