"""Keeping a shop's knowledge up from the browser, as an operator with no terminal does."""

import json
import re
import threading
import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from playwright.sync_api import expect

from cerne import Usage
from cerne.background.llm import Answer, ChatModel
from cerne.doors.ui import uploads
from cerne.knowledge.writer import Writer
from tests.knowledge.samples import workbook
from tests.ui.conftest import converse

ROOT = Path(__file__).parents[2]
NEXT_MONTH = (datetime.now(UTC) + timedelta(days=30)).date().isoformat()
CAKE = "Qual o preço do bolo de fubá?"


def prices(cake, pie="Torta de limão;25,00;Ana Doces\n"):
    return f"Nome;Preço;Fornecedor\nBolo de fubá;{cake},00;Moinho Sul\n{pie}".encode()


class Operator:
    def __init__(self, site, page):
        self.site, self.page, self.knowledge = site, page, site.engine.knowledge

    def open(self, path):
        self.page.goto(f"{self.site.url}/ui/knowledge{path}")

    def press(self, name, within=None):
        with self.page.expect_navigation():
            (within or self.page).get_by_role("button", name=name, exact=True).click()

    def fill(self, **fields):
        for name, value in fields.items():
            self.page.locator(f"[name={name}]").fill(value)

    def preview(self, name, content):
        self.open("/file")
        self.page.get_by_label("File").set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})
        self.press("Preview")

    def load(self):
        self.press("Load")
        expect(self.page.locator(".banner.good")).to_have_text("Loaded.")

    def upload(self, name, content):
        self.preview(name, content)
        self.load()

    def sent(self, question=CAKE, **options):
        body = {"model": "gpt-4o", "messages": [{"role": "user", "content": question}]}
        session = str(len(self.site.engine.log.conversations()))
        return json.dumps(self.site.engine.prepare(body, session=session, **options).request, ensure_ascii=False)


@pytest.fixture
def operator(site, new_page):
    site.get("/knowledge/file", timeout=120)  # a process's first page imports much, which a busy machine is slow at
    return Operator(site, new_page())


def test_a_document_and_a_file_are_taken_out_of_use_and_one_is_used_again(operator):
    operator.upload("precos.csv", prices(18))
    operator.open("/document?id=precos/bolo-de-fuba")
    operator.press("Take out of use")
    assert "18.00" not in operator.sent() and "25.00" in operator.sent("preço da torta de limão?")
    operator.page.get_by_role("link", name="Use again").click()
    operator.press("Save")
    assert "18.00" in operator.sent()
    operator.open("/file")
    operator.press("Take out of use")
    assert {each.status for each in operator.knowledge.documents()} == {"withdrawn"}


def test_a_copy_replaces_the_file_that_is_chosen_and_the_preview_shows_what_changes(operator):
    operator.upload("precos.csv", prices(18))
    operator.preview("precos (1).csv", prices(21, pie="Quindim;6,00;Ana Doces\n"))
    page = operator.page
    expect(page.get_by_label("It replaces")).to_have_value("precos.csv")
    expect(page.locator(".would-change").locator("del, ins")).to_have_text(["18.00", "21.00"])
    expect(page.locator(".would-withdraw")).to_contain_text("Torta de limão")
    expect(page.locator(".would-add")).to_contain_text("Quindim")
    page.get_by_label("It replaces").select_option("")
    operator.press("Load")  # with an option that was not previewed
    expect(page.locator(".would-add")).to_have_count(2)
    assert "21.00" not in operator.sent()
    page.get_by_label("It replaces").select_option("precos.csv")
    operator.press("Preview again")
    operator.load()
    assert "21.00" in operator.sent() and "18.00" not in operator.sent()


def test_a_column_that_was_left_out_stays_out(operator):
    operator.preview("precos.csv", prices(18))
    operator.page.get_by_label("Fornecedor").select_option(label="left out")
    operator.press("Preview again")
    operator.load()
    operator.upload("precos (2).csv", prices(21))
    assert "21.00" in operator.sent() and "Moinho" not in operator.sent()


