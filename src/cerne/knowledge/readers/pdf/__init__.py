"""PDF as Markdown. A PDF only places letters on pages, so its lines, tables and headings are told by position.

anydoc is not used here: it misses strokes, reads R$ 59 with raised cents as R$ 5990, and joins rows whose cells wrap.
"""

import re
import threading
from collections import Counter

from cerne.errors import ConfigError
from cerne.knowledge.readers import marks
from cerne.knowledge.readers.file import File, listed, tidy
from cerne.knowledge.readers.pdf.pages import HYPHEN, PageLine, has_large_picture, lines_of
from cerne.knowledge.readers.pdf.tables import with_tables
from cerne.lang.texts import say

MAX_PAGES = 10_000
_PDFIUM = threading.Lock()  # it is not safe for threads


def pdf(file: File) -> str:
    try:
        import pypdfium2
    except ImportError:
        raise ConfigError.missing_extra("documents", say("Reading PDF")) from None
    pages, pictured = [], []
    try:
        with _PDFIUM, pypdfium2.PdfDocument(file.data()) as document:
            if len(document) > MAX_PAGES:
                raise file.refusal("it has more than the limit of {limit:,} pages", limit=MAX_PAGES)
            for number, page in enumerate(document, start=1):
                pages.append(lines_of(page, number))
                pictured += [number] if pages[-1] and has_large_picture(page) else []
                page.close()
    except pypdfium2.PdfiumError as error:
        locked = "password" in str(error).lower() or "security" in str(error).lower()
        raise file.refusal(
            "it is encrypted. Save a copy without a password" if locked else "not a readable PDF"
        ) from None
    blank = [number for number, lines in enumerate(pages, start=1) if not lines]
    if len(blank) == len(pages):
        raise file.refusal("it has no text, and is probably scanned. Run it through OCR first")
    if blank:
        file.notice("no text on page {blank}; a scanned page needs OCR", blank=listed(blank))
    if pictured:
        file.notice("the pictures on page {pictured} were not read", pictured=listed(pictured))
    text = _outlined(with_tables(file, _without_margins(pages)))
    return tidy(marks.settled(re.sub(rf"{HYPHEN}\s?", "", _paired(text))))


def _paired(text: str) -> str:
    """PDFium gives an emoji as its two UTF-16 halves."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _without_margins(pages: list[list[PageLine]]) -> list[PageLine]:
    """A first or last line that most pages share, but for its page number, is a running header or footer."""

    def shape(line: PageLine) -> tuple[str, int]:
        return re.sub(rf"\b{line.page}\b", "#", line.text, count=1), line.size

    def edges(lines: list[PageLine]) -> list[PageLine]:
        """Three cells side by side may be a table's header, which is no margin however often it is repeated."""
        rows = ([each for each in lines if each.y == edge.y] for edge in (*lines[:1], *lines[-1:]))
        return [line for row in rows if len(row) < 3 for line in row]

    counts = Counter(each for lines in pages for each in set(map(shape, edges(lines))))
    running = {edge for edge, count in counts.items() if count >= max(3, len(pages) * 0.6)}
    margins = {line for lines in pages if len(lines) > 2 for line in edges(lines) if shape(line) in running}
    return [line for lines in pages for line in lines if line not in margins]


def _outlined(lines: list[tuple[str, int]]) -> str:
    """Lines in larger type become headings, and those that the page's width broke are joined."""
    sizes: Counter[int] = Counter()
    for text, size in lines:
        sizes[size] += len(text)
    body = max(sizes, key=sizes.__getitem__, default=0)
    levels = {
        size: min(at, 6) for at, size in enumerate(sorted((s for s in sizes if s > body * 1.12), reverse=True), 1)
    }
    parts = []
    for (before, size_before), (text, size) in zip([("", 0), *lines], lines, strict=False):
        if size in levels and "\n" not in text:
            parts.append(f" {text}" if size == size_before else f"\n\n{'#' * levels[size]} {text}")
        else:
            runs_on = (
                size_before not in levels
                and "\n" not in before + text
                and not before.endswith((".", "!", "?", ":"))
                and (text[0].islower() or len(before) > 60)
            )
            parts.append(f" {text}" if runs_on else f"\n{text}")
    return "".join(parts)
