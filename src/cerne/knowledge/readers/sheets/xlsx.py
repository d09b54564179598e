"""How the sheets of an XLSX file look."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from cerne.knowledge.readers import marks
from cerne.knowledge.readers.file import File
from cerne.knowledge.readers.sheets.formats import BUILT_IN
from cerne.knowledge.readers.sheets.look import Look, Position, check_size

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


def looks(file: File, archive: ZipFile) -> dict[str, Look]:
    parts = _relations(archive, "xl/workbook.xml")
    strings = enumerate(_elements(archive, "xl/sharedStrings.xml", "si"))
    book = Book(file, archive, _styles(archive), {str(at): text for at, each in strings if (text := _rich(each))})
    sheets = fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    return {
        each.attrib["name"]: _look(book, each.attrib["name"], _path(parts[_relation(each)]))
        for each in sheets
        if each.get("state", "visible") == "visible"
    }


def _look(book: Book, name: str, path: str) -> Look:
    look, addresses = Look(), _relations(book.archive, path)
    row, width = -1, 0
    for element in _elements(book.archive, path, "row", "col", "hyperlink"):
        is_hidden = element.get("hidden") in ("1", "true") or element.get("ht", element.get("width")) == "0"
        if element.tag.endswith("row"):
            row = int(element.get("r", row + 2)) - 1
            look.hidden_rows.update([row] * is_hidden)
            if filled := _read_row(book, element, row, look):
                check_size(book.file, name, row + 1, width := max(width, filled))
        elif element.tag.endswith("col") and is_hidden:
            first, last = (min(int(element.attrib[end]), LAST_COLUMN) for end in ("min", "max"))
            look.hidden_columns.update(range(max(first - 1, 0), last))
        elif address := addresses.get(_relation(element)):
            look.links[_position(element.attrib["ref"])] = address
    return look


def _read_row(book: Book, cells: Element, row: int, look: Look) -> int:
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
        if text := book.texts.get(value) if kind == "s" else "is" in parts and _rich(parts["is"]):
            look.texts[at] = text
        elif is_struck:
            look.struck.add(at)
        if code:
            look.formats[at] = code
        if kind == "e" or ("f" in parts and not value and kind != "str"):
            look.failed.append(at)
    return reach


def _styles(archive: ZipFile) -> list[tuple[str, bool]]:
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


def _rich(string: Element) -> str:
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
