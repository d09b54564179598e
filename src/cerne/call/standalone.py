"""A digest on its own, for flows that build their own prompts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from cerne import tokens, wire
from cerne.background import BackgroundModel
from cerne.blocks import block
from cerne.case.once import case_of
from cerne.case.text import for_prompt
from cerne.dialects import read_messages
from cerne.errors import InputError, UpstreamError
from cerne.lang.reasons import reason
from cerne.lang.wording import wording_for
from cerne.log.messages import Message
from cerne.plan.digest.claims import MESSAGES_BEFORE, claims_at
from cerne.plan.digest.maker import Digest, Digester, DigestOptions
from cerne.plan.digest.transcript import Spoken
from cerne.plan.input import is_busy
from cerne.speech import language_of
from cerne.text.shorten import shorten
from cerne.tooluse.prune import prune

BLOCK_TOKENS = 15
CASE_SHARE = 0.85  # of the budget

ModelSource = Callable[[], BackgroundModel | None]


def digest_of(maker: Digester, items: Sequence[Any], budget: int, model: ModelSource | None = None) -> Digest:
    if not isinstance(items, list | tuple):
        raise InputError(f"What is to be digested must be a list, not {type(items).__name__}.")
    if not all(map(_is_message, items)):
        return _of_data(items, budget)
    messages = read_messages(items)
    told = [
        Spoken(at, message, claims_at(messages[max(0, at - MESSAGES_BEFORE) : at + 1], maker.attributes))
        for at, message in enumerate(messages)
        if message.role != "system"
    ]
    said = [message.speech for message in messages if message.role == "user"]
    wording = wording_for(next(filter(None, map(language_of, reversed(said))), None))
    is_agent = is_busy(sum(len(message.calls) for message in messages), len(said))
    shape = DigestOptions(budget, budget // 3, wording, cut=len(messages), is_agent=is_agent)
    shape, name, notices = _with_case(shape, messages, maker, model()) if model else (shape, None, ())
    digest, before = maker.write(told, shape).digest, sum(message.tokens for message in messages)
    return replace(digest, tokens_before=before, maker=name or digest.maker, notices=notices)


def _with_case(
    shape: DigestOptions, messages: Sequence[Message], maker: Digester, model: BackgroundModel | None
) -> tuple[DigestOptions, str | None, tuple[str, ...]]:
    """With the model's name, if its case serves, and what must be said about it."""
    if model is None:
        return shape, None, (reason("case_no_model"),)
    try:
        case, doubted = case_of(model, messages, maker.rules, room := int(CASE_SHARE * shape.room))
    except UpstreamError as error:
        return shape, None, (reason("case_not_written", error=str(error)),)
    if not (text := for_prompt(case.entries, (), case.language, room)):
        return shape, None, (*case.notices, reason("case_empty"))
    covered = set() if shape.is_agent else set(range(len(messages))) - doubted
    return replace(shape, case=text, covered=covered), model.name, case.notices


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