def test_columns_are_mapped(operator):
    operator.preview("ajuda.csv", b"Tema;Fala\nEntregam no domingo?;Somente com agendamento\n")
    operator.page.get_by_label("Tema").select_option(label="question")
    operator.page.get_by_label("Fala").select_option(label="answer")
    operator.press("Preview again")
    operator.load()
    (document,) = operator.knowledge.documents()
    assert (document.title, document.text) == ("Entregam no domingo?", "Somente com agendamento")


def test_unpublished_rows_are_sent_only_when_asked_for(operator):
    operator.preview("loja.csv", "Nome;Publicado\nQuindim;sim\nPudim;não\n".encode())
    expect(operator.page.locator(".would-add")).to_have_count(1)
    operator.page.get_by_label("Publicado").select_option(label="content, and send the unpublished rows too")
    operator.press("Preview again")
    expect(operator.page.locator(".would-add")).to_have_count(2)


def test_an_old_page_brings_no_old_price_back(operator, new_page):
    forgotten = Operator(operator.site, new_page())
    forgotten.preview("precos.csv", prices(18))
    operator.upload("precos.csv", prices(18))
    operator.knowledge.upload("precos.csv", prices(21))
    operator.page.reload()
    forgotten.press("Load")
    expect(forgotten.page.get_by_role("alert")).to_contain_text("have changed since that preview")
    assert "21.00" in operator.sent()


@pytest.mark.parametrize("by", ["file", "editor"])
def test_correcting_today_s_price_leaves_a_scheduled_rise(operator, by):
    operator.upload("precos.csv", prices(18))
    operator.preview("precos.csv", prices(30))
    operator.fill(valid_from=NEXT_MONTH)
    operator.press("Preview again")
    operator.load()
    if by == "file":
        operator.preview("precos.csv", prices(19))
        expect(operator.page.locator(".banner.warn").first).to_contain_text("stays scheduled")
        operator.load()
    else:
        operator.open("/edit?id=precos/bolo-de-fuba")
        operator.fill(text="Nome: Bolo de fubá\nPreço: 19.00\nFornecedor: Moinho Sul")
        operator.press("Save")
    later = datetime.now(UTC) + timedelta(days=40)
    assert "19.00" in operator.sent() and "30.00" in operator.sent(now=later)
    operator.open("/document?id=precos/bolo-de-fuba")
    expect(operator.page.locator("del, ins")).to_have_text(["19.00", "30.00", "18.00", "19.00"])
    operator.press("Cancel this version")
    expect(operator.page.locator("del, ins")).to_have_text(["19.00", "30.00", "18.00", "19.00"])
    assert "19.00" in operator.sent(now=later)


def test_one_of_two_rows_of_one_name_keeps_its_id_and_phrasings(operator):
    sheet = "Nome;Tamanho;Preço\nBolo;pequeno;{},00\nBolo;grande;{},00\n"
    operator.upload("precos.csv", sheet.format(18, 32).encode())
    large = next(each.id for each in operator.knowledge.documents() if "grande" in each.text)
    operator.knowledge.add_phrasing(large, "serve vinte pessoas")
    for small_price, large_price in ((18, 35), (35, 40), (35, 40)):
        operator.upload("precos.csv", sheet.format(small_price, large_price).encode())
    operator.open(f"/document?id={large}")
    expect(operator.page.locator("ins")).to_have_text(["40.00", "35.00"])
    assert len(operator.knowledge.documents()) == 2
    assert "40.00" in operator.sent("serve vinte pessoas?")


@pytest.mark.parametrize("question", [CAKE, "obrigada"])
def test_a_tried_question_shows_what_a_call_gets(operator, question):
    add = operator.knowledge.add
    operator.knowledge.upload("precos.csv", prices(18))
    add("Somos a Padaria Aurora.", id="quem", need="required")
    add("Ofereça a embalagem de presente.", id="fechamento", when={"stage": "pagamento"})
    add("Pergunte o bairro.", id="abertura", when={"stage": "inicio"})
    add("Avise da taxa.", id="regra", condition="o cliente pede entrega")
    operator.open("/try")
    operator.fill(q=question, scope="stage=pagamento")
    operator.press("Try it")
    shown = set(operator.page.locator(".retrieved h2 a").all_inner_texts())
    sent = operator.sent(question, scope={"stage": "pagamento"})
    assert shown == {each.id for each in operator.knowledge.documents() if each.text.split("\n")[0] in sent}
    assert shown >= ({"quem", "fechamento", "regra"} if question == CAKE else {"quem"})


