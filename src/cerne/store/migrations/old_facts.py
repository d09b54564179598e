"""How formats 0003 to 0006 turned statements into facts. Frozen: an upgrade must find what those releases showed.

Statements are replayed by the time of their events. One that repeats a current value confirms it. One that
contradicts a value ends it, unless that value has the higher authority.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from cerne.text.folding import fold

RANK = {"inferred": 0, "user": 1, "operator": 2}


@dataclass(frozen=True, slots=True)
class Statement:
    id: str
    kind: str
    """A "blank" is what erasure and expiry left: it says nothing, but what it had replaced stays replaced."""
    attribute: str
    value: str
    text: str
    quote: str
    single: bool
    authority: str
    origin: str
    """With a "release", the operator left a value as it was, and let the user change it."""
    speaker: str
    source: str | None
    at: float
    position: float
    stored_at: float


def _same(value: str) -> str:
    """What two spellings of one value share."""
    folded = fold(value).rstrip(".!")
    return "".join(letter for letter in folded if letter.isalnum() or letter in "+#@") or folded


@dataclass(slots=True)
class OldFact:
    """A fact, with the statements that support it."""

    statements: list[Statement]
    """The first is the one that opened it."""
    speaker: str
    authority: str
    status: str = "current"
    ended_by: Statement | None = None
    successor: "OldFact | None" = None
    is_released: bool = False

    @property
    def rank(self) -> int:
        """What it takes to end it."""
        return RANK["user" if self.is_released else self.authority]

    @property
    def id(self) -> str:
        """That of the first statement stored, which an older one arriving late does not change."""
        return min(self.statements, key=lambda statement: statement.stored_at).id


@dataclass(slots=True)
class _Slot:
    """One attribute of one person."""

    speaker: str
    versions: list[OldFact] = field(default_factory=list)
    current: dict[str, OldFact] = field(default_factory=dict)
    hints: dict[str, Statement] = field(default_factory=dict)
    struck: set[str] = field(default_factory=set)
    """Values that the operator withdrew, which only the operator can bring back."""
    unheeded: list[Statement] = field(default_factory=list)
    """What the user has said against the operator's value. It counts once that is released."""

    def apply(self, statement: Statement) -> None:
        value = _same(statement.value)
        if statement.origin == "release" and statement.kind != "blank":
            self._release(value, statement)
            return
        self._note(value, statement)
        if statement.kind == "retraction":
            self._end([value] if value else list(self.current), statement, "withdrawn")
            if statement.authority == "operator":
                self.struck.add(value)
        elif statement.kind == "blank":
            self._end(list(self.current) if statement.single else [], statement, "replaced")
        elif known := self.current.get(value):
            known.statements.append(statement)
            known.authority = max(known.authority, statement.authority, key=RANK.__getitem__)
            known.is_released &= statement.authority != "operator"
            self._end([other for other in self.current if statement.single and other != value], statement, "replaced")
        elif support := self._support(value, statement):
            self._open(value, OldFact(support, self.speaker, statement.authority), statement)

    def _note(self, value: str, statement: Statement) -> None:
        pinned = {held for held, version in self.current.items() if version.rank > RANK["user"]}
        if statement.kind == "retraction":
            is_against = value in pinned or (bool(pinned) and not value)
        else:
            is_against = statement.kind != "blank" and statement.single and bool(pinned - {value})
        if is_against and statement.authority == "user":
            self.unheeded.append(statement)
        elif statement.authority != "inferred":  # a person has since had the last word
            self.unheeded = [each for each in self.unheeded if not statement.single and _same(each.value) != value]

    def _release(self, value: str, statement: Statement) -> None:
        if known := self.current.get(value):
            known.statements.append(statement)
            known.is_released = True
            unheeded, self.unheeded = self.unheeded, []
            self.versions = [version for version in self.versions if version.statements[0] not in unheeded]
            for each in unheeded:
                self.apply(each)

    def _support(self, value: str, statement: Statement) -> list[Statement]:
        """What was merely inferred from a turn counts once another turn repeats it."""
        if statement.authority != "inferred" or statement.origin == "manual":
            return [statement]
        if self.hints.setdefault(value, statement).source == statement.source:
            return []
        return [statement, self.hints.pop(value)]

    def _open(self, value: str, version: OldFact, statement: Statement) -> None:
        rivals = list(self.current) if statement.single else []
        outranked = any(self.current[rival].rank > RANK[statement.authority] for rival in rivals)
        self.versions.append(version)
        if outranked or (value in self.struck and statement.authority != "operator"):
            version.status, version.ended_by = "overruled", version.statements[0]
            return
        for ended in self._end(rivals, statement, "replaced"):
            ended.successor = version
        self.current[value] = version

    def _end(self, values: list[str], by: Statement, status: str) -> list[OldFact]:
        weaker = [v for v in values if v in self.current and self.current[v].rank <= RANK[by.authority]]
        ended = [self.current.pop(value) for value in weaker]
        for version in ended:
            version.status, version.ended_by = status, by
        return ended


def replay(statements: Iterable[Statement]) -> list[OldFact]:
    """Every version of every fact, the oldest first."""
    ordered = sorted(statements, key=_when)
    shared = len({each.speaker for each in ordered} - {""}) > 1  # a group, whose members do not contradict each other
    by_slot = defaultdict(list)
    for statement in ordered:
        by_slot[statement.speaker if shared else "", statement.attribute].append(statement)
    versions = []
    for (speaker, _), said in by_slot.items():
        slot = _Slot(speaker)
        for statement in said:
            slot.apply(statement)
        versions += slot.versions
    return sorted(versions, key=lambda version: _when(version.statements[0]))


def _when(statement: Statement) -> tuple[float, float, str]:
    return statement.at, statement.position, statement.id
