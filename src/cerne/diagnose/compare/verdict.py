"""The set-ups side by side, and the verdict."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from cerne.diagnose.compare.result import TITLES, Outcome, Run
from cerne.diagnose.compare.scores import Scores

WORTHWHILE = 95  # percent: a smaller saving is within the error of a replay
LOWER_PEAK = 85


@dataclass(frozen=True)
class SideBySide:
    runs: Sequence[Run]
    """For each conversation, its three set-ups in order."""
    budget: int | None
    notices: Sequence[str]
    """What was assumed or left out."""
    scores: Scores | None = None
    """How a model's replies fared, when there was one."""

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """Full context, retrieved, and retrieved with a digest."""
        return [Outcome.of(self.runs[index :: len(TITLES)], self.runs[:: len(TITLES)]) for index in range(len(TITLES))]

    @property
    def conversations(self) -> list[Sequence[Run]]:
        return [self.runs[start : start + len(TITLES)] for start in range(0, len(self.runs), len(TITLES))]

    @property
    def helps(self) -> bool:
        """Whether the defaults lower the bill or the peak, or bring back what the client had dropped."""
        full, _, digested = self.outcomes
        sees_more = (digested.in_view_percent or 0) > (full.in_view_percent or 0)
        return _cost_percent(digested) <= WORTHWHILE or digested.peak_percent <= LOWER_PEAK or sees_more

    @property
    def verdict(self) -> str:
        full, _, digested = self.outcomes
        cost, peak, in_view = _cost_percent(digested), digested.peak_percent, digested.in_view_percent
        if not self.helps:
            return f"Cerne would not help here: the cost would be {cost:.0f}% of today's, and the peak {peak:.0f}%."
        saves = cost <= WORTHWHILE
        text = f"cut the cost by {100 - cost:.0f}%" if saves else f"not cut the cost ({cost:.0f}% of today's)"
        if peak <= LOWER_PEAK:
            text += f" {'and' if saves else 'but would cut'} the largest call by {100 - peak:.0f}%"
        if in_view is not None:
            text += f", with {in_view:g}% of replies keeping all they used in view"
            text += f" ({full.in_view_percent:g}% today)" if full.in_view_percent != 100 else ""
        return f"Cerne would {text}."

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "helps": self.helps,
            "models": list(dict.fromkeys(run.model for run in self.runs)),
            "budget": self.budget,
            "calls": sum(len(runs[0].calls) for runs in self.conversations),
            "setups": {outcome.setup: asdict(outcome) for outcome in self.outcomes},
            "conversations": [_conversation(runs) for runs in self.conversations],
            "scores": self.scores and self.scores.to_dict(),
            "notices": list(self.notices),
        }


def _conversation(runs: Sequence[Run]) -> dict[str, Any]:
    setups = {
        run.setup: {
            **asdict(Outcome.of([run], runs[:1])),
            "tokens_by_call": [call.tokens for call in run.calls],
            "out_of_view": [
                {"turn": call.turn, "message": call.position, "values": list(call.missing)}
                for call in run.calls
                if call.missing
            ],
        }
        for run in runs
    }
    return {"name": runs[0].conversation, "model": runs[0].model, "setups": setups}


def _cost_percent(outcome: Outcome) -> float:
    return outcome.billed_percent if outcome.dollars_percent is None else outcome.dollars_percent
