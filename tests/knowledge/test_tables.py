"""Tables read as a person sees them, and as their owner says."""

import json
import zipfile

import pytest
import xlwt

from cerne.errors import InputError
from cerne.knowledge.readers.sheets.formats import formatted
from tests.knowledge import samples
from tests.knowledge.samples import Raw, Styled

FAQ = "Pergunta do cliente;Resposta padrão;Obs interna\nTem garantia?;Sim, de um ano.;evitar trocar\n"
ODD = "Assunto;Fala;Margem\nGarantia;É de um ano.;35%\n"


def texts(outcome):
    assert outcome.errors == []
    return list(outcome.texts.values())


def tried(knowledge, content, name="a.csv", **options):
    return knowledge.upload(name, content.encode(), dry_run=True, **options)


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (0.0249, "0.00%", "2.49%"),
        (0.125, "0%", "13%"),
        (4101000, r"00000\-000", "04101-000"),
        (1234567890, r"000\.000\.000\-00", "012.345.678-90"),
        (1234567890, "000.000.000-00", "012.345.678-90"),
        (2500.5, '"R$" #,##0.00', "R$ 2500.50"),
        (2500.5, r"_-[$R$-416]\ * #,##0.00_-;\-[$R$-416]\ * #,##0.00_-", "R$ 2500.50"),
        (-3, "0.0;[Red]0.0", "-3.0"),
        (-3, "0;(0)", "(3)"),
        (0, '0.00;-0.00;"grátis"', "grátis"),
        (0.5, "#.##", "0.5"),
        (7, 'General" dias"', "7 dias"),
        (12000, '0," mil"', "12 mil"),
        (1.5, "# ?/?", "1 1/2"),
        (1133334444, r"[<=99999999]0000-0000;\(00\) 0000-0000", "(11) 3333-4444"),
        (7891000100103.0, "General", "7891000100103"),
        (5, ";;;", ""),
    ],
)
def test_a_number_reads_as_its_format_shows_it(value, code, shown):
    assert formatted(value, code) == shown


def xlsx_of_plans(path):
    rows = [["plano", "juros", "custo"], ["Leve", Styled(0.015, "0.0%"), 7], ["Oculto", 1, 1]]
    rows += [[Styled("Antigo", struck=True), Styled(2, struck=True), 1], ["Forte", Styled(3, struck=True), 8]]
    return samples.workbook(path / "a.xlsx", rows, hidden_rows=[3], hidden_columns=[3])


def xls_of_plans(path):
    book, struck = xlwt.Workbook(), xlwt.easyxf("font: struck_out on")
    sheet = book.add_sheet("Itens", cell_overwrite_ok=True)
    rows = [["plano", "juros", "custo"], ["Leve", 0.015, 7], ["Oculto", 1, 1], ["Antigo", 2, 1], ["Forte", 3, 8]]
    styles = {(1, 1): xlwt.easyxf(num_format_str="0.0%"), (3, 0): struck, (3, 1): struck, (4, 1): struck}
    for row, values in enumerate(rows):
        for column, value in enumerate(values):
            sheet.write(row, column, value, styles.get((row, column), xlwt.XFStyle()))
    sheet.row(2).hidden = sheet.col(2).hidden = True
    book.save(path / "a.xls")
    return path / "a.xls"


def ods_of_plans(path):
    def cell(text, more='office:value-type="string"'):
        return f"<table:table-cell {more}><text:p>{text}</text:p></table:table-cell>"

    def row(*cells, more=""):
        inside = "".join(each if "<" in each else cell(each) for each in cells)
        return f"<table:table-row {more}>{inside}</table:table-row>"

    old, hidden = 'office:value-type="string" table:style-name="old"', 'table:visibility="collapse"'
    return samples.ods(
        path / "a.ods",
        f'<table:table-column table:number-columns-repeated="2"/><table:table-column {hidden}/>'
        + row("plano", "juros", "custo")
        + row("Leve", cell("1,5%", 'office:value-type="percentage" office:value="0.015"'), "7")
        + row("Oculto", "1", "1", more=hidden)
        + row(cell("Antigo", old), cell("2", old), "1")
        + row("Forte", cell("3", old), "8"),
    )


@pytest.mark.parametrize("make", [xlsx_of_plans, xls_of_plans, ods_of_plans])
def test_a_workbook_reads_as_it_looks_and_says_what_it_left_out(knowledge, tmp_path, make):
    outcome = knowledge.add_files(make(tmp_path), dry_run=True)
    assert texts(outcome) == ["plano: Leve\njuros: 1.5%", "plano: Forte\njuros: ~~3~~"]
    assert [each.partition("'Itens': ")[2] for each in outcome.notices] == [
        "left out as hidden: row 3.",
        "left out as struck out: row 4.",
        "left out as hidden: the column 'custo'. To send one, map it to `content`.",
    ]


