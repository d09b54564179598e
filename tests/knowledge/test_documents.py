"""HTML, DOCX and PDF read as a person sees them."""

import io

import docx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from tests.knowledge import samples


@pytest.fixture
def read(knowledge):
    """Gives a file's text and its notices."""

    def one(name, content):
        if not isinstance(content, str | bytes):
            content.save(saved := io.BytesIO())
            content = saved.getvalue()
        outcome = knowledge.upload(name, content.encode() if isinstance(content, str) else content, dry_run=True)
        assert outcome.errors == []
        return outcome.texts["a"], outcome.notices

    return one


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("Por R$ 79<sup>99</sup>.", "Por R$ 79,99."),
        ("<sup>$</sup>19<sup>95</sup>", "$19.95"),
        ("R$ 1.299<small>90</small>", "R$ 1.299,90"),
        ('R$ 12<span class="price-cents">50</span>', "R$ 12,50"),
        ("R$ 12<sup>,50</sup>", "R$ 12,50"),
        ("R$ 12,50<sup>10</sup> em 15<sup>2</sup> dias", "R$ 12,50^10 em 15^2 dias"),
        ("40 m<sup>2</sup> no 3<sup>o</sup> andar, H<sub>2</sub>O", "40 m² no 3º andar, H2O"),
        ("De <del>R$ 80</del> por R$ 60", "De ~~R$ 80~~ por R$ 60"),
        ("<s>Sem taxa. Sem multa.</s>", "~~Sem taxa.~~ ~~Sem multa.~~"),
        ('<b style="text-decoration: line-through">80</b> 60', "~~80~~ 60"),
        ("<style>.de b {text-decoration:line-through}</style><p class=de><b>80</b> 60", "~~80~~ 60"),
        ("<style>@media print { p {display:none} } ??? {display:none}</style><p>Aberto", "Aberto"),
        ("<ol start=3><li>Abra<li>Feche</ol>", "3. Abra\n4. Feche"),
        ('<a href="mailto:sac@example.com">Escreva</a>', "Escreva (mailto:sac@example.com)"),
        ('<div class="accordion"><div hidden>Em 2 dias.</div></div>', "Em 2 dias."),
    ],
)
def test_html_keeps_what_type_says(read, source, text):
    assert read("a.html", source) == (text, [])


def test_html_says_what_it_left_out(read):
    text, notices = read("a.html", '<p>Sofá <span style="display: none">custo 300</span><img src="tabela.png">')
    assert text == "Sofá"
    assert notices == ["a.html: 1 picture was not read.", "a.html: text that the page hides was left out."]


MERGED = """| Zona | Prazo Capital | Prazo Interior |
|---|---|---|
| Leste | 1 dia | 2 dias |
| Leste | a combinar | a combinar |"""


def test_merged_cells_hold_for_every_place_that_they_cover(read):
    page = (
        "<table><tr><th rowspan=2>Zona<th colspan=2>Prazo<tr><th>Capital<th>Interior"
        "<tr><td rowspan=0>Leste<td>1 dia<td>2 dias<tr><td colspan=2>a combinar</table>"
    )
    word = docx.Document()
    table = word.add_table(4, 3)
    for first, last in (((0, 0), (1, 0)), ((0, 1), (0, 2)), ((2, 0), (3, 0)), ((3, 1), (3, 2))):
        table.cell(*first).merge(table.cell(*last))
    texts = ["Zona", "Prazo", "", "", "Capital", "Interior", "Leste", "1 dia", "2 dias", "", "a combinar"]
    for at, text in enumerate(texts):
        table.cell(*divmod(at, 3)).paragraphs[0].add_run(text)
    assert read("a.html", page)[0] == read("a.docx", word)[0] == MERGED


@pytest.mark.parametrize(
    "rows",
    [
        "<tr><td colspan=999999999>a<td>b",
        "<tr><td colspan=499>a<td>b" * 3000,
        f"<tr><td>a<td rowspan=900 colspan=400>{'x' * 5000}<td>c" + "<tr><td>b" * 900,
    ],
    ids=["wide", "many", "copied"],
)
def test_a_table_that_would_swell_is_refused(knowledge, rows):
    (error,) = knowledge.upload("a.html", f"<table>{rows}</table>".encode()).errors
    assert "more than the limit" in error


def test_docx_keeps_what_type_says_and_drops_hidden_text(read):
    word = docx.Document()
    paragraph = word.add_paragraph("Taxa_fixa de ")
    paragraph.add_run("R$ 90").font.strike = True
    paragraph.add_run(" R$ 70")
    paragraph.add_run("3").font.superscript = True
    paragraph.add_run(" negociável").font.hidden = True
    assert read("a.docx", word) == ("Taxa_fixa de ~~R$ 90~~ R$ 70^3", ["a.docx: its hidden text was left out."])


def test_docx_styles_hide_raise_and_name_the_title(read):
    word = docx.Document()
    word.styles.add_style("Oculto", WD_STYLE_TYPE.CHARACTER).font.hidden = True
    word.styles.add_style("Alto", WD_STYLE_TYPE.CHARACTER).font.superscript = True
    word.add_heading("Loja", 0), word.add_heading("Preços", 1)
    paragraph = word.add_paragraph("R$ 7")
    paragraph.add_run("50", "Alto"), paragraph.add_run(" custa 3", "Oculto")
    word.sections[0].footer.paragraphs[0].text = "Rodapé"
    text, notices = read("a.docx", word)
    assert text == "# Loja\n\n## Preços\n\nR$ 7,50"
    assert notices == ["a.docx: its hidden text was left out.", "a.docx: its page headers and footers were left out."]


