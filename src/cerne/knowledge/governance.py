"""Which version is in force, and where it applies. Pure."""

import hashlib
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from cerne.knowledge.chunks import Passage
from cerne.knowledge.drafts import Details, canonical
from cerne.knowledge.records import Conditions, Status
from cerne.lang.reasons import reason
from cerne.text.folding import fold

NUMBERED = re.compile(r"v?\d{1,12}(?:[.,-]\d{1,12})*", re.IGNORECASE)


@dataclass(frozen=True, slots=True, eq=False)
class Version:
    key: str
    id: str
    number: int
    version: str
    details: Details
    valid_from: float | None
    valid_until: float | None
    added_at: float
    withdrawn_at: float | None
    passages: tuple[Passage, ...] = ()

    @property
    def rank(self) -> tuple[int, int]:
        """Between conflicting rules the higher wins: priority, then the narrower scope."""
        scope = self.details.scope
        return self.details.priority, len(scope) + 100 * ("customer" in scope)

    @property
    def is_rule(self) -> bool:
        return bool(self.details.condition)

    @property
    def label(self) -> str:
        return reason("rule_version" if self.is_rule else "document_version", id=self.id, version=self.version)


class Ordered(Protocol):
    """What decides which version of a document is the newest."""

    @property
    def number(self) -> int: ...

    @property
    def version(self) -> str: ...

    @property
    def valid_from(self) -> float | None: ...

    @property
    def added_at(self) -> float: ...


V = TypeVar("V", bound=Ordered)


def newest(versions: Sequence[V]) -> V:
    """The highest numbered, or else the last added. Among the dated ones at the top, the one that starts last.

    One that was still waiting for its date when that was added comes after it: a correction cancels no rise.
    """
    ordered = sorted(versions, key=lambda each: each.number, reverse=True)
    if all(NUMBERED.fullmatch(each.version) for each in ordered):
        ordered.sort(key=lambda each: [int(part) for part in re.findall(r"\d+", each.version)], reverse=True)
    top = ordered[0]
    for each in ordered:
        if each.valid_from is None or top.valid_from is None:
            break
        if each.valid_from > top.valid_from:
            top = each
    waiting = [each for each in ordered if (each.valid_from or 0) > max(top.added_at, top.valid_from or 0)]
    return max(waiting, key=lambda each: each.valid_from or 0, default=top)


def statuses(versions: Sequence[Version], at: float, *, looking_back: bool = False) -> dict[Version, Status]:
    """For the versions of one id. When the newest expires, an older one does not come back.

    Looking back, a version with no start date began when it was added, and a withdrawn one held until it was withdrawn.
    Otherwise those times, which come from the real clock, are not compared with `at`, which may not.
    """
    found: dict[Version, Status] = {}
    started = []
    for each in versions:
        start = each.added_at if looking_back and each.valid_from is None and each.number > 1 else each.valid_from
        if each.withdrawn_at is not None and not (looking_back and at < each.withdrawn_at):
            found[each] = "withdrawn"
        elif start is not None and at < start:
            found[each] = "scheduled"
        else:
            started.append(each)
    if not started:
        return found
    top = started[0] if len(started) == 1 else newest(started)
    for each in versions:
        is_cancelled = (each.valid_from or 0) > (each.withdrawn_at or math.inf)
        if each not in found or (found[each] == "withdrawn" and each.number < top.number and not is_cancelled):
            found[each] = "replaced"
    found[top] = "expired" if top.valid_until is not None and at > top.valid_until else "in_force"
    return found


def comparable(name: str, value: str) -> str:
    """A customer's id is exact. Other values match whatever their case and accents."""
    return value if name == "customer" else fold(value)


def situation(scope: Mapping[str, object]) -> dict[str, str]:
    """The caller's scope, ready for comparing."""
    named = {canonical(name): str(value) for name, value in scope.items() if value is not None}
    return {name: comparable(name, value) for name, value in named.items()}


def unmet(conditions: Conditions, here: Mapping[str, str]) -> list[str]:
    return [name for name, values in conditions.items() if here.get(name) not in [comparable(name, v) for v in values]]


def short_hash(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(errors="surrogatepass"), digest_size=8).hexdigest()
