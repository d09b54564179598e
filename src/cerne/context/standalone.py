"""A digest on its own, for flows that build their own prompts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cerne import tokens, wire
from cerne.blocks import block
from cerne.dialects import read_messages
from cerne.digest.maker import Digest, Maker, Shape
from cerne.digest.prune import prune
from cerne.digest.shorten import shorten
from cerne.digest.state import State
from cerne.errors import InputError

BLOCK_TOKENS = 15


def digest_of(maker: Maker, items: Sequence[Any], budget: int) -> Digest:
    if not isinstance(items, list | tuple):
        raise InputError(f"What is to be digested must be a list, not {type(items).__name__}.")
    if not all(map(_is_message, items)):
        return _of_data(items, budget)
    messages = read_messages(items)
    state = maker.advance(State(), ((message, ()) for message in messages if message.role != "system"), budget)
    digest = maker.write(state, [], [], Shape(room=budget, rule_room=budget // 3))
    return replace(digest, tokens_before=sum(message.tokens for message in messages))


def _is_message(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    is_spoken = item.get("role") in ("system", "developer", "user", "assistant", "tool")
    is_traffic = item.get("type") in ("function_call", "function_call_output", "reasoning")
    return is_traffic or (is_spoken and ("content" in item or "tool_calls" in item))


def _of_data(items: Sequence[Any], budget: int) -> Digest:
    """Each item loses its transport metadata, and like objects form a table."""
    original = wire.text(items)
    text = prune(original, each_item=True)
    if tokens.count(text) > budget - BLOCK_TOKENS:
        text = shorten(text, budget - BLOCK_TOKENS, "raise the budget to see them")
    wrapped = block("data", text)
    return Digest(wrapped, {}, tokens.count(wrapped), tokens.count(original))
