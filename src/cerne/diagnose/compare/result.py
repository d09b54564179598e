"""What a comparison found."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from statistics import fmean, median
from typing import TYPE_CHECKING, Any

from cerne.log.messages import Usage

if TYPE_CHECKING:
    from rich.console import RenderableType

    from cerne.diagnose.compare.scores import Scores

TITLES = {"full": "Full context", "retrieved": "Retrieved", "digested": "Retrieved + digest"}
WORTHWHILE = 95  # percent: a smaller saving is within the error of a replay
LOWER_PEAK = 85


@dataclass(frozen=True, slots=True)
class Sent:
    """One call under one set-up."""

    position: int
    turn: int
    tokens: int
    over_budget: bool
    hidden_rounds: int
    seconds: float
    missing: tuple[str, ...] | None
    """What the recorded reply used that was out of view. None when it used nothing that can be checked."""


@dataclass
class Run:
    """One conversation under one set-up."""

    conversation: str
    setup: str
    model: str
    calls: list[Sent] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    billed: float = 0
    dollars: float | None = 0
    summaries: int = 0

    def charge(self, usage: Usage, billed: float, dollars: float | None) -> None:
        self.usage += usage
        self.billed += billed
        self.dollars = None if dollars is None or self.dollars is None else self.dollars + dollars

    @property
    def peak(self) -> int:
        return max(call.tokens for call in self.calls)


@dataclass(frozen=True, slots=True)
class Outcome:
    """One set-up over all the conversations. A `_percent` is of full context, except for `in_view_percent`."""

    setup: str
    tokens: int
    tokens_percent: float
    peak: int
    """A conversation's largest call, on average."""
    peak_percent: float
    billed_percent: float
    """Input under the cache's prices, with hidden rounds and summaries."""
    dollars: float | None
    """Input and output. None when a model's price is unknown."""
    dollars_percent: float | None
    cached_percent: float
    """The share of its own tokens that were read from the cache."""
    checked: int
    """Replies that reused a value or called a tool."""
    in_view_percent: float | None
    """The share of those that still had all of it in view."""
    over_budget: int
    hidden_rounds: int
    summaries: int
    median_ms: float
    """The time that Cerne adds to a call."""

    @classmethod
    def of(cls, runs: Sequence[Run], full: Sequence[Run]) -> "Outcome":
        calls = [call for run in runs for call in run.calls]
        checked = [call for call in calls if call.missing is not None]
        usage, dollars, most = sum((run.usage for run in runs), Usage()), _dollars(runs), _dollars(full)
        return cls(
            setup=runs[0].setup,
            tokens=usage.input,
            tokens_percent=percent(usage.input, sum(run.usage.input for run in full)),
            peak=round(fmean(run.peak for run in runs)),
            peak_percent=percent(sum(run.peak for run in runs), sum(run.peak for run in full)),
            billed_percent=percent(sum(run.billed for run in runs), sum(run.billed for run in full)),
            dollars=None if dollars is None else round(dollars, 6),
            dollars_percent=percent(dollars, most) if dollars is not None and most else None,
            cached_percent=percent(usage.cache_read, usage.input),
            checked=len(checked),
            in_view_percent=percent(sum(not call.missing for call in checked), len(checked)) if checked else None,
            over_budget=sum(call.over_budget for call in calls),
            hidden_rounds=sum(call.hidden_rounds for call in calls),
            summaries=sum(run.summaries for run in runs),
            median_ms=round(1000 * median(call.seconds for call in calls), 1),
        )


@dataclass(frozen=True)
class Comparison:
    """Print it with rich for the three-way table."""

    runs: Sequence[Run]
    """For each conversation, its three set-ups in order."""
    budget: int | None
    notices: Sequence[str]
    """What was assumed or left out."""
    scores: "Scores | None" = None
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

    def to_html(self) -> str:
        """One page that needs no other file and runs no script."""
        from cerne.diagnose.compare.page import page

        return page(self)

    def __rich__(self) -> "RenderableType":
        from cerne.diagnose.compare.table import renderable

        return renderable(self)


def percent(part: float, whole: float) -> float:
    return round(100 * part / whole, 1) if whole else 0.0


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


def _dollars(runs: Sequence[Run]) -> float | None:
    amounts = [run.dollars for run in runs if run.dollars is not None]
    return sum(amounts) if len(amounts) == len(runs) else None


def _cost_percent(outcome: Outcome) -> float:
    return outcome.billed_percent if outcome.dollars_percent is None else outcome.dollars_percent
