"""The inspector as an operator uses it, in Chromium."""

import csv
import re
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

import cerne
from cerne.background import jobs
from cerne.doors.demo import RETENTION, play
from cerne.doors.ui.language import Language
from cerne.server.app import create_app
from cerne.store.tables import jobs as job_table
from tests.server.conftest import listening
from tests.ui.conftest import CURITIBA, SETTINGS, converse, says, with_case

MARKUP = '</title><img src=x onerror=alert(1)><script>alert(1)</script>"{{7*7}}'


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    settings = SETTINGS | {"context": RETENTION, "tools": {"defer": "always", "preload": 2}}
    with cerne.Engine(str(tmp_path_factory.mktemp("demo") / "cerne.db"), settings=settings) as engine:
        play(engine)
        with listening(create_app(engine)) as url:
            yield f"{url}/ui", engine


def longest(engine):
    return max(engine.log.conversations(), key=lambda info: info.calls)


def every_view(engine):
    info, document = longest(engine), engine.knowledge.documents()[0]
    conversation, call = f"/conversations/{info.id}", f"/calls/{engine.log.reports(info.id)[-1].id}"
    lists = ["", "/memory", "/knowledge", "/knowledge/conflicts", "/queue", "/doctor"]
    lists += ["/overview?from=2026-01-01", f"/knowledge/try?q=prazo+dias&user={quote(info.user)}", "?q=alert"]
    named = [f"/memory/erasure?user={quote(info.user)}", f"/knowledge/phrasings?id={quote(document.id)}"]
    named += [f"/memory/user?user={quote(info.user)}", f"/knowledge/document?id={quote(document.id)}"]
    inner = [conversation, f"{conversation}/messages", f"{conversation}/doctor", call, f"{call}/items?count=99"]
    return [*lists, *named, *inner, f"{call}/request", f"{conversation}/messages/0"]


def test_from_the_list_to_one_item_of_one_call(demo, new_page):
    url, engine = demo
    info, page = longest(engine), new_page()
    reports = engine.log.reports(info.id)
    page.goto(url)
    page.locator("tr", has_text=info.session).get_by_role("link").click()
    expect(page.locator(".figure").first).to_contain_text(f"{sum(each.tokens_after for each in reports):,}")
    expect(page.locator(".figure").first).to_contain_text(f"{sum(each.tokens_before for each in reports):,}")
    chart = page.get_by_role("group", name="Tokens per call")
    assert chart.locator(".cached").count() == sum(each.cached_tokens > 0 for each in reports) > 0

    chart.locator("a:has(.digest)").last.click()
    expect(page.locator(".banner.info")).to_contain_text("rebuilt the history")
    expect(page.locator(".item.folded.deferred")).to_have_count(1)
    expect(page.locator(".item.added", has_text="<cerne-digest")).to_contain_text("stands in for")
    stretch = page.locator(".item.folded.digested").first
    first_said = engine.log.messages(info.id)[0][1].text[:40]
    expect(stretch.get_by_text(first_said)).to_be_hidden()
    stretch.locator("summary").click()
    stretch.get_by_role("link", name="Show all").click()
    expect(page.locator(".item.digested").first).to_contain_text(first_said)


def test_the_demo_has_no_reason_left_in_english(demo):
    _, engine = demo
    reports = [report for info in engine.log.conversations() for report in engine.log.reports(info.id)]
    reasons = {item.reason for report in reports for item in report.items}
    reasons |= {notice for report in reports for notice in report.notices}
    assert len(reasons) > 10
    assert [each for each in reasons if Language("pt").engine(each) == each] == []


def test_every_view_fits_a_phone_and_follows_dark_mode(demo, new_page):
    url, engine = demo
    page, fetched = new_page(viewport={"width": 360, "height": 740}, color_scheme="dark", locale="pt-BR"), set()
    page.on("request", lambda request: fetched.add(request.url))
    case = f"/cases/case?key={engine.cases.all()[0].key}"
    for path in [*every_view(engine), "/cases", "/cases/promises", case, "/knowledge/unanswered", "/knowledge/file"]:
        assert page.goto(url + path).ok
        wide = "[...document.querySelectorAll('html, .card, nav')].filter(e => e.scrollWidth > e.clientWidth).length"
        assert page.evaluate(wide) == 0, path
    expect(page.locator("body")).to_have_css("background-color", "rgb(24, 21, 18)")
    assert all(each.startswith(url) for each in fetched)


def test_the_browser_chooses_the_language_until_the_switch_does(demo, new_page):
    page = new_page(locale="pt-BR")
    page.goto(f"{demo[0]}/memory/user?user=maria")
    expect(page.locator("h1")).to_have_text("Memória / maria")
    page.get_by_label("English").click()
    expect(page.locator("h1")).to_have_text("Memory / maria")
    page.get_by_role("link", name="Queue").click()
    expect(page.locator("html")).to_have_attribute("lang", "en")


