"""Remembering which passages the agent's replies took their figures from."""

from collections.abc import Iterator, Sequence

from cerne.log.entries import Conversation, Entry
from cerne.log.offers import Offer
from cerne.plan.input import CallInput

MAX_KEPT = 100


def note_drawn(conversation: Conversation, inputs: CallInput, said: Sequence[Entry]) -> None:
    replies = [entry for entry in said if entry.message.role == "assistant" and entry.message.text]
    if not (replies and (offers := [each for each in _offers(conversation, inputs) if each.category == "knowledge"])):
        return
    from cerne.knowledge.figures import drawn_on

    new = drawn_on("\n".join(entry.message.text for entry in replies), offers)
    conversation.state.drawn = with_newest(conversation.state.drawn, new)


def with_newest(kept: Sequence[str], new: Sequence[str]) -> list[str]:
    return [*(key for key in kept if key not in new), *dict.fromkeys(new)][-MAX_KEPT:]


def _offers(conversation: Conversation, inputs: CallInput) -> Iterator[Offer]:
    """Those that the model had in view, with what it searched for itself."""
    epoch = conversation.epoch or inputs.previous
    yield from epoch.offers
    for entry in conversation.entries[epoch.start :]:
        yield from entry.form.offers
