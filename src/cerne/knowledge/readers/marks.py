"""What type, position and merged cells tell a reader, written so that plain text still says it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from cerne.knowledge.drafts import MAX_CHARACTERS
from cerne.knowledge.readers.file import File
from cerne.lang.texts import say

_UP, _DOWN = "\ufdd0", "\ufdd1"  # noncharacters, which no document holds
_RAISED = re.compile(f"{_UP}([^{_UP}{_DOWN}]*+){_DOWN}")
_AMOUNT = re.compile(rf"(R\$|€|[$£]){_DOWN}? ?\d[\d.,]*(?<![.,]\d\d)$")
_ORDINALS = {"o": "º", "a": "ª", "os": "ºs", "as": "ªs", **{each: each for each in ("st", "nd", "rd", "th", "º", "ª")}}
_SENTENCE = re.compile(r"\S(?:[^\n.!?]|[.!?](?! ))*+[.!?]?")
_ADDRESS = re.compile(r"https?://|mailto:|tel:", re.IGNORECASE)


def struck(text: str) -> str:
    """Sentence by sentence, so that the mark survives wherever the text is cut."""

    def mark(sentence: re.Match[str]) -> str:
        words = sentence[0].rstrip()
        return f"~~{words}~~{sentence[0][len(words) :]}"

    if not "".join(text.split("~~")[::2]).strip():
        return text  # all of it is marked already
    return _SENTENCE.sub(mark, text.replace("~~", ""))


def linked(text: str, address: str) -> str:
    """Only an address that a customer could follow is worth its tokens."""
    if not _ADDRESS.match(address) or not text.strip() or _ADDRESS.sub("", address).rstrip("/") in text:
        return text
    words = text.rstrip()
    return f"{words} ({address}){text[len(words) :]}"


def raised(text: str) -> str:
    """A superscript means nothing without what precedes it, so it is only marked here, for `settled`."""
    return f"{_UP}{text}{_DOWN}"


def settled(text: str) -> str:
    """With superscripts spelled out: R$ 49,90, m², 1º, and 30^1 for any other."""
    text = text.replace(_DOWN + _UP, "").replace("~~~~", "")
    spelled = _RAISED.sub(lambda found: _spelled(text[max(found.start() - 24, 0) : found.start()], found[1]), text)
    return spelled.replace(_UP, "").replace(_DOWN, "")


def _spelled(before: str, text: str) -> str:
    word = text.strip()
    if re.fullmatch(r"\d\d", word) and (amount := _AMOUNT.search(before)):
        mark = "" if before.endswith((",", ".")) else "," if amount[1] in ("R$", "€") else "."
        return mark + text.lstrip()
    if word in ("2", "3") and re.search(r"(?<![^\W\d])(?:[kcm]?m|ft|in)$", before):
        return text.translate(str.maketrans("23", "²³"))
    if word in _ORDINALS and re.search(r"(?:\d\.?|\b[nN]\.?)$", before):
        return text.replace(word, _ORDINALS[word])
    return f"^{text}" if before[-1:].strip() and re.fullmatch(r"-?\w[^$]*", text) else text


MAX_COLUMNS = 500
MAX_MERGED = 1_000_000

Grid = list[list[str]]


class MergedCell(NamedTuple):
    """A merged cell."""

    row: int
    column: int
    height: int
    width: int


class Echo(str):
    """A merged cell's text, in a column after its first."""

    __slots__ = ()


def spread(file: File, grid: Grid, spans: Iterable[MergedCell]) -> None:
    """A merged cell holds for each place that it covers. Across a row with nothing else, it is a title, said once."""
    cells = characters = 0
    filled = [sum(map(bool, row)) for row in grid]
    for top, left, height, width in spans:
        if top >= len(grid) or left >= len(grid[top]) or not (text := grid[top][left]):
            continue
        if filled[top] == 1 and not any(row[left - 1] for row in grid[top : top + 2] if 0 < left <= len(row)):
            width = 1
        for row in grid[top : top + height]:
            covered = len(row[left : left + width])
            cells, characters = cells + covered + 1, characters + covered * len(text)
            if cells > MAX_MERGED or characters > MAX_CHARACTERS:
                limit = say("{n:,} cells or {m:,} characters", n=MAX_MERGED, m=MAX_CHARACTERS)
                raise file.refusal("its merged cells cover more than the limit of {limit}", limit=limit)
            row[left : left + covered] = [text, *[Echo(text)] * (covered - 1)][:covered]


def markdown_table(rows: Grid, header_rows: int = 1) -> str:
    """Markdown has one header row, so several become one. Titles above them become paragraphs."""
    rows = [row for row in rows if any(cell.strip() for cell in row)]
    titles = 0
    while titles < len(rows) - 2 and len(rows[titles]) > 1 and not any(rows[titles][1:]) and all(rows[titles + 1]):
        titles += 1
    above, rows, header_rows = [row[0].strip() for row in rows[:titles]], rows[titles:], max(header_rows - titles, 1)
    if not rows:
        return ""
    if header_rows >= len(rows):
        header_rows = 1
    if len(rows) > 2 and rows[0][0] == rows[1][0] and any(isinstance(cell, Echo) for cell in rows[0]):
        header_rows = max(header_rows, 2)
    header = [" ".join(dict.fromkeys(cells)) for cells in zip(*rows[:header_rows], strict=True)]
    lines = [_line(header), "|" + "---|" * len(header), *map(_line, rows[header_rows:])]
    return "\n\n".join([*above, "\n".join(lines)])


def _line(row: list[str]) -> str:
    return "| " + " | ".join(" ".join(cell.replace("|", "\\|").split()) for cell in row) + " |"