def test_a_hidden_column_still_governs_and_can_be_asked_for(knowledge, tmp_path):
    rows = [["nome", "escopo cliente", "cor"], ["Sofá", "ana", "azul"]]
    knowledge.add_files(samples.workbook(tmp_path / "a.xlsx", rows, hidden_columns=[2, 3]), columns={"cor": "content"})
    assert [(each.text, each.scope) for each in knowledge.documents()] == [
        ("nome: Sofá\ncor: azul", {"customer": ("ana",)})
    ]


def test_parts_of_a_cell_and_failed_formulas(knowledge, tmp_path):
    runs = '<r><rPr><strike/></rPr><t>R$ 9</t></r><r><t xml:space="preserve"> R$ 7</t></r>'
    runs += '<r><rPr><vertAlign val="superscript"/></rPr><t>50</t></r>'
    rows = [["nome", "preço", "frete"], ["Copo", Raw(f't="inlineStr"><is>{runs}</is>'), Raw("><f>B2*2</f>")]]
    outcome = knowledge.add_files(samples.workbook(tmp_path / "a.xlsx", rows), dry_run=True)
    assert texts(outcome) == ["nome: Copo\npreço: ~~R$ 9~~ R$ 7,50"]
    assert "no value in C2" in outcome.notices[0]


def test_a_header_of_two_rows_with_and_without_merged_cells(knowledge, tmp_path):
    rows = [["Fretes de maio"], ["zona", "Normal", None, "Expresso", None], [None, "dias", "valor", "dias", "valor"]]
    path = samples.workbook(
        tmp_path / "a.xlsx", [*rows, ["Sul", 5, 10, "não há"]], merged=["A1:E1", "A2:A3", "B2:C2", "D2:E2", "D4:E4"]
    )
    wanted = ["zona: Sul\nNormal dias: 5\nNormal valor: 10\nExpresso dias: não há\nExpresso valor: não há"]
    outcome = knowledge.add_files(path, dry_run=True)
    assert (texts(outcome), outcome.sheets[0].header_rows) == (wanted, (2, 3))
    assert "above the header: 'Fretes de maio'" in outcome.notices[0]
    assert texts(tried(knowledge, "zona;Normal;;Expresso;\n;dias;valor;dias;valor\nSul;5;10;não há;não há")) == wanted


def test_groups_above_a_full_header_leave_its_fields_working(knowledge, tmp_path):
    rows = [["Item", None, "Oferta", None], ["sku", "cor", "valor", "válido até"], ["A-1", "azul", 9, "2020-01-31"]]
    knowledge.add_files(samples.workbook(tmp_path / "a.xlsx", rows, merged=["A1:B1", "C1:D1"]))
    (each,) = knowledge.documents()
    assert (each.id, each.text, each.status) == ("a/A-1", "sku: A-1\nItem cor: azul\nOferta valor: 9", "expired")


def test_a_sheet_that_would_swell_is_refused(opened, tmp_path):
    far = '<table:table-row table:number-rows-repeated="900000"><table:table-cell office:value-type="float" '
    samples.ods(tmp_path / "a.ods", far + 'office:value="1" table:number-columns-repeated="900"/></table:table-row>')
    with zipfile.ZipFile(tmp_path / "b.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/workbook.xml", " " * 11_000_000)
    first, second = opened(max_file_megabytes=1).sync(tmp_path).errors
    assert "spans more than the limit" in first
    assert "unpacks to more than the limit" in second


@pytest.mark.parametrize(
    ("last", "is_kept"), [("Total;80;3", True), ("Total;50;3", True), ("Total;50;30", False), ("Total geral;1;", False)]
)
def test_a_last_row_goes_only_when_it_is_a_sum(knowledge, last, is_kept):
    outcome = tried(knowledge, f"plano;preço;gigas\nLeve;20;10\nForte;30;20\n{last}\n")
    assert (len(texts(outcome)), len(outcome.notices)) == ((3, 0) if is_kept else (2, 1))


@pytest.mark.parametrize("values", [("10.100.200.250", "10.0.0.1"), ("1.234.567", "2.345.678"), ("36,38", "36,38,40")])
def test_codes_and_lists_stay_as_typed(knowledge, values):
    outcome = tried(knowledge, "nome;dado\nUm;{}\nDois;{}\n".format(*values))
    assert tuple(text.rpartition(" ")[2] for text in texts(outcome)) == values


@pytest.mark.parametrize(
    "content", ["Copo;12\nJarra;30\n", "Vocês abrem no sábado?;Sim\nTem estacionamento perto?;Não\n"]
)
def test_a_table_with_no_header_is_refused_until_that_is_stated(knowledge, content):
    assert "line 1: this looks like data" in tried(knowledge, content).errors[0]
    assert len(texts(tried(knowledge, content, header_row=0))) == 2


