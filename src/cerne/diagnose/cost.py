"""What tokens cost, and the bill of some calls beside that of the client's own requests.

Prices come from the list that ships with genai-prices. Nothing is fetched.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import Any, NamedTuple

from cerne.config.sections import ProfileSettings
from cerne.log.calls import Sides
from cerne.log.messages import Usage
from cerne.log.report import Report, StoredCall
from cerne.plan.caching import write_price
from cerne.plan.profiles import profile_of

MILLION = 1_000_000
Tiers = tuple[tuple[int, float], ...]
"""US dollars for a million tokens, each with the size of prompt above which it applies."""


@dataclass(frozen=True, slots=True)
class Price:
    model: str
    cache_read: float
    """As a share of the input price."""
    cache_write: float
    input: Tiers = ()
    output: Tiers = ()

    @property
    def known(self) -> bool:
        return bool(self.input)

    @property
    def notice(self) -> str | None:
        """Why there is no amount of money to show."""
        return None if self.known else f"The price of {self.model or 'an unnamed model'} is not known."

    def lasting(self, seconds: float) -> "Price":
        """For a call that asks for its cache to last this long."""
        return replace(self, cache_write=write_price(self.cache_write, seconds))

    def billed(self, usage: Usage) -> float:
        """The input, in tokens at the full price. It needs no price list."""
        plain = max(usage.input - usage.cache_read - usage.cache_write, 0)
        return plain + usage.cache_read * self.cache_read + usage.cache_write * self.cache_write

    def dollars(self, usage: Usage, prompt: int | None = None) -> float | None:
        """The cost of one call, or of several at the rate of this size of `prompt`. None if the price is unknown."""
        if not self.known:
            return None
        prompt = usage.input if prompt is None else prompt
        read, written = _rate(self.input, prompt), _rate(self.output, prompt)
        return (self.billed(usage) * read + usage.output * written) / MILLION


def price_of(model: str, profiles: Mapping[str, ProfileSettings] | None = None) -> Price:
    """Cache prices come from the user's `profiles`, else from the price list, else from Cerne's own profile."""
    profile, listed = profile_of(model, profiles), _listed(model[:200].lower())
    shares = {"cache_read": profile.cache_read, "cache_write": profile.cache_write}
    own = [each for pattern, each in (profiles or {}).items() if fnmatchcase(model[:200].lower(), pattern.lower())]
    full = _rate(listed.get("input", ()), 0)
    for name in shares:
        if full and listed[name] and all(getattr(each, name) is None for each in own):
            shares[name] = _rate(listed[name], 0) / full
    return Price(model, shares["cache_read"], shares["cache_write"], listed.get("input", ()), listed.get("output", ()))


def sum_dollars(amounts: Iterable[float | None]) -> float | None:
    """None if any of them is unknown."""
    amounts = list(amounts)
    return None if None in amounts else sum(filter(None, amounts), 0.0)


def format_dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:,.2f}" if amount >= 0.1 else f"${amount:.4f}"


@lru_cache(maxsize=256)
def _listed(model: str) -> dict[str, Tiers]:
    if not model:
        return {}
    from genai_prices.data_snapshot import get_snapshot

    # Gateways write "provider/model".
    for name in dict.fromkeys((model, model.rpartition("/")[2])):
        try:
            _, found = get_snapshot().find_provider_model(name, None, None, None)
        except LookupError:
            continue
        prices = found.get_prices(datetime.now(UTC))
        kinds = ("input", "output", "cache_read", "cache_write")
        return {kind: _tiers(getattr(prices, f"{kind}_mtok")) for kind in kinds}
    return {}


def _tiers(price: Any) -> Tiers:
    if price is None:
        return ()
    steps = ((tier.start, float(tier.price)) for tier in getattr(price, "tiers", ()))
    return ((-1, float(getattr(price, "base", price))), *steps)


def _rate(tiers: Tiers, prompt: int) -> float:
    return next((rate for above, rate in reversed(tiers) if prompt > above), 0.0)


@dataclass(frozen=True, slots=True)
class Estimate:
    """What is about to be spent, with no help from a cache."""

    calls: int
    tokens: int
    dollars: float | None
    resumed: int
    """Calls that the journal already answers."""

    @classmethod
    def of(cls, calls: Sequence[tuple[Price, Usage]], resumed: int = 0) -> "Estimate":
        dollars = sum_dollars(price.dollars(usage) for price, usage in calls)
        return cls(len(calls), sum(usage.input for _, usage in calls), dollars, resumed)

    @classmethod
    def total(cls, parts: Iterable["Estimate"]) -> "Estimate":
        parts = list(parts)
        calls, tokens = sum(each.calls for each in parts), sum(each.tokens for each in parts)
        return cls(calls, tokens, sum_dollars(each.dollars for each in parts), sum(each.resumed for each in parts))

    def __str__(self) -> str:
        cost = "at an unknown price" if self.dollars is None else f"about {format_dollars(self.dollars)}"
        resumed = f" {self.resumed:,} more are already answered." if self.resumed else ""
        return f"{self.calls:,} calls to make, with {self.tokens:,} input tokens: {cost}.{resumed}"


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

    def charge(self, model: str, usage: Usage, prompt: int | None = None, seconds: float | None = None) -> Charge:
        """For several calls together, `prompt` is a size that has the rate of them all. `seconds` is the cache's."""
        price = self._price_of(model).lasting(seconds or 0)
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


def bought(calls: Iterable[StoredCall]) -> dict[str, int]:
    """The tokens that Cerne added to the client's requests, by category, the largest first."""
    added = Counter[str]()
    for report in (call.report for call in calls if call.report.is_billed):
        if report.hidden_round:
            added["extra calls"] += report.tokens_after
        else:
            added += Counter(report.after) - Counter(report.before)
    return dict(added.most_common())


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
            model, seconds = call.report.model, call.basis.cache_seconds
            everything, cerne, reported = (tariff.charge(model, usage, seconds=seconds) for usage in sides)
            is_digest = call.report.epoch_reason is not None and call.report.epoch in digesting
            self.lines.append(BillLine(number, call, everything, cerne, reported, is_digest))
        self.everything = total(line.everything for line in self.lines)
        self.cerne = total(line.cerne for line in self.lines)
        self.reported = total(line.reported for line in self.lines)
        self.billed = sum(line.report.is_billed for line in self.lines)
        self.with_usage = sum(line.reported.tokens > 0 for line in self.lines)
