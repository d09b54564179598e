"""Shrinking each message before its first send. After that it is replayed exactly, so the cache holds."""

import hashlib
from collections.abc import Iterator

from cerne.lang.reasons import reason
from cerne.lang.wording import DAY
from cerne.log.entries import Entry
from cerne.log.messages import Call, canonical_arguments
from cerne.log.offers import Offer
from cerne.plan.account import has_room_for, may_rewrite
from cerne.plan.digest.maker import PAUSE_SECONDS
from cerne.plan.input import CallInput
from cerne.plan.tools import RECALL
from cerne.plan.view import View
from cerne.text import tokens
from cerne.text.blocks import block
from cerne.text.folding import fold
from cerne.text.values import quieten, shorten
from cerne.tools.use.prune import prune
from cerne.tools.use.reads import (
    command_of,
    files_shown,
    has_failed,
    is_same_file,
    is_unchanged,
    read_key,
    rule_for,
    shows_file,
)
from cerne.tools.use.records import ToolUse

MIN_SAVING = 8  # tokens; less is not worth changing a request for
MIN_REPEAT_TOKENS = 25
MAX_REPEAT_MESSAGES = 12


def unsent(path: list[Entry]) -> list[Entry]:
    """The entries that go out for the first time."""
    start = len(path)
    while start and not (path[start - 1].form.settled and not path[start - 1].hidden):
        start -= 1
    return [entry for entry in path[start:] if not entry.form.settled]


def prune_new(inputs: CallInput, fresh: list[Entry]) -> None:
    """Decide the form in which these drafts are sent from now on."""
    path, start = inputs.path, fresh[0].position if fresh else len(inputs.path)
    calls = {call.id: call for entry in path[_reply_before(path, start) :] for call in entry.message.calls}
    for entry in fresh:
        entry.form.settled = True
        if entry.is_out or not inputs.settings.context.digest:
            continue
        if entry.message.role == "tool" and (call := calls.get(entry.message.answers or "")):
            _prune_result(inputs, entry, call)
        elif entry.message.role == "assistant" and not entry.message.calls:
            entry.form.key = _exchange_key(inputs, entry.position)
    _announce_replacements(inputs, fresh)
    _announce_pause(inputs, fresh)


def recall_hint(inputs: CallInput, entry: Entry) -> str:
    """How to get back what a marker stands for. A tool is named only if there will be one."""
    return f'{RECALL}(handle="{entry.handle}") has it' if inputs.serves_tools else f"handle {entry.handle}"


def _may_cut(inputs: CallInput, saved: int) -> bool:
    """The first cut brings the tool that undoes it, and a new tool costs the whole cache."""
    has_tool = RECALL in inputs.previous.tools.own or not inputs.serves_tools
    return has_tool or inputs.request.tokens > inputs.budget or may_rewrite(inputs, inputs.request.tokens - saved)


def _prune_result(inputs: CallInput, entry: Entry, call: Call) -> None:
    context, message, form = inputs.settings.context, entry.message, entry.form
    if not has_failed(message) and not is_unchanged(message.text) and (read := read_key(call, context.prune)):
        form.key = _key("read", read)
    rule = rule_for(call, context.prune)
    if rule.exact or shows_file(call) or not inputs.request.dialect.holds_text(message):
        return
    is_shell = command_of(call) is not None
    text = quieten(message.text) if is_shell else prune(message.text, rule, call.name)
    size = tokens.count(text) if text != message.text else message.tokens
    if size > context.max_result_tokens and _may_cut(inputs, size - context.max_result_tokens):
        form.text, form.cut = shorten(text, context.max_result_tokens, recall_hint(inputs, entry)), True
        form.reason = reason("too_long", n=context.max_result_tokens)
    elif text != message.text and (rule.drop or tokens.count(message.text) - size >= MIN_SAVING):
        form.text, form.reason = text, reason("quietened") if is_shell else reason("compacted")


