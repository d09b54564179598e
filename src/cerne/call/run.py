"""The one path that every call takes: decode, match to the log, decide, encode, and record that it happened."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from cerne.call.intake import Intake, take_in
from cerne.call.services import Services
from cerne.dialects.request import Request
from cerne.errors import BudgetError
from cerne.log.calls import StoredCall
from cerne.log.entries import Entry, Sent
from cerne.log.epoch import Epoch
from cerne.log.report import Report
from cerne.log.tree import Conversation, ConversationOwner
from cerne.plan.decide import Decision
from cerne.plan.encode import encode
from cerne.plan.explain import describe
from cerne.plan.input import CallInput, Options
from cerne.plan.profiles import profile_of
from cerne.wire import Json


@dataclass(frozen=True, slots=True)
class Prepared:
    body: Json
    changed: bool
    report: Report
    frame: CallInput
    epoch: Epoch
    conversation: Conversation
    intake: Intake
    generation: str | None
    """None if nothing was stored."""
    tokens: int


def prepare(parts: Services, body: Any, dialect: str | None, options: Options) -> Prepared:
    request = parts.decoder.decode(body, dialect, options.session)
    parts.log.fingerprint(request.messages)
    owner = ConversationOwner(parts.tenant, options.user, options.session)
    if options.session is None:
        conversation = parts.log.of_request(owner, request.messages, options.scope)
    else:
        conversation = parts.log.of_session(owner)
    whole = options.coding_client or parts.settings.context.history == "whole"

    def intake() -> Intake:
        return take_in(conversation, request, parts.eraser, whole=whole, at=options.now.timestamp())

    return run(parts, conversation, request, options, intake)


def run(
    parts: Services, conversation: Conversation, request: Request, options: Options, add: Callable[[], Intake]
) -> Prepared:
    """`add` puts this call's new messages in the log. All that follows from it commits together, or not at all."""

    def work() -> Prepared:
        intake = add()
        if intake.withheld:
            conversation.clear()
            return _unrecorded(parts, replace(request, messages=intake.withheld), options)
        decision = _decide(parts, conversation, request, options, intake)
        prepared, call = _finish(decision, intake)
        _save(decision, call, prepared.tokens)
        conversation.derived["untouched"] = not prepared.changed
        return replace(prepared, generation=conversation.generation)

    prepared = parts.log.change(conversation, work)
    if prepared.frame.remembers:
        parts.memory.wake()
    parts.summariser.look_ahead(conversation, prepared.frame, prepared.epoch, prepared.tokens)
    return prepared


def remember(parts: Services, frame: CallInput, entries: list[Entry]) -> None:
    """Inside the log's transaction, so that a turn and its memory job commit together."""
    options = frame.options
    if not (entries and options.user and frame.remembers) or frame.is_side_call:
        return
    results = dict(frame.records(entries[0].position))
    said = [(e.id, results.get(e, e.message)) for e in entries if not (e.hidden or e.form.erased)]
    parts.memory.record(said, user=options.user, session=options.session, at=options.now)


def _decide(
    parts: Services, conversation: Conversation, request: Request, options: Options, intake: Intake
) -> Decision:
    path, profile = conversation.path_to(intake.head), profile_of(request.model, parts.settings.profiles)
    frame = CallInput(
        request=request,
        options=options,
        settings=parts.settings,
        profile=profile,
        fixed=parts.fixed.of(request, options.serve_tools),
        path=path,
        previous=parts.ledger.epoch_of(conversation, path),
        ratio=conversation.state.token_ratios.get(request.model, profile.token_ratio),
        attributes=parts.maker.attributes,
    )
    return Decision(parts, conversation, frame).decide(intake.bare)


def _finish(decision: Decision, intake: Intake) -> tuple[Prepared, StoredCall]:
    frame, view = decision.frame, decision.view
    call = describe(decision, secrets.token_hex(12), intake.hidden_round)
    if call.report.over_budget and frame.options.strict:
        raise BudgetError(call.report.tokens_after, frame.stated_budget, _remedy(call.report))
    size = frame.budget - decision.free
    body, changed = encode(frame, view, size)
    return Prepared(body, changed, call.report, frame, view.epoch, decision.conversation, intake, None, size), call


def _save(decision: Decision, call: StoredCall, size: int) -> None:
    parts, conversation, frame, epoch = decision.parts, decision.conversation, decision.frame, decision.view.epoch
    new = conversation.entries[conversation.saved :]
    for head in frame.path[-1:]:
        head.form.sent = Sent(frame.at, frame.fixed.id, size, frame.last_call.calls + 1 if frame.last_call else 1)
        head.form.epoch = epoch.id if decision.cause else head.form.epoch
        conversation.touched.add(head)
    conversation.state.pending = None
    with parts.log.saving(conversation, frame.at) as connection:
        if decision.cause:
            parts.ledger.save_epoch(connection, conversation, epoch)
        parts.ledger.save_call(connection, conversation, call, frame.fixed)
        remember(parts, frame, new)


def _unrecorded(parts: Services, request: Request, options: Options) -> Prepared:
    """The question in hand is one that was erased. It is answered, and stays out of the store."""
    conversation = Conversation(secrets.token_hex(16), ConversationOwner(parts.tenant), 1)
    intake = take_in(conversation, request, parts.eraser, whole=True, at=options.now.timestamp())
    decision = _decide(parts, conversation, request, replace(options, user=None, serve_tools=False), intake)
    decision.gathered.notices.append(
        "This request repeats erased messages: only its last turn is sent, and none stored."
    )
    prepared, _ = _finish(decision, intake)
    if prepared.changed:
        return prepared
    return replace(prepared, body=request.encode(request.messages), changed=True)


def _remedy(report: Report) -> str:
    sizes = ", ".join(f"{name.replace('_', ' ')} {size:,}" for name, size in report.after.items() if size)
    advice = {
        "system": "shorten the system prompt, for example by moving rules into the knowledge base",
        "tools": "send fewer tools, or let Cerne defer them",
        "messages": "send a shorter message",
    }
    largest = max(report.after, key=report.after.__getitem__)
    instead = advice.get(largest, f"require less of {largest.replace('_', ' ')}")
    return f"They are: {sizes}. Raise the budget, or {instead}."
