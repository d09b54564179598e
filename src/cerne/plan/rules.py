"""When the rules are asked for, and what the conversation's path says of the matter in hand."""

from itertools import takewhile

from cerne.log.entries import Entry
from cerne.log.offers import LOADED_RULE, RULE_LIFE, Matter, Retrieval
from cerne.plan.input import CallInput
from cerne.plan.questions import question_of
from cerne.plan.requests import FindRules, Planning
from cerne.plan.result import Plan

SPARE_SHARE = 0.5
"""Of the system prompt. To load a missed rule takes a round that reads it all again, so a long one pays for guesses."""


def with_rules(plan: Plan, found: Retrieval) -> Planning[Retrieval]:
    """For each user message, after each tool call, and when an epoch has cleared them. They take their room first."""
    inputs, question = plan.inputs, plan.inputs.question
    if not (inputs.has_rules and question):
        return found
    called = tuple(call.name for entry in inputs.path[question.position :] for call in entry.message.calls)
    is_new = not question.form.has_retrieved
    if not (is_new or plan.cause or (called and plan.fresh)):
        return found
    before = question.parent.message if question.parent else None
    matter = Matter(
        held=_held(inputs, question),
        is_new=is_new,
        reply=before.text if before and before.role == "assistant" else "",
        called=called,
        intent=found.intent or question.form.intent,
        can_load=inputs.serves_tools,
        spare_tokens=int(SPARE_SHARE * inputs.request.system_tokens),
    )
    in_view = frozenset(offer.key for offer in (*plan.view.offers, *found.offers))
    rules: Retrieval = yield FindRules(question_of(inputs, in_view), matter)
    rules.add(found)
    rules.unanswered &= RULE_LIFE not in (rules.rules or {}).values()
    return rules


def _held(inputs: CallInput, question: Entry) -> dict[str, int] | None:
    """What the last call held, with what the model has loaded since. None if the last message was never read."""
    earlier = next((entry for entry in inputs.turns() if entry is not question), question)
    loaded: dict[str, int] = {}
    for entry in takewhile(lambda entry: entry.position >= earlier.position, reversed(inputs.path)):
        names = (name for name in entry.form.skills if name.startswith(LOADED_RULE))
        loaded |= {name.removeprefix(LOADED_RULE): RULE_LIFE for name in names}
        if entry.form.rules is not None:
            return entry.form.rules | loaded
    return loaded or None
