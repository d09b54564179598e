"""From the view back to the client's dialect. A request with no change goes out as it came."""

from cerne.errors import InputError
from cerne.log.entries import Entry
from cerne.log.epoch import ToolSelection
from cerne.log.messages import CacheMark, Message
from cerne.plan.input import CallInput
from cerne.plan.result import Plan
from cerne.plan.tools import definitions
from cerne.plan.view import View
from cerne.text.blocks import block
from cerne.text.wire import Json


def encode(plan: Plan) -> tuple[Json, bool]:
    """The body to send, and whether it differs from the original."""
    inputs, view = plan.inputs, plan.view
    request, dialect = inputs.request, inputs.request.dialect
    messages, tools = _messages(inputs, view), definitions(inputs, view.epoch.tools)
    alias = (
        inputs.path[inputs.held_before - 1].anchor.form.response_ids if request.remote and inputs.held_before else None
    )
    renames = alias is not None and dialect.continued_id(request.body) == alias[0]
    is_same = tools is None and not inputs.fixed.files and not renames and _are_same(messages, request.messages)
    is_cacheable = plan.tokens * inputs.ratio >= inputs.profile.cache_minimum and plan.quote.adds_marks
    # A first call may be the only one, and then writing to the cache is a loss.
    wants_marks = is_cacheable and (len(messages) > 1 or not is_same) and dialect.lacks_breakpoints(request.body)
    if is_same and not wants_marks:
        return dict(request.body), False
    body = request.encode(messages, tools, _marks(inputs, view))
    if inputs.fixed.files:
        body = dialect.with_instructions(body, "\n".join(file.text for file in inputs.fixed.files))
    if alias and renames:
        body = dialect.continuing(body, alias[1])
    return dialect.with_breakpoints(body, request.cache_mark) if is_cacheable or request.cache_mark else body, True


def _marks(inputs: CallInput, view: View) -> dict[Message, list[CacheMark]]:
    """This request's cache marks, by the message in view that stands for the one that each came on."""
    marks: dict[Message, list[CacheMark]] = {}
    given = inputs.request.from_first_mark
    sent = {each.entry.position: each.message for each in view.shown} if given else {}
    entries = (entry for entry in reversed(inputs.path) if not entry.hidden)
    for message in reversed(given):
        at = next((entry.position for entry in entries if entry.fingerprint == message.fingerprint), -1)
        if message.marks and (shown := sent.get(at)):
            marks.setdefault(view.merged.get(shown, shown), [])[:0] = message.marks
    return marks


def _messages(inputs: CallInput, view: View) -> list[Message]:
    if view.messages or not inputs.request.messages:
        return view.messages
    # Only results whose calls are gone. The model can still read them as data.
    results = [each.text for each in view.shown if each.entry.position in view.orphans]
    if not results:
        raise InputError("The request holds nothing that can be sent.")
    return [inputs.request.dialect.user("\n".join(block("result", text) for text in results))]


def _are_same(ours: list[Message], theirs: list[Message]) -> bool:
    return len(ours) == len(theirs) and all(a is b or a.body == b.body for a, b in zip(ours, theirs, strict=True))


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