def test_edit_and_forget_behind_a_key(start, new_page):
    site = start(server={"keys": {"shop": "shop-key"}})
    shop, page = site.engine.for_tenant("shop"), new_page(extra_http_headers={"x-cerne-key": "shop-key"})
    with_case(shop, CURITIBA, says("Tenho alergia a amendoim.", allergy="alergia: amendoim"))
    page.goto(f"{site.url}/ui/memory")
    page.get_by_role("link", name="maria").click()

    city = page.locator(".timeline > .current", has_text="Curitiba")
    city.get_by_text("Edit").click()
    city.get_by_label("New value").fill("São Paulo")
    city.get_by_role("button", name="Save").click()
    expect(page.locator(".timeline > .replaced")).to_contain_text(re.compile("Curitiba.*replaced by.*São Paulo", re.S))

    allergy = page.locator(".timeline > li", has_text="amendoim")
    allergy.get_by_text("Forget", exact=True).click()
    page.get_by_role("button", name="Forget for good").click()
    expect(page.get_by_role("status")).to_contain_text("Forgotten")
    assert [fact.value for fact in shop.memory.facts(user="maria")] == ["São Paulo"]
    conversation = shop.log.conversations()[0].id
    paths = [f"/conversations/{conversation}{view}" for view in ("", "/messages", "/doctor", "/calls.csv")]
    for path in [*paths, *(f"/calls/{report.id}" for report in shop.log.reports(conversation))]:
        assert "amendoim" not in site.get(path, auth=("", "shop-key")).raise_for_status().text

    page.get_by_text("Forget this user").click()
    expect(page.locator("tr.conversation")).to_contain_text("wa-1")
    page.get_by_label("Type the id to confirm").fill("maria")
    page.get_by_role("button", name="Erase everything").click()
    expect(page.get_by_text("Nobody is remembered yet")).to_be_visible()
    assert shop.log.conversations() == []


def test_users_text_stays_text(site, new_page):
    said = [MARKUP, f"Nunca me ligue {MARKUP}.", '=HYPERLINK("x")', "a;@SUM(1)", "\t+55 11 ação \ud83d"]
    report = converse(site.engine, *said, user=f"../{MARKUP}", session=MARKUP, model=f"={MARKUP}")[-1]
    site.engine.memory.remember(MARKUP, user=f"../{MARKUP}")
    for days in (7, 30):
        site.engine.knowledge.add(f"{MARKUP} {days} dias", id=MARKUP, title=MARKUP)
    page = new_page()
    for path in every_view(site.engine):
        assert page.goto(f"{site.url}/ui{path}").ok
        assert page.locator("script, [onerror]").count() == 0
        assert (
            path.startswith(("/knowledge/conflicts", "/queue", "/overview"))
            or MARKUP in page.locator("main").inner_text()
        ), path

    page.goto(f"{site.url}/ui/conversations/{report.conversation}")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    rows = list(csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines()))
    assert [row["message"] for row in rows][2:] == ['\'=HYPERLINK("x")', "a;'@SUM(1)", "'+55 11 ação \ufffd"]
    assert (rows[-1]["model"], rows[-1]["tokens_cerne"]) == (f"'={MARKUP}", str(report.tokens_after))


def test_a_form_on_another_site_changes_nothing(site, new_page):
    site.engine.memory.remember("Moro em Recife.", user="maria")
    fields = {"token": site.token(), "user": "maria", "confirm": "maria"}
    inputs = "".join(f'<input name="{name}" value="{value}">' for name, value in fields.items())
    page = new_page()
    page.set_content(
        f'<form method="post" action="{site.url}/ui/memory/forget-user">{inputs}<button>Go</button></form>'
    )
    with page.expect_response("**/forget-user") as answer:
        page.get_by_role("button").click()
    assert answer.value.status == 403
    assert site.engine.memory.users() == ["maria"]


def test_knowledge_versions_and_conflicts(site, new_page):
    knowledge, page = site.engine.knowledge, new_page(locale="pt-BR")
    knowledge.add("O prazo de devolução é de 7 dias.", id="políticas/devolução")
    knowledge.add("O prazo de devolução é de 30 dias.", id="políticas/devolução", conflict_group="prazo")
    knowledge.add("O prazo de devolução é de 15 dias.", id="faq", conflict_group="prazo")
    page.goto(f"{site.url}/ui/knowledge")
    page.get_by_role("link", name="Conflitos").click()
    expect(page.locator(".finding")).to_contain_text(re.compile("contradição.*faq e .* empatam", re.S))
    page.get_by_role("link", name="políticas/devolução", exact=True).click()
    expect(page.locator(".timeline .tag")).to_have_text(["em vigor", "substituído"])
    expect(page.locator("del, ins")).to_have_text(["7", "30"])


