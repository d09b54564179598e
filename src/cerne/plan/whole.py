"""A client's own compaction. Its summary replaces its history for good, so it is written from no digest."""

from cerne.lang.reasons import reason
from cerne.log.clients import asks_to_compact
from cerne.log.epoch import Edit, Epoch
from cerne.plan.fit import SAFE_SHARE, Fit
from cerne.plan.input import CallInput
from cerne.plan.tools import selection_tokens
from cerne.plan.view import View


def is_compaction(inputs: CallInput) -> bool:
    sent = (entry.message for entry in reversed(inputs.path) if not entry.hidden and entry.message.role != "system")
    last = next(sent, None)
    if last is None or inputs.request.remote:
        return False
    return asks_to_compact(last.text if last.role == "user" else "", last.items[-1:] if last.opaque else [])


def whole_story(inputs: CallInput) -> View:
    """Every message and call. The budget may hide old results, and only the window may take more."""
    previous = inputs.previous
    bare = len(inputs.path) if inputs.profile.binds_thinking else previous.bare
    epoch = Epoch(f"{inputs.id}.whole", previous.number + 1, len(inputs.path), bare=bare, tools=previous.tools)
    shown = [(each.entry.position, each.message) for each in inputs.view(epoch).shown if each.message]
    fit, tools = Fit([message for _, message in shown], inputs.request.dialect), selection_tokens(inputs, epoch.tools)
    window = SAFE_SHARE * inputs.profile.input_room(inputs.request.max_output) / inputs.ratio
    fit.hide_old_results(inputs.room - tools)
    fit.shed(max(window, inputs.budget) - inputs.fixed.tokens - tools)
    edits = (Edit(shown[at][0], reason("left_out_of_compaction"), text) for at, text in sorted(fit.edits.items()))
    return inputs.view(epoch.changed(edits=tuple(edits)))
