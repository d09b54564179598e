"""The facts and case versions of formats 0003 to 0006, and of `cerne-memory/1` exports, as notes. Pure."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from typing import Any

from cerne.store.migrations.old_facts import RANK, OldFact, Statement, replay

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
