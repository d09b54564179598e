"""A page's letters as lines, with what is drawn over them: strokes and links."""

import ctypes
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from cerne.knowledge.readers import marks

GAP = 0.9
"""Between cells, in font sizes. A space is about 0.3."""
MAX_MARKS = 200
"""Strokes and links at one height."""
HYPHEN = "\xad"
"""Where a word was broken at the end of a line."""
_BULLET = re.compile(r"[^\w\s]|o|\(?(?:\d{1,2}|[a-z]|[IVXivx]{1,4})[.)]|R\$|US\$")


@dataclass(frozen=True, slots=True)
class PageLine:
    """Letters on one baseline with no wide gap: a line of a paragraph, or of a table's cell."""

    text: str
    size: int
    left: float
    right: float
    y: float
    page: int


class Letter(NamedTuple):
    text: str
    """With the space before it, if there is one."""
    size: float
    left: float
    right: float
    y: float
    struck: bool
    address: str


Marks = dict[int, list[tuple[float, float, str]]]
"""By height: from where to where each runs, and a link's address, or nothing for a stroke."""


def lines_of(page: Any, number: int) -> list[PageLine]:
    runs: list[list[Letter]] = []
    for letter in _letters(page):
        if runs and _continues(runs[-1], letter):
            runs[-1].append(letter)
        else:
            runs.append([letter])
    rows = [list(row) for _, row in groupby((_line(run, number) for run in runs), key=lambda line: line.y)]
    lines = []
    for at, row in enumerate(rows):
        if _is_justified(row, [*rows[max(at - 2, 0) : at], *rows[at + 1 : at + 3]]):
            row = [replace(row[0], text=" ".join(word.text for word in row), right=row[-1].right)]
        lines += row
    return lines


def has_large_picture(page: Any) -> bool:
    """Larger than a logo."""
    import pypdfium2.raw as raw

    boxes = (each.get_bounds() for each in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE], max_depth=1))
    return any((right - left) * (top - low) > math.prod(page.get_size()) / 10 for left, low, right, top in boxes)


def _is_justified(row: list[PageLine], near: list[list[PageLine]]) -> bool:
    """Single words, spread evenly to the margin that a line nearby reaches too, are no cells however far apart."""
    gaps = [after.left - before.right for before, after in pairwise(row)]
    if not gaps or max(gaps) - min(gaps) > 1 or any(" " in word.text for word in row):
        return False
    if len(row) == 2 and any(map(str.isdigit, row[1].text)):
        return False  # a name, and a price set to the right
    is_flush = any(abs(other[-1].right - row[-1].right) < 1 for other in near)
    return is_flush and any(word.text[0].islower() or word.text[-1] in ".," for word in row)


def _continues(run: list[Letter], letter: Letter) -> bool:
    last = run[-1]
    size = max(last.size, letter.size)
    if abs(letter.y - last.y) > 0.65 * size or letter.right < last.left - size:
        return False
    is_near = letter.left - last.right < GAP * size
    return is_near or (len(run) < 7 and bool(_BULLET.fullmatch("".join(each.text for each in run).strip())))


