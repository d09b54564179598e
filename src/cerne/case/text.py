"""A case as a model or a person reads it, and what goes first when it must be smaller."""

from collections.abc import Iterator, Sequence

from cerne import tokens
from cerne.blocks import indented
from cerne.case.state import CaseEntry, CaseTurn
from cerne.lang import FALLBACK, file_of
from cerne.lang.wording import wording_for
from cerne.text.shorten import GAP, both_ends

ENTRY_OVERHEAD = 3  # tokens
TURN_TOKENS = 120
_HEADINGS = ("people", "rule", "matter", "promise", "awaited", "next", "closed")


def words_for(language: str) -> dict[str, str]:
    words: dict[str, str] = file_of(FALLBACK, "case")["text"] | file_of(language, "case").get("text", {})
    return words


def size_of(entry: CaseEntry) -> int:
    return tokens.count(f"{entry.about} {entry.text} {entry.due or ''}") + ENTRY_OVERHEAD


def within_size(entries: Sequence[CaseEntry], room: int) -> list[CaseEntry]:
    """Closed entries go first, and then the oldest. What binds stays whatever the room."""
    excess, gone = sum(map(size_of, entries)) - room, set()
    for entry in sorted(entries, key=_worth):
        if excess > 0 and not entry.binds:
            gone.add(entry.id)
            excess -= size_of(entry)
    return [entry for entry in entries if entry.id not in gone]


def written(entries: Sequence[CaseEntry], language: str, *, ids: bool = False) -> str:
    rows = []
    for title, lines in sections_of(entries, language, ids=ids).items():
        rows += [f"{title}:", *(f"- {indented(line)}" for line in lines)]
    return "\n".join(rows)


def sections_of(entries: Sequence[CaseEntry], language: str, *, ids: bool = False) -> dict[str, list[str]]:
    words, sections = words_for(language), {}
    for heading in _HEADINGS:
        if listed := [entry for entry in entries if _heading(entry) == heading]:
            is_grouped = heading == "people" and not ids
            lines = _people(listed, words) if is_grouped else (_line(entry, words, ids) for entry in listed)
            sections[words[heading]] = list(lines)
    return sections


def for_prompt(entries: Sequence[CaseEntry], since: Sequence[CaseTurn], language: str, room: int) -> str:
    """In at most `room` tokens, or else empty. `since` is what the model has not read, and no call will show."""
    words, space = words_for(language), room
    later = dialogue(since, language, room // 3 if entries else room - 60)
    while True:
        kept = within_size(entries, space)
        parts = [words["intro"], written(kept, language), GAP if len(kept) < len(entries) else ""]
        text = "\n".join(filter(None, [*parts, f"{words['since']}:\n{later}" if later else ""]))
        if (excess := tokens.count(text) - room) <= 0:
            return text if kept or later else ""
        if space <= 0:
            return ""
        space = min(space, sum(map(size_of, kept))) - excess


def dialogue(turns: Sequence[CaseTurn], language: str, room: int) -> str:
    """The newest turns that fit."""
    wording, rows = wording_for(language), list[str]()
    for turn in reversed(turns):
        who = f"{wording.roles[turn.role]} {turn.speaker}".strip()
        row = f"{f'[{turn.at:%Y-%m-%d}] ' if turn.at else ''}{who}: {indented(both_ends(turn.text, TURN_TOKENS))}"
        if (room := room - tokens.count(row) - 1) < 0:
            return "\n".join([GAP, *rows]) if rows else ""
        rows.insert(0, row)
    return "\n".join(rows)


def _worth(entry: CaseEntry) -> tuple[bool, bool, float]:
    """A withdrawn promise lasts as a detail does, because the user remembers the promise."""
    at = entry.at.timestamp() if entry.at else 0
    if (entry.kind, entry.status) == ("promise", "withdrawn"):
        return True, True, at
    return entry.status == "open", entry.kind in ("person", "detail"), at


def _heading(entry: CaseEntry) -> str:
    return "closed" if entry.status != "open" else "people" if entry.kind in ("person", "detail") else entry.kind


def _people(entries: Sequence[CaseEntry], words: dict[str, str]) -> Iterator[str]:
    ordered = sorted(entries, key=lambda entry: entry.kind != "person")
    for name in dict.fromkeys(entry.about for entry in ordered):
        own = (e.text.rstrip(".") + f" [{words['doubted']}]" * e.is_doubted for e in ordered if e.about == name)
        yield f"{name or words['user']}: {'; '.join(own)}"


def _line(entry: CaseEntry, words: dict[str, str], ids: bool) -> str:
    """An open entry has its date, since "tomorrow" or "still waiting" may be a month old when it is read."""
    marks = [mark] if (mark := words.get(f"{entry.kind}_{entry.status}")) else []  # else its heading says enough
    marks += [words["due"].format(day=entry.due)] if entry.due and entry.status == "open" else []
    is_dated = (
        entry.at and entry.status == "open" and not marks and entry.kind in ("matter", "promise", "awaited", "next")
    )
    marks += [words["as_of"].format(day=f"{entry.at:%Y-%m-%d}")] if is_dated else []
    marks += [words["doubted"]] if entry.is_doubted else []
    text = f"“{entry.text}”" if entry.kind == "rule" else entry.text
    line = f"{entry.about}: {text}" if entry.about else text
    return "".join([f"{entry.id} " if ids else "", line, *(f" [{mark}]" for mark in marks)])
