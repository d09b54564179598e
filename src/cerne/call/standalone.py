"""A digest on its own, for flows that build their own prompts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from cerne import tokens, wire
from cerne.background import BackgroundModel
from cerne.blocks import block
from cerne.case.once import case_of
from cerne.case.text import for_prompt, sections_of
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
        return replace(_of_data(items, budget), notices=(reason("case_not_messages"),) if model else ())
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
    write = partial(_written, maker, told, sum(message.tokens for message in messages))
    return _with_case(write, shape, messages, maker, model()) if model else write(shape)


def _written(maker: Digester, told: Sequence[Spoken], before: int, shape: DigestOptions) -> Digest:
    return replace(maker.write(told, shape).digest, tokens_before=before)


def _with_case(
    write: Callable[[DigestOptions], Digest],
    shape: DigestOptions,
    messages: Sequence[Message],
    maker: Digester,
    model: BackgroundModel | None,
) -> Digest:
    """Where the model's case cannot serve, the built-in digest does and says why."""
    if model is None:
        return replace(write(shape), notices=(reason("case_no_model"),))
    try:
        case, quoted = case_of(model, messages, maker.rules, room := int(CASE_SHARE * shape.room))
    except UpstreamError as error:
        return replace(write(shape), notices=(reason("case_not_written", error=str(error)),))
    if not (text := for_prompt(case.entries, (), case.language, room)):
        return replace(write(shape), notices=(*case.notices, reason("case_empty")))
    covered = set() if shape.is_agent else set(range(len(messages))) - quoted
    digest = write(replace(shape, case=text, covered=covered, case_covers=len(messages)))
    shown = sections_of([entry for entry in case.entries if entry.text.rstrip(".") in text], case.language)
    return replace(digest, sections=shown | digest.sections, maker=model.name, notices=case.notices)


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
