"""DOCX as Markdown. anydoc resolves its styles, numbering, links, notes, text boxes and tracked changes."""

import io
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from cerne.errors import ConfigError
from cerne.knowledge.readers import marks
from cerne.knowledge.readers.file import File, tidy
from cerne.knowledge.readers.grids import MergedCell, markdown_table, spread

if TYPE_CHECKING:
    from anydoc import Block, Document, Inline, List, Table

_ON = "not(@w:val='0' or @w:val='false' or @w:val='off')"
_HIDDEN = f"w:rPr/w:vanish[{_ON}]"
_RAISED = "w:rPr/w:vertAlign[@w:val='superscript']"


def docx(file: File) -> str:
    try:
        import anydoc
        import docx
    except ImportError:
        raise ConfigError.missing_extra("documents", "Reading DOCX") from None
    package, prepared = file.package(), io.BytesIO()
    try:
        source = docx.Document(package)
        _prepare(file, source)
        titles = {each.text.strip() for each in source.element.xpath(_styled(source, "w:name[@w:val='Title']", "p"))}
        source.save(prepared)
        document = anydoc.to_document(prepared.getvalue(), "docx")
    except anydoc.ResourceLimitError as error:
        raise file.refusal(f"it is past a limit of size or nesting ({error.limit})") from None
    except Exception as error:  # the zip, XML and Word layers each raise their own
        raise file.refusal("not a readable DOCX file") from error
    return tidy(marks.settled(_Writer(file, document, titles).text()))


def _prepare(file: File, source: Any) -> None:
    """anydoc knows neither superscripts nor hidden text, so those are dealt with before it reads."""
    body = source.element.body
    for run in body.xpath(f".//w:r[{_HIDDEN}] | {_styled(source, _HIDDEN, 'r')}"):
        if run.text.strip():
            file.notice("its hidden text was left out")
        run.getparent().remove(run)
    for run in body.xpath(f".//w:r[{_RAISED}] | {_styled(source, _RAISED, 'r')}"):
        for node in run.xpath("w:t"):
            node.text = marks.raised(node.text or "")
    parts = (each.target_part for each in source.part.rels.values() if each.reltype.endswith(("/header", "/footer")))
    if any(char.isalpha() for part in parts for text in part.element.xpath(".//w:t/text()") for char in text):
        file.notice("its page headers and footers were left out")


def _styled(source: Any, having: str, kind: str) -> str:
    """The path to the paragraphs ("p") or runs ("r") whose style has something."""
    ids = [each for each in source.styles.element.xpath(f"w:style[{having}]/@w:styleId") if "'" not in each]
    return f".//w:{kind}[w:{kind}Pr/w:{kind}Style[contains('|{'|'.join(ids)}|', concat('|', @w:val, '|'))]]"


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