def conflicting(knowledge):
    knowledge.upload("precos.csv", prices(18))
    knowledge.upload("site.csv", "Produto;Valor\nBolo de fubá;R$ 22,00\nTorta de limão;R$ 25,00\n".encode())
    knowledge.add("A loja abre às 9h.", id="horario")
    knowledge.add("Temos café. Abre às 10h.", id="faq")


def test_conflicts_are_listed_and_resolved(operator):
    conflicting(operator.knowledge)
    operator.open("/conflicts")
    findings = operator.page.locator(".finding")
    expect(findings).to_have_text([re.compile("18.00.*22.00", re.S), re.compile("10h.*9h", re.S)])
    operator.press("Take site/bolo-de-fuba out of use")
    assert "22.00" not in operator.sent()
    operator.press("Both are right")
    expect(findings).to_have_count(0)
    operator.knowledge.add("Abre às 11h.", id="faq")
    operator.open("/conflicts")
    operator.page.get_by_role("link", name="Edit faq").click()
    operator.fill(text="Abre às 9h, com café.")
    operator.press("Save")
    operator.open("/conflicts")
    expect(findings).to_have_count(0)


def test_the_model_judges_conflicts_when_asked(start, new_page, monkeypatch):
    asked = []

    def ask(self, system, prompt):
        asked.append(passages := json.loads(prompt))
        pair = [{"passage": each["passage"], "sentence": each["text"]} for each in passages if "fubá" in each["text"]]
        return Answer(json.dumps({"contradictions": [pair] if pair else []}), Usage())

    monkeypatch.setattr(ChatModel, "ask", ask)
    site = start(model={"name": "judge", "url": "http://127.0.0.1:1"}, knowledge={"phrased_passages": 0})
    operator = Operator(site, new_page())
    conflicting(operator.knowledge)
    operator.open("/conflicts")
    assert asked == []
    operator.press("Have judge judge")
    expect(operator.page.locator(".finding")).to_have_text([re.compile("contradiction.*18.00.*22.00", re.S)])


def test_two_people_save_phrasings(operator, new_page):
    operator.knowledge.add("Entregamos de moto.", id="entrega")
    operator.knowledge.set_phrasings("entrega", ["tem motoboy", "levam em casa"])
    people = {
        operator: "levam em casa\nfazem delivery",
        Operator(operator.site, new_page()): "tem motoboy\nlevam em casa\nvem até mim",
    }
    for person in people:
        person.open("/phrasings?id=entrega")
    for person, texts in people.items():
        person.page.get_by_text("Edit").click()
        person.fill(texts=texts)
        person.press("Save")
    expect(person.page.locator(".plain bdi")).to_have_text(["levam em casa", "fazem delivery", "vem até mim"])


def test_a_customer_s_message_is_edited_before_it_is_a_phrasing(operator):
    operator.knowledge.add("Entregamos de moto.", id="entrega")
    converse(operator.site.engine, "Meu nome é Joana Prates, CPF 529.982.247-25. Levam na casa da Célia?")
    operator.open("/unanswered")
    operator.page.get_by_role("link", name="Try it").click()
    card = operator.page.locator(".left-out")
    card.get_by_text("This document answers it").click()
    expect(card.get_by_label("Phrasing")).to_have_value("Levam na casa da?")
    card.get_by_label("Phrasing").fill("Levam em casa? 529.982.247-25")
    operator.press("Add", card)
    expect(operator.page.locator("main")).to_contain_text("Take the CPF")
    operator.page.go_back()
    card.locator("details").evaluate("details => details.open = true")
    card.get_by_label("Phrasing").fill("Levam na casa da gente?")
    operator.press("Add", card)
    assert [each.text for each in operator.knowledge.phrasings("entrega")[0].phrasings] == ["Levam na casa da gente?"]


