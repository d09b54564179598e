"""The pages state what really went through the proxy, and what the provider billed."""

import gzip
import threading
from datetime import timedelta

import pytest
import sqlalchemy as sa
from playwright.sync_api import expect

from cerne.call import run
from cerne.diagnose.cost import price_of
from cerne.doors.ui import period
from cerne.log.messages import Usage
from cerne.store.tables import calls
from cerne.text.dates import moment
from tests.case.conftest import update
from tests.fake_provider import Reply
from tests.loop.speakers import MODELS, PATHS, SEARCH, Speaker, body_for, client_for
from tests.server.test_outcomes import eventually
from tests.store.make_fixture import FIXTURES
from tests.ui.conftest import converse, figure

MARIA = {"X-Cerne-User": "maria", "X-Cerne-Session": "wa-1"}
LONG = "Segue a lista do pedido: " + " ".join(f"item{number}" for number in range(700))


def send(site, history, dialect="chat", **headers):
    return site.http.post(PATHS[dialect], json=body_for(dialect, history, tools=False), headers=MARIA | headers)


def open_conversation(site, page):
    page.goto(f"{site.url}/ui/conversations/{site.engine.log.conversations()[0].id}")
    return page.locator(".calls tbody tr")


def column(rows, name, *kinds):
    return sum(float(row[name] or 0) for row in rows if not kinds or row["kind"] in kinds)


def test_a_call_that_missed_the_deadline_is_shown_as_sent_whole(start, provider, new_page, monkeypatch):
    site = start(upstream=provider.openai_url, server={"deadline": 0.5}, case={"enabled": False})
    decide, release = run.decide, threading.Event()
    monkeypatch.setattr(run, "decide", lambda inputs: release.wait(20) and decide(inputs))
    history = [{"role": role, "content": f"word{n} " * 200} for n in range(9) for role in ("assistant", "user")][1:]
    assert send(site, history, **{"X-Cerne-Budget": "2000"}).headers["x-cerne-fallback"] == "deadline"
    release.set()
    assert eventually(lambda: [row["status"] for row in site.csv("/overview.csv")] == ["200"])
    page = new_page()
    expect(open_conversation(site, page).locator(".tag.warn, .tag.digested")).to_have_text(["sent whole"])
    expect(figure(page, "Estimated cost").locator(".tag")).to_have_text("0%")
    page.get_by_role("link", name="Overview").click()
    expect(figure(page, "Saved").locator("strong")).to_have_text("$0.00")
    figure(page, "Fallbacks").get_by_role("link", name="1").click()
    expect(page.locator("tbody tr")).to_contain_text("missed its deadline")
    page.get_by_role("link", name="maria").click()
    page.get_by_role("link", name="Read it as one text").click()
    expect(page.locator(".script .text")).to_have_text([each["content"] for each in history])


def test_failures_are_marked_and_neither_billed_nor_called_cache_hits(start, provider, new_page):
    site, page = start(upstream=provider.openai_url), new_page()
    provider.script(Reply(status=429), Reply(status=500))
    history = [{"role": "user", "content": LONG}]
    assert [send(site, history).status_code for _ in range(3)] == [429, 500, 200]
    send(site, [*history, {"role": "assistant", "content": "ok"}, {"role": "user", "content": "E o frete?"}])
    bills = [each.bill for each in provider.requests if each.status == 200]
    assert [bool(bill.cache_read) for bill in bills] == [False, True]
    rows = open_conversation(site, page)
    tags = [row.locator(".tag").all_inner_texts() for row in rows.all()]
    assert tags == [["refused (429)"], ["refused (500)"], [], ["cache hit"]]
    expect(rows.filter(has_text="not billed")).to_have_count(2)
    expect(page.locator("main")).to_contain_text(f"2 of 2 billed calls: {sum(bill.input for bill in bills):,} input")
    expect(figure(page, "Read from the cache")).to_contain_text(f"{bills[1].cache_read:,} tokens, as the provider")
    rows.first.get_by_role("link").click()
    expect(page.locator(".banner.bad")).to_contain_text("status 429")
    expect(page.locator(".figure")).to_have_count(0)


def test_five_turns_through_prepare_and_record_are_five_calls(site, provider, new_page):
    tokens, page = 0, new_page()
    for number in range(5):
        call = {"request": body_for("chat", f"Pergunta {number}?", tools=False), "user": "maria", "session": "s"}
        prepared = site.http.post("/cerne/v1/prepare", json=call).json()
        site.http.post("/cerne/v1/record", json=call | {"response": provider.respond("chat", prepared["request"])})
        tokens += provider.requests[-1].bill.input
    expect(open_conversation(site, page)).to_have_count(5)
    expect(figure(page, "Tokens sent").locator("strong")).to_have_text(f"{tokens:,}")
    page.get_by_role("link", name="Messages").click()
    expect(page.get_by_role("link", name="What the model saw")).to_have_count(5)


def test_totals_say_what_they_cover(start, provider, new_page):
    site, page = start(upstream=provider.openai_url, case={"enabled": False}), new_page()
    converse(site.engine, "Oi", "Tem fogão?", at=moment() - timedelta(days=3))
    send(site, "E geladeira?")
    converse(site.engine, "Oi", user="rui", model="our-own-model", at=moment())
    page.goto(f"{site.url}/ui/overview")
    expect(page.locator(".banner.warn")).to_contain_text(["usage for 1 of 4 billed calls", "not known: our-own-model"])
    assert [row["cost_sent"] == "" for row in site.csv("/overview.csv")] == [False, False, False, True]

    with site.engine.store.write() as connection:
        connection.execute(sa.update(calls).where(calls.c.number <= 2).values(touched_at=0))
    site.engine.log.expire()
    page.reload()
    expect(page.locator(".banner").first).to_contain_text("have expired")
    page.get_by_role("link", name="Today").click()
    expect(page.get_by_text("have expired")).to_have_count(0)
    page.goto(f"{site.url}/ui/conversations/{site.engine.log.conversations(user='maria')[0].id}")
    expect(page.locator(".banner.warn")).to_contain_text("cover only the calls since")


