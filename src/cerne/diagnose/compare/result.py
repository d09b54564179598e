"""What was measured: each call, conversation and set-up of a replay, and how the replies of a model fared."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean, median
from typing import Any

from cerne.diagnose.cost import sum_dollars
from cerne.log.messages import Usage

TITLES = {"full": "Full context", "retrieved": "Retrieved", "digested": "Retrieved + digest"}


@dataclass(frozen=True, slots=True)
class ReplayedCall:
    """One call under one set-up."""

    position: int
    turn: int
    tokens: int
    over_budget: bool
    hidden_rounds: int
    seconds: float
    missing: tuple[str, ...] | None
    """What the recorded reply used that was out of view. None when it used nothing that can be checked."""
    requests: int = 0
    """The user's recent requests."""
    requests_in_view: int = 0
    plan_in_view: bool | None = None
    """None when the agent has written no plan."""


@dataclass
class Run:
    """One conversation under one set-up."""

    conversation: str
    setup: str
    model: str
    calls: list[ReplayedCall] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    billed: float = 0
    dollars: float | None = 0
    summaries: int = 0

    def charge(self, usage: Usage, billed: float, dollars: float | None) -> None:
        self.usage += usage
        self.billed += billed
        self.dollars = sum_dollars([self.dollars, dollars])

    @property
    def peak(self) -> int:
        return max(call.tokens for call in self.calls)


@dataclass(frozen=True, slots=True)
class Outcome:
    """One set-up over all the conversations. A `_percent` is of full context, unless it says otherwise."""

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
    requests_in_view_percent: float | None = None
    """Over all calls, the share of the user's recent requests that were in view."""
    plan_in_view_percent: float | None = None
    """Among the calls that follow a plan of the agent's, the share that had all of the newest one in view."""

    @property
    def least_in_view(self) -> float | None:
        shares = (self.in_view_percent, self.requests_in_view_percent, self.plan_in_view_percent)
        return min((share for share in shares if share is not None), default=None)

    @property
    def cost_percent(self) -> float:
        return self.billed_percent if self.dollars_percent is None else self.dollars_percent

    @classmethod
    def of(cls, runs: Sequence[Run], full: Sequence[Run]) -> "Outcome":
        calls = [call for run in runs for call in run.calls]
        checked = [call for call in calls if call.missing is not None]
        requests = sum(call.requests for call in calls)
        plans = [call.plan_in_view for call in calls if call.plan_in_view is not None]
        usage = sum((run.usage for run in runs), Usage())
        dollars, most = sum_dollars(run.dollars for run in runs), sum_dollars(run.dollars for run in full)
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
            requests_in_view_percent=percent(sum(c.requests_in_view for c in calls), requests) if requests else None,
            plan_in_view_percent=percent(sum(plans), len(plans)) if plans else None,
        )


def percent(part: float, whole: float) -> float:
    return round(100 * part / whole, 1) if whole else 0.0


POSITIONS = ("rule_start", "rule_middle", "rule_end")
ARMS = {
    **TITLES,
    "fresh": "Fresh conversation",
    "rule_start": "Rule at the start",
    "rule_middle": "Rule in the middle",
    "rule_end": "Rule at the end",
}


@dataclass(frozen=True, slots=True)
class Attempt:
    """One generated reply."""

    case: int
    conversation: str
    turn: int
    arm: str
    reply: str
    failures: tuple[str, ...]
    seconds: float
    dollars: float | None


@dataclass(frozen=True, slots=True)
class Score:
    arm: str
    replies: int
    pass_percent: float
    consistent_percent: float | None
    """The share of cases whose repeats all passed or all failed. None without repeats."""
    median_seconds: float


@dataclass(frozen=True)
class Scores:
    model: str
    judge: str | None
    attempts: Sequence[Attempt]

    @property
    def arms(self) -> dict[str, Score]:
        grouped = {arm: [attempt for attempt in self.attempts if attempt.arm == arm] for arm in ARMS}
        return {arm: _score(arm, attempts) for arm, attempts in grouped.items() if attempts}

    @property
    def dollars(self) -> float | None:
        """What the replies and their judging cost, by the usage that the provider reported."""
        dollars = sum_dollars(attempt.dollars for attempt in self.attempts)
        return dollars and round(dollars, 6)

    @property
    def readings(self) -> list[str]:
        """What the controls suggest."""
        passed = {arm: score.pass_percent for arm, score in self.arms.items()}
        readings = []
        if passed["fresh"] > passed["full"]:
            readings.append(
                "A fresh conversation did better than the full one: a sign that the history gets in the way."
            )
        elif passed["full"] < 100 and passed["digested"] <= passed["full"]:
            readings.append("Less context did no better: look at the prompt, the knowledge or the model instead.")
        if passed["digested"] < passed["full"]:
            readings.append("Replies were worse with the digest than with full context. Read the failures first.")
        if "rule_middle" in passed and passed["rule_middle"] < max(passed["rule_start"], passed["rule_end"]):
            readings.append("The rule was followed less often from the middle: a sign that its position matters.")
        return readings

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "judge": self.judge,
            "dollars": self.dollars,
            "arms": {arm: asdict(score) for arm, score in self.arms.items()},
            "readings": self.readings,
            "attempts": [{**asdict(attempt), "failures": list(attempt.failures)} for attempt in self.attempts],
        }


def _score(arm: str, attempts: Sequence[Attempt]) -> Score:
    passes: defaultdict[int, list[bool]] = defaultdict(list)
    for attempt in attempts:
        passes[attempt.case].append(not attempt.failures)
    steady = sum(len(set(repeats)) == 1 for repeats in passes.values())
    return Score(
        arm,
        len(attempts),
        percent(sum(map(sum, passes.values())), len(attempts)),
        percent(steady, len(passes)) if len(attempts) > len(passes) else None,
        round(median(attempt.seconds for attempt in attempts), 2),
    )
