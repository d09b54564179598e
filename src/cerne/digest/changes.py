"""An action that changes something makes what was known about that thing out of date."""

import re
from dataclasses import replace

from cerne.conversation.messages import Call
from cerne.digest.reads import name_words
from cerne.digest.state import Record, State
from cerne.digest.values import exact_values

SUPERSEDED_BOOST = 0.3

_FIELD = re.compile(r"(\w+)=([^,;)\n]*)")
_CALL = re.compile(r"([\w.-]+)\(([^)]*)\) → ")


def supersede(state: State, key: str, call: Call, change: Record) -> bool:
    """Mark the records about the same thing that give one of its fields another value. True if there were any."""
    now, subject = _fields(change), set(name_words(call.name)[1:])
    ids = {value for _, text in _FIELD.findall(change.head.partition(" → ")[0]) for value in exact_values(text)}
    found = False
    for other, record in state.of_kind("done", "fact").items():
        called = _CALL.search(record.head)
        if other == key or called is None or not _disagree(_fields(record), now):
            continue
        given, returned = exact_values(called[2]), exact_values(record.head[called.end() :])
        # A customer's id is in every call, so an id that was given counts only between tools about one subject.
        if ids & (returned - given) or (ids & given and not subject.isdisjoint(name_words(called[1]))):
            state.records[other] = replace(record, replaced=True, boost=min(record.boost, SUPERSEDED_BOOST))
            found = True
    return found


def _disagree(old: dict[str, str], new: dict[str, str]) -> bool:
    """A tool that is told which field to set leaves the others as they were."""
    differing = {name for name in old.keys() & new.keys() if old[name] != new[name]}
    return bool(differing) and differing.isdisjoint(("field", "campo", "key", "attribute"))


def _fields(record: Record) -> dict[str, str]:
    """Of its call and its outcome, less ids: another id is another thing, not a change."""
    text = "\n".join([record.head.replace(" → ", "\n"), *record.lines])
    return {name: value for name, value in _FIELD.findall(text) if not name.endswith("id")}