def test_the_readme_s_install_reads_xlsx(operator, tmp_path):
    extra = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["documents"]
    assert any(each.startswith("python-calamine") for each in extra)
    assert "[documents]" in (ROOT / "Makefile").read_text().partition(".venv/.base:")[2].partition("\n\n")[0]
    for readme in ROOT.glob("README*.md"):
        assert all("documents]" in each for each in re.findall(r"pip install.*", readme.read_text("utf-8")))
    workbook(path := tmp_path / "precos.xlsx", [["Nome", "Preço"], ["Bolo de fubá", 18]])
    operator.upload(path.name, path.read_bytes())
    assert "18" in operator.sent()


def test_unanswered_has_only_gaps_and_loses_them_in_their_scope(operator):
    engine, noise = (
        operator.site.engine,
        ["Cadê o meu pedido?", "Chegou o 48213?", "Moro perto da praça", "Atende clientes?"],
    )
    operator.knowledge.add("Entregamos de moto.", id="entrega")
    for number, text in enumerate(noise):
        converse(engine, text, session=f"noise-{number}", user=None)
    for tool, text in (("stock", "Ainda tem quindim hoje?"), ("call_human", "Fazem bolo vegano?")):
        turn = engine.prepare({"model": "gpt-4o", "messages": [{"role": "user", "content": text}]}, session=tool)
        call = {"id": "c", "type": "function", "function": {"name": tool, "arguments": "{}"}}
        turn.record({"choices": [{"message": {"role": "assistant", "content": None, "tool_calls": [call]}}]})
    converse(engine, "Aceitam vale refeição?", scope={"channel": "loja"})
    questions = operator.page.locator("td > bdi:first-child")
    for channel, left in (("site", {"Aceitam vale refeição?", "Fazem bolo vegano?"}), ("loja", {"Fazem bolo vegano?"})):
        operator.knowledge.add("Aceitamos vale refeição.", id=f"vale-{channel}", scope={"channel": channel})
        operator.open("/unanswered")
        assert set(questions.all_inner_texts()) == left


def test_a_rule_is_written_with_its_dates_and_scope_and_no_typing_is_lost(operator):
    operator.open("")
    operator.page.get_by_role("link", name="Write a document or a rule").click()
    operator.fill(id="troca", text="Peça a nota.\nOfereça um vale.", condition="o cliente quer trocar")
    operator.fill(valid_from="2020-01-01", valid_until=NEXT_MONTH, scope="loja")
    operator.press("Save")
    expect(operator.page.get_by_role("alert")).to_contain_text("should look like")
    operator.fill(scope="canal=loja|site")
    operator.press("Save")
    assert "Peça a nota" in operator.sent("quero trocar", scope={"channel": "site"})
    assert "Peça a nota" not in operator.sent("quero trocar")
    operator.page.get_by_role("link", name="Edit", exact=True).click()
    operator.knowledge.revise("troca", "1", "Peça o cupom.")
    operator.fill(text="Peça o recibo.", valid_until="")
    operator.press("Save")
    expect(operator.page.get_by_role("alert")).to_contain_text("Someone changed")
    operator.press("Save")
    (rule,) = operator.knowledge.documents()
    assert (rule.text, rule.condition, rule.valid_until) == ("Peça o recibo.", "o cliente quer trocar", None)
    assert rule.scope == {"channel": ("loja", "site")}


def test_a_long_load_shows_its_progress(operator, monkeypatch):
    released, embed = threading.Event(), Writer.embed
    monkeypatch.setattr(uploads, "BEAT_SECONDS", 0.05)
    monkeypatch.setattr(Writer, "embed", lambda *given: released.wait(30) and embed(*given))
    operator.preview("precos.csv", prices(18))
    operator.page.get_by_role("button", name="Load").click(no_wait_after=True)
    expect(operator.page.locator(".loading p:visible")).to_have_text("Indexing")
    released.set()
    expect(operator.page.locator(".banner.good")).to_have_text("Loaded.")
