"""PDF and DOCX as Markdown."""

import re
import threading
from collections import Counter
from typing import Any

from cerne.errors import ConfigError
from cerne.knowledge.readers.file import File, tidy
from cerne.knowledge.readers.prose import markdown_table

MAX_PAGES = 10_000
_PDFIUM = threading.Lock()  # it is not safe for threads
_HEADING_STYLE = re.compile(r"(?:heading|t[ií]tulo) ?(\d)", re.IGNORECASE)

Line = tuple[str, int]
"""Its text and its font size."""


def pdf(file: File) -> str:
    try:
        import pypdfium2
    except ImportError:
        raise ConfigError.missing_extra("documents", "Reading PDF") from None
    try:
        with _PDFIUM, pypdfium2.PdfDocument(file.data()) as document:
            if len(document) > MAX_PAGES:
                raise file.refusal(f"it has more than the limit of {MAX_PAGES:,} pages")
            pages = [_lines(page) for page in document]
    except pypdfium2.PdfiumError as error:
        locked = "password" in str(error).lower() or "security" in str(error).lower()
        raise file.refusal(
            "it is encrypted. Save a copy without a password" if locked else "not a readable PDF"
        ) from None
    blank = [str(number) for number, lines in enumerate(pages, start=1) if not lines]
    if len(blank) == len(pages):
        raise file.refusal("it has no text, and is probably scanned. Run it through OCR first")
    if blank:
        file.notices.append(f"{file.path}: no text on page {', '.join(blank[:20])}; a scanned page needs OCR.")
    return tidy(_outlined(_without_margins(pages)))


def _lines(page: Any) -> list[Line]:
    import pypdfium2.raw as raw

    text, lines, start = page.get_textpage(), [], 0
    for line in text.get_text_range().split("\r\n"):
        if line.strip():
            at = raw.FPDFText_GetCharIndexFromTextIndex(text, start + len(line) - len(line.lstrip()))
            matrix = raw.FS_MATRIX()
            scale = abs(matrix.d) if raw.FPDFText_GetMatrix(text, at, matrix) else 1
            size = round(raw.FPDFText_GetFontSize(text, at) * scale)
            lines.append((re.sub("[\x02\ufffe]", "", line.strip()), size))  # marks of a hyphen at a line's end
        start += len(line) + 2
    page.close()
    return lines


def _without_margins(pages: list[list[Line]]) -> list[Line]:
    """A first or last line that most pages share, but for its page number, is a running header or footer."""

    def shape(line: Line, page: int) -> Line:
        return re.sub(rf"\b{page}\b", "#", line[0], count=1), line[1]

    edges = Counter(shape(line, at) for at, lines in enumerate(pages, start=1) for line in {*lines[:1], *lines[-1:]})
    running = {edge for edge, count in edges.items() if count >= max(3, len(pages) * 0.6)}
    return [
        line
        for page, lines in enumerate(pages, start=1)
        for at, line in enumerate(lines)
        if 0 < at < len(lines) - 1 or len(lines) < 3 or shape(line, page) not in running
    ]


def _outlined(lines: list[Line]) -> str:
    """Lines in larger type become headings, and those that the page's width broke are joined."""
    sizes: Counter[int] = Counter()
    for text, size in lines:
        sizes[size] += len(text)
    body = sizes.most_common(1)[0][0]
    levels = {
        size: min(at, 6) for at, size in enumerate(sorted((s for s in sizes if s > body * 1.12), reverse=True), 1)
    }
    parts = []
    for (before, size_before), (text, size) in zip([("", 0), *lines], lines, strict=False):
        if size in levels:
            parts.append(f" {text}" if size == size_before else f"\n\n{'#' * levels[size]} {text}")
        else:
            runs_on = (
                size_before not in levels
                and not before.endswith((".", "!", "?", ":"))
                and (text[0].islower() or len(before) > 60)
            )
            parts.append(f" {text}" if runs_on else f"\n{text}")
    return "".join(parts)


def docx(file: File) -> str:
    try:
        import docx
    except ImportError:
        raise ConfigError.missing_extra("documents", "Reading DOCX") from None
    package = file.package()
    try:
        document = docx.Document(package)
        styles = {style.style_id: style.name or "" for style in document.styles}
        parts = [
            markdown_table([[_words(cell) for cell in row.tc_lst] for row in element.tr_lst])
            if element.tag.endswith("}tbl")
            else _paragraph(element, styles)
            for element in document.element.body.xpath("(. | ./w:sdt/w:sdtContent)/*[self::w:p or self::w:tbl]")
        ]
    except Exception as error:  # the zip, XML and Word layers each raise their own
        raise file.refusal("not a readable DOCX file") from error
    return tidy("\n\n".join(filter(None, parts)))


def _paragraph(element: Any, styles: dict[str, str]) -> str:
    text, style = _words(element), styles.get(element.style, "")
    if text and (heading := _HEADING_STYLE.fullmatch(style)):
        return f"{'#' * min(int(heading[1]) + 1, 6)} {' '.join(text.split())}"
    if text and style == "Title":
        return f"# {' '.join(text.split())}"
    return f"- {text}" if text and (style.startswith("List") or element.xpath("./w:pPr/w:numPr")) else text


def _words(element: Any) -> str:
    """With tracked changes accepted: python-docx's own `text` drops what was inserted."""
    nodes = element.xpath(".//w:p | .//w:r[not(ancestor::w:del or ancestor::w:moveFrom)]")
    return "".join("\n" if node.tag.endswith("}p") else node.text for node in nodes).strip()
