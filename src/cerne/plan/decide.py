"""Deciding one call's context. `decide` is the whole of it, and the rest of this file is its steps."""

from dataclasses import replace

from cerne.lang.reasons import reason
from cerne.log.entries import Entry, Sent
from cerne.log.offers import Change, Offer, Rejection, Retrieval
from cerne.plan.account import Quote, is_worth_it
from cerne.plan.causes import Cause, history_cause, is_optional
from cerne.plan.encode import unbound_before
from cerne.plan.input import CallInput
from cerne.plan.prune import RESTORED, prune_new, restored, unsent
from cerne.plan.questions import changes_in, retrieval_for, skill_named
from cerne.plan.rebuild import news, rebuild
from cerne.plan.requests import Planning
from cerne.plan.result import Plan
from cerne.plan.rules import with_rules
from cerne.plan.tools import lacks_tools, select_tools, selection_tokens
from cerne.plan.view import size_of
from cerne.plan.whole import is_compaction, whole_story


def decide(inputs: CallInput) -> Planning[Plan]:
    plan = _with_new_messages(inputs)
    if is_compaction(plan.inputs):
        return _marked_as_sent(replace(plan, view=whole_story(plan.inputs), cause=Cause.COMPACTION))
    changes = yield from changes_in(plan.inputs, plan.view)

    cause = yield from _cause(plan, changes)
    begun = yield from _begin_epoch(plan, cause)
    if is_optional(begun.cause, plan.inputs) and not is_worth_it(plan.quote, begun.quote):
        cause = yield from _tools_cause(plan)
        begun = yield from _begin_epoch(plan, cause)
    plan = begun
    plan = yield from _retrieve(plan, changes)

    if late := (yield from _late_cause(plan)):
        plan = yield from _begin_epoch(plan, late if late is Cause.BUDGET else cause or late)
        plan = yield from _retrieve(plan, changes)

    plan = _without_voided_thinking(_attach(plan, _fitting_offers(plan), changes))
    return _marked_as_sent(plan)


def _with_new_messages(inputs: CallInput) -> Plan:
    """The previous epoch's view, with what is new pruned. From here on, only drafts of entries are changed."""
    path, new = list(inputs.path), unsent(inputs.path)
    changing = {entry.position for entry in (*new, *path[-1:], inputs.question) if entry}
    for position in changing:
        path[position] = path[position].draft()
    inputs, fresh = replace(inputs, path=path), [path[entry.position] for entry in new]
    prune_new(inputs, fresh)
    return Plan(inputs, inputs.view(inputs.previous), [path[position] for position in changing], fresh)


def _cause(plan: Plan, changes: list[Change]) -> Planning[Cause | None]:
    """Must an epoch begin?"""
    if pending := plan.inputs.pending:
        return Cause.ERASURE if pending == "erasure" else Cause.ASKED
    if any(change.correction is None for change in changes):
        return Cause.WITHDRAWN
    cause = history_cause(plan.inputs, plan.view, plan.fresh)
    if plan.free < 0 and cause is not Cause.SCHEDULE:
        return Cause.BUDGET
    return cause or (yield from _tools_cause(plan))


def _tools_cause(plan: Plan) -> Planning[Cause | None]:
    return Cause.TOOLS if (yield from lacks_tools(plan.inputs, plan.view.epoch.tools, ())) else None


def _late_cause(plan: Plan) -> Planning[Cause | None]:
    """What only shows once the sources have answered."""
    offers, tools, is_new = plan.retrieval.offers, plan.retrieval.tools, plan.anchor is plan.inputs.question
    wanted = [offer for offer in offers if is_new or offer.need == "required" or offer.key.startswith(RESTORED)]
    if wanted and sum(map(size_of, wanted)) > plan.free:
        return Cause.BUDGET
    if tools and (yield from lacks_tools(plan.inputs, plan.view.epoch.tools, tools)):
        return Cause.TOOLS
    return Cause.WITHDRAWN if offers and plan.cause is None and plan.anchor is None else None


def _begin_epoch(plan: Plan, cause: Cause | None) -> Planning[Plan]:
    """With room for what was retrieved. An epoch that would change nothing does not begin."""
    inputs = plan.inputs
    if cause is None or inputs.request.remote:
        return plan
    tools = yield from select_tools(inputs, plan.retrieval.tools)
    old, new = inputs.view(inputs.previous), rebuild(inputs, cause, tools, sum(map(size_of, plan.retrieval.offers)))
    has_old_offers = any(each.offers and each.entry is not inputs.question for each in old.shown)
    overflows = bool(old.offers) and old.total + selection_tokens(inputs, old.epoch.tools) > inputs.room
    is_needed = has_old_offers or overflows or cause in (Cause.ERASURE, Cause.WITHDRAWN, Cause.CASE_CHANGED)
    if is_needed or not old.epoch.edits_like(new.epoch):
        return replace(plan, view=new, cause=cause)
    return replace(plan, view=old, cause=None)


