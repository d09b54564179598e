"""The one path that every call takes. `run` is the whole of it."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import sqlalchemy as sa

from cerne.call import casework, coding, keeping, side, takeover
from cerne.call.drawn import note_drawn
from cerne.call.intake import Intake, take_in
from cerne.call.left_out import LeftOut
from cerne.call.overlap import is_answered_since, past_opening_burst, place_request
from cerne.call.refusals import amend, apply_limit, fallback
from cerne.call.services import Services
from cerne.call.sources import Sources, drive
from cerne.call.unanswered import UnansweredList
from cerne.call.wrapping import unwrap
from cerne.case.file import add_all_to_audit
from cerne.case.view import CaseView
from cerne.dialects.request import Request
from cerne.errors import BudgetError, TakenOverError
from cerne.lang.reasons import reason
from cerne.log.entries import RUNNING_SESSION, Conversation, ConversationOwner, Entry
from cerne.log.matching import join_replies, request_id, sample_of
from cerne.log.messages import Call, Message
from cerne.log.replays import as_logged
from cerne.log.report import Report, StoredCall
from cerne.plan.decide import decide
from cerne.plan.encode import encode
from cerne.plan.explain import describe
from cerne.plan.input import CallInput, Options
from cerne.plan.profiles import profile_of
from cerne.plan.result import Plan
from cerne.text.wire import Json


@dataclass(frozen=True, slots=True)
class Loaded:
    """A conversation as a call found it."""

    conversation: Conversation
    intake: Intake
    inputs: CallInput
    left_out: LeftOut
    case: CaseView | None
    entries: list[Entry]
    generation: str | None
    version: int
    is_taken_over: bool = False

    @property
    def is_current(self) -> bool:
        now = self.conversation
        has_same_entries = now.entries is self.entries or not now.entries
        return has_same_entries and (now.generation, now.version) == (self.generation, self.version)


@dataclass(frozen=True, slots=True)
class Prepared:
    loaded: Loaded
    plan: Plan
    body: Json
    changed: bool
    record: StoredCall
    generation: str | None = None
    """That of the conversation once the call was stored. None if it was not."""


def prepare(services: Services, body: Any, dialect: str | None, options: Options) -> Prepared:
    request, conversation = _opened(services, body, dialect, options)
    whole = sends_all(services, options)
    if options.user and options.session is None and _would_answer(request, options):
        # Such a call has no conversation that could be named, so the user's running one stands for it.
        running = services.log.of_session(ConversationOwner(services.tenant, options.user, RUNNING_SESSION))
        with services.log.reading(running):
            if running.taken_over(options.now.timestamp()):
                conversation, request, whole = running, replace(request, messages=request.messages[-1:]), False

    def intake() -> Intake:
        at = options.now.timestamp()
        logged = _as_logged(services, conversation, request)
        standing = _standing(services, conversation, logged, options)
        if standing.is_side or (options.fallback and is_answered_since(conversation, logged.messages, at)):
            return Intake(None, is_side=True)
        said = logged.messages
        if options.session and not whole:
            said = past_opening_burst(conversation, said, sample_of(logged.system))
        taken = take_in(conversation, replace(logged, messages=said), services.eraser, whole=whole, at=at)
        taken = place_request(conversation, said, taken, whole=whole, at=at)
        if options.speaker and taken.new and taken.new[-1].message.role == "user":
            taken.new[-1].set_speaker(options.speaker)
        if options.coding_client:
            coding.mark_summary(conversation, taken)
        else:
            taken = side.take_over(conversation, logged, taken)
        return unwrap(replace(taken, is_delegated=standing.is_delegated), options)

    return run(services, conversation, request, options, intake)


def _standing(services: Services, conversation: Conversation, request: Request, options: Options) -> Intake:
    """Whether a person is speaking. A coding client says so by its headers and its tools."""
    if options.is_in_repository and not (options.side or options.delegated):
        return Intake(None, is_delegated=coding.is_started_by_model(services.log, conversation, request, options))
    if options.side is not None or options.coding_client or options.delegated or not request.messages:
        return Intake(None, is_side=bool(options.side), is_delegated=options.delegated)
    at = options.now.timestamp()
    if conversation.entries:
        return Intake(None, is_side=side.is_side_call(conversation, request, at))
    other = services.log.latest(conversation.owner, at - side.BESIDE_SECONDS) if options.user else None
    if other is None or other.id == conversation.id:
        return Intake(None)
    with services.log.glancing(other) as other:
        is_side = side.is_about(other, request, has_session=options.session is not None)
        return Intake(None, is_side=is_side, is_delegated=side.is_brief(other, request))


def _as_logged(services: Services, conversation: Conversation, request: Request) -> Request:
    """With each reply that the client has taken apart put together again, so that the log knows it."""

    def answer(call: Call, result: Message) -> Message:
        moved = request.dialect.result(call, result.text, result.failed)
        services.log.fingerprint([moved])
        return moved

    messages = join_replies(conversation, request.messages, services.log.store.keyed_hash)
    return replace(request, messages=as_logged(conversation, messages, request.toolset.by_name, answer))


def sends_all(services: Services, options: Options) -> bool:
    return options.coding_client or services.settings.context.history == "whole"


def resume(services: Services, body: Any, dialect: str | None, options: Options, id: str | None) -> Prepared | None:
    """The call that any replica prepared for this request: the one named, or else the newest that awaits its answer."""
    request, conversation = _opened(services, body, dialect, options)
    with services.log.reading(conversation):
        asked = request_id(request.messages)
        for call in services.calls.recent(conversation, id):
            basis, is_open = call.basis, call.report.status is None and call.report.is_billed
            if basis.asked == asked and (id or is_open) and (basis.head or 0) < len(conversation.entries):
                head = None if basis.head is None else conversation.entries[basis.head]
                loaded = _load(services, conversation, request, options, Intake(head, continues=basis.continues))
                return Prepared(loaded, _unplanned(loaded.inputs), request.body, False, call, conversation.generation)
        standing = _standing(services, conversation, request, options)
        beside = _load(services, conversation, request, options, standing) if standing.is_side else None
    return _unrecorded(services, beside) if beside else None


def _opened(services: Services, body: Any, dialect: str | None, options: Options) -> tuple[Request, Conversation]:
    request = services.decoder.decode(body, dialect, options.session)
    services.log.fingerprint(request.messages)
    owner = ConversationOwner(services.tenant, options.user, options.session)
    if options.session is None:
        return request, services.log.of_request(owner, request.messages, options.scope)
    return request, services.log.of_session(owner)


def run(
    services: Services, conversation: Conversation, request: Request, options: Options, intake: Callable[[], Intake]
) -> Prepared:
    """Load, retrieve, plan and commit. Nothing is locked while a source is asked."""
    services = replace(services, knowledge=services.knowledge.for_one_call())
    if not options.fallback:
        services.knowledge.rulebook(options.scope, options.now)  # it may have to load the documents

    def load() -> Loaded:
        taken = intake()
        take_back(services, conversation, taken.abandoned)  # at once, or this very call would recall them
        loaded = _load(services, conversation, request, options, taken)
        is_a_turn = not (taken.hidden_round or taken.is_side)
        if is_a_turn and conversation.taken_over(loaded.inputs.at) and _would_answer(request, options):
            _log_unanswered(services, loaded)
            return replace(loaded, is_taken_over=True)
        return loaded

    loaded = services.log.change(conversation, load)
    if loaded.intake.stays_out or loaded.is_taken_over:
        return _unrecorded(services, loaded)

    sources = Sources(services, loaded.inputs, loaded.left_out, loaded.case)
    planned = _planned(loaded, sources.fetch)

    def commit() -> Prepared | Loaded:
        if loaded.is_current:
            return _commit(services, planned)
        again = load()  # another call, or an erasure, was faster
        if again.intake.stays_out or again.is_taken_over:
            return again
        if loaded.generation not in (None, again.generation):
            sources.forget_retrieval()
        return _commit(services, _planned(again, sources.replay))

    prepared = services.log.change(conversation, commit, was_just_read=lambda: loaded.is_current)
    return _unrecorded(services, prepared) if isinstance(prepared, Loaded) else prepared


def _would_answer(request: Request, options: Options) -> bool:
    return not (options.shadow or options.fallback) and takeover.begins_turn(request)


def _log_unanswered(services: Services, loaded: Loaded) -> None:
    conversation, intake = loaded.conversation, loaded.intake
    if not intake.new or intake.prompt_sample is None:
        return
    for entry in intake.new:
        conversation.attach(entry)
    for entry in takewhile(lambda entry: entry.message.role == "user", reversed(intake.new)):
        entry.form.is_aside = True
    conversation.move_head(intake.new[-1], intake.prompt_sample)
    with saving(services, conversation, loaded.inputs, intake.new, is_active=True):
        pass


@contextmanager
def saving(
    services: Services,
    conversation: Conversation,
    inputs: CallInput,
    said: Sequence[Entry],
    call: Prepared | None = None,
    *,
    is_active: bool = False,
) -> Iterator[sa.Connection]:
    """Write the conversation. What was `said` joins the case in the same rows, and its jobs in the same commit."""
    keeper, case = services.keeper, call.loaded.case if call else None
    note_drawn(conversation, inputs, said)
    new = casework.open_case(keeper, conversation, inputs, said)

    def link(connection: sa.Connection) -> dict[int, dict[str, Any]]:
        links = casework.feed(keeper, connection, conversation, inputs, new, case.file if case else None)
        if subject := casework.subject_of(keeper, conversation):
            recorded = [conversation.entries[number].id for number in links]
            recalled = _recalled(call.plan) if call and case else []
            add_all_to_audit(keeper.store, subject, {("record", "user"): recorded, ("recall", "context"): recalled})
        return links

    with keeper.store.write():
        if not inputs.options.shadow:
            takeover.follow_agent(keeper, conversation, said, inputs.at)
        with services.log.saving(conversation, inputs.at if call or is_active else None, link) as connection:
            yield connection


def _recalled(plan: Plan) -> list[str]:
    """The ids of the notes and turns that this call brings into view."""
    return [*(plan.view.epoch.notes_shown if plan.cause else ()), *plan.retrieval.recalled]


def take_back(services: Services, conversation: Conversation, ids: Sequence[str]) -> None:
    """What has left the conversation must not come back through the case."""
    if ids and (subject := casework.subject_of(services.keeper, conversation)):
        services.keeper.take_back(subject, ids)


def _load(services: Services, conversation: Conversation, request: Request, options: Options, intake: Intake) -> Loaded:
    path, profile = conversation.path_to(intake.head), profile_of(request.model, services.settings.profiles)
    warm = services.warm.of(conversation, path)
    if intake.forms:
        path = [entry.draft(intake.forms[entry.number]) if entry.number in intake.forms else entry for entry in path]
    keeper, subject = services.keeper, casework.subject_of(services.keeper, conversation)
    is_side_call = options.coding_client and not request.toolset.tools
    is_apart = is_side_call or casework.is_strangers(conversation, path)
    view = keeper.views.of(subject) if subject and not is_apart else None
    summarised = coding.summarised(conversation, path) if options.coding_client else ()
    case = casework.CaseForCall(keeper, view, conversation.id, path, options, summarised) if view else None
    inputs = CallInput(
        id=secrets.token_hex(12),
        request=request,
        options=options,
        settings=services.settings,
        profile=profile,
        fixed=services.fixed.of(request, options.serve_tools),
        path=path,
        previous=services.calls.epoch_of(conversation, path),
        ratio=conversation.state.token_ratios.get(request.model, profile.token_ratio),
        digester=services.digester,
        cache=warm.plans,
        skills=frozenset(skill.name for skill in services.project.skills()),
        notices=tuple(services.project.problems),
        case=case.as_input() if case else None,
        has_model=casework.has_model(keeper, options),
        pending=conversation.state.pending,
        drawn=tuple(dict.fromkeys([*(view.file.state.drawn if view else ()), *conversation.state.drawn])),
        thinking_from=intake.thinking_from,
    )
    inputs = _with_rules(services, inputs)
    if not options.shadow:
        inputs = apply_limit(inputs, conversation.state.limits.get(request.model))
    state = conversation.entries, conversation.generation, conversation.version
    return Loaded(conversation, intake, inputs, warm.left_out, view, *state)


def _with_rules(services: Services, inputs: CallInput) -> CallInput:
    options = inputs.options
    if options.fallback or inputs.is_side_call or not (book := services.knowledge.rulebook(options.scope, options.now)):
        return inputs
    fixed = services.fixed.of(inputs.request, options.serve_tools, book.listed(inputs.serves_tools))
    return replace(inputs, fixed=fixed, has_rules=True)


def _unplanned(inputs: CallInput) -> Plan:
    return Plan(inputs, inputs.view(inputs.previous), [], [])


def _planned(loaded: Loaded, fetch: Callable[[Any], Any]) -> Prepared:
    inputs = loaded.inputs
    plan = _unplanned(inputs) if inputs.options.fallback else drive(decide(inputs), fetch)
    record = describe(plan, loaded.conversation.id, loaded.intake.hidden_round, loaded.intake.continues)
    if inputs.options.fallback:
        return Prepared(loaded, plan, inputs.request.body, False, record)
    if record.report.over_budget and inputs.is_strict:
        raise BudgetError(record.report.tokens_after, plan.inputs.stated_budget, _remedy(record.report))
    body, changed = encode(plan)
    record.basis = replace(record.basis, version=loaded.version, is_unchanged=not changed)
    return Prepared(loaded, plan, body, changed, record)


def _commit(services: Services, prepared: Prepared) -> Prepared:
    """The new messages, their forms, the epoch, the report and the jobs: all of them, or none."""
    conversation, intake, plan = prepared.loaded.conversation, prepared.loaded.intake, prepared.plan
    for entry in intake.new:
        conversation.attach(entry)
    for number, form in {**intake.forms, **plan.forms}.items():
        conversation.reform(conversation.entries[number], form)
    if intake.head and intake.continues and intake.head.message.role in ("user", "tool"):
        amend(conversation, conversation.entries[intake.head.number], awaits_reply=True)
    if intake.head and intake.prompt_sample is not None:
        conversation.move_head(intake.head, intake.prompt_sample, intake.answered)
    state = conversation.state
    state.agents = intake.agents or state.agents
    state.is_delegated |= intake.is_delegated
    state.is_composed |= intake.is_composed
    if not plan.inputs.options.fallback:
        conversation.state.pending, conversation.is_untouched = None, not prepared.changed
    with saving(services, conversation, plan.inputs, [*intake.restored, *intake.new], prepared) as connection:
        if plan.cause:
            services.calls.save_epoch(connection, conversation, plan.view.epoch)
        kept = keeping.kept(
            services, connection, conversation, plan.inputs, prepared.body if prepared.changed else None
        )
        services.calls.save_call(connection, conversation, prepared.record, plan.inputs.fixed, kept)
        if plan.retrieval.unanswered and (asked := plan.inputs.question):
            UnansweredList(services.log.store, services.tenant).add(connection, conversation.id, asked.number, asked.at)
    return replace(prepared, generation=conversation.generation)


def _unrecorded(services: Services, found: Loaded) -> Prepared:
    """A side call, or a question that was erased. It is answered, unless by a person, and stays out of the store."""
    if found.is_taken_over:
        raise TakenOverError
    return _forwarded(services, found) if found.intake.is_side else _withheld(services, found)


def _forwarded(services: Services, found: Loaded) -> Prepared:
    request, options, owner = found.inputs.request, found.inputs.options, found.conversation.owner
    services.eraser.loaded.refresh(owner)
    body = fallback(services, request.body, request.dialect.name, owner, options.budget, is_speech=False)
    prepared = _planned(_alone(services, request, replace(options, fallback="side")), lambda _: None)
    return replace(prepared, body=body, changed=body is not request.body)


def _withheld(services: Services, erased: Loaded) -> Prepared:
    request = replace(erased.inputs.request, messages=erased.intake.withheld)
    loaded = _alone(services, request, erased.inputs.options)
    notice = reason("request_repeats_erased")
    inputs = replace(loaded.inputs, notices=(notice, *loaded.inputs.notices))
    prepared = _planned(replace(loaded, inputs=inputs), Sources(services, inputs, loaded.left_out, None).fetch)
    return prepared if prepared.changed else replace(prepared, body=request.encode(request.messages), changed=True)


def _alone(services: Services, request: Request, options: Options) -> Loaded:
    """In a conversation of its own, which is never stored."""
    conversation = Conversation(secrets.token_hex(16), ConversationOwner(services.tenant), 1)
    intake = take_in(conversation, request, services.eraser, whole=True, at=options.now.timestamp())
    return _load(services, conversation, request, replace(options, user=None, serve_tools=False), intake)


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
