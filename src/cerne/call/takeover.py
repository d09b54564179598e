"""A person in the agent's place. It is a state of the conversation, which every call reads anyway."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from cerne.call.services import Services
from cerne.case.keeper import Keeper
from cerne.dialects.request import Request
from cerne.log.entries import RUNNING_SESSION, Conversation, ConversationOwner, Entry, TakenOver
from cerne.text.wire import Json
from cerne.tools.use.reads import has_failed


def begin(keeper: Keeper, conversation: Conversation, at: float, by: str = "", minutes: float | None = None) -> None:
    """Inside the transaction that saves the conversation. Taking over again only changes the name and the lapse."""
    held = conversation.taken_over(at)
    minutes = minutes or (held and held.minutes) or keeper.settings.case.takeover_minutes
    conversation.state.takeover = TakenOver(held.since if held else at, at, by or (held.by if held else ""), minutes)
    if not held:
        keeper.webhooks.after_takeover(conversation, at)


def begins_turn(request: Request) -> bool:
    """A turn that is under way may end, so that an agent can say that it has handed off."""
    return bool(request.messages) and request.messages[-1].role != "tool"


def would_interrupt(services: Services, body: Json, dialect: str | None, owner: ConversationOwner) -> bool:
    """Whether a reply would go over a person's head, by what this process last saw. It uses no store."""
    is_held = services.log.was_taken_over(replace(owner, session=owner.session or RUNNING_SESSION), time.time())
    return is_held and begins_turn(services.decoder.decode(body, dialect))


def follow_agent(keeper: Keeper, conversation: Conversation, said: Sequence[Entry], at: float) -> None:
    """The agent hands off by calling one of the tools named for that. If the tool fails, nobody is coming."""
    if not (tools := keeper.settings.case.handoff_tools):
        return
    in_hand = list(takewhile(lambda entry: entry.message.role != "user", reversed(said)))
    for entry in reversed(in_hand):
        if any(call.name in tools for call in entry.message.calls):
            begin(keeper, conversation, at)
        elif entry.message.role == "tool" and has_failed(entry.message):
            calls = {call.id for message in entry.recent() for call in message.calls if call.name in tools}
            if entry.message.answers in calls and (held := conversation.state.takeover) and not held.by:
                conversation.state.takeover = None
