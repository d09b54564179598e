"""How the sheets of an OpenDocument file look."""

from collections.abc import Iterator
from itertools import product
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from cerne.knowledge.readers import marks
from cerne.knowledge.readers.file import File
from cerne.knowledge.readers.grids import MergedCell
from cerne.knowledge.readers.sheets.look import Look, check_size

LAST_COLUMN = 16_384
_TABLE, _TEXT, _STYLE, _OFFICE = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("table", "text", "style", "office")
)
_ADDRESS = "{http://www.w3.org/1999/xlink}href"

Styles = dict[str | None, tuple[bool, bool]]
"""By name, whether it strikes out and whether it raises."""
_PLAIN = (False, False)


def looks(file: File, archive: ZipFile) -> dict[str, Look]:
    root = fromstring(archive.read("content.xml"))
    styles: Styles = {
        style.get(f"{_STYLE}name"): (
            any(text.get(f"{_STYLE}text-line-through-{each}", "none") != "none" for each in ("style", "type")),
            not text.get(f"{_STYLE}text-position", "0").startswith(("0", "-", "sub")),
        )
        for style in root.iter(f"{_STYLE}style")
        for text in style.iterfind(f"{_STYLE}text-properties")
    }
    return {table.attrib[f"{_TABLE}name"]: _look(file, table, styles) for table in root.iter(f"{_TABLE}table")}


def _look(file: File, table: Element, styles: Styles) -> Look:
    look, width = Look(), 0
    defaults: dict[int, str | None] = {}
    for columns, column in _placed(table.iter(f"{_TABLE}table-column"), "columns"):
        real = range(columns.start, min(columns.stop, LAST_COLUMN))
        look.hidden_columns.update(real if _is_hidden(column) else ())
        defaults |= dict.fromkeys(real, column.get(f"{_TABLE}default-cell-style-name"))
    for rows, row in _placed(table.iter(f"{_TABLE}table-row"), "rows"):
        cells = [(columns, cell) for columns, cell in _placed(iter(row), "columns") if _is_filled(cell)]
        if cells:
            check_size(file, table.attrib[f"{_TABLE}name"], rows.stop, width := max(width, cells[-1][0].stop))
            look.hidden_rows.update(rows if _is_hidden(row) else ())
        for columns, cell in cells:
            _read_cell(cell, rows, columns, styles, look)
            if styles.get(cell.get(f"{_TABLE}style-name", defaults.get(columns.start)), _PLAIN)[0]:
                look.struck.update(product(rows, columns))
    return look


def _read_cell(cell: Element, rows: range, columns: range, styles: Styles, look: Look) -> None:
    text = marks.settled("\n".join(_text(each, styles) for each in cell.iterfind(f"{_TEXT}p")))
    if cell.get(f"{_OFFICE}value-type") not in ("date", "boolean"):
        look.texts.update(dict.fromkeys(product(rows, columns), text))
    height, width = (int(cell.get(f"{_TABLE}number-{each}-spanned", 1)) for each in ("rows", "columns"))
    if height * width > 1:
        look.spans.append(MergedCell(rows.start, columns.start, height, width))


def _text(element: Element, styles: Styles) -> str:
    if element.tag in (f"{_TEXT}s", f"{_TEXT}tab", f"{_TEXT}line-break"):
        return "\n" if element.tag.endswith("break") else " "
    text = (element.text or "") + "".join(_text(each, styles) + (each.tail or "") for each in element)
    is_struck, is_raised = styles.get(element.get(f"{_TEXT}style-name"), _PLAIN)
    text = marks.raised(text) if is_raised else marks.linked(text, element.get(_ADDRESS, ""))
    return marks.struck(text) if is_struck else text


def _placed(elements: Iterator[Element], kind: str) -> Iterator[tuple[range, Element]]:
    """Each with the rows or columns that it stands for."""
    start = 0
    for element in elements:
        end = start + max(int(element.get(f"{_TABLE}number-{kind}-repeated", 1)), 1)
        yield range(start, end), element
        start = end


def _is_filled(cell: Element) -> bool:
    return bool(len(cell)) or f"{_OFFICE}value-type" in cell.attrib


def _is_hidden(element: Element) -> bool:
    return element.get(f"{_TABLE}visibility", "visible") != "visible"
