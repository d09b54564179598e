"""A case as a model or a person reads it, and which of its notes go in a call that cannot hold them all."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from cerne.case.note import Note
from cerne.lang import FALLBACK, file_of
from cerne.plan.case import CaseText
from cerne.text import tokens
from cerne.text.blocks import indented

FAIR_SHARE = 0.4
"""Of the room, for any one rank, until the others have had theirs. A hundred promises must not hide an allergy."""
_HEADINGS = ("people", "rule", "matter", "promise", "awaited", "next", "closed")


@dataclass(frozen=True, slots=True)
class Limits:
    room: int
    profile: Collection[str] = ()
    """The attributes that go first."""
    rule_room: int | None = None


def words_for(language: str) -> dict[str, str]:
    words: dict[str, str] = file_of(FALLBACK, "case")["text"] | file_of(language, "case").get("text", {})
    return words


def for_prompt(notes: Sequence[Note], language: str, limits: Limits, dated_from: float | None = None) -> CaseText:
    """`dated_from` is the time of the oldest quote in view. Only a date tells whether a later detail outdates it."""
    words, space = words_for(language), limits.room
    while kept := within_size(notes, Limits(space, limits.profile, limits.rule_room)):
        more = words["more"].format(n=len(notes) - len(kept)) if len(kept) < len(notes) else ""
        text = "\n".join(filter(None, [words["intro"], written(kept, language, dated_from=dated_from), more]))
        if (excess := tokens.count(text) - limits.room) <= 0:
            return CaseText(text, tuple(note.id for note in kept), len(notes) - len(kept))
        space = min(space, sum(note.size for note in kept)) - excess
    return CaseText(left_out=len(notes))


def within_size(notes: Sequence[Note], limits: Limits) -> list[Note]:
    """By rank, and within one the newest first. They keep their order."""
    ranked = sorted(notes, key=lambda note: (_rank(note, limits.profile), -note.added_in, -_seconds(note.at)))
    room, kept, spent = limits.room, set[str](), Counter[int | str]()
    for share in (FAIR_SHARE, 1):
        for note in (note for note in ranked if note.id not in kept and note.size <= room):
            rank, is_capped = _rank(note, limits.profile), note.kind == "rule" and limits.rule_room is not None
            if is_capped and spent["rules"] + note.size > (limits.rule_room or 0):
                continue
            if not spent[rank] or spent[rank] + note.size <= share * limits.room:
                kept.add(note.id)
                room -= note.size
                spent.update({rank: note.size, "rules": note.size * is_capped})
    return [note for note in notes if note.id in kept]


def _rank(note: Note, profile: Collection[str]) -> int:
    if note.by == "operator":
        return 0
    if note.kind == "rule" or (note.is_fact and note.attribute in profile):
        return 1
    if note.status == "open":
        return {"promise": 2, "person": 4, "detail": 4}.get(note.kind, 3)
    return 5 if note.kind == "promise" and note.status != "done" else 6  # the user remembers a promise not kept


def _seconds(at: datetime | None) -> float:
    return at.timestamp() if at else 0


def written(notes: Sequence[Note], language: str, *, dated_from: float | None = None) -> str:
    rows = []
    for title, lines in sections_of(notes, language, dated_from).items():
        rows += [f"{title}:", *(f"- {indented(line)}" for line in lines)]
    return "\n".join(rows)


def sections_of(notes: Sequence[Note], language: str, dated_from: float | None = None) -> dict[str, list[str]]:
    def said(note: Note) -> str:
        """What is open has its date, since "still waiting" may be a month old when it is read."""
        is_pending = note.status == "open" and not note.due and note.kind in ("matter", "promise", "awaited", "next")
        is_dated = is_pending or (dated_from is not None and _seconds(note.at) >= dated_from)
        return _said(note, words, is_dated)

    def people(listed: list[Note]) -> Iterator[str]:
        by_name: dict[str, list[str]] = {}
        for note in sorted(listed, key=lambda note: note.kind != "person"):
            by_name.setdefault(note.about, []).append(said(note).rstrip("."))
        return (f"{name or words['user']}: {'; '.join(own)}" for name, own in by_name.items())

    words, sections = words_for(language), {}
    for heading in _HEADINGS:
        if listed := [note for note in notes if _heading(note) == heading]:
            lines = people(listed) if heading == "people" else (_about(note, said(note)) for note in listed)
            sections[words[heading]] = list(lines)
    return sections


def line_of(note: Note, language: str, *, is_dated: bool = False) -> str:
    """One note that makes sense under no heading."""
    words = words_for(language)
    line = _about(note, _said(note, words, is_dated))
    return line if _heading(note) in ("people", "closed") else f"{words[note.kind]}: {line}"


def _heading(note: Note) -> str:
    return "closed" if note.status != "open" else "people" if note.kind in ("person", "detail") else note.kind


def _about(note: Note, said: str) -> str:
    return f"{note.about}: {said}" if note.about else said


def _said(note: Note, words: dict[str, str], is_dated: bool) -> str:
    marks = [
        words.get(f"{note.kind}_{note.status}"),
        note.due and note.status == "open" and words["due"].format(day=note.due),
        note.until and words["until"].format(day=note.until),
        words.get(f"by_{note.by}") if note.is_pinned or note.by == "rules" else None,
        is_dated and note.at and f"{note.at:%Y-%m-%d}",
        note.is_doubted and words["doubted"],
    ]
    text = f"{note.label}: " * bool(note.label) + f"“{note.value}”" if note.kind == "rule" else note.text
    return f"{text} [{'; '.join(shown)}]" if (shown := [mark for mark in marks if mark]) else text
