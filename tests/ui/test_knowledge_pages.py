import random
import re

import pytest
from playwright.sync_api import expect

from cerne.doors.ui.diff import changes
from tests.ui.conftest import converse


def test_versions_are_ordered_by_validity_and_distant_changes_are_marked(site, new_page):
    filler, page = "O produto deve estar sem uso. " * 600, new_page()
    for version, days, fee in ((2, 15, "paga"), (3, 30, "grátis"), (1, 7, "paga")):
        text = f"O prazo é de {days} dias. {filler}A coleta é {fee} sempre."
        site.engine.knowledge.add(text, id="dated", version=version, valid_from=f"202{version}-01-01")
        site.engine.knowledge.add(text, id="numbered", version=version)
    for id in ("dated", "numbered"):
        page.goto(f"{site.url}/ui/knowledge/document?id={id}")
        expect(page.locator(".timeline h2")).to_have_text(["Version 3", "Version 2", "Version 1"])
        expect(page.locator(".timeline > .current").locator("del, ins")).to_have_text(["15", "30", "paga", "grátis"])


@pytest.mark.parametrize("size", [0, 1, 30, 3000])
def test_changes_rebuild_both_versions(size):
    rng, words = random.Random(size), ("um", "dois", "três.", "quatro\n")
    for _ in range(20):
        old = [rng.choice(words) for _ in range(size)]
        new = [*old[: size // 2], "novo", *(each for each in old[size // 2 :] if rng.random() > 0.02)]
        pieces = changes(" ".join(old), " ".join(new))
        assert "".join(text for kind, text in pieces if kind != "added") == " ".join(old)
        assert "".join(text for kind, text in pieces if kind != "removed") == " ".join(new)


def test_a_large_addition_is_marked_by_sentence_and_a_rewrite_is_not():
    section = "".join(f" Regra {number} vale para todas as lojas da rede." for number in range(150))
    assert changes("Início. Fim.", f"Início.{section} Fim.")[1] == ("added", section)
    assert changes("a. " * 1000, "b. " * 1000) == changes(section, section) == []


def test_a_question_is_tried_with_a_scope_and_a_user(site, new_page):
    site.engine.knowledge.add("O frete custa R$ 20 no site.", id="frete-site", scope={"channel": "site"})
    site.engine.knowledge.add("O frete custa R$ 9 na loja.", id="frete-loja", scope={"channel": "loja"})
    site.engine.memory.remember("Nunca me ligue.", user="maria")
    page = new_page()
    page.goto(f"{site.url}/ui/knowledge/try")
    for label, text in {"Question": "Quanto custa o frete?", "Scope": "canal=site", "User": "maria"}.items():
        page.get_by_label(label).fill(text)
    page.get_by_role("button", name="Try it").click()
    expect(page.locator(".retrieved")).to_contain_text("R$ 20")
    expect(page.locator(".left-out")).to_contain_text(re.compile("frete-loja.*it is for another channel", re.S))
    expect(page.locator(".memory")).to_contain_text("Nunca me ligue")
    assert site.get("/knowledge/try?q=frete&scope=site").status_code == 400


def test_an_unanswered_question_becomes_a_phrasing(site, new_page):
    site.engine.knowledge.add("Urgências são atendidas no mesmo dia.", id="urgencia")
    converse(site.engine, "Estou com dor de dente, o que faço?", "Vocês vendem bicicleta?")
    page = new_page()
    page.goto(f"{site.url}/ui/knowledge/unanswered")
    page.locator("tr", has_text="bicicleta").get_by_role("button", name="Dismiss").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="Try it").click()
    expect(page.locator(".retrieved")).to_have_count(0)
    page.get_by_label("Id of the document").fill("urgencia")
    page.get_by_role("button", name="Add", exact=True).click()
    page.locator(".retrieved").get_by_role("link", name="urgencia").click()
    assert site.engine.log.unanswered() == []
    page.get_by_role("link", name="Phrasings").click()
    page.get_by_text("Edit").click()
    expect(page.get_by_label("One phrasing a line")).to_have_value("Estou com dor de dente, o que faço?")
    page.get_by_label("One phrasing a line").fill("quebrei o dente\n\ndói muito")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".plain bdi")).to_have_text(["quebrei o dente", "dói muito"])


def test_a_sheet_is_previewed_and_then_loaded(site, new_page):
    rows = "Pergunta do cliente;Resposta padrão;Obs interna\r\nTem estacionamento?;Sim, é grátis.;não divulgar\r\n"
    file, page = {"name": "dúvidas.csv", "mimeType": "text/csv", "buffer": rows.encode("cp1252")}, new_page()
    page.goto(f"{site.url}/ui/knowledge/file")
    page.get_by_label("File").set_input_files(file)
    page.get_by_role("button", name="Preview").click()
    expect(page.locator(".sheet option:checked")).to_have_text(["question", "answer", "left out"])
    expect(page.locator(".sheet blockquote")).to_contain_text("Sim, é grátis.")
    assert site.engine.knowledge.documents() == []
    page.get_by_role("button", name="Load").click()
    expect(page.locator("tbody tr")).to_contain_text("dúvidas.csv")
    assert site.http.post("/ui/knowledge/file", files={"token": (None, site.token())}).status_code == 400
