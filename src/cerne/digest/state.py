"""The structured state that stands in for older turns. Each digest starts from the one before it."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

from cerne.digest.values import exact_values
from cerne.speech import fold

Kind = Literal[
    "rule", "goal", "product", "detail", "decision", "objection", "done", "answered", "step", "fact", "said",
    "commitment", "pending", "next",
]  # fmt: skip

ANOTHERS = 0.1


@dataclass(frozen=True, slots=True)
class Record:
    kind: Kind
    head: str
    """One line that stands alone."""
    position: int
    """Of the newest message that it came from."""
    lines: tuple[str, ...] = ()
    """More of the same source. Each makes sense under the head, and each may be left out."""
    count: int = 1
    reads: tuple[str, ...] = ()
    """The reads that it relies on. It goes when one of them is made again with another result."""
    value: str = ""
    """What a newer record under the same key must differ in to replace this one."""
    boost: float = 1.0
    """Scales the worth of all its lines."""
    replaced: bool = False


@dataclass(slots=True)
class OpenTurn:
    """The user's request that the agent is still working on."""

    request: str = ""
    key: str = ""
    actions: list[str] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)


@dataclass(slots=True)
class State:
    records: dict[str, Record] = field(default_factory=dict)
    weights: dict[str, tuple[float, int]] = field(default_factory=dict)
    """For each exact value: how likely it is to be needed again, as of a position."""
    shapes: list[str] = field(default_factory=list)
    """The kinds of value that the agent has lately passed to its tools."""
    position: int = 0
    """How many messages it covers."""
    portuguese: int = 0
    """Above zero, the conversation is in Portuguese."""
    asked: str = ""
    turn: OpenTurn = field(default_factory=OpenTurn)
    rules_lost: int = 0

    def of_kind(self, *kinds: Kind) -> dict[str, Record]:
        return {key: record for key, record in self.records.items() if record.kind in kinds}

    def details(self) -> dict[str, tuple[str, str]]:
        """The value and the line of each single-valued attribute."""
        keys = {key.removeprefix("detail "): record for key, record in self.of_kind("detail").items()}
        return {key: (record.value, record.head) for key, record in keys.items() if " " not in key}

    def put(self, key: str, record: Record) -> None:
        """The same key again is the same thing again: the newer wording stays, with a count."""
        earlier = self.records.pop(key, None)
        counts = earlier is not None and record.kind in ("done", "answered", "step")
        self.records[key] = replace(record, count=earlier.count + 1) if earlier and counts else record

    def outdate(self, read: str, result: str) -> None:
        """A read was made again. If its result differs, what was said on the strength of the old one goes too."""
        earlier = self.records.pop(read, None)
        if earlier is None or earlier.value != result:
            self.records = {key: record for key, record in self.records.items() if read not in record.reads}

    def overrule(self, old: str, new: str) -> None:
        """The user replaced a value. An action stays a fact of history, so it is marked; the rest goes."""
        if len(old) < 3 or fold(old) in fold(new):
            return
        mention = re.compile(rf"(?<!\w){re.escape(fold(old))}(?!\w)")

        def is_outdated(text: str) -> bool:
            plain = fold(text)
            return mention.search(plain) is not None and not (new and fold(new) in plain)

        # What was looked up or done for another id is not this user's, and is how customers get mixed up.
        is_id = bool(exact_values(old))
        for key, record in list(self.records.items()):
            if record.kind in ("rule", "detail", "step") or (record.kind == "fact" and not is_id):
                continue
            lines = tuple(line for line in record.lines if not is_outdated(line))
            if len(lines) == len(record.lines) and not is_outdated(record.head):
                continue
            if record.kind == "done":
                self.records[key] = replace(record, replaced=not is_id, boost=ANOTHERS if is_id else record.boost)
            elif record.kind == "fact":
                self.records[key] = replace(record, boost=ANOTHERS * record.boost)
            elif is_outdated(record.head):
                del self.records[key]
            else:
                self.records[key] = replace(record, lines=lines)
