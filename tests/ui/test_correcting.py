"""An operator corrects memory and a case, in Chromium."""

import re

from playwright.sync_api import expect

from cerne.clock import moment
from cerne.demo.case import USER, play_case
from tests.ui.conftest import converse


def timeline(site, new_page, user="maria"):
    page = new_page()
    page.goto(f"{site.url}/ui/memory/user?user={user}")
    return page


def act(page, text, action, button, **fields):
    card = page.locator(".timeline > .current", has=page.locator("h2", has_text=text))
    card.locator("summary", has_text=action).click()
    for name, value in fields.items():
        card.locator(f"details[open] [name={name}]").fill(value)
    card.get_by_role("button", name=button).click()


def edit(page, old, new):
    card = page.locator(".timeline > .current", has=page.locator("h2", has_text=old))
    card.get_by_text("Edit", exact=True).click()
    card.get_by_label("New value").fill(new)
    card.get_by_role("button", name="Save").click()


def values(site, user="maria"):
    return [fact.value for fact in site.engine.memory.facts(user=user)]


def test_a_respelling_is_saved_and_a_second_tab_is_refused(site, new_page):
    converse(site.engine, "meu nome é joao conceicao", "Tenho alergia a camarão.")
    first, second, third = (timeline(site, new_page) for _ in range(3))
    edit(first, "joao conceicao", "João Conceição")
    edit(first, "camarão", "lagosta")
    expect(first.locator("aside li")).to_have_text(["nome: João Conceição", "alergia: lagosta"])
    for page, old in ((second, "camarão"), (third, "joao conceicao")):
        edit(page, old, "Outro")
        expect(page.get_by_role("alert")).to_contain_text("Nothing was saved: this fact has changed")
    assert values(site) == ["João Conceição", "lagosta"]


def test_an_edit_warns_that_it_pins_and_the_value_can_be_released(site, new_page):
    converse(site.engine, "Meu plano é o Básico.")
    page = timeline(site, new_page)
    page.get_by_text("Edit", exact=True).click()
    expect(page.get_by_text("if the user later says otherwise, yours stays")).to_be_visible()
    page.get_by_label("New value").fill("Profissional")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("until you release it")
    converse(site.engine, "Agora meu plano é o Empresarial.", session="wa-2", at=moment())
    page.reload()
    expect(page.locator(".timeline > .current .banner")).to_contain_text(re.compile("since said.*Empresarial"))
    act(page, "Profissional", "Release", "Release this value")
    expect(page.locator("aside li")).to_have_text(["plano: Empresarial"])

    page.get_by_text("Edit", exact=True).click()
    page.get_by_label("New value").fill("Família")
    page.get_by_label("Let the user change it").check()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("The user can change it")
    assert [(fact.value, fact.pinned) for fact in site.engine.memory.facts(user="maria")] == [("Família", False)]


def test_forgetting_first_lists_all_that_will_go(site, new_page):
    converse(
        site.engine, "Moro em Natal e tenho alergia a camarão.", "Meu e-mail é ana.natal@example.com", "Eu amo Natal"
    )
    before, page = site.engine.memory.facts(user="maria"), timeline(site, new_page)
    page.locator(".timeline > li", has=page.locator("h2", has_text="cidade")).get_by_role("link", name="Forget").click()
    expect(page.locator("tr.message").last).to_contain_text(re.compile(r"Eu amo Natal.*→.*\[erased\]", re.S))
    expect(page.locator("tr.fact.kept")).to_contain_text("ana.natal@example.com")
    listed = page.locator("tr.fact.erased .text").all_inner_texts()
    assert site.engine.memory.facts(user="maria") == before
    page.get_by_role("button", name="Forget for good").click()
    expect(page.get_by_role("status")).to_contain_text("Forgotten")
    left = {fact.id for fact in site.engine.memory.facts(user="maria")}
    assert sorted(listed) == sorted(fact.text for fact in before if fact.id not in left) != []


def test_withdrawing_leaves_what_was_said(site, new_page):
    converse(site.engine, "Moro em Natal.")
    page = timeline(site, new_page)
    act(page, "Natal", "Withdraw", "Withdraw it")
    page.locator(".timeline > .withdrawn").get_by_role("link", name="See it in the conversation").click()
    expect(page.locator(":target")).to_contain_text("Moro em Natal.")
    assert values(site) == []


def test_a_fact_moves_to_another_person_and_the_case_is_corrected(site, new_page):
    play_case(site.engine)
    site.engine.memory.remember("Tenho alergia a dipirona.", user=USER)
    page = timeline(site, new_page, USER)
    act(page, "dipirona", "Move to another person", "Move", to="Lúcia")
    expect(page.locator(".timeline h2", has_text="dipirona")).to_contain_text("Lúcia:")
    assert values(site, USER) == []

    stale = new_page()
    stale.goto(page.url)
    edit(page, "nota fiscal", "Enviar a nota fiscal por e-mail")
    edit(stale, "nota fiscal", "Enviar a nota fiscal impressa")
    expect(stale.get_by_role("alert")).to_contain_text("Nothing was saved")
    act(page, "Pedir o endereço", "Remove", "Remove it")
    page.get_by_text("Add an entry").click()
    page.get_by_label("Kind").select_option("promise")
    page.get_by_label("Text").fill("Ligar de volta")
    page.locator("aside").get_by_label("Due").fill("2999-01-01")
    page.get_by_role("button", name="Add").click()
    expect(page.locator(".timeline")).not_to_contain_text("Pedir o endereço")
    page.goto(f"{site.url}/ui/cases/promises")
    expect(page.locator("tbody tr")).to_contain_text([re.compile("por e-mail.*overdue", re.S), "Ligar de volta"])
    expect(page.get_by_text("overdue")).to_have_count(1)
