import pytest
from playwright.sync_api import expect

from cerne.doors.demo.script import Scene
from cerne.doors.ui import lookups
from tests.case.conftest import everything_in
from tests.ui.conftest import converse, says, with_case

PHONE = "+55 (41) 99990-0003"


def fill(engine):
    hello, asking = says("Oi, meu nome é MARÍA.", name="nome: MARÍA"), Scene("Tem geladeira?", "Sim, a Polar 300.")
    with_case(engine, hello, asking, user=PHONE, session="wa-12")
    converse(engine, "A Maria indicou vocês. Liga no 11 98888-7777", user="rui@example.com", session="site-13")
    converse(engine, "Chegou 100% quebrado", user="5541999900004@s.whatsapp.net", session=None)
    engine.memory.remember("João Conceição", attribute="name", user="5541999900004@s.whatsapp.net")


def found(engine, query):
    seen = lookups.search(engine, lookups.checked_terms(query), limit=10, offset=0)
    return [engine.log.conversation(each.conversation).user[:3] for each in seen]


def test_by_name_phone_session_or_word_in_any_spelling(start, location):
    engine = start(location).engine
    fill(engine)
    for query in ("5541999900003", "41 99990-0003", "(041) 9990 0003", "WA-12", "GELADEIRÁ", "polar", "maria gelad"):
        assert found(engine, query) == ["+55"], query
    assert found(engine, "Maria") == ["+55", "rui"]  # who she is comes before a mention of her
    assert found(engine, "+5511988887777") == found(engine, "Rui@example.com") == ["rui"]
    assert found(engine, "joao conceicao") == found(engine, "41 99990.0004") == found(engine, "100%") == ["554"]
    assert [query for query in ("fogão", "wa-13", "%", "_", "maria quebrado", "adeira") if found(engine, query)] == []


def test_what_was_erased_is_not_found_or_kept(start, location):
    engine = start(location).engine
    fill(engine)
    engine.memory.forget_text("11 98888-7777", user="rui@example.com")
    engine.forget(user=PHONE)
    assert (found(engine, "11988887777"), found(engine, "geladeira"), found(engine, "indicou")) == ([], [], ["rui"])
    assert not any(each in everything_in(engine.store) for each in (b"88887777", b"98888", b"geladeira", b"99900003"))


@pytest.mark.parametrize("query", ["x" * 601, " ".join(f"w{number}" for number in range(13))])
def test_a_search_past_the_limit_is_refused(site, query):
    assert "at most 12 words" in site.get(params={"q": query}).text


def test_a_hit_leads_to_its_message_and_users_are_found_too(site, new_page):
    fill(site.engine)
    page = new_page()
    page.goto(f"{site.url}/ui")
    page.get_by_role("searchbox").fill("geladeira")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Tem geladeira?").click()
    expect(page.locator(":target")).to_contain_text("Tem geladeira?")
    for query in ("maria", "5541999900003"):
        page.goto(f"{site.url}/ui/memory?q={query}")
        expect(page.locator("tbody a")).to_have_text(["MARÍA"])
        expect(page.locator("tbody")).to_contain_text(PHONE)
