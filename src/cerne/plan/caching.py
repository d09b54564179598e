"""The terms on which one request is cached: its model's, as its own marks and options change them."""

import re
from dataclasses import dataclass

from cerne.dialects.content import controls_in, parts_of
from cerne.dialects.request import Request
from cerne.plan.profiles import Profile
from cerne.text.wire import Json

LONG_WRITES = {3600: 2.0, 43_200: 2.5}
"""The price of a write that lives so many seconds, on the models that charge for writes."""
_LIFETIME = re.compile(r"(\d{1,4})([mh])")


@dataclass(frozen=True, slots=True)
class Caching:
    read: float
    write: float
    seconds: float
    uncached: int | None = 0
    """How many tokens at the end of the client's own request no breakpoint covers. None if it caches nothing."""

    @property
    def rewrite(self) -> float:
        """What losing a cached token costs, in reads of it."""
        return max(self.write - self.read, 0) / self.read


def caching_of(request: Request, profile: Profile) -> Caching:
    body = request.body
    options = body.get("prompt_cache_options")
    is_explicit = isinstance(options, dict) and options.get("mode") == "explicit"
    needs_marks = profile.cache_at == "marks" or is_explicit
    fixed = _fixed_marks(request) if needs_marks else []
    marks = (request.cache_mark, body.get("cache_control"), options, *fixed[-1:])
    stated = next((mark.get("ttl") for mark in marks if isinstance(mark, dict)), body.get("prompt_cache_retention"))
    seconds = max(profile.cache_seconds, _seconds(stated)) if profile.cache_seconds else 0
    uncached = _after_last_mark(request, bool(fixed)) if needs_marks and not body.get("cache_control") else 0
    return Caching(
        profile.cache_read, write_price(profile.cache_write, seconds), seconds, uncached if seconds else None
    )


def write_price(usual: float, seconds: float) -> float:
    return max(usual, LONG_WRITES.get(int(seconds), 0)) if usual > 1 else usual


def _seconds(lifetime: object) -> int:
    found = _LIFETIME.fullmatch(str(lifetime))
    return int(found[1]) * (3600 if found[2] == "h" else 60) if found else 0


def _fixed_marks(request: Request) -> list[Json]:
    holders = [*(tool.definition for tool in request.toolset.tools), *parts_of(request.body.get("system"))]
    return [*controls_in(holders), *(mark.value for message in request.leading for mark in message.marks)]


def _after_last_mark(request: Request, marks_fixed: bool) -> int | None:
    size = 0
    for message in reversed(request.messages):
        if message.marks:
            return size
        size += message.tokens
    return size if marks_fixed else None
