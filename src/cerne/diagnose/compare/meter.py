"""What a provider would count for a series of requests, under its prompt cache."""

from collections.abc import Hashable, Iterator
from datetime import datetime

from cerne.context.profiles import Profile
from cerne.conversation.messages import Message, Usage
from cerne.diagnose.compare.deferral import tools_loaded_by
from cerne.dialects.request import Request


class Meter:
    """The longest start that an earlier request shares is read from the cache, while it lives. The rest is written."""

    def __init__(self, profile: Profile, unseen: int = 0) -> None:
        """`unseen` are the tokens of a system prompt and tools that the recording left out."""
        self._profile, self._unseen = profile, unseen
        self._last_used: dict[int, float] = {}

    def measure(self, request: Request, at: datetime, reply: Message | None) -> Usage:
        profile, now, last_used = self._profile, at.timestamp(), self._last_used
        oldest = now - profile.cache_seconds
        prefix = total = cached = 0
        for content, size in _blocks(request):
            prefix, total = hash((prefix, content)), total + size
            if last_used.get(prefix, oldest) > oldest:
                cached = total
            last_used[prefix] = now
        total, cached = (self._scaled(size) + self._unseen * bool(size) for size in (total, cached))
        output = self._scaled(reply.tokens) if reply else 0
        if not profile.cache_seconds or total < profile.cache_minimum:
            return Usage(total, output)
        cached = cached if cached >= profile.cache_minimum else 0
        return Usage(total, output, cached, total - cached)

    def _scaled(self, size: int) -> int:
        return round(size * self._profile.token_ratio)


def _blocks(request: Request) -> Iterator[tuple[Hashable, int]]:
    """In the order in which providers cache them. A deferred definition counts only where a search loads it."""
    tools = [tool for tool in request.toolset.tools if not tool.definition.get("defer_loading")]
    deferring = len(tools) < len(request.toolset.tools)
    yield tuple(tool.name for tool in tools) if deferring else request.toolset.id, sum(t.tokens for t in tools)
    yield request.system, request.system_tokens
    for message in request.messages:
        loaded = sum(tool.tokens for tool in tools_loaded_by(message, request)) if deferring else 0
        yield (message.role, message.text, message.calls, message.opaque, message.thinking), message.tokens + loaded
