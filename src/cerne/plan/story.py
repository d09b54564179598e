"""A path as a story: each message with its time, and each result with its call."""

from collections.abc import Sequence

from cerne.log.entries import Entry
from cerne.log.messages import Message
from cerne.tools.use.reads import Rules
from cerne.tools.use.records import ToolUse, with_calls


def times_of(entries: Sequence[Entry]) -> list[float | None]:
    """None where nobody saw it sent: the log's own time is no guide for a history that came all at once."""
    times: list[float | None] = []
    is_live = True
    for entry in reversed(entries):
        if entry.message.role == "assistant":
            call = entry.parent.form.sent if entry.parent else None
            is_live = call is not None
            times.append(call.at if call else None)
        else:
            times.append(entry.at if is_live else None)
    return times[::-1]


def said_from(path: Sequence[Entry], start: int, rules: Rules) -> list[tuple[Entry, Message | ToolUse]]:
    """The client's messages from `start` on, with each result as the record of its call."""
    first = next((at for at in range(min(start, len(path)) - 1, -1, -1) if path[at].message.role == "assistant"), 0)
    pairs = zip(path[first:], with_calls((entry.message for entry in path[first:]), rules), strict=True)
    return [(e, said) for e, said in pairs if e.position >= start and not (e.hidden or e.is_out)]
