"""How a model's replies fared in each set-up."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import median
from typing import Any

from cerne.diagnose.compare.result import TITLES, percent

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
        amounts = [attempt.dollars for attempt in self.attempts if attempt.dollars is not None]
        return round(sum(amounts), 6) if len(amounts) == len(self.attempts) else None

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
