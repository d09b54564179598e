"""A takeover and a give-back in Chromium, with the customer writing through the proxy meanwhile."""

from playwright.sync_api import expect


def test_an_operator_takes_over_and_gives_back(start, provider, new_page):
    site, page = start(upstream=provider.openai_url), new_page()
    headers = {"x-cerne-user": "jef", "authorization": "Bearer sk-test"}

    def customer(text):
        body = {"model": "gpt-5.6", "messages": [{"role": "user", "content": text}]}
        return site.http.post("/v1/chat/completions", json=body, headers=headers).status_code

    assert customer("Vou no Procon.") == 200 and "jef" in site.get().text
    page.goto(f"{site.url}/ui")
    page.get_by_role("link", name="jef").click()
    page.get_by_role("link", name="Messages").click()
    page.get_by_label("Your name").fill("Diego <b>")
    page.get_by_label("Minutes (optional)").fill("45")
    page.get_by_role("button", name="Take over").click()
    expect(page.locator(".takeover")).to_contain_text("with a person Diego <b>")

    assert customer("Alguém aí?") == 409 and len(provider.requests) == 1
    site.http.post("/cerne/v1/case/replies", json={"user": "jef", "text": "Cancelo sem multa.", "speaker": "Diego"})
    page.reload()
    expect(page.locator(".chat li").nth(2)).to_contain_text("Alguém aí?")
    expect(page.locator(".chat li").last).to_contain_text("assistant Diego")

    page.get_by_role("button", name="Give back to the agent").click()
    expect(page.get_by_role("status")).to_have_text("The agent answers again.")
    assert customer("Obrigado.") == 200 and "Cancelo sem multa." in str(provider.requests[-1].body)


def test_fields_are_set_filtered_and_exported(start, new_page):
    site, page = start(case={"fields": {"unit": {"values": ["Centro", "Batel"], "label": "Unidade"}}}), new_page()
    key = site.engine.cases.add("matter", "Limpeza", user="marta").key
    site.engine.cases.add("matter", "Canal", user="bia")
    page.goto(f"{site.url}/ui/cases/case?key={key}")
    page.get_by_text("Fields", exact=True).click()
    page.get_by_label("Unidade").select_option("Batel")
    page.get_by_label("Objections").fill("=preço <b>")
    page.get_by_role("button", name="Save the fields").click()
    expect(page.locator(".chip").first).to_have_text("Objections: =preço <b>")

    page.goto(f"{site.url}/ui/cases/matters")
    expect(page.locator("tbody tr")).to_have_count(2)
    page.get_by_label("Unidade").select_option("Batel")
    page.get_by_role("button", name="Find").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    [row] = site.csv("/cases/matters.csv?field_unit=Batel")
    assert (row["user"], row["field_objections"]) == ("marta", "'=preço <b>")

    changed = site.http.patch("/cerne/v1/case/entries/e1/fields", json={"user": "bia", "fields": {"stage": "agreed"}})
    found = site.http.post("/cerne/v1/case/matters", json={"fields": {"stage": "agreed"}}).json()["matters"]
    assert changed.status_code == 200 and [(each["user"], each["text"]) for each in found] == [("bia", "Canal")]