def _line(run: list[Letter], page: int) -> PageLine:
    main = max(run, key=lambda each: round(each.size))

    def is_raised(letter: Letter) -> bool:
        return letter.size < 0.9 * main.size and letter.y > main.y + 0.15 * main.size

    text = ""
    for address, linked in groupby(run, key=lambda each: each.address):
        part = ""
        for (is_struck, raised), letters in groupby(linked, key=lambda each: (each.struck, is_raised(each))):
            words = "".join(each.text for each in letters)
            words = marks.raised(words) if raised else words
            part += marks.struck(words) if is_struck else words
        text += marks.linked(part, address)
    size = sorted(each.size for each in run)[len(run) // 2]
    text = re.sub(r"^[\uf000-\uf0ff•] ", "- ", text.strip())  # symbol fonts put bullets among the private characters
    return PageLine(text, round(size), run[0].left, run[-1].right, round(main.y, 1), page)


def _letters(page: Any) -> Iterator[Letter]:
    """In the direction of their own writing, so that a page on its side reads like any other."""
    import pypdfium2.raw as raw

    textpage, drawn = page.get_textpage(), _marks(page)
    text, box, matrix, x, y = textpage.raw, raw.FS_RECTF(), raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    spaced, end = False, 0.0
    for at in range(textpage.count_chars()):
        char = chr(min(raw.FPDFText_GetUnicode(text, at), 0x10FFFF))
        if char.isspace() or char == "\0":
            spaced = spaced or char in " \xa0\t"
            continue
        char = HYPHEN if char in "\x02\ufffe" else char
        raw.FPDFText_GetLooseCharBox(text, at, box)
        raw.FPDFText_GetCharOrigin(text, at, x, y)
        raw.FPDFText_GetMatrix(text, at, matrix)
        size = abs(raw.FPDFText_GetFontSize(text, at)) * math.hypot(matrix.c, matrix.d) or box.top - box.bottom
        scale = math.hypot(matrix.a, matrix.b) or 1
        cos, sin = matrix.a / scale, matrix.b / scale
        left, right = sorted((box.left * cos + box.bottom * sin, box.right * cos + box.top * sin))
        over = _marks_over(drawn, (box.left + box.right) / 2, y.value, size) if drawn and cos > 0.99 else []
        space = " " if spaced or left - end > 0.25 * size else ""
        yield Letter(space + char, size, left, right, y.value * cos - x.value * sin, "" in over, max(over, default=""))
        spaced, end = False, right


def _marks_over(drawn: Marks, x: float, baseline: float, size: float) -> list[str]:
    """Across the middle of a small letter, where neither an underline nor a border runs."""
    heights = range(round(baseline + 0.2 * min(size, 100)), round(baseline + 0.45 * min(size, 100)) + 1)
    return [address for y in heights for left, right, address in drawn.get(y, ()) if left <= x <= right]


def _marks(page: Any) -> Marks:
    import pypdfium2.raw as raw

    found: Marks = defaultdict(list)
    boxes = (each.get_bounds() for each in page.get_objects([raw.FPDF_PAGEOBJ_PATH], max_depth=1))
    strokes = [(box, "") for box in boxes if box[3] - box[1] <= 2.5]
    for (left, low, right, top), address in (*strokes, *_annotations(page)):
        heights = range(round(low), round(min(top, low + 50)) + 1) if address else [round((low + top) / 2)]
        for y in heights:
            if len(found[y]) < MAX_MARKS:
                found[y].append((left, right, address))
    return found


def _annotations(page: Any) -> Iterator[tuple[tuple[float, float, float, float], str]]:
    import pypdfium2.raw as raw

    box, buffer = raw.FS_RECTF(), ctypes.create_string_buffer(2000)
    for at in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, at)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        raw.FPDFAnnot_GetRect(annotation, box)
        low, top = sorted((box.bottom, box.top))
        if kind == raw.FPDF_ANNOT_STRIKEOUT:
            yield from ((each, "") for each in _struck_boxes(annotation) or [(box.left, low, box.right, top)])
        action = kind == raw.FPDF_ANNOT_LINK and raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
        if action and 1 < raw.FPDFAction_GetURIPath(page.pdf, action, buffer, len(buffer)) <= len(buffer):
            yield (box.left, low, box.right, top), buffer.value.decode(errors="replace")
        raw.FPDFPage_CloseAnnot(annotation)


def _struck_boxes(annotation: Any) -> list[tuple[float, float, float, float]]:
    """One for each line that a reviewer struck out."""
    import pypdfium2.raw as raw

    corners, boxes = raw.FS_QUADPOINTSF(), []
    for at in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, at, corners)
        boxes.append((corners.x1, corners.y3, corners.x2, corners.y1))
    return boxes
