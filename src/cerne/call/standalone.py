"""A digest on its own, for flows that build their own prompts."""

from collections.abc import Callable, Sequence, Set
from dataclasses import replace
from typing import Any

from cerne.background.models import BackgroundModel
from cerne.case.notes import in_order
from cerne.case.reading import read_once
from cerne.case.text import Limits, for_prompt, sections_of
from cerne.dialects import read_messages
from cerne.errors import InputError, UpstreamError
from cerne.lang import FALLBACK
from cerne.lang.reasons import reason
from cerne.lang.wording import wording_for
from cerne.log.messages import Message
from cerne.plan.digest.maker import Digest, Digester, DigestOptions
from cerne.plan.digest.transcript import Spoken
from cerne.plan.input import is_busy
from cerne.text import tokens, wire
from cerne.text.blocks import block
from cerne.text.language import language_of
from cerne.text.values import shorten
from cerne.tools.use.prune import prune

BLOCK_TOKENS = 15
CASE_SHARE = 0.85  # of the budget

ModelSource = Callable[[], BackgroundModel | None]


def digest_of(maker: Digester, items: Sequence[Any], budget: int, model: ModelSource | None = None) -> Digest:
    if not isinstance(items, list | tuple):
        raise InputError(f"What is to be digested must be a list, not {type(items).__name__}.")
    if not all(map(_is_message, items)):
        return replace(_of_data(items, budget), notices=(reason("case_not_messages"),) if model else ())
    messages = read_messages(items)
    said = [message.speech for message in messages if message.role == "user"]
    language = next(filter(None, map(language_of, reversed(said))), None) or FALLBACK
    is_agent = is_busy(sum(len(message.calls) for message in messages), len(said))
    shape = DigestOptions(budget, budget, budget // 3, wording_for(language), cut=len(messages), is_agent=is_agent)
    return _with_case(maker, messages, shape, language, model()) if model else _written(maker, messages, shape)


def _written(
    maker: Digester, messages: Sequence[Message], shape: DigestOptions, covered: Set[int] = frozenset()
) -> Digest:
    told = [Spoken(at, each, is_covered=at in covered) for at, each in enumerate(messages) if each.role != "system"]
    return replace(maker.write(told, shape).digest, tokens_before=sum(message.tokens for message in messages))


def _with_case(
    maker: Digester, messages: Sequence[Message], shape: DigestOptions, language: str, model: BackgroundModel | None
) -> Digest:
    """Where the model's case cannot serve, the built-in digest does and says why."""
    if model is None:
        return replace(_written(maker, messages, shape), notices=(reason("case_no_model"),))
    try:
        reading, quoted = read_once(model, messages, maker.rules)
    except UpstreamError as error:
        return replace(_written(maker, messages, shape), notices=(reason("case_not_written", error=error.text),))
    notes = in_order(reading.draft.current.values())
    case = for_prompt(notes, language, Limits(int(CASE_SHARE * shape.room)))
    if not case.text:
        return replace(_written(maker, messages, shape), notices=(*reading.notices, reason("case_empty")))
    covered = set() if shape.is_agent else set(range(len(messages))) - quoted
    digest = _written(maker, messages, replace(shape, case=case.text), covered)
    shown = sections_of([note for note in notes if note.id in case.shown], language)
    return replace(digest, sections=shown | digest.sections, maker=model.name, notices=tuple(reading.notices))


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
