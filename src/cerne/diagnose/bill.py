"""What calls cost, beside what sending everything would have cost."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from cerne.config.sections import ProfileSettings
from cerne.diagnose.cost import price_of
from cerne.log.calls import Sides
from cerne.log.messages import Usage
from cerne.log.report import Report, StoredCall


class Charge(NamedTuple):
    tokens: int = 0
    cached: int = 0
    cost: float = 0
    output: int = 0
    written: int = 0
    """To the cache."""


def total(charges: Iterable[Charge]) -> Charge:
    return Charge(*map(sum, zip(*charges, strict=True)))


class Tariff:
    """The prices of some models, in one unit: US dollars, or else input tokens at the full price."""

    def __init__(self, models: Iterable[str], profiles: Mapping[str, ProfileSettings], *, partly: bool = False) -> None:
        """With `partly`, one known price is enough for dollars, and the other models then cost nothing."""
        self._price_of = cache(lambda model: price_of(model, profiles))
        self._prices = [self._price_of(model) for model in models]
        known = [price.known for price in self._prices]
        self.unpriced = sorted({price.model for price in self._prices if not price.known})
        self.in_dollars = all(known) or (partly and any(known))

    @property
    def steps(self) -> list[int]:
        """The sizes of prompt above which some price changes."""
        tiers = (tier for price in self._prices for tier in (*price.input, *price.output))
        return sorted({above for above, _ in tiers if above > 0})

    def covers(self, model: str) -> bool:
        return self._price_of(model).known or not self.in_dollars

    def charge(self, model: str, usage: Usage, prompt: int | None = None) -> Charge:
        """For several calls together, `prompt` is a size that has the rate of them all."""
        price = self._price_of(model)
        cost = price.dollars(usage, prompt) if self.in_dollars else price.billed(usage)
        return Charge(usage.input, usage.cache_read, cost or 0, usage.output, usage.cache_write)


@dataclass(frozen=True, slots=True)
class BillLine:
    number: int
    call: StoredCall
    everything: Charge
    cerne: Charge
    reported: Charge
    digested: bool

    @property
    def report(self) -> Report:
        return self.call.report


class Bill:
    """Of one conversation. `digesting` are the epochs that put more of it into the digest."""

    def __init__(
        self,
        calls: Sequence[tuple[StoredCall, Sides]],
        profiles: Mapping[str, ProfileSettings],
        digesting: Collection[int] = (),
    ) -> None:
        self.models = list(dict.fromkeys(call.report.model for call, _ in calls))
        tariff = Tariff(self.models, profiles)
        self.in_dollars = tariff.in_dollars
        self.lines: list[BillLine] = []
        for number, (call, sides) in enumerate(calls, 1):
            everything, cerne, reported = (tariff.charge(call.report.model, usage) for usage in sides)
            is_digest = call.report.epoch_reason is not None and call.report.epoch in digesting
            self.lines.append(BillLine(number, call, everything, cerne, reported, is_digest))
        self.everything = total(line.everything for line in self.lines)
        self.cerne = total(line.cerne for line in self.lines)
        self.reported = total(line.reported for line in self.lines)
        self.billed = sum(line.report.is_billed for line in self.lines)
        self.with_usage = sum(line.reported.tokens > 0 for line in self.lines)
