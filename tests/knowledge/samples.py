"""The least that counts as a PDF or a workbook."""

import zipfile
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr


def pdf(pages, encrypted=False):
    """Each page is a list of lines: a font size, a text and perhaps x and y. A string is drawn as it is."""
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>>>"
    kids = " ".join(f"{3 + 2 * at} 0 R" for at in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for lines in pages:
        stream = " ".join(
            line if isinstance(line, str) else "BT /F {0} Tf {2} {3} Td ({1}) Tj ET".format(*line, 50, 750 - 30 * at)
            for at, line in enumerate(lines)
        )
        objects.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources{font}/Contents {len(objects) + 2} 0 R>>"
        )
        objects.append(f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream")
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>/ID[<00><00>]" if encrypted else ""
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, start=1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R{lock}>>\n%%EOF".encode("cp1252")


class Styled(NamedTuple):
    value: object
    format: str = "General"
    struck: bool = False


class Raw(str):
    """A cell's XML, after its place."""


def workbook(path, rows, *, hidden_rows=(), hidden_columns=(), merged=()):
    """Rows and columns count from 1, and `merged` holds ranges such as A1:B1."""
    styles = [Styled(None)]

    def cell(value, place):
        if isinstance(value, Raw):
            return f'<c r="{place}" {value}</c>'
        start = f'<c r="{place}"'
        if isinstance(value, Styled):
            start, value = f'{start} s="{len(styles)}"', styles.append(value) or value.value
        if isinstance(value, str):
            return f'{start} t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return "" if value is None else f"{start}><v>{value}</v></c>"

    data = "".join(
        f'<row r="{number}" hidden="{int(number in hidden_rows)}">'
        + "".join(cell(value, f"{chr(65 + at)}{number}") for at, value in enumerate(row))
        + "</row>"
        for number, row in enumerate(rows, start=1)
    )
    columns = "".join(f'<col min="{at}" max="{at}" hidden="1"/>' for at in hidden_columns)
    merges = "".join(f'<mergeCell ref="{each}"/>' for each in merged)
    sheet = f"<cols>{columns}</cols><sheetData>{data}</sheetData><mergeCells>{merges}</mergeCells>"
    formats = "".join(
        f'<numFmt numFmtId="{170 + at}" formatCode={quoteattr(each.format)}/>' for at, each in enumerate(styles)
    )
    uses = "".join(f'<xf numFmtId="{170 + at}" fontId="{int(each.struck)}"/>' for at, each in enumerate(styles))
    look = f"<numFmts>{formats}</numFmts><fonts><font/><font><strike/></font></fonts><cellXfs>{uses}</cellXfs>"
    root = "http://schemas.openxmlformats.org"
    main, kinds = f'xmlns="{root}/spreadsheetml/2006/main"', f"{root}/officeDocument/2006/relationships"
    relation = f'<Relationship Id="r" Type="{kinds}/%s" Target="%s"/>'
    link = f'<Relationships xmlns="{root}/package/2006/relationships">{relation}</Relationships>'
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("_rels/.rels", link % ("officeDocument", "xl/workbook.xml"))
        book.writestr("xl/_rels/workbook.xml.rels", link % ("worksheet", "worksheets/sheet1.xml"))
        sheets = '<sheets><sheet name="Itens" sheetId="1" r:id="r"/></sheets>'
        book.writestr("xl/workbook.xml", f'<workbook {main} xmlns:r="{kinds}">{sheets}</workbook>')
        book.writestr("xl/styles.xml", f"<styleSheet {main}>{look}</styleSheet>")
        book.writestr("xl/worksheets/sheet1.xml", f"<worksheet {main}>{sheet}</worksheet>")
    return path


def ods(path, table):
    """`table` is the XML of a sheet's columns and rows. The style "old" strikes out."""
    names = ("office", "table", "text", "style")
    spaces = " ".join(f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in names)
    style = '<style:style style:name="old"><style:text-properties style:text-line-through-type="single"/></style:style>'
    body = f'<office:spreadsheet><table:table table:name="Itens">{table}</table:table></office:spreadsheet>'
    content = f"<office:automatic-styles>{style}</office:automatic-styles><office:body>{body}</office:body>"
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f"<office:document-content {spaces}>{content}</office:document-content>")
    return path
