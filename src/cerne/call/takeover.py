"""A person in the agent's place. It is a state of the conversation, which every call reads anyway."""

from collections.abc import Sequence
from itertools import takewhile

from cerne.case.keeper import Keeper
from cerne.log.entries import Conversation, Entry, TakenOver
from cerne.tools.use.reads import has_failed


def begin(keeper: Keeper, conversation: Conversation, at: float, by: str = "", minutes: float | None = None) -> None:
    """Inside the transaction that saves the conversation. Taking over again only changes the name and the lapse."""
    held = conversation.taken_over(at)
    minutes = minutes or (held and held.minutes) or keeper.settings.case.takeover_minutes
    conversation.state.takeover = TakenOver(held.since if held else at, at, by or (held.by if held else ""), minutes)
    if not held:
        keeper.webhooks.after_takeover(conversation, at)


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
