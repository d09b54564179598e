"""What a provider would count for a series of requests, under its prompt cache."""

from collections.abc import Hashable
from datetime import datetime
from typing import NamedTuple

from cerne.diagnose.compare.deferral import tools_loaded_by
from cerne.dialects.request import Request
from cerne.log.messages import Message, Usage
from cerne.plan.profiles import Profile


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
