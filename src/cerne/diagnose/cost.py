"""What a provider would count for a series of requests under its cache, and what those tokens cost.

Prices come from the list that ships with genai-prices. Nothing is fetched.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from cerne.config.sections import ProfileSettings
from cerne.log.messages import Usage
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

    def __str__(self) -> str:
        cost = "at an unknown price" if self.dollars is None else f"about {format_dollars(self.dollars)}"
        resumed = f" {self.resumed:,} more are already answered." if self.resumed else ""
        return f"{self.calls:,} calls to make, with {self.tokens:,} input tokens: {cost}.{resumed}"
