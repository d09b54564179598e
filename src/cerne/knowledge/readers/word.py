"""DOCX as Markdown. anydoc resolves its styles, numbering, links, notes, text boxes and tracked changes."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, fromstring, iterparse, tostring

from cerne.errors import ConfigError
from cerne.knowledge.readers import marks
from cerne.knowledge.readers.file import File, tidy
from cerne.knowledge.readers.marks import MergedCell, markdown_table, spread
from cerne.lang.texts import say

if TYPE_CHECKING:
    from anydoc import Block, Document, Inline, List, Table

_HIDDEN = "{*}rPr/{*}vanish"
_RAISED = "{*}rPr/{*}vertAlign"
_BODY = re.compile(r"word/(?:document|footnotes|endnotes)\d*\.xml")
_MARGIN = re.compile(r"word/(?:header|footer)\d*\.xml")


def docx(file: File) -> str:
    try:
        import anydoc
    except ImportError:
        raise ConfigError.missing_extra("documents", say("Reading DOCX")) from None
    package = file.package()
    try:
        prepared, titles = _prepare(file, package)
        document = anydoc.to_document(prepared, "docx")
    except anydoc.ResourceLimitError as error:
        raise file.refusal("it is past a limit of size or nesting ({limit})", limit=error.limit) from None
    except Exception as error:  # the zip, XML and Word layers each raise their own
        raise file.refusal("not a readable DOCX file") from error
    return tidy(marks.settled(_Writer(file, document, titles).text()))


def _prepare(file: File, package: io.BytesIO) -> tuple[bytes, set[str]]:
    """A copy for anydoc, which knows neither superscripts nor hidden text, and the texts that are styled as titles."""
    prepared, titles = io.BytesIO(), set[str]()
    with zipfile.ZipFile(package) as source, zipfile.ZipFile(prepared, "w") as copy:
        names = source.namelist()
        sheet = fromstring(source.read("word/styles.xml")) if "word/styles.xml" in names else ()
        styles = {id: each for each in sheet if (id := _attribute(each, "styleId"))}
        for name in names:
            data = source.read(name)
            if _BODY.fullmatch(name):
                root = _parse(data)
                _mark_runs(file, root, styles)
                titles.update(_titles(root, styles))
                data = tostring(root, encoding="utf-8")
            elif _MARGIN.fullmatch(name) and any(map(str.isalpha, _text(fromstring(data)))):
                file.notice("its page headers and footers were left out")
            copy.writestr(name, data)
    return prepared.getvalue(), titles


def _parse(data: bytes) -> Element:
    """ElementTree renames prefixes when it writes, so those by which text boxes name their kind are declared again."""
    events = iterparse(io.BytesIO(data), ["start-ns"])
    spaces = dict(declared for _, declared in events)
    root: Element = events.root  # type: ignore[attr-defined]
    required = {prefix for each in root.iterfind(".//{*}Choice") for prefix in each.get("Requires", "").split()}
    root.attrib.update({f"xmlns:{prefix}": spaces[prefix] for prefix in required & spaces.keys()})
    return root


def _mark_runs(file: File, root: Element, styles: dict[str, Element]) -> None:
    for run in root.findall(".//{*}r"):
        if _setting(run, _HIDDEN, styles) not in (None, "0", "false", "off"):
            if _text(run).strip():
                file.notice("its hidden text was left out")
            run.clear()
        elif _setting(run, _RAISED, styles) == "superscript":
            for node in run.iterfind("{*}t"):
                node.text = marks.raised(node.text or "")


def _titles(root: Element, styles: dict[str, Element]) -> Iterator[str]:
    for paragraph in root.iterfind(".//{*}p"):
        style = styles.get(_value(paragraph, "{*}pPr/{*}pStyle") or "")
        if style is not None and _value(style, "{*}name") == "Title":
            yield _text(paragraph).strip()


def _setting(run: Element, path: str, styles: dict[str, Element]) -> str | None:
    """The run's own, or else its style's."""
    own, style = _value(run, path), styles.get(_value(run, "{*}rPr/{*}rStyle") or "")
    return _value(style, path) if own is None and style is not None else own


def _value(element: Element, path: str) -> str | None:
    found = element.find(path)
    return None if found is None else _attribute(found, "val")


def _attribute(element: Element, name: str) -> str:
    return next((value for key, value in element.items() if key.endswith(f"}}{name}")), "")


def _text(element: Element) -> str:
    return "".join(each.text or "" for each in element.iterfind(".//{*}t"))


class _Writer:
    """anydoc's own Markdown escapes the author's text, and leaves the places under a merged cell empty."""

    def __init__(self, file: File, document: "Document", titles: set[str]) -> None:
        self._file = file
        self._document = document
        self._titles = titles
        self._notes = {note.id: (number, note) for number, note in enumerate(document.notes, start=1)}
        self._cited: list[str] = []
        self._pictures = 0

    def text(self) -> str:
        """Each note follows the block that cites it, so that they share a passage."""
        parts = []
        for block in self._document.blocks:
            parts.append(self._block(block))
            cited, self._cited = self._cited, []
            for number, note in (self._notes[id] for id in dict.fromkeys(cited)):
                parts.append(f"[^{number}]: {self._blocks(note.blocks).strip()}")
        if self._pictures:
            self._file.notice_pictures(self._pictures)
        return "\n\n".join(filter(None, parts))

    def _blocks(self, blocks: "list[Block]") -> str:
        return "\n".join(filter(None, map(self._block, blocks)))

    def _block(self, block: "Block") -> str:
        if block.table:
            return self._table(block.table)
        if block.list:
            return "\n".join(self._items(block.list))
        text = (block.text or self._blocks(block.blocks or []) or self._inlines(block.content or [])).strip()
        if block.level and text:
            return f"{'#' * (1 if text in self._titles else min(block.level + 1, 6))} {' '.join(text.split())}"
        return text

    def _items(self, items: "List") -> Iterator[str]:
        for number, item in enumerate(items.items, start=items.start):
            text = self._blocks(item.blocks).replace("\n", "\n  ")
            yield f"{item.marker_label or _label(items.marker, number)} {text}"

    def _table(self, table: "Table") -> str:
        cells = [[slot.cell for slot in row] for row in table.grid]
        grid = [[self._blocks(cell.blocks) if cell else "" for cell in row] for row in cells]
        width = max(map(len, grid), default=0)
        if table.kind == "layout" or width < 2:
            return "\n\n".join(text for row in grid for text in row if text)
        grid = [row + [""] * (width - len(row)) for row in grid]
        spans = (
            MergedCell(top, left, cell.row_span, cell.col_span)
            for top, row in enumerate(cells)
            for left, cell in enumerate(row)
            if cell and cell.row_span * cell.col_span > 1
        )
        spread(self._file, grid, spans)
        return markdown_table(grid, table.header_rows)

    def _inlines(self, inlines: "list[Inline]") -> str:
        return "".join(map(self._inline, inlines))

    def _inline(self, inline: "Inline") -> str:
        if inline.kind == "link":
            return marks.linked(self._inlines(inline.content or []), inline.target.value if inline.target else "")
        if inline.note_id in self._notes:
            self._cited.append(inline.note_id)
            return f"[^{self._notes[inline.note_id][0]}]"
        if inline.kind == "image":
            self._pictures += 1
            return f"[{inline.alt}]" if inline.alt else ""
        if inline.kind == "checkbox":
            return "[x]" if inline.checked else "[ ]"
        text = "\n" if inline.kind == "line_break" else inline.text or ""
        return marks.struck(text) if inline.style and inline.style.strike else text


def _label(marker: str, number: int) -> str:
    if marker == "bullet":
        return "-"
    label = str(number)
    if marker.endswith("alpha") and 0 < number <= 26:
        label = chr(ord("a") + number - 1)
    elif marker.endswith("roman") and 0 < number < 40:
        label = "x" * (number // 10) + ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")[number % 10]
    return f"{label.upper() if marker.startswith('upper') else label}."