@pytest.mark.parametrize("header", ["cidade;2025;2026;2027", "medida;36;38;40", "produto;10;5;1"])
def test_years_and_sizes_may_name_columns(knowledge, header):
    assert tried(knowledge, f"{header}\nA;1;2;3\nB;4;5;6\n").sheets[0].header_rows == (1,)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (
            '<p style="a&#58;b">Veja&#160;<a href="https://example.com">isto</a>.</p>',
            "Veja isto (https://example.com).",
        ),
        ("<ul><li>RG</li><li>CPF</li></ul>", "- RG\n- CPF"),
        ("Olá, <nome>!\nÉ <b>grátis</b>.", "Olá, <nome>!\nÉ grátis."),
        ("Use <b> se x < 3, em ?a=1&copy=2", "Use <b> se x < 3, em ?a=1&copy=2"),
        ("Cart&atilde;o &amp; Pix", "Cartão & Pix"),
    ],
)
def test_html_in_a_value_is_read_and_other_text_is_let_be(knowledge, value, text):
    assert texts(tried(knowledge, json.dumps([{"pergunta": "Como?", "resposta": value}]), "a.json")) == [text]


def test_a_faq_is_known_by_longer_names_and_its_internal_notes_stay_out(knowledge):
    outcome = knowledge.upload("faq.csv", FAQ.encode())
    (sheet,) = outcome.sheets
    assert (sheet.kind, sheet.documents, sheet.example) == ("faq", 1, "Tem garantia?\nSim, de um ano.")
    assert sheet.columns == {"Pergunta do cliente": "title", "Resposta padrão": "text", "Obs interna": "excluded"}
    assert "left out as internal: the column 'Obs interna'" in outcome.notices[0]
    assert knowledge.search("garantia")[0].text == "Sim, de um ano."


def test_a_catalogue_is_not_taken_for_a_faq_nor_its_features_for_secrets(knowledge):
    outcome = tried(knowledge, "nome;Memória interna;Tempo de resposta;Perguntas por dia;A\nX;64 GB;2 ms;9;sim\n")
    assert list(outcome.sheets[0].columns.values()) == ["name", *["content"] * 4]


def test_columns_are_mapped_and_excluded_by_arguments_or_settings(opened, tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/ajuda.csv").write_text(ODD, encoding="utf-8")
    stated = {"columns": {"assunto": "question", "Fala": "answer"}, "exclude": ["MARGEM"]}
    for knowledge, options in ((opened(), stated), (opened(tables={"base/*.csv": stated}), {})):
        knowledge.sync(tmp_path, **options)
        assert [(each.title, each.text) for each in knowledge.documents()] == [("Garantia", "É de um ano.")]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"exclude": ["Margen"]}, "no table has the column 'Margen'. There are: 'Assunto', 'Fala', 'Margem'"),
        ({"columns": {"Fala": "reply"}}, "cannot be read as 'reply'"),
        ({"header_row": -1}, "header_row"),
    ],
)
def test_a_slip_in_the_options_loads_nothing(knowledge, options, cause):
    with pytest.raises(InputError, match=cause):
        knowledge.upload("a.csv", ODD.encode(), **options)
    assert knowledge.documents() == []


def test_a_setting_that_no_longer_fits_its_file_refuses_it(opened):
    knowledge = opened(tables={"a.csv": {"exclude": ["Lucro"]}})
    assert "no table has the column 'Lucro'" in knowledge.upload("a.csv", ODD.encode()).errors[0]


def test_a_dry_run_tells_what_would_change_and_changes_nothing(knowledge):
    knowledge.upload("a.csv", b"nome;valor\nCopo;1\nBule;2\nPires;3\n")
    before, changed = knowledge.documents(), b"nome;valor\nCopo;1\nBule;5\nJarra;4\n"
    dry = knowledge.upload("a.csv", changed, dry_run=True)
    assert knowledge.documents() == before
    for each in (dry, knowledge.upload("a.csv", changed)):
        assert (each.added, each.updated, each.withdrawn) == (["a/jarra"], ["a/bule"], ["a/pires"])


@pytest.mark.parametrize("steps", [20, 200])
def test_a_hit_on_a_long_answer_carries_it(knowledge, steps):
    answer = "Pode, sem custo. " + " ".join(f"No passo {n}, o banco revê os dados e anota tudo." for n in range(steps))
    row = {"pergunta": "Posso mudar o vencimento?", "resposta": answer, "url": "https://example.com/mudar-o-vencimento"}
    knowledge.upload("faq.json", json.dumps([row]).encode())
    assert knowledge.search("Posso mudar o vencimento?")[0].text.startswith("Pode, sem custo.")
