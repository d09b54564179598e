"""How the sheets of an old Excel file look."""

import io
from typing import Any

from cerne.errors import ConfigError
from cerne.knowledge.readers import marks
from cerne.knowledge.readers.sheets.formats import BUILT_IN
from cerne.knowledge.readers.sheets.look import Look


def looks(data: bytes) -> dict[str, Look] | None:
    try:
        import xlrd
    except ImportError:
        raise ConfigError.missing_extra("documents", "Reading XLS") from None
    try:
        book = xlrd.open_workbook(file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
        return {sheet.name: _look(book, sheet, xlrd.XL_CELL_ERROR) for sheet in book.sheets()}
    except Exception:  # noqa: BLE001 - xlrd lets through whatever its parsing meets, and the caller refuses the file
        return None


def _look(book: Any, sheet: Any, error: int) -> Look:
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
                look.texts[at] = _rich(book, cell.value, [(0, style.font_index), *runs])
            elif book.font_list[style.font_index].struck_out:
                look.struck.add(at)
            if cell.ctype == error:
                look.failed.append(at)
    return look


def _rich(book: Any, text: str, runs: list[tuple[int, int]]) -> str:
    """Each run is where it starts, and its font."""
    parts = []
    for (start, index), (end, _) in zip(runs, [*runs[1:], (len(text), 0)], strict=True):
        font = book.font_list[index]
        part = marks.raised(text[start:end]) if font.escapement == 1 else text[start:end]
        parts.append(marks.struck(part) if font.struck_out else part)
    return marks.settled("".join(parts))
