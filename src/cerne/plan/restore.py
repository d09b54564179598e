"""An error or an "unchanged" note is of no use without the result that it follows, so that comes back."""

from collections.abc import Iterator

from cerne import tokens
from cerne.blocks import block
from cerne.lang.reasons import reason
from cerne.log.entries import Entry
from cerne.offers import Offer
from cerne.plan.input import CallInput
from cerne.plan.prune import recall_hint
from cerne.plan.view import View
from cerne.text.shorten import shorten
from cerne.tooluse.effects import files_shown, is_same_file, is_unchanged
from cerne.tooluse.records import ToolUse

RESTORED = "messages:restored:"
SHARE = 0.4  # of the room
MIN_TOKENS, CALL_TOKENS = 100, 60


def restored(inputs: CallInput, view: View, start: int) -> Iterator[Offer]:
    """For the results from `start` on, the newest first."""
    room, seen = int(SHARE * inputs.room), {note.key for note in view.notes}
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