def test_failing_jobs_of_every_kind_are_shown_and_retried(start, provider, new_page, monkeypatch):
    site, page = start(model={"name": "gpt-4o", "url": provider.openai_url}), new_page()
    site.engine.memory.add([{"role": "user", "content": "Moro em Recife."}], user="maria")
    queue, key = jobs.Queue(site.engine.store), site.engine.cases.get(user="maria").key
    queue.put("case", key, "default")
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "LEASE_SECONDS", -1)
        list(iter(lambda: queue.take(["case"]), None))  # a worker that dies every time
    for kind, subject in (("embed", key), ("phrasings", "default")):
        queue.put(kind, subject, "default")
        queue.postpone(queue.take([kind]), until=4e9, error="The provider is down.")
    page.goto(f"{site.url}/ui/queue")
    rows = ["maria.*case.*parked.*stopped before it finished", "maria.*embed.*tried again.*down", "phrasings.*down"]
    expect(page.locator("tbody tr")).to_contain_text([re.compile(row, re.S) for row in rows])
    provider.script('{"entries": [{"kind": "detail", "attribute": "city", "text": "cidade: Recife", "turns": [1]}]}')
    page.get_by_role("button", name="Retry now").click()
    expect(page.get_by_text("No failing jobs")).to_be_visible()
    site.engine.flush()
    assert [fact.value for fact in site.engine.memory.facts(user="maria")] == ["Recife"]


def test_an_image_has_a_marker_and_a_long_message_opens_whole(site, new_page):
    image = [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]
    first, _ = converse(site.engine, (image, "Recebi a foto."), "Segue o contrato. " * 500 + "Fim.")
    page = new_page(locale="pt-BR")
    for path in (f"/calls/{first.id}", f"/calls/{first.id}/request", f"/conversations/{first.conversation}"):
        page.goto(f"{site.url}/ui{path}")
        expect(page.locator("main")).to_contain_text("[imagem]")
    page.get_by_role("link", name="Mensagens").click()
    expect(page.locator("#message-0")).to_contain_text("[imagem]")
    expect(page.locator("#message-2")).not_to_contain_text("Fim.")
    page.get_by_role("link", name="Ver tudo").click()
    expect(page.locator("article .text")).to_have_text("Segue o contrato. " * 500 + "Fim.")


def test_from_a_reply_to_its_call_and_request_and_back_on_any_branch(site, new_page):
    site.engine.knowledge.add("O prazo de devolução é de 30 dias.", id="devolucao")
    (old,) = converse(site.engine, ("Qual é o prazo de devolução?", "Acho que são 7 dias."))
    new, _ = converse(site.engine, ("Qual é o prazo de devolução?", "São 30 dias."), "Obrigada")
    page = new_page()
    page.goto(f"{site.url}/ui/conversations/{new.conversation}/messages")
    page.locator("#message-1").get_by_role("link", name="What the model saw").click()
    expect(page).to_have_url(f"{site.url}/ui/calls/{new.id}")
    assert "epoch" not in page.locator("main").inner_text().lower()
    page.get_by_role("link", name="Read it as one text").click()
    expect(page.locator(".script")).to_contain_text(re.compile("uma loja.*é de 30 dias.*Qual é o prazo", re.S))
    expect(page.locator(".reply")).to_contain_text("São 30 dias.")
    for report, reply in ((new, "São 30 dias."), (old, "Acho que são 7 dias.")):
        page.goto(f"{site.url}/ui/calls/{report.id}")
        page.get_by_role("link", name="See it in the conversation").click()
        expect(page.locator(":target")).to_contain_text(reply)


def test_portuguese_pages_have_no_english(start, provider, new_page):
    site = start(search={"embedder": "openai", "url": f"{provider.url}/missing", "model": "m"})
    site.engine.knowledge.add("O frete custa R$ 20.", id="frete", scope={"channel": "site"})
    report = converse(site.engine, "Moro em Curitiba.", "Quanto custa o frete?")[-1]
    site.engine.memory.forget_text("Curitiba", user="maria")
    site.engine.flush()
    with site.engine.store.write() as connection:
        connection.execute(job_table.update().values(due_at=None))  # as after the last attempt
    page = new_page(locale="pt-BR")
    for path, portuguese in {
        "/queue": "o serviço de embeddings respondeu com o código",
        f"/conversations/{report.conversation}/messages": "[apagado]",
        "/knowledge/document?id=frete": "canal: site",
        "/knowledge/try?q=quanto+custa+o+frete": "outro valor de canal",
        "/knowledge/conflicts": "Achar contradições exige",
        f"/calls/{report.id}": "Organização",
    }.items():
        page.goto(f"{site.url}/ui{path}")
        text = page.locator("body").inner_text()
        assert portuguese in text and not re.search(r"(?i)\b(the|is|with|erased|channel|tenant)\b", text), text
