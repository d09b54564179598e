"""From a bad reply to a passing test, in a real browser and over the API."""

import json

from playwright.sync_api import expect

from tests.diagnose.test_flags import ASKED, INSTRUCTIONS, POLICY, SLIP, obeys
from tests.ui.conftest import converse


def test_a_reply_is_flagged_traced_and_fixed(start, provider, new_page):
    site = start(model={"name": "gpt-4o", "url": provider.openai_url}, knowledge={"phrased_passages": 0})
    assert "No tests yet" in site.get("/tests", timeout=120).text
    page = new_page()
    report = converse(site.engine, (ASKED, SLIP), case=False)[0]
    provider.requests.clear()
    provider.model = lambda request: '{"needs_fact": true}' if INSTRUCTIONS in request.text else obeys(request)
    page.goto(f"{site.url}/ui/calls/{report.id}")
    page.get_by_text("Flag this reply").click()
    page.get_by_label("What should it have done?").fill("Dizer <b>30 dias</b>.")
    page.get_by_label("Must say (").fill("30 dias")
    page.get_by_role("button", name="Save as a test").click()

    page.get_by_role("button", name="Whose fault was it?").click()
    expect(page.get_by_role("status")).to_contain_text("This makes 10 calls")
    assert provider.requests == []
    page.get_by_role("button", name="Go on").click()
    expect(page.get_by_role("status")).to_contain_text("Missing from the knowledge")

    site.engine.knowledge.add(POLICY, id="prazo")
    page.get_by_role("button", name="Run it again").click()
    page.get_by_role("button", name="Go on").click()
    expect(page.locator(".halves section")).to_contain_text([SLIP, "3 of 3 pass"])
    page.goto(f"{site.url}/ui/tests?lang=pt")
    page.get_by_role("link", name="Dizer <b>30 dias</b>.").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Baixar").click()
    assert json.loads(download.value.path().read_bytes())["must_say"] == ["30 dias"]
    page.get_by_role("button", name="Remover").click()
    expect(page.get_by_text("Ainda não há testes")).to_be_visible()


def test_the_api_flags_lists_exports_and_removes(site):
    id, http = converse(site.engine, (f"Sou a Joana. {ASKED}", SLIP))[0].id, site.http
    assert http.post(f"/cerne/v1/calls/{id}/flag", json={"should": " "}).status_code == 400
    assert http.post("/cerne/v1/calls/none/flag", json={"should": "Dar o prazo."}).status_code == 404
    assert http.post(f"/cerne/v1/calls/{id}/flag", json={"should": "Dar o prazo.", "must_say": ["30"]}).is_success
    assert [each["reply"] for each in http.get("/cerne/v1/tests").json()["tests"]] == [SLIP]
    exported = http.get(f"/cerne/v1/tests/{id}")
    assert exported.json()["must_say"] == ["30"] and "Joana" not in exported.text
    assert [http.delete(f"/cerne/v1/tests/{id}").status_code for _ in range(2)] == [204, 404]