def test_docx_keeps_links_numbers_notes_and_text_boxes(read):
    word, spaces = docx.Document(), nsdecls("w", "r")
    link = word.part.relate_to("https://example.com/rastreio", RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
    note = f'<w:footnotes {spaces}><w:footnote w:id="7"><w:p><w:r><w:t>Úteis.</w:t></w:r></w:p></w:footnote>'
    part = Part(PackURI("/word/footnotes.xml"), "application/xml", f"{note}</w:footnotes>".encode(), word.part.package)
    word.part.relate_to(part, RELATIONSHIP_TYPE.FOOTNOTES)
    box = "<w:txbxContent><w:p><w:r><w:t>Só hoje.</w:t></w:r></w:p></w:txbxContent>"
    choice = f'<c:Choice Requires="wps"><w:drawing>{box}</w:drawing></c:Choice>'
    choices = f"<c:AlternateContent>{choice}<c:Fallback><w:pict>{box}</w:pict></c:Fallback></c:AlternateContent>"
    for text, added in (
        ("Veja ", f'<w:hyperlink {spaces} r:id="{link}"><w:r><w:t>aqui</w:t></w:r></w:hyperlink>'),
        ("Em 5 dias", f'<w:r {spaces}><w:footnoteReference w:id="7"/></w:r>'),
        ("", f'<w:r {spaces} xmlns:c="http://schemas.openxmlformats.org/markup-compatibility/2006">{choices}</w:r>'),
    ):
        word.add_paragraph(text)._p.append(parse_xml(added))
    word.add_paragraph("Abra.", style="List Number"), word.add_paragraph("Feche.", style="List Number")
    assert read("a.docx", word)[0].split("\n\n") == [
        "Veja aqui (https://example.com/rastreio)",
        "Em 5 dias[^1]",
        "[^1]: Úteis.",
        "Só hoje.",
        "1. Abra.\n2. Feche.",
    ]


def placed(rows, top=700):
    return [(10, text, 50 + 120 * x, top - 20 * y) for y, row in enumerate(rows) for x, text in enumerate(row) if text]


PRICES = [["Item", "Loja", "Site"], ["Copo", "12", ""], ["Jarra", "", "30"], ["Pires", "", ""], ["Bule", "55", "50"]]
TABLE = "| Item | Loja | Site |\n|---|---|---|\n" + "\n".join(f"| {' | '.join(row)} |" for row in PRICES[1:])


@pytest.mark.parametrize(
    "pages",
    [
        [placed(PRICES)],
        [placed(PRICES[:3]), placed([PRICES[0], *PRICES[3:]])],
        [placed(PRICES[:2]), placed(PRICES[2:])],
        [["0 1 -1 0 750 100 cm", *placed(PRICES)]],
    ],
    ids=["plain", "header repeated", "continued", "on its side"],
)
def test_a_pdf_value_keeps_its_column(read, pages):
    assert read("a.pdf", samples.pdf(pages)) == (TABLE, [])


def test_a_pdf_cell_may_wrap_and_its_number_may_sit_to_the_right(read):
    cells = [("Item", 50, 700), ("Valor", 200, 700), ("Jogo de", 50, 680), ("jantar", 50, 668), ("300", 270, 680)]
    page = [(10, *cell) for cell in (*cells, ("Copo", 50, 648), ("9", 281, 648))]
    assert read("a.pdf", samples.pdf([page]))[0].endswith("| Jogo de jantar | 300 |\n| Copo | 9 |")


def test_a_centred_pdf_cell_of_many_lines_keeps_its_price(read):
    name = [(10, word, 50, 660 - 12 * at) for at, word in enumerate(["Jogo", "de", "jantar", "azul"])]
    page = [*placed([["Item", "Valor"], ["Copo", "9"]]), *name, (10, "300", 170, 642)]
    assert read("a.pdf", samples.pdf([page]))[0].endswith("| Copo | 9 |\n| Jogo de jantar azul | 300 |")


def test_a_pdf_keeps_strokes_and_superscripts(read):
    price = "BT /F 10 Tf 50 700 Td (R$ 80 R$ 59) Tj /F 6 Tf 4 Ts (90) Tj ET"
    stroke, underline = "50 703 m 77 703 l S", "79 698 m 110 698 l S"
    assert read("a.pdf", samples.pdf([[price, stroke, underline]]))[0] == "~~R$ 80~~ R$ 59,90"


def test_justified_text_and_columns_of_prose_are_no_table(read):
    spread = [(10, word, x, y) for y in (700, 688) for word, x in (("uma", 50), ("uma", 150), ("uma", 250))]
    assert read("a.pdf", samples.pdf([spread]))[0] == " ".join(["uma"] * 6)
    lines = [(10, f"linha {at} da coluna do lado {x}", x, 700 - 12 * at) for x in (50, 320) for at in range(5)]
    assert read("a.pdf", samples.pdf([lines]))[0] == " ".join(line[1] for line in lines)