def _exchange_key(inputs: CallInput, end: int) -> str:
    """The same for turns that asked, did and said the same."""
    span = inputs.path[max(0, end - MAX_REPEAT_MESSAGES) : end + 1]
    start = next((at for at in range(len(span) - 1, -1, -1) if span[at].opens_turn), None)
    if start is None or sum(entry.message.tokens for entry in span[start:]) < MIN_REPEAT_TOKENS:
        return ""
    asked, *rest = span[start:]
    if any(entry.message.opaque or entry.message.role in ("user", "system") for entry in rest) or asked.message.opaque:
        return ""
    calls = [f"{call.name} {canonical_arguments(call)}" for entry in rest for call in entry.message.calls]
    said = [entry.form.text or entry.message.text for entry in rest]
    return _key("turn", fold(asked.message.text), *calls, *said)


def _announce_replacements(inputs: CallInput, fresh: list[Entry]) -> None:
    """The old result must wait for the next epoch, so the new one says which of the two holds."""
    reads = [entry for entry in fresh if entry.form.key and entry.message.role == "tool"]
    if not reads:
        return
    latest = {entry.form.key: entry for entry in inputs.path[: reads[0].position] if entry.form.key}
    for entry in reads:
        earlier, latest[entry.form.key] = latest.get(entry.form.key), entry
        if earlier and differs(earlier, entry):
            text, why = block("note", inputs.wording.newer), reason("read_changed")
            entry.form.offers.append(Offer(f"messages:{entry.id}", "messages", text, reason("newer_result"), why))


def _announce_pause(inputs: CallInput, fresh: list[Entry]) -> None:
    """A model has no clock: without this, last week's "tomorrow" is still tomorrow."""
    last, said = inputs.last_call, [entry for entry in fresh if entry.opens_turn and not entry.form.is_aside]
    is_only_news = said and not any(entry.message.role == "assistant" for entry in inputs.path[said[0].position :])
    if last and is_only_news and inputs.settings.context.digest and (seconds := inputs.at - last.at) >= PAUSE_SECONDS:
        note = block("note", inputs.wording.after(seconds, inputs.options.now.astimezone(inputs.zone)))
        if seconds >= DAY or has_room_for(inputs, tokens.count(note)):  # another day changes what words mean
            said[0].form.pause = note


def differs(one: Entry, other: Entry) -> bool:
    return (one.form.text or one.message.text) != (other.form.text or other.message.text)


def _reply_before(path: list[Entry], position: int) -> int:
    return next((at for at in range(position - 1, -1, -1) if path[at].message.role == "assistant"), 0)


def _key(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(errors="replace"), digest_size=6).hexdigest()


RESTORED = "messages:restored:"
SHARE = 0.4  # of the room
MIN_TOKENS, CALL_TOKENS = 100, 60


def restored(inputs: CallInput, view: View, start: int) -> Iterator[Offer]:
    """For the results from `start` on, the newest first."""
    room, seen = int(SHARE * inputs.room), {offer.key for offer in view.offers}
    for entry, record in reversed(inputs.records(start) if view.epoch.cut else []):
        if room < MIN_TOKENS or not (record.failed or is_unchanged(entry.message.text)) or not record.read:
            continue
        good = _last_good(inputs, record)
        if good is None or good.position >= view.epoch.cut or (key := RESTORED + good.handle) in seen:
            continue
        content = good.form.text or good.message.text
        content = shorten(content, room, recall_hint(inputs, good)) if tokens.count(content) > room else content
        text = block("recalled", f"{inputs.wording.restored.format(call=record.called(CALL_TOKENS))}\n{content}")
        room -= tokens.count(text)
        seen.add(key)
        yield Offer(key, "messages", text, reason("earlier_result"), reason("read_failed_or_unchanged"))


def _last_good(inputs: CallInput, again: ToolUse) -> Entry | None:
    """None if the file was written since."""
    shown = files_shown(again.call)
    for entry, record in reversed(inputs.records()):
        if any(is_same_file(one, other) for one in shown for other in record.written):
            return None
        if record.read == again.read and not record.failed and not is_unchanged(entry.message.text):
            return entry
    return None
