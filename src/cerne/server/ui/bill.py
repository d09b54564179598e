"""What each call cost, beside what sending everything would have cost.

Only one of the two was sent, so both are estimated by one rule, and the provider's own figures are kept apart.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cerne.config.context import ProfileSettings
from cerne.diagnose.cost import Price, price_of
from cerne.log.messages import Usage
from cerne.log.report import Report
from cerne.plan.profiles import Profile, profile_of


class Charge(NamedTuple):
    tokens: int = 0
    cached: int = 0
    cost: float = 0


@dataclass(frozen=True, slots=True)
class Line:
    number: int
    report: Report
    everything: Charge
    cerne: Charge
    reported: Charge | None
    """For the request that was really sent, which in shadow mode is the original."""
    digested: bool


class Bill:
    def __init__(
        self, reports: Sequence[Report], profiles: Mapping[str, ProfileSettings], digesting: Collection[int] = ()
    ) -> None:
        self.models = list(dict.fromkeys(report.model for report in reports))
        self._prices = {model: price_of(model, profiles) for model in self.models}
        self._profiles = {model: profile_of(model, profiles) for model in self.models}
        self.in_dollars = all(price.known for price in self._prices.values())
        """If a model's price is unknown, costs are in input tokens at the full price."""
        self.lines: list[Line] = []
        previous = None
        for index, (report, output) in enumerate(zip(reports, _final_outputs(reports), strict=True)):
            is_digest = report.epoch_reason is not None and report.epoch in digesting
            self.lines.append(Line(index + 1, report, *self._charges(report, previous, output), is_digest))
            previous = previous if report.hidden_round or not report.is_billed else report
        self.everything = _total([line.everything for line in self.lines])
        self.cerne = _total([line.cerne for line in self.lines])
        self.reported = _total([line.reported for line in self.lines if line.reported])

    def _charges(self, report: Report, previous: Report | None, output: int) -> tuple[Charge, Charge, Charge | None]:
        if not report.is_billed:
            return Charge(), Charge(), None
        profile, price = self._profiles[report.model], self._prices[report.model]
        usage = report.usage if report.usage and report.usage.input else None
        repeated, cached = _repeated(report, previous, profile), report.cached_tokens
        writes = profile.cache_seconds > 0
        if usage and not usage.cache_read and (repeated if report.shadow else cached):
            # The provider missed a cache that should have been warm, so it would have missed the other one too.
            repeated, cached, writes = 0, 0, usage.cache_write > 0

        def estimate(size: int, read: int, output: int) -> Charge:
            read = min(read, size)
            written = size - read if writes and size >= profile.cache_minimum else 0
            return self._charge(price, Usage(size, output, read, written))

        everything = Charge() if report.hidden_round else estimate(report.tokens_before, repeated, output)
        cerne = estimate(report.tokens_after, cached, usage.output if usage else 0)
        return cerne if report.fallback else everything, cerne, self._charge(price, usage) if usage else None

    def _charge(self, price: Price, usage: Usage) -> Charge:
        cost = price.dollars(usage) if self.in_dollars else price.billed(usage)
        return Charge(usage.input, usage.cache_read, cost or 0)


def _repeated(report: Report, previous: Report | None, profile: Profile) -> int:
    """A client that sends everything only appends, so a warm cache holds the whole of its previous request."""
    if previous is None or previous.model != report.model or previous.tokens_before < profile.cache_minimum:
        return 0
    return previous.tokens_before if (report.at - previous.at).total_seconds() < profile.cache_seconds else 0


def _final_outputs(reports: Sequence[Report]) -> list[int]:
    """Without Cerne there would be no hidden rounds: the client's call would have given the last round's reply."""
    outputs, final = [], None
    for report in reversed(reports):
        final = (report.usage.output if report.usage else 0) if final is None else final
        outputs.append(final)
        final = final if report.hidden_round else None
    return outputs[::-1]


def _total(charges: Sequence[Charge]) -> Charge:
    return Charge(*map(sum, zip(*charges, strict=True)))
