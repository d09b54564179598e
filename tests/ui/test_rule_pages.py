"""Splitting a prompt and reading how rules are used, in a browser."""

import json
import zipfile

from tests.diagnose.test_split import PROMPT, SORTING
from tests.ui.conftest import converse


def test_from_a_pasted_prompt_to_the_use_of_its_rules(start, provider, new_page):
    site, page = start(model={"name": "gpt-5.6", "url": provider.openai_url}), new_page()
    provider.script(json.dumps(SORTING))
    assert "gpt-5.6 will sort" in site.get("/knowledge/split").text
    page.goto(f"{site.url}/ui/knowledge/split")
    page.get_by_label("Your system prompt").fill(PROMPT)
    page.get_by_role("button", name="Split it").click()
    assert page.get_by_role("button", name="Load the rules").count() == 0
    page.get_by_label("Lines 10").check()
    page.get_by_role("button", name="Apply my choices").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert len(provider.requests) == 1 and site.engine.knowledge.documents() == []
    page.get_by_role("button", name="Load the rules").click()
    core = page.get_by_label("The core").input_value()
    assert "cost 25" in core and "cost 20" not in core
    assert zipfile.ZipFile(download.value.path()).read("core.txt").decode() == core + "\n"

    page.get_by_role("link", name="Rules", exact=True).click()
    assert "unused" in page.locator("tbody").inner_text()
    assert "fits its condition" in site.get("/knowledge/try", params={"q": "a puncture repair"}).text
    converse(site.engine, "I need a puncture repair", at=site.engine.knowledge.documents()[0].added_at)
    page.goto(f"{page.url}?lang=pt")
    assert page.locator("tbody td").nth(1).inner_text() == "1" and "Regra" in page.locator("thead").text_content()


def test_without_a_model_the_page_says_so(site):
    assert "There is no model" in site.get("/knowledge/split").text
    sent = site.http.post("/ui/knowledge/split", data={"token": site.token(), "prompt": "Be brief."})
    assert sent.status_code == 400 and "There is no model" in sent.text
