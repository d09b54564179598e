"""The Doctor's pages count when they are opened, and call a model only when the operator asks."""

import json

import pytest
from playwright.sync_api import expect

from cerne.background.loan import Loan
from tests.diagnose.talks import body, looping, said
from tests.fake_provider import Reply
from tests.ui.conftest import converse

SLIP = [("Meu nome é Maria.", "Olá, Maria!"), ("Cadê meu pedido?", "Claro, João! Vou verificar.")]
WRONG_NAME = {
    "kind": "wrong_name",
    "message": 4,
    "quote": "Claro, João!",
    "evidence_message": 1,
    "evidence": "Meu nome é Maria",
    "why": "She is <b>Maria</b>.",
}


@pytest.fixture
def with_model(start, provider):
    """A configured model would keep the case too, so the conversation is stored before there is one."""
    report, _ = converse(start().engine, *SLIP)
    site = start(model={"name": "gpt-4o", "url": provider.openai_url})
    return site, f"/conversations/{report.conversation}/doctor"


def press(site, path, **options):
    return site.http.post(f"/ui{path}", data={"token": site.token()}, **options)


def test_the_button_has_the_model_read_and_a_finding_leads_to_its_turn(with_model, provider, new_page):
    (site, _), page = with_model, new_page()
    provider.script(json.dumps({"findings": [WRONG_NAME, {**WRONG_NAME, "quote": "Pedro"}]}))
    page.goto(f"{site.url}/ui/doctor")
    page.get_by_role("link", name="maria").click()
    expect(page.locator("main")).to_contain_text("only counted")
    expect(page.locator("main form")).to_contain_text("tokens, for $")
    assert provider.requests == []

    page.get_by_role("button", name="Have gpt-4o read it").click()
    expect(page.locator(".finding")).to_contain_text("She is <b>Maria</b>.")
    expect(page.locator("main")).to_contain_text("were discarded")
    page.locator(".finding").get_by_role("link", name="turn 2").click()
    expect(page.locator(":target")).to_contain_text("João")
    (spent,) = site.engine.cases.spent()
    assert (spent.purpose, spent.calls) == ("doctor", 1)


def test_the_model_explains_in_the_language_of_the_page(with_model, provider):
    provider.script(json.dumps({"findings": [WRONG_NAME]}))
    assert "Nome errado" in press(*with_model, headers={"accept-language": "pt"}).text
    assert "Portuguese" in provider.requests[0].text


def test_a_form_without_the_token_spends_nothing(with_model, provider):
    site, path = with_model
    assert (site.http.post(f"/ui{path}").status_code, provider.requests) == (403, [])


@pytest.mark.parametrize(("reply", "message"), [(Reply(status=500), "código 500"), ("{}", "lista de achados")])
def test_a_model_that_fails_is_not_shown_as_a_healthy_conversation(with_model, provider, reply, message):
    provider.script(reply)
    response = press(*with_model, headers={"accept-language": "pt"})
    assert (response.status_code, message in response.text) == (502, True)


def test_without_a_model_the_page_says_how_to_get_one(site):
    path = f"/conversations/{converse(site.engine, *SLIP)[0].conversation}/doctor"
    shown = site.get(path).text
    assert "only counted" in shown and "add [model]" in shown and "read it</button>" not in shown
    refused = press(site, path)
    assert (refused.status_code, "no model" in refused.text) == (400, True)


def test_a_lent_model_reads_only_its_own_tenants_conversations(site, provider):
    lender, other = site.engine, site.engine.for_tenant("other")
    path, loan = (
        f"/conversations/{converse(lender, *SLIP)[0].conversation}/doctor",
        Loan(f"{provider.openai_url}/chat/completions", (), "chat", "gpt-4o"),
    )
    other.prepare(body(said("Oi")), loan=loan)
    provider.model = lambda request: json.dumps({"findings": [WRONG_NAME]})
    assert press(site, path).status_code == 400
    lender.prepare(body(said("Oi")), loan=loan)
    assert "The wrong name" in press(site, path).text


def test_the_list_puts_findings_first(site):
    site.engine.prepare(body([*said("Cadê?"), *looping()]), session="stuck")
    site.engine.prepare(body(said("Oi")), session="healthy")
    assert site.engine.log.conversations()[0].session == "healthy"
    shown = site.get("/doctor").text
    assert shown.index("stuck") < shown.index("round in a loop") < shown.index("healthy")
