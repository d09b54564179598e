"""How a sheet looks, which its values do not say, from XLSX, OpenDocument and old Excel files."""

import io
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from cerne.errors import ConfigError
from cerne.knowledge.readers import marks
from cerne.knowledge.readers.file import File
from cerne.knowledge.readers.marks import MergedCell
from cerne.knowledge.readers.sheets.formats import BUILT_IN
from cerne.lang.texts import say

MAX_CELLS = 20_000_000

Position = tuple[int, int]
"""Row and column, from 0."""


@dataclass(slots=True)
class Look:
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    formats: dict[Position, str] = field(default_factory=dict)
    texts: dict[Position, str] = field(default_factory=dict)
    """Where the file says just what a cell shows."""
    struck: set[Position] = field(default_factory=set)
    links: dict[Position, str] = field(default_factory=dict)
    failed: list[Position] = field(default_factory=list)
    """Formulas that ended in an error, or were saved without a result."""
    spans: list[MergedCell] = field(default_factory=list)


def check_size(file: File, sheet: str, height: int, width: int) -> None:
    if height * width > MAX_CELLS:
        raise file.refusal(
            "the sheet '{sheet}' spans more than the limit of {limit:,} cells", sheet=sheet, limit=MAX_CELLS
        )


LAST_COLUMN = 16_384
_PLACE = re.compile(r"([A-Z]{1,3})(\d{1,7})")


@dataclass(frozen=True, slots=True)
class Book:
    file: File
    archive: ZipFile
    styles: list[tuple[str, bool]]
    """For each, its number format and whether it strikes out."""
    texts: dict[str, str]
    """The shared strings that have struck or raised parts, by their number."""


def of_xlsx(file: File, archive: ZipFile) -> dict[str, Look]:
    parts = _relations(archive, "xl/workbook.xml")
    strings = enumerate(_elements(archive, "xl/sharedStrings.xml", "si"))
    texts = {str(at): text for at, each in strings if (text := _xlsx_rich_text(each))}
    book = Book(file, archive, _xlsx_styles(archive), texts)
    sheets = fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    return {
        each.attrib["name"]: _xlsx_look(book, each.attrib["name"], _path(parts[_relation(each)]))
        for each in sheets
        if each.get("state", "visible") == "visible"
    }


def _xlsx_look(book: Book, name: str, path: str) -> Look:
    look, addresses = Look(), _relations(book.archive, path)
    row, width = -1, 0
    for element in _elements(book.archive, path, "row", "col", "hyperlink"):
        is_hidden = element.get("hidden") in ("1", "true") or element.get("ht", element.get("width")) == "0"
        if element.tag.endswith("row"):
            row = int(element.get("r", row + 2)) - 1
            look.hidden_rows.update([row] * is_hidden)
            if filled := _read_xlsx_row(book, element, row, look):
                check_size(book.file, name, row + 1, width := max(width, filled))
        elif element.tag.endswith("col") and is_hidden:
            first, last = (min(int(element.attrib[end]), LAST_COLUMN) for end in ("min", "max"))
            look.hidden_columns.update(range(max(first - 1, 0), last))
        elif address := addresses.get(_relation(element)):
            look.links[_position(element.attrib["ref"])] = address
    return look


def _read_xlsx_row(book: Book, cells: Element, row: int, look: Look) -> int:
    """Returns how far its values reach."""
    column, reach = -1, 0
    for cell in cells:
        column = _position(cell.attrib["r"])[1] if "r" in cell.attrib else column + 1
        if not len(cell):
            continue
        at, kind, style, reach = (row, column), cell.get("t"), int(cell.get("s", 0)), column + 1
        parts = {part.tag.rpartition("}")[2]: part for part in cell}
        value = (parts["v"].text or "") if "v" in parts else ""
        code, is_struck = book.styles[style] if style < len(book.styles) else ("", False)
        if text := book.texts.get(value) if kind == "s" else "is" in parts and _xlsx_rich_text(parts["is"]):
            look.texts[at] = text
        elif is_struck:
            look.struck.add(at)
        if code:
            look.formats[at] = code
        if kind == "e" or ("f" in parts and not value and kind != "str"):
            look.failed.append(at)
    return reach


def _xlsx_styles(archive: ZipFile) -> list[tuple[str, bool]]:
    if "xl/styles.xml" not in archive.namelist():
        return []
    root = fromstring(archive.read("xl/styles.xml"))
    stated = root.iterfind("{*}numFmts/{*}numFmt")
    codes = BUILT_IN | {int(each.attrib["numFmtId"]): each.get("formatCode", "") for each in stated}
    struck = {at for at, font in enumerate(root.iterfind("{*}fonts/{*}font")) if _strikes(font)}
    return [
        (codes.get(int(each.get("numFmtId", 0)), ""), int(each.get("fontId", 0)) in struck)
        for each in root.iterfind("{*}cellXfs/{*}xf")
    ]


def _xlsx_rich_text(string: Element) -> str:
    """Its text, if a part of it is struck or raised."""
    plain, marked = [], []
    for run in (each for each in string if each.tag.endswith("}r")):
        plain.append(text := run.findtext("{*}t", ""))
        if run.find("{*}rPr/{*}vertAlign[@val='superscript']") is not None:
            text = marks.raised(text)
        marked.append(marks.struck(text) if any(map(_strikes, run.iterfind("{*}rPr"))) else text)
    return marks.settled("".join(marked)) if marked != plain else ""


