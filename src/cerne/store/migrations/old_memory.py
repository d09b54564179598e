"""The facts and case versions of formats 0003 to 0006, and of `cerne-memory/1` exports, as notes.

These rules are frozen: an upgrade must find what those releases showed. Statements are replayed by the time of their
events. One that repeats a current value confirms it. One that contradicts a value ends it, unless that value has the
higher authority.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime, timedelta
from typing import Any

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


Json = dict[str, Any]
Old = Mapping[str, Any]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_STATEMENT_FIELDS = [field.name for field in fields(Statement)]


def notes_from(statements: Sequence[Old], versions: Sequence[Old]) -> tuple[list[Json], Json]:
    """The notes' bodies, and the fields of the case's state that follow from them. `versions` has the oldest first."""
    facts = replay(Statement(*(each[name] for name in _STATEMENT_FIELDS)) for each in statements)
    if facts and not versions:
        versions = [{"number": 1, "maker": "upgrade", "made_at": _time(max(each["stored_at"] for each in statements))}]
    newest = versions[-1] if versions else {}
    notes = _entry_notes(versions)
    last_entry = max([newest.get("last_id", 0), *(_number(note["entry"]) for note in notes)])
    numbers: dict[object, int] = {}
    for fact in facts:
        first = fact.statements[0]
        slot = (fact.speaker, first.attribute) if first.single else fact.id
        number = numbers.setdefault(slot, last_entry + len(numbers) + 1)
        notes.append(_fact_note(fact, f"e{number}", newest["number"]))
    return notes, {
        "last_entry": last_entry + len(numbers),
        "language": newest.get("language", "en"),
        "versions": [_version(version) for version in versions],
        "edition": int(bool(notes)),
    }


def _version(version: Old) -> Json:
    return {name: version[name] for name in ("number", "maker", "made_at", "notices") if name in version}


def _entry_notes(versions: Sequence[Old]) -> list[Json]:
    """A note for each stretch of versions in which an entry stayed the same."""
    notes: list[Json] = []
    standing: dict[str, tuple[Old, Json]] = {}
    for version in versions:
        before, standing = standing, {}
        for entry in version.get("entries", ()):
            if entry["id"] in before and before[entry["id"]][0] == entry:
                standing[entry["id"]] = before.pop(entry["id"])
            else:
                notes.append(_entry_note(entry, version))
                standing[entry["id"]] = entry, notes[-1]
        for id, (_, ended) in before.items():
            successor = standing[id][1]["id"] if id in standing else None
            ended["fate"], ended["replaced_by"] = "replaced" if successor else "withdrawn", successor
            ended["ended_in"], ended["ended_at"] = version["number"], version.get("made_at")
    return notes


def _entry_note(entry: Old, version: Old) -> Json:
    """Its id follows from its place, so that importing an export twice gives the same notes."""
    made_at, is_operators = version.get("made_at"), entry.get("by") == "operator"
    kept = ("kind", "about", "status", "due", "sources", "at", "by", "is_doubted")
    note = {name: entry[name] for name in kept if name in entry} | {
        "id": hashlib.sha256(f"{entry['id']} {version['number']} {made_at}".encode()).hexdigest()[:12],
        "entry": entry["id"],
        "value": entry["text"],
        "attribute": "",
        "authority": "operator" if is_operators else "user",
        "is_pinned": is_operators,
        "confirmed_at": entry.get("at"),
        "added_in": version["number"],
        "fate": "current",
    }
    return {"status": "open"} | note | ({"stored_at": made_at} if made_at else {})


def _fact_note(fact: OldFact, entry: str, version: int) -> Json:
    said, first, is_current = fact.statements, fact.statements[0], fact.status == "current"
    label, value = _label_and_value(next((each for each in reversed(said) if each.authority == "operator"), first))
    return {
        "id": fact.id,
        "entry": entry,
        "kind": "rule" if any(each.kind == "instruction" for each in said) else "detail",
        "label": label,
        "value": value,
        "attribute": first.attribute,
        "about": fact.speaker,
        "is_speakers": bool(fact.speaker),
        "is_single": first.single,
        "status": "open",
        "sources": list(dict.fromkeys(each.source for each in said if each.source)),
        "quote": first.quote,
        "by": _author(said),
        "authority": fact.authority,
        "is_pinned": is_current and fact.rank == RANK["operator"],
        "at": _time(first.at),
        "confirmed_at": _time(max(each.at for each in said)),
        "stored_at": _time(min(each.stored_at for each in said)),
        "refreshed_at": _time(max(each.stored_at for each in said)) if len(said) > 1 else None,
        "added_in": version,
        "ended_in": None if is_current else version,
        "fate": fact.status,
        "ended_at": _time(fact.ended_by.at) if fact.ended_by else None,
        "replaced_by": fact.successor.id if fact.successor else None,
    }


def _label_and_value(statement: Statement) -> tuple[str, str]:
    label = statement.text.removesuffix(f": {statement.value}")
    return (label, statement.value) if label and label != statement.text else ("", statement.text)


def _author(said: Sequence[Statement]) -> str:
    """What was written by hand with inferred authority came from a model's tool."""
    if any(each.origin in ("manual", "release") and each.authority != "inferred" for each in said):
        return "operator"
    return "rules" if all(each.origin == "rules" for each in said) else "model"


def _number(entry: str) -> int:
    return int(entry[1:]) if entry[1:].isdecimal() else 0


def _time(seconds: float) -> str:
    return (_EPOCH + timedelta(seconds=seconds)).isoformat()
