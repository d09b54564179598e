import json

import docx
import pytest

from cerne.errors import InputError
from tests.knowledge import samples
from tests.knowledge.conftest import ids, question

CLEAN = "sku,nome,preço,válido até\nA-01,Calção,49.95,2999-02-01\nB-02,Sofá,1299.55,2999-03-04\n"


def write(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def loaded(knowledge, path):
    assert knowledge.add_files(path).errors == []
    return [(each.id, each.text, each.valid_until and str(each.valid_until.date())) for each in knowledge.documents()]


CATALOGUE = [
    ("itens/A-01", "sku: A-01\nnome: Calção\npreço: 49.95", "2999-02-01"),
    ("itens/B-02", "sku: B-02\nnome: Sofá\npreço: 1299.55", "2999-03-04"),
]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        (
            "Tabela de preços, março;;;\r\n;;;\r\nsku;nome;preço;válido até\r\nA-01;Calção;49,95;01/02/2999\r\n"
            ";;;\r\n\r\nB-02; Sofá ;1.299,55;04/03/2999\r\nTotal;;1.349,50;\r\n"
        ).encode("cp1252"),
    ],
)
def test_a_catalogue_reads_the_same_however_it_was_saved(knowledge, tmp_path, content):
    assert loaded(knowledge, write(tmp_path, "itens.csv", content)) == CATALOGUE


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["João", "AÇÚCAR;MAÇÃ;PÃO", "Preço: € 5 – “ok”…", "<meta charset=cp1252> É só $#@%!"])
def test_a_short_text_reads_the_same_in_each_encoding(knowledge, text, encoding):
    assert knowledge.upload("a.txt", text.encode(encoding), dry_run=True).texts == {"a": text}


def test_a_workbook_and_json_read_like_the_csv(opened, tmp_path):
    rows = [
        ["sku", "nome", "preço", "válido até"],
        ["A-01", "Calção", 49.95, "01/02/2999"],
        ["B-02", "Sofá", 1299.55, "04/03/2999"],
    ]
    samples.workbook(tmp_path / "itens.xlsx", [["Tabela de preços"], [], *rows])
    items = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    write(tmp_path, "itens.json", json.dumps({"produtos": items}))
    write(tmp_path, "itens.jsonl", "\n\n".join(map(json.dumps, items)))
    assert [loaded(opened(), path) for path in tmp_path.iterdir()] == [CATALOGUE] * 3


def test_a_faq_with_governing_columns(knowledge, tmp_path):
    rows = "Pergunta;Resposta;Prioridade;Escopo canal\nTem frete?;Sim, R$ 9,90.;2;site\nTem Pix?;Tem.;;\nTem loja?;;;\n"
    outcome = knowledge.add_files(write(tmp_path, "faq.csv", rows))
    assert outcome.added == ["faq/tem-frete", "faq/tem-pix"]
    assert "line 4: skipped" in outcome.notices[0]
    first = knowledge.documents()[0]
    assert (first.title, first.text, first.priority, first.scope) == (
        "Tem frete?",
        "Sim, R$ 9,90.",
        2,
        {"channel": ("site",)},
    )
    assert ids(knowledge.search("aceita pix?")) == ["faq/tem-pix"]


def test_front_matter_governs_and_arguments_override_it(knowledge, tmp_path):
    matter = "---\nid: trocas\nversão: 1.10\nválido_de: 01/02/2020\ncanal: [site, app]\nprioridade: 1\nauthor: x\n---\n"
    knowledge.add_files(
        write(tmp_path, "a.md", (matter + "O prazo de troca é de 30 dias.").encode("cp1252")), priority=4
    )
    (each,) = knowledge.documents()
    assert (each.id, each.version, each.valid_from.month, each.priority, each.source) == (
        "trocas",
        "1.10",
        2,
        4,
        "a.md",
    )
    assert each.scope == {"channel": ("app", "site")}


