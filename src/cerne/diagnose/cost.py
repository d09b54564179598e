"""What a provider would count for a series of requests under its cache, and what those tokens cost.

Prices come from the list that ships with genai-prices. Nothing is fetched.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, NamedTuple

from cerne.config.sections import ProfileSettings
from cerne.diagnose.compare.bench import tools_loaded_by
from cerne.dialects.request import Request
from cerne.log.messages import Message, Usage
from cerne.plan.profiles import Profile, profile_of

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


class _Prefix(NamedTuple):
    key: int
    tokens: int

    def then(self, content: Hashable, size: int) -> "_Prefix":
        return _Prefix(hash((self.key, content)), self.tokens + size)


class Meter:
    """The longest start that an earlier request shares is read from the cache, and the rest is written to it."""

    def __init__(self, profile: Profile, unseen: int = 0) -> None:
        """`unseen` are the tokens of a system prompt and tools that the recording left out."""
        self._profile, self._unseen = profile, unseen
        self._cached: set[int] = set()
        self._last_at: datetime | None = None
        self._last: tuple[_Prefix, list[Message], _Prefix] | None = None
        """The previous request's fixed layer, its messages and its whole."""

    def measure(self, request: Request, at: datetime, reply: Message | None) -> Usage:
        profile = self._profile
        if self._last_at and (at - self._last_at).total_seconds() >= profile.cache_seconds:
            self._cached.clear()
        prefixes, self._last_at = self._prefixes(request), at
        total = self._scaled(prefixes[-1].tokens) + self._unseen
        read = max(
            (self._scaled(each.tokens) + self._unseen for each in prefixes if each.key in self._cached), default=0
        )
        self._cached.update(each.key for each in prefixes)
        output = self._scaled(reply.tokens) if reply else 0
        if not profile.cache_seconds or total < profile.cache_minimum:
            return Usage(total, output)
        read = read if read >= profile.cache_minimum else 0
        return Usage(total, output, read, total - read)

    def _prefixes(self, request: Request) -> list[_Prefix]:
        """In the order that providers cache: tools, system prompt, messages. A deferred tool counts once loaded."""
        sent = (tool.tokens for tool in request.toolset.tools if not tool.definition.get("defer_loading"))
        tools = _Prefix(hash(request.toolset.id), sum(sent))
        fixed = tools.then(request.system, request.system_tokens)
        prefixes, known = [tools, fixed], 0
        if self._last and self._last[0] == fixed and self._last[2].key in self._cached:
            _, before, whole = self._last
            if request.messages[: len(before)] == before:
                prefixes, known = [whole], len(before)
        for message in request.messages[known:]:
            loaded = sum(tool.tokens for tool in tools_loaded_by(message, request))
            content = (message.role, message.text, message.calls, message.opaque, message.thinking)
            prefixes.append(prefixes[-1].then(content, message.tokens + loaded))
        self._last = fixed, request.messages, prefixes[-1]
        return prefixes

    def _scaled(self, size: int) -> int:
        return round(size * self._profile.token_ratio)
