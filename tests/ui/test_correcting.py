"""An operator corrects memory and a case, in Chromium."""

import re
from dataclasses import replace
from datetime import date

from playwright.sync_api import expect

from cerne.case import corrections
from cerne.case.file import Subject
from cerne.text.dates import moment
from tests.ui.conftest import says, with_case

USER = "helena"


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
    name = says("meu nome é joao conceicao", name="nome: joao conceicao")
    with_case(site.engine, name, says("Tenho alergia a camarão.", allergy="alergia: camarão"))
    first, second, third = (timeline(site, new_page) for _ in range(3))
    edit(first, "joao conceicao", "João Conceição")
    edit(first, "camarão", "lagosta")
    expect(first.locator("aside li")).to_have_text(["nome: João Conceição", "alergia: lagosta"])
    for page, old in ((second, "camarão"), (third, "joao conceicao")):
        edit(page, old, "Outro")
        expect(page.get_by_role("alert")).to_contain_text("Nothing was saved: this has changed")
    assert values(site) == ["João Conceição", "lagosta"]


def test_an_edit_warns_that_it_pins_and_the_value_can_be_released(site, new_page):
    with_case(site.engine, says("Meu plano é o Básico.", plan="plano: Básico"))
    page = timeline(site, new_page)
    page.get_by_text("Edit", exact=True).click()
    expect(page.get_by_text("if the user later says otherwise, yours stays")).to_be_visible()
    page.get_by_label("New value").fill("Profissional")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("until you release it")
    with_case(site.engine, says("Agora é o Empresarial.", plan="plano: Empresarial"), session="wa-2", at=moment())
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
    with_case(
        site.engine,
        says("Moro em Natal e tenho alergia a camarão.", city="cidade: Natal", allergy="alergia: camarão"),
        says("Meu e-mail é ana.natal@example.com", email="e-mail: ana.natal@example.com"),
        says("Eu amo Natal"),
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
    with_case(site.engine, says("Moro em Natal.", city="cidade: Natal"))
    page = timeline(site, new_page)
    act(page, "Natal", "Withdraw", "Withdraw it")
    page.locator(".timeline > .withdrawn").get_by_role("link", name="See it in the conversation").click()
    expect(page.locator(":target")).to_contain_text("Moro em Natal.")
    assert values(site) == []


def test_a_fact_moves_to_another_person_and_the_case_is_corrected(site, new_page):
    site.engine.cases.add("promise", "Enviar a nota fiscal", due=date(2026, 3, 3), user=USER)
    site.engine.cases.add("next", "Pedir o endereço antes da entrega", user=USER)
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


def case_page(site, new_page):
    page = new_page()
    page.goto(f"{site.url}/ui/cases/case?key={site.engine.cases.get(user=USER).key}")
    return page


def test_a_stale_withdraw_release_or_remove_is_refused(site, new_page):
    memory = site.engine.memory
    (city,), (plan,) = memory.remember("city: Natal", user=USER), memory.remember("plan: Pro", user=USER)
    withdrawing, releasing, removing = (
        timeline(site, new_page, USER),
        timeline(site, new_page, USER),
        case_page(site, new_page),
    )
    memory.edit(city.id, "Recife", user=USER)
    memory.release(plan.id, user=USER)
    act(withdrawing, "Natal", "Withdraw", "Withdraw it")
    act(releasing, "Pro", "Release", "Release this value")
    act(removing, "Natal", "Remove", "Remove it")
    for page in (withdrawing, releasing, removing):
        expect(page.get_by_role("alert")).to_contain_text(re.compile("Nothing was.*Look at what holds now"))
    assert sorted(values(site, USER)) == ["Pro", "Recife"]


def test_a_promise_is_broken_an_entry_lapses_and_a_person_is_forgotten(site, new_page):
    cases = site.engine.cases
    cases.add("promise", "Ligar de volta", due=date(2026, 3, 3), user=USER)
    cases.add("detail", "alergia: látex", about="Lúcia", user=USER)
    page = case_page(site, new_page)
    page.locator(".timeline > li", has_text="Ligar").get_by_text("Edit", exact=True).click()
    page.locator("details[open]").get_by_label("Where it stands").select_option("broken")
    page.locator("details[open]").get_by_label("Due").fill("")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".timeline .tag.bad")).to_have_text("broken")
    assert [(each.status, each.due) for each in cases.get(user=USER).entries if each.kind == "promise"] == [
        ("broken", None)
    ]

    page.get_by_text("Add an entry").click()
    page.get_by_label("Kind").select_option("matter")
    page.get_by_label("Text").fill("Entregar na portaria")
    page.get_by_label("Holds until").fill("2020-01-31")
    page.get_by_role("button", name="Add").click()
    expect(page.locator(".timeline > .lapsed")).to_contain_text(re.compile("portaria.*lapsed.*until", re.S))
    assert "portaria" not in site.get("/cases").text

    page.get_by_role("link", name="Forget this person").click()
    page.get_by_role("button", name="Forget for good").click()
    expect(page.get_by_role("status")).to_contain_text("Forgotten")
    assert [each.text for each in cases.get(user=USER).entries] == ["Ligar de volta"]


def test_doubtful_facts_and_those_found_by_rules_are_marked(site):
    (fact,) = site.engine.memory.remember("city: Natal", user=USER, authority="user")
    subject = Subject.of_user(site.engine.store, "default", USER)
    with corrections.correcting(site.engine._keeper, subject, corrections.of_entry(subject, fact.id)) as draft:
        draft.amend(replace(corrections.current(draft, fact.id), by="rules", is_doubted=True))
    case = site.engine.cases.get(user=USER)
    for shown in (
        site.get(f"/memory/user?user={USER}").text,
        site.get(f"/cases/case?key={case.key}").text,
        case.listing(),
    ):
        assert "doubtful" in shown and "found by rules" in shown