def test_html_docx_and_pdf_keep_their_headings(opened, tmp_path):
    text = "O prazo de devolução é de 30 dias, contados do recebimento."
    page = f"<nav>Menu</nav><script>x()</script><h1>Loja</h1><h2>Trocas</h2><p>{text.replace('30', '<b>30</b>')}</p>"
    write(tmp_path, "a.html", page + "<h2>Frete</h2><table><tr><th>UF<th>Valor<tr><td>SP<td>9</table>")
    word = docx.Document()
    word.add_heading("Loja", 1), word.add_heading("Trocas", 2), word.add_paragraph(text), word.add_heading("Frete", 2)
    for cell, value in zip(word.add_table(2, 2)._cells, ("UF", "Valor", "SP", "9"), strict=True):
        cell.text = value
    word.save(tmp_path / "a.docx")
    first = [(20, "Loja"), (15, "Trocas"), (10, text[:34]), (10, text[35:]), (10, "Página 1")]
    rest = [[(15, "Frete"), (10, f"SP {number}"), (10, f"Página {number}")] for number in (2, 3)]
    write(tmp_path, "a.pdf", samples.pdf([first, *rest]))
    for path in tmp_path.iterdir():
        knowledge = opened()
        assert ("| SP | 9 |" in loaded(knowledge, path)[0][1]) == (path.suffix != ".pdf")
        assert [(hit.heading, hit.text) for hit in knowledge.search("prazo de devolucao")] == [("Loja > Trocas", text)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", samples.pdf([[]]), "probably scanned"),
        ("a.pdf", samples.pdf([[(10, "x")]], encrypted=True), "encrypted"),
        ("a.pdf", "plain", "not a readable PDF"),
        ("a.docx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
        ("a.docx", "plain", "not a readable DOCX"),
        ("a.xlsx", "plain", "not a readable spreadsheet"),
        ("a.doc", "old", "does not read this kind"),
        ("a.txt", "x" * 1_000_001, "larger than the limit"),
        ("a.txt", "", "no text"),
        ("a.txt", "Olá".encode("utf-16-le"), "Save it as UTF-8"),
        ("a.md", "---\nvalid_untill: 2020-01-01\n---\nText", "called 'valid_until'"),
        ("a.csv", "name,valid_until\nThe hat,01/02/2026\n", "line 2: valid_until: '01/02/2026' could be day/month"),
        ("a.csv", "name,size,price\nHat,M,49,90\nCap,S,10\n", "more cells than the header"),
        ("a.csv", 'name,price\n"Hat,1\nCap,2\n', "line 2: a quotation mark is never closed"),
        ("a.csv", "Hat,49.90\nCap,10.00\n", "column names"),
        ("a.csv", "id,text\nx,one\nx,two\n", "the id 'x' is twice"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2: Not valid JSON"),
        ("a.json", "[" * 30_000, "nested"),
        ("a.html", "<div>" * 30_000, "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_bad_file_is_named_with_its_cause_and_the_rest_load(opened, tmp_path, name, content, cause):
    write(tmp_path, name, content), write(tmp_path, "good.md", "Frete grátis.")
    outcome = opened(max_file_megabytes=1).sync(tmp_path)
    assert outcome.added == ["good"]
    (error,) = outcome.errors
    assert error.startswith(str(tmp_path / name))
    assert cause in error


def test_sync_is_incremental_and_a_failed_update_leaves_the_old_version(opened, store, tmp_path, endpoint):
    knowledge, folder, steps = opened(store, search=endpoint.settings), tmp_path / "base", []
    policy = write(folder, "politicas/trocas.md", "O prazo de troca é de 15 dias.")
    write(folder, "itens.csv", CLEAN), write(folder, ".git/x.md", "hidden"), write(folder, "logo.png", "")
    knowledge.add("Added from Python.", id="other")
    endpoint.batches.clear()
    assert len(knowledge.sync(folder, progress=lambda *step: steps.append(step)).added) == 3
    assert (len(endpoint.batches), steps[-1]) == (1, ("Indexing", 3, 3))
    assert len(knowledge.sync(folder).unchanged) == 3
    assert len(endpoint.batches) == 1

    policy.write_text("---\nvalid_from: soon\n---\nO prazo de troca é de 30 dias.")
    write(folder, "itens.csv", CLEAN.replace("49.95", "59.95").replace("B-02", "C-03"))
    outcome = knowledge.sync(folder)
    assert (outcome.added, outcome.updated, outcome.withdrawn) == (["itens/C-03"], ["itens/A-01"], ["itens/B-02"])
    assert "15 dias" in knowledge.search("prazo de troca", collections=["politicas"])[0].text

    seen = knowledge.gather(question("prazo de troca")).offers
    policy.unlink()
    assert knowledge.sync(folder).withdrawn == ["politicas/trocas"]
    assert knowledge.search("prazo de troca") == []
    assert knowledge.changes(question(seen=seen))[0].correction is None
    assert [each.status for each in knowledge.history("politicas/trocas")] == ["withdrawn"]
    assert knowledge.history("other")[0].status == "in_force"


def test_a_file_states_what_holds_except_that_a_future_version_waits(knowledge, tmp_path):
    for matter, days, in_force in (("version: 2", 30, 30), ("version: 1", 15, 15), ("valid_from: 2999-01-01", 60, 15)):
        write(tmp_path, "a.md", f"---\n{matter}\n---\nTroca em {days} dias.")
        knowledge.sync(tmp_path)
        assert knowledge.search("troca")[0].text == f"Troca em {in_force} dias."


def test_renaming_a_file_makes_no_new_version_and_two_files_cannot_share_an_id(knowledge, tmp_path):
    first = write(tmp_path, "a.md", "---\nid: trocas\n---\nTroca em 30 dias.")
    knowledge.sync(tmp_path)
    first.rename(tmp_path / "b.md")
    assert knowledge.sync(tmp_path).unchanged == ["trocas"]
    assert [each.source for each in knowledge.history("trocas")] == ["b.md"]
    write(tmp_path, "c.md", "---\nid: trocas\n---\nTroca em 15 dias.")
    assert "b.md too" in knowledge.sync(tmp_path).errors[0]
    with pytest.raises(InputError, match="not a folder"):
        knowledge.sync(tmp_path / "unmounted")
