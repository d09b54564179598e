"""An update can follow the request that was just sent, so that the provider reads most of its turns from the cache."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from cerne import tokens, wire
from cerne.case.state import CaseTurn
from cerne.dialects import ANTHROPIC, dialect_named
from cerne.loan import Loan
from cerne.log.messages import Usage
from cerne.text.shorten import both_ends

MARGIN_SECONDS = 30  # for the update to reach the provider
LEAST_SAVING = 0.1
MENTION_TOKENS = 24
ASIDE = (
    "This message is not from the user. Set the conversation above aside, call no tool, and do the job below. "
    "Where a numbered turn is cut short, read it whole above. Take nothing else from there."
)

# What the cache depends on, or routes by.
_KEPT = {"model", "messages", "input", "system", "instructions", "tools", "parallel_tool_calls", "cache_control"}
_KEPT |= {"prompt_cache_key", "prompt_cache_retention", "reasoning", "reasoning_effort", "user", "metadata"}
# What only shapes the call's own reply.
_DROPPED = {"stream", "stream_options", "max_tokens", "max_completion_tokens", "max_output_tokens", "temperature"}
_DROPPED |= {"top_p", "top_k", "stop", "stop_sequences", "n", "seed", "store", "include", "tool_choice"}


@dataclass(frozen=True, slots=True)
class SentPrefix:
    """It stays in memory, as its loan does."""

    loan: Loan
    body: wire.Json = field(repr=False)
    generation: str
    """The case's own. An erasure changes it, so that erased words are not sent again."""
    price: float
    """Of sending it again, in uncached tokens."""
    warm_until: float

    @property
    def is_warm(self) -> bool:
        return time.time() < self.warm_until - MARGIN_SECONDS

    def mentions(self, turns: Sequence[CaseTurn]) -> list[CaseTurn]:
        """The turns, with only the ends of those that the prefix holds whole and that their ends tell apart."""
        sent, ends = wire.text(self.body), [both_ends(turn.text, MENTION_TOKENS) for turn in turns]
        counts = Counter(ends)
        return [
            replace(turn, text=short) if counts[short] == 1 and wire.text(turn.text)[1:-1] in sent else turn
            for turn, short in zip(turns, ends, strict=True)
        ]

    def is_cheaper(self, plain: str, after: str) -> bool:
        """Each is the whole of what would be sent uncached."""
        return self.price + tokens.count(after) <= (1 - LEAST_SAVING) * tokens.count(plain)

    def followed_by(self, question: str, alone: wire.Json) -> wire.Json:
        """`alone` is an update's own body, which has the limits and options that one needs."""
        dialect = dialect_named(self.loan.dialect)
        options = {key: value for key, value in alone.items() if key in _DROPPED}
        kept = {key: value for key, value in self.body.items() if key in _KEPT}
        added = dialect.join([dialect.assistant("…"), dialect.user(question)])
        return options | kept | {dialect.history_key: [*dialect.history(self.body), *added]}


def can_follow(body: wire.Json, dialect: str) -> bool:
    """Not if the provider would run a tool or force a format, or if the body has an option that is not known here."""
    tools, history = body.get("tools") or [], dialect_named(dialect).history(body)
    is_free = body.get("tool_choice", "auto") in ("auto", {"type": "auto"})
    are_the_clients = all(tool.get("type", "custom") in ("function", "custom") for tool in tools)
    is_prefilled = not history or history[-1].get("role") == "assistant"
    return body.keys() <= _KEPT | _DROPPED and is_free and are_the_clients and not is_prefilled


def price_again(usage: Usage, dialect: str, cache_read: float) -> float | None:
    """None unless the provider showed that it caches. One that marks what it writes holds no more than that."""
    if not (cached := usage.cache_read + usage.cache_write):
        return None
    held = cached if usage.cache_write or dialect == ANTHROPIC.name else usage.input
    return held * cache_read + usage.input - held