def _retrieve(plan: Plan, changes: list[Change]) -> Planning[Plan]:
    """Once for each user message, and again when an epoch has cleared what was retrieved before."""
    inputs, view, question = plan.inputs, plan.view, plan.inputs.question
    corrections = {change.correction.key: change.correction for change in changes if change.correction}
    offers = [replace(offer, need="required") for offer in corrections.values()]
    if plan.cause or plan.fresh:
        offers += restored(inputs, view, view.epoch.cut if plan.cause else plan.fresh[0].position)
    if question is None or (question.form.has_retrieved and not plan.cause) or inputs.is_side_call:
        return replace(plan, retrieval=(yield from with_rules(plan, Retrieval(offers))))
    question.form.skills = skill_named(inputs, question) or question.form.skills
    offers += filter(None, [news(inputs, view)])
    looked_up = _looked_up(inputs, question, changes) if plan.cause else []
    offers += looked_up
    found: Retrieval = yield retrieval_for(inputs, view, question, {*corrections, *(each.key for each in looked_up)})
    found = replace(found, offers=[*offers, *found.offers], rejected=list(found.rejected))
    return replace(plan, retrieval=(yield from with_rules(plan, found)))


def _looked_up(inputs: CallInput, question: Entry, changes: list[Change]) -> list[Offer]:
    """The passages that the model searched for in this turn, which a new epoch must not clear."""
    results = [entry for entry in inputs.path[question.position :] if entry.hidden]
    seen = {each.key for each in inputs.view(inputs.previous).offers}.difference(change.key for change in changes)
    seen.difference_update(key for entry in inputs.path[question.position :] for key in entry.form.corrected)
    notes = (note for entry in results for note in entry.form.offers if note.category == "knowledge")
    return list({note.key: note for note in notes if note.key in seen}.values())


def _fitting_offers(plan: Plan) -> list[Offer]:
    """Required ones stay even past the budget, where the caller is told. The best of the rest fill the room."""
    offers, kept = plan.retrieval.offers, []
    room = plan.free - sum(size_of(offer) for offer in offers if offer.need == "required")
    recalled = 0
    for offer in offers:
        size = size_of(offer) if _is_charged(plan, offer) else 0
        if size and not Quote(plan.inputs, plan.view, recalled + size).is_affordable:
            plan.retrieval.rejected.append(Rejection(offer.category, offer.label, reason("not_yet_saved")))
        elif offer.need == "required" or size_of(offer) <= room:
            recalled += size
            kept.append(offer)
            room -= 0 if offer.need == "required" else size_of(offer)
        else:
            plan.retrieval.rejected.append(Rejection(offer.category, offer.label, reason("no_room_left")))
    return kept


def _is_charged(plan: Plan, offer: Offer) -> bool:
    """Whether it only recalls this conversation. A result that the model has just asked for again is not recall."""
    is_own = offer.category == "messages" or (offer.category == "memory" and not plan.inputs.knows_more)
    return is_own and offer.need != "required" and not offer.key.startswith(RESTORED)


def _attach(plan: Plan, offers: list[Offer], changes: list[Change]) -> Plan:
    """A new epoch holds them beside the question. Otherwise they join a message that was not sent yet."""
    inputs, epoch, question = plan.inputs, plan.view.epoch, plan.inputs.question
    if question and not question.form.has_retrieved:
        question.form.has_retrieved, question.form.intent = True, plan.retrieval.intent
        question.form.scope = dict(inputs.options.scope) if plan.retrieval.unanswered else {}
    if plan.retrieval.rules is not None:
        inputs.path[-1].form.rules = plan.retrieval.rules
    if offers and plan.cause and question:
        return replace(plan, view=inputs.view(epoch.changed(offers=tuple(offers), offers_at=question.position)))
    if offers and plan.anchor:
        plan.anchor.form.offers += offers
        plan.anchor.form.corrected += [change.key for change in changes]
        return replace(plan, view=inputs.view(epoch))
    return plan


def _without_voided_thinking(plan: Plan) -> Plan:
    start = max(plan.inputs.thinking_from, unbound_before(plan.inputs, plan.view, plan.fresh))
    if start <= plan.view.epoch.bare:
        return plan
    # Named after this call, since two branches may each lose their thinking under the same epoch.
    epoch = replace(plan.view.epoch, id=f"{plan.inputs.id}.bare", bare=start)
    return replace(plan, view=plan.inputs.view(epoch), cause=plan.cause or Cause.THINKING)


def _marked_as_sent(plan: Plan) -> Plan:
    inputs, last = plan.inputs, plan.inputs.last_call
    for head in inputs.path[-1:]:
        calls = last.calls + 1 if last else 1
        head.form.sent = Sent(inputs.at, inputs.fixed.id, plan.tokens, calls, inputs.clock, plan.quote.account())
        head.form.epoch = plan.view.epoch.id if plan.cause else head.form.epoch
    return plan
