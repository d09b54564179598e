"""What outlives every digest, whole and in its own role: all that Cerne cannot prove to be plain history."""

from cerne.dialects.base import Dialect
from cerne.log.entries import Entry


def lasting_in(path: list[Entry], dialect: Dialect) -> set[int]:
    """Their positions. Of a system message that is repeated word for word, the newest is enough."""
    found = [entry for entry in path if entry.message.is_lasting and not (entry.is_out or entry.hidden)]
    newest = {entry.message.body: entry.position for entry in found if entry.message.role == "system"}
    others = [entry for entry in found if entry.message.role != "system"]
    positions = {*newest.values(), *(entry.position for entry in others)}
    hides_calls = any(dialect.hides_calls(entry.message) for entry in others)
    if hides_calls or any(entry.is_tool_traffic for entry in others):
        for step in _steps(path):
            is_unexplained = hides_calls and not step[0].message.calls
            if is_unexplained or any(entry.position in positions for entry in step):
                positions.update(entry.position for entry in step)
    return positions


def _steps(path: list[Entry]) -> list[list[Entry]]:
    """Each reply that calls, with its results. A result without a known call is a step by itself."""
    steps: list[list[Entry]] = []
    by_call: dict[str | None, list[Entry]] = {}
    for entry in path:
        if entry.message.calls:
            steps.append([entry])
            by_call |= {call.id: steps[-1] for call in entry.message.calls}
        elif entry.message.answers in by_call:
            by_call[entry.message.answers].append(entry)
        elif entry.message.role == "tool":
            steps.append([entry])
    return steps
