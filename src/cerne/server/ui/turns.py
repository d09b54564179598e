"""A conversation's messages by turn, and the message that led to each call."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from cerne.log.messages import Message
from cerne.log.report import Report


@dataclass(frozen=True, slots=True)
class Said:
    position: int
    turn: int
    """Each message of the user's begins one, as for the doctor."""
    at: datetime
    message: Message
    tool: str | None
    """For a result, the tool that gave it."""


def by_turn(messages: Sequence[tuple[datetime, Message]]) -> list[Said]:
    tools: dict[str | None, str] = {}
    said, turn = [], 0
    for position, (at, message) in enumerate(messages):
        turn += message.role == "user"
        tools |= {call.id: call.name for call in message.calls}
        said.append(Said(position, max(turn, 1), at, message, tools.get(message.answers)))
    return said


def prompts(said: Sequence[Said], reports: Sequence[Report]) -> dict[str, Said]:
    """The last message of each call, by report id. A retry, or a call on another branch, has none.

    A message is logged with the time of the call that brought it. Calls that share a time are lined up from the end.
    """
    brought = defaultdict(list)
    for each, following in zip(said, [*said[1:], None], strict=False):
        awaits_reply = following is None or following.message.role == "assistant" or following.at != each.at
        if each.message.role != "assistant" and awaits_reply:
            brought[each.at].append(each)
    calls = (report for report in reversed(reports) if not report.hidden_round)
    return {report.id: brought[report.at].pop() for report in calls if brought[report.at]}
