"""A client's own compaction. Its summary replaces its history for good, so it is written from no digest."""

from cerne.lang.reasons import reason
from cerne.log.clients import asks_to_compact
from cerne.log.epoch import Edit, Epoch, ToolSelection
from cerne.plan.fit import SAFE_SHARE, Fit
from cerne.plan.input import CallInput
from cerne.plan.tools import selection_tokens
from cerne.plan.view import View
from cerne.tools.use.reads import shows_file
from cerne.tools.use.records import ToolUse, with_calls


def is_compaction(inputs: CallInput) -> bool:
    sent = (entry.message for entry in reversed(inputs.path) if not entry.hidden and entry.message.role != "system")
    last = next(sent, None)
    if last is None or inputs.request.remote:
        return False
    return asks_to_compact(last.text if last.role == "user" else "", last.items[-1:] if last.opaque else [])


def whole_story(inputs: CallInput) -> View:
    """Every message and call. The budget may hide old results, and only the window may take more.

    None of it is in the provider's cache, so the files that had left the view are not paid for again.
    """
    previous = inputs.previous
    bare = len(inputs.path) if inputs.profile.binds_thinking else previous.bare
    epoch = Epoch(f"{inputs.id}.whole", previous.number + 1, len(inputs.path), bare=bare, tools=_tools(inputs))
    shown = [(each.entry.position, each.message) for each in inputs.view(epoch).shown if each.message]
    fit, tools = Fit([message for _, message in shown], inputs.request.dialect), selection_tokens(inputs, epoch.tools)
    window = SAFE_SHARE * inputs.profile.input_room(inputs.request.max_output) / inputs.ratio
    digested = with_calls((message for at, message in shown if at < previous.cut), inputs.settings.context.prune)
    fit.hide(at for at, said in enumerate(digested) if isinstance(said, ToolUse) and _is_file_read(said))
    fit.hide_old_results(inputs.room - tools)
    fit.shed(max(window, inputs.budget) - inputs.fixed.tokens - tools)
    edits = (Edit(shown[at][0], reason("left_out_of_compaction"), text) for at, text in sorted(fit.edits.items()))
    return inputs.view(epoch.changed(edits=tuple(edits)))


def _is_file_read(use: ToolUse) -> bool:
    return bool(use.read) and shows_file(use.call) and not use.failed


def _tools(inputs: CallInput) -> ToolSelection:
    """Those with which the opening is in the provider's cache. Tools that sat beside the digest go with it."""
    previous = inputs.previous
    are_beside_digest = previous.cut and not any(tool.listed for tool in inputs.request.toolset.tools)
    return ToolSelection() if are_beside_digest else previous.tools