def _strikes(font: Element) -> bool:
    return any(each.get("val") not in ("0", "false") for each in font.iterfind("{*}strike"))


def _elements(archive: ZipFile, path: str, *names: str) -> Iterator[Element]:
    """One at a time, since a sheet's XML is many times the size of its values."""
    if path in archive.namelist():
        with archive.open(path) as part:
            for _, element in iterparse(part):
                if element.tag.rpartition("}")[2] in names:
                    yield element
                    element.clear()


def _relations(archive: ZipFile, path: str) -> dict[str, str]:
    folder, name = posixpath.split(path)
    found = _elements(archive, f"{folder}/_rels/{name}.rels", "Relationship")
    return {each.attrib["Id"]: each.attrib["Target"] for each in found}


def _relation(element: Element) -> str:
    return next((value for name, value in element.items() if name.endswith("}id")), "")


def _path(target: str) -> str:
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _position(place: str) -> Position:
    if not (found := _PLACE.match(place.upper())):
        raise ValueError(place)
    column = 0
    for letter in found[1]:
        column = column * 26 + ord(letter) - ord("A") + 1
    return int(found[2]) - 1, column - 1


_TABLE, _TEXT, _STYLE, _OFFICE = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("table", "text", "style", "office")
)
_ADDRESS = "{http://www.w3.org/1999/xlink}href"

Styles = dict[str | None, tuple[bool, bool]]
"""By name, whether it strikes out and whether it raises."""
_PLAIN = (False, False)


def of_ods(file: File, archive: ZipFile) -> dict[str, Look]:
    root = fromstring(archive.read("content.xml"))
    styles: Styles = {
        style.get(f"{_STYLE}name"): (
            any(text.get(f"{_STYLE}text-line-through-{each}", "none") != "none" for each in ("style", "type")),
            not text.get(f"{_STYLE}text-position", "0").startswith(("0", "-", "sub")),
        )
        for style in root.iter(f"{_STYLE}style")
        for text in style.iterfind(f"{_STYLE}text-properties")
    }
    return {table.attrib[f"{_TABLE}name"]: _ods_look(file, table, styles) for table in root.iter(f"{_TABLE}table")}


def _ods_look(file: File, table: Element, styles: Styles) -> Look:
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
            _read_ods_cell(cell, rows, columns, styles, look)
            if styles.get(cell.get(f"{_TABLE}style-name", defaults.get(columns.start)), _PLAIN)[0]:
                look.struck.update(product(rows, columns))
    return look


def _read_ods_cell(cell: Element, rows: range, columns: range, styles: Styles, look: Look) -> None:
    text = marks.settled("\n".join(_ods_text(each, styles) for each in cell.iterfind(f"{_TEXT}p")))
    if cell.get(f"{_OFFICE}value-type") not in ("date", "boolean"):
        look.texts.update(dict.fromkeys(product(rows, columns), text))
    height, width = (int(cell.get(f"{_TABLE}number-{each}-spanned", 1)) for each in ("rows", "columns"))
    if height * width > 1:
        look.spans.append(MergedCell(rows.start, columns.start, height, width))


def _ods_text(element: Element, styles: Styles) -> str:
    if element.tag in (f"{_TEXT}s", f"{_TEXT}tab", f"{_TEXT}line-break"):
        return "\n" if element.tag.endswith("break") else " "
    text = (element.text or "") + "".join(_ods_text(each, styles) + (each.tail or "") for each in element)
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


def of_xls(data: bytes) -> dict[str, Look] | None:
    try:
        import xlrd
    except ImportError:
        raise ConfigError.missing_extra("documents", say("Reading XLS")) from None
    try:
        book = xlrd.open_workbook(file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
        return {sheet.name: _xls_look(book, sheet, xlrd.XL_CELL_ERROR) for sheet in book.sheets()}
    except Exception:  # noqa: BLE001 - xlrd lets through whatever its parsing meets, and the caller refuses the file
        return None


def _xls_look(book: Any, sheet: Any, error: int) -> Look:
    look = Look(
        hidden_rows={at for at, row in sheet.rowinfo_map.items() if row.hidden},
        hidden_columns={at for at, column in sheet.colinfo_map.items() if column.hidden},
        links={at: link.url_or_path for at, link in sheet.hyperlink_map.items() if link.type == "url"},
    )
    for row in range(sheet.nrows):
        for column, cell in enumerate(sheet.row(row)):
            at, style = (row, column), book.xf_list[cell.xf_index]
            key = style.format_key
            look.formats[at] = BUILT_IN.get(key, "") if key < 50 else book.format_map[key].format_str
            if runs := sheet.rich_text_runlist_map.get(at):
                look.texts[at] = _xls_rich_text(book, cell.value, [(0, style.font_index), *runs])
            elif book.font_list[style.font_index].struck_out:
                look.struck.add(at)
            if cell.ctype == error:
                look.failed.append(at)
    return look


def _xls_rich_text(book: Any, text: str, runs: list[tuple[int, int]]) -> str:
    """Each run is where it starts, and its font."""
    parts = []
    for (start, index), (end, _) in zip(runs, [*runs[1:], (len(text), 0)], strict=True):
        font = book.font_list[index]
        part = marks.raised(text[start:end]) if font.escapement == 1 else text[start:end]
        parts.append(marks.struck(part) if font.struck_out else part)
    return marks.settled("".join(parts))
