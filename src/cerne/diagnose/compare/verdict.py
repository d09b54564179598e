"""The set-ups side by side, the verdict, and all that a comparison found."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from cerne.diagnose.compare.result import TITLES, Outcome, Run, Scores, percent

if TYPE_CHECKING:
    from rich.console import RenderableType

WORTHWHILE = 95  # percent: a smaller saving is within the error of a replay
LOWER_PEAK = 85
MOSTLY_IN_VIEW = 0.9


@dataclass(frozen=True)
class Comparison:
    """Print it with rich for the table."""

    runs: Sequence[Run]
    """For each conversation, its three set-ups in order."""
    budget: int | None
    notices: Sequence[str]
    """What was assumed or left out."""
    scores: Scores | None = None
    """How a model's replies fared, when there was one."""
    baseline_runs: Mapping[str, Sequence[Run]] = field(default_factory=dict)
    """For each way of doing without Cerne, under its title, a run for each conversation."""

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """Full context, retrieved, and retrieved with a digest."""
        return [Outcome.of(self.runs[index :: len(TITLES)], self.runs[:: len(TITLES)]) for index in range(len(TITLES))]

    @cached_property
    def baselines(self) -> dict[str, Outcome]:
        return {title: Outcome.of(runs, self.runs[:: len(TITLES)]) for title, runs in self.baseline_runs.items()}

    @property
    def columns(self) -> dict[str, Outcome]:
        """Every set-up under its title: those without Cerne, then those with it."""
        full, *with_cerne = zip(TITLES.values(), self.outcomes, strict=True)
        return dict([full, *self.baselines.items(), *with_cerne])

    @property
    def conversations(self) -> list[Sequence[Run]]:
        return [self.runs[start : start + len(TITLES)] for start in range(0, len(self.runs), len(TITLES))]

    @property
    def helps(self) -> bool:
        """Whether the defaults lower the bill or the peak, or bring back what the client had dropped."""
        full, _, digested = self.outcomes
        sees_more = (digested.least_in_view or 0) > (full.least_in_view or 0)
        return digested.cost_percent <= WORTHWHILE or digested.peak_percent <= LOWER_PEAK or sees_more

    @property
    def loses_sight(self) -> bool:
        """Whether much that full context has in view is out of it with Cerne."""
        full, _, digested = self.outcomes
        return (digested.least_in_view or 0) < MOSTLY_IN_VIEW * (full.least_in_view or 0)

    @property
    def verdict(self) -> str:
        full, _, digested = self.outcomes
        cost, peak = digested.cost_percent, digested.peak_percent
        today = "full context's" if self.baselines else "today's"
        if not self.helps:
            return f"Cerne would not help here: the cost would be {cost:.0f}% of {today}, and the peak {peak:.0f}%."
        saves = cost <= WORTHWHILE
        text = f"cut the cost by {100 - cost:.0f}%" if saves else f"not cut the cost ({cost:.0f}% of {today})"
        if peak <= LOWER_PEAK:
            text += f" {'and' if saves else 'but would cut'} the largest call by {100 - peak:.0f}%"
        if self.baselines:
            text += ", against full context"
        if kept := _in_view(digested, full):
            text += f". It would keep in view {kept}"
        if self.loses_sight:
            text += ". The rest comes back only if the model asks for it"
        return f"Cerne would {text}."

    @property
    def against_baselines(self) -> list[str]:
        """A sentence for each baseline, whichever way it comes out."""
        cerne, sentences = self.outcomes[-1], []
        for title, other in self.baselines.items():
            change = percent(cerne.cost_percent, other.cost_percent) - 100
            cost = f"{abs(change):.0f}% {'more' if change > 0 else 'less'}" if abs(change) >= 1 else "the same"
            # What a real summary would keep is not known, so its figures are no match for Cerne's.
            kept = "" if other.summaries else _in_view(cerne, other)
            sentences.append(f"Against “{title}”, Cerne would cost {cost}{kept and f', and keep in view {kept}'}.")
        return sentences

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "helps": self.helps,
            "models": list(dict.fromkeys(run.model for run in self.runs)),
            "budget": self.budget,
            "calls": sum(len(runs[0].calls) for runs in self.conversations),
            "setups": {outcome.setup: asdict(outcome) for outcome in self.outcomes},
            "baselines": {each.setup: {"title": title, **asdict(each)} for title, each in self.baselines.items()},
            "against_baselines": self.against_baselines,
            "conversations": [_conversation(runs) for runs in self.conversations],
            "scores": self.scores and self.scores.to_dict(),
            "notices": list(self.notices),
        }

    def to_html(self) -> str:
        """One page that needs no other file and runs no script."""
        from cerne.diagnose.compare.tables import page

        return page(self)

    def __rich__(self) -> "RenderableType":
        from cerne.diagnose.compare.tables import renderable

        return renderable(self)


def _in_view(ours: Outcome, theirs: Outcome) -> str:
    shares = {
        "what {} of replies used": (ours.in_view_percent, theirs.in_view_percent),
        "{} of the user's requests": (ours.requests_in_view_percent, theirs.requests_in_view_percent),
        "the plan on {} of calls": (ours.plan_in_view_percent, theirs.plan_in_view_percent),
    }
    parts = [
        wording.format(f"{share:g}%") + ("" if other in (None, 100, share) else f" (against {other:g}%)")
        for wording, (share, other) in shares.items()
        if share is not None
    ]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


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
