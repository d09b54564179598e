"""On recent Claude models a thinking block is signed with all that came before it, and is refused after any edit."""

from cerne.log.entries import Entry
from cerne.log.epoch import ToolSelection
from cerne.plan.input import CallInput
from cerne.plan.view import View


def unbound_before(inputs: CallInput, view: View, fresh: list[Entry]) -> int:
    """The position before which thinking no longer matches what precedes it, or 0."""
    if not inputs.profile.binds_thinking:
        return 0
    last, fixed = inputs.last_call, inputs.fixed
    if last and last.fixed != fixed.id and (fixed.files or fixed.skills):
        return len(inputs.path) if any(each.entry.message.thinking for each in view.shown) else 0
    # A reply to a call that Cerne did not send saw the client's own history, or that less its thinking.
    foreign = [e for e in fresh if e.message.thinking and not (e.parent and e.parent.form.sent)]
    if foreign and (last or _first_difference(inputs, view) < foreign[-1].position):
        return len(inputs.path)
    return 0


def _first_difference(inputs: CallInput, view: View) -> int:
    """Where the view first departs from what the client sent."""
    epoch = view.epoch
    if (
        epoch.cut
        or epoch.digest
        or epoch.tools != ToolSelection()
        or inputs.fixed.files
        or view.orphans
        or view.unanswered
    ):
        return -1
    pairs = zip(view.shown, inputs.request.messages, strict=False)
    return next(
        (s.entry.position for s, sent in pairs if not s.message or s.message.body != sent.body), len(inputs.path)
    )