def usage_of(request):
    """From the provider's own record."""
    usage, bill = request.response.get("usage"), request.bill
    if request.dialect == "gemini":
        return Usage(bill.input, request.response["usageMetadata"]["totalTokenCount"] - bill.input, bill.cache_read)
    return Usage(
        bill.input, usage.get("output_tokens") or usage["completion_tokens"], bill.cache_read, bill.cache_write
    )


def test_the_overview_the_csv_and_the_providers_bill_agree(start, location, provider, new_page, monkeypatch):
    monkeypatch.setattr(period, "BATCH", 3)
    tools = {"defer": "always", "core": ["get_order"], "preload": 0}
    model = {"name": "gpt-4o-mini", "url": provider.openai_url}
    site = start(
        location, provider.openai_url, tools=tools, model=model, memory={"worker": False, "timezone": "Asia/Tokyo"}
    )
    promise = update({"kind": "promise", "text": "Enviar o orçamento", "turns": [2]})

    def answer(request):  # by content, since background work comes at any moment
        if request.body["model"] == model["name"]:
            return '{"1": ["quanto é a entrega?"]}' if "frete" in request.last_text else promise
        return SEARCH if request.last_text.endswith("bicicleta?") else "Envio o orçamento."

    provider.model = answer
    site.engine.knowledge.add("O frete custa R$ 20.", id="frete")
    site.engine.flush()
    for number, dialect in enumerate(MODELS):
        headers = {"X-Cerne-User": f"user-{number}", "X-Cerne-Session": dialect}
        speaker = Speaker(dialect, client_for(dialect, site.url, default_headers=headers, http_client=site.http))
        speaker.say(LONG)
        speaker.stream = True
        speaker.say("Vocês consertam bicicleta?")
    site.engine.flush()
    provider.script(Reply(status=429))
    assert send(site, "Oi", **{"X-Cerne-User": ""}).status_code == 429
    site.engine.cases.add("promise", "Ligar de volta", due=moment().date() - timedelta(days=3), user="user-0")

    billed = [(each.body["model"], usage_of(each)) for each in provider.requests if each.dialect and each.status == 200]
    usage, cost = sum((usage for _, usage in billed), Usage()), sum(price_of(m).dollars(u) for m, u in billed)
    rows = site.csv("/overview.csv")
    names = ("tokens_reported", "output_reported", "cache_read_reported", "cache_write_reported")
    assert Usage(*(column(rows, name) for name in names)) == usage and usage.cache_read and usage.cache_write
    assert column(rows, "cost_reported") == pytest.approx(cost)
    assert column(rows, "cost_saved", "background") == pytest.approx(-column(rows, "cost_reported", "background"))
    assert column(rows, "cost_saved", "background") < 0
    named = {(row["user"] or None, row["session"], row["conversation"]) for row in rows if row["kind"] == "call"}
    assert named == {(info.user, info.session, info.id) for info in site.engine.log.conversations()}

    page, kinds = new_page(), [row["kind"] for row in rows]
    page.goto(f"{site.url}/ui/overview")
    assert (kinds.count("call"), kinds.count("overdue_promise")) == (13, 1) and "unanswered" in kinds
    for name, value in {
        "Calls": "13",
        "Tokens sent": f"{column(rows, 'tokens_sent'):,.0f}",
        "Refused or broken": "1",
        "Unanswered questions": str(kinds.count("unanswered")),
        "Overdue promises": "1",
    }.items():
        expect(figure(page, name).locator("strong")).to_have_text(value)
    saved = column(rows, "cost_saved")
    for name, amount in (("Saved" if saved >= 0 else "Added cost", abs(saved)), ("Billed", cost)):
        shown = figure(page, name).locator("strong").inner_text().replace("$", "")
        assert abs(amount) < 0.1 and float(shown) == pytest.approx(amount, abs=0.000051)
    expect(figure(page, "Billed")).to_contain_text(f"{usage.input:,} input and {usage.output:,} output tokens")
    expect(figure(page, "Tokens sent")).to_contain_text(f"{column(rows, 'tokens_everything'):,.0f} without Cerne")
    expect(page.locator(".banner")).to_have_count(int(saved < 0))


def test_the_first_releases_store_is_added_up_searched_and_linked(start, tmp_path):
    (store := tmp_path / "old.db").write_bytes(gzip.decompress(min(FIXTURES.glob("*.db.gz")).read_bytes()))
    site = start(store, context={"retention_days": 36_500, "report_days": 36_500})
    (info,) = site.engine.log.conversations()
    reports, rows = site.engine.log.reports(info.id), site.csv("/overview.csv?from=2020-01-01")
    assert [row["call"] for row in rows] == [report.id for report in reports]
    assert column(rows, "tokens_sent") == sum(each.usage.input if each.usage else each.tokens_after for each in reports)
    assert info.id in site.get("?q=verao-4471").text
    assert f"/calls/{reports[0].id}" in site.get(f"/conversations/{info.id}/messages").text
