"""Cutting a document along its headings.

A passage is what the model reads: enough to answer from. A chunk is what the embedder reads: a part of a passage that
fits its window. A passage is found by its best chunk.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from cerne.text import tokens

PASSAGE_TOKENS = 360
ANSWER_TOKENS = 2 * PASSAGE_TOKENS
CHUNK_TOKENS = 90  # with the heading, within the default embedder's 128, whose tokens are a little shorter
HEADING_TOKENS = 20
PATH_CHARACTERS = 200

_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r" {0,3}(={3,}|-{3,})[ \t]*")
_FENCE = re.compile(r" {0,3}(```|~~~)")
_TABLE_RULE = re.compile(r"\|[ :|-]*+")
# From the largest boundary to the smallest. Each cuts just after it, so that the pieces add up to the text.
_BOUNDARIES = [
    re.compile(each) for each in (r"\n\n++", r"\n", r"[.!?;] ++|[。！？]", r"[,:] ++", r"\s++", r"(?s).{16}")
]


@dataclass(frozen=True, slots=True)
class Passage:
    heading: str
    """The path of headings above it, such as "Returns > Deadlines"."""
    text: str


def passages_of(text: str, title: str = "", *, is_row: bool = False) -> list[Passage]:
    found = []
    for path, body in [([], text)] if is_row else _sections(text):
        heading = " > ".join(dict.fromkeys(part[:PATH_CHARACTERS] for part in (title, *path) if part))
        parts = _answer(body) if is_row or heading.endswith("?") else _with_table_headers(_cut(body, PASSAGE_TOKENS))
        found += [Passage(heading, part) for part in parts]
    return found or [Passage(title, text)]


def chunks_of(passage: Passage) -> list[str]:
    nearest_first = ". ".join(reversed(passage.heading.split(" > ")))
    lead = tokens.truncate(nearest_first, HEADING_TOKENS)
    return [f"{lead}: {part}" if lead else part for part in _cut(passage.text, CHUNK_TOKENS)]


def _answer(text: str) -> list[str]:
    """Its question finds every part of an answer alike. So it stays whole, or else each part repeats how it begins."""
    if len(text) <= ANSWER_TOKENS or tokens.count_each([text])[0] <= ANSWER_TOKENS:
        return [text]
    first, *rest = _with_table_headers(_cut(text, PASSAGE_TOKENS))
    opening = _cut(first, CHUNK_TOKENS)[0]
    return [first, *(f"{opening}\n[…]\n{part}" for part in rest)]


def _sections(text: str) -> Iterator[tuple[list[str], str]]:
    path: list[tuple[int, str]] = []
    body: list[str] = []
    for level, line in [*_outline(text), (1, "")]:
        if not level:
            body.append(line)
            continue
        names = [name for _, name in path]
        if content := "\n".join(body).strip():
            yield names, content
        elif path and path[-1][0] >= level:  # a heading with nothing under it is all that its section says
            yield names[:-1], names[-1]
        path, body = [*(each for each in path if each[0] < level), (level, line)], []


def _outline(text: str) -> list[tuple[int, str]]:
    """Each line with its heading level, which is 0 for ordinary text."""
    lines: list[tuple[int, str]] = []
    fence = None
    for line in text.split("\n"):
        if mark := _FENCE.match(line):
            fence = None if fence == mark[1] else fence or mark[1]
        if not fence and (heading := _HEADING.fullmatch(line)):
            lines.append((len(heading[1]), re.sub(r" #++$", "", heading[2].rstrip())))
        elif not fence and _UNDERLINE.fullmatch(line) and _ends_with_a_lone_line(lines):
            lines[-1] = (1 if "=" in line else 2, lines[-1][1].strip())
        else:
            lines.append((0, line.rstrip()))
    return lines


def _ends_with_a_lone_line(lines: list[tuple[int, str]]) -> bool:
    if not lines or lines[-1][0] or not 0 < len(lines[-1][1]) <= PATH_CHARACTERS:
        return False
    return len(lines) == 1 or bool(lines[-2][0]) or not lines[-2][1]


def _cut(text: str, limit: int) -> list[str]:
    """Parts of at most `limit` tokens and of like size, so that the last is no scrap."""
    pieces = list(_pieces([text], limit, 0))
    total = sum(size for _, size in pieces)
    even = total / max(math.ceil(total / limit), 1)
    parts: list[list[str]] = [[]]
    filled = 0
    for piece, size in pieces:
        if filled and (filled + size > limit or filled >= even):
            parts.append([])
            filled = 0
        parts[-1].append(piece)
        filled += size
    return [joined for part in parts if (joined := "".join(part).strip())]


def _pieces(texts: list[str], limit: int, depth: int) -> Iterator[tuple[str, int]]:
    for text, size in zip(texts, tokens.count_each(texts), strict=True):
        if size <= limit or depth == len(_BOUNDARIES):
            yield text, size
        else:
            ends = [boundary.end() for boundary in _BOUNDARIES[depth].finditer(text)]
            smaller = [text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True)]
            yield from _pieces(smaller, limit, depth + 1)


def _with_table_headers(parts: list[str]) -> Iterator[str]:
    """Rows that were cut off from their table's header get it again."""
    header = ""
    for part in parts:
        lines = part.split("\n")
        continues = part.startswith("|") and not (len(lines) > 1 and _TABLE_RULE.fullmatch(lines[1]))
        yield header + part if continues else part
        for above, line in pairwise(lines):
            if not line.startswith("|"):
                header = ""
            elif _TABLE_RULE.fullmatch(line) and len(above) <= 2 * PATH_CHARACTERS:
                header = f"{above}\n{line}\n"
