"""Is too much context this conversation's problem? Measures say how much is sent; signs, what may have gone wrong."""

from collections.abc import Mapping
from typing import Any

from cerne.config import Settings
from cerne.config.load import as_settings
from cerne.diagnose.doctor import caching, flow, identity, measures, questions, retrieval, rules
from cerne.diagnose.doctor.checkup import Checkup
from cerne.diagnose.doctor.finding import DoctorFinding, Language
from cerne.diagnose.transcript import Transcript
from cerne.plan.profiles import profile_of

__all__ = ["DoctorFinding", "Finding", "Language", "examine"]

Finding = DoctorFinding  # its released name

_CHECKS = (
    identity.wrong_name,
    identity.wrong_product,
    identity.correction_ignored,
    rules.old_rule,
    flow.stages_mixed,
    questions.asked_again,
    flow.pattern_takeover,
    flow.tool_loop,
    measures.cost_climbing,
    measures.latency_climbing,
    retrieval.unused_documents,
    rules.buried_rule,
    measures.noise,
    measures.history_share,
    measures.distant_references,
    measures.no_digest,
    measures.tools_share,
    caching.changed_start,
    caching.clock_in_prompt,
    caching.unmarked,
    caching.missed,
)


def examine(transcript: Transcript, *, settings: Settings | Mapping[str, Any] | None = None) -> list[DoctorFinding]:
    """The signs, then the measures. `settings` give the model's profile and the rules for pruning."""
    if not transcript.messages:
        return []
    known = as_settings(settings)
    checkup = Checkup(transcript, profile_of(transcript.model, known.profiles), known.context.prune)
    return [finding for check in _CHECKS for finding in check(checkup)]
