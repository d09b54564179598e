"""What the inspector shows is what happened: calls through the proxy, and pages in Chromium."""

import csv
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx2
import pytest
from playwright.sync_api import expect

from cerne.call import run
from cerne.diagnose.compare import compare
from cerne.diagnose.cost import price_of
from cerne.diagnose.readers import read_log
from cerne.dialects import DIALECTS
from cerne.doors.ui.period import Period
from cerne.log.messages import Usage
from tests.fake_provider import FakeProvider, Reply
from tests.fake_provider import server as fake_server
from tests.loop.speakers import PATHS, SEARCH, body_for
from tests.server import conftest as server
from tests.server.test_outcomes import eventually, outcomes, reports
from tests.ui.conftest import converse, figure

serve, proxy = server.serve, server.proxy
PHONE = "5541999900003"
WHO = {"X-Cerne-User": PHONE, "X-Cerne-Session": "wa"}


def answer(request):
    return f"Sobre **{request.last_text[-24:]}**:\n\n" + "O pedido segue para a transportadora amanhã cedo. " * 12


class Client:
    """It keeps `window` messages, or chains its calls, and may store each reply in another form."""

    def __init__(self, send, dialect="chat", window=1000, chains=False, stores=lambda text: [text], **fields):
        self.send, self.dialect, self.window, self.chains, self.stores = send, dialect, window, chains, stores
        self.history, self.fields = [], fields

    def say(self, content):
        self.history.append({"role": "user", "content": content})
        body = body_for(self.dialect, self.history[-1 if self.chains else -self.window :], tools=False) | self.fields
        response = self.send(self.dialect, body)
        assert "error" not in response or not response["error"], response
        self.fields |= {"previous_response_id": response["id"]} if self.chains else {}
        said = self.stores(DIALECTS[self.dialect].reply(response).text)
        self.history += [{"role": "assistant", "content": each} for each in said]

    def chat(self, count):
        for number in range(count):
            self.say(f"Quanto custa o estacionamento? É sobre o pedido {7000 + number}")


def through(proxy, **headers):
    return lambda dialect, body: proxy.http.post(PATHS[dialect], json=body, headers=WHO | headers).json()


def billed(provider):
    """Input tokens and dollars, without the background work's."""
    calls = [
        each for each in provider.requests if "É sobre o pedido" in each.text or "previous_response_id" in each.body
    ]
    usages = [(each.body["model"], DIALECTS[each.dialect].usage(each.response)) for each in calls]
    assert [usage.input for _, usage in usages] == [each.bill.input for each in calls]
    return sum((usage for _, usage in usages), Usage()).input, sum(price_of(m).dollars(usage) for m, usage in usages)


def totals(proxy):
    today = datetime.now(UTC).date()
    return Period(proxy.engine, today - timedelta(days=1), today + timedelta(days=1)).totals


KINDS = {
    "whole": {},
    "window": {"window": 3},
    "chained": {"dialect": "responses", "chains": True},
    "unmarked": {"dialect": "anthropic", "model": "claude-sonnet-4-5"},
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_overview_equals_the_providers_bills_with_and_without_cerne(serve, provider, new_page, tmp_path, kind):
    alone, provider.model, bills = FakeProvider(answer), answer, {}
    Client(alone.respond, **KINDS[kind]).chat(16)
    for shadow in (False, True):
        proxy = serve(shadow=shadow)
        proxy.engine.knowledge.add("O estacionamento custa R$ 12 por hora. " * 8, id="parking")
        provider.requests.clear()
        provider.now += 100_000
        Client(through(proxy), **KINDS[kind]).chat(16)
        sums, bills[shadow] = totals(proxy), billed(provider)
        assert (sums.sent.tokens, sums.sent.cost) == pytest.approx(bills[shadow])
        assert (sums.everything.tokens, sums.everything.cost) == pytest.approx(
            billed(alone), rel=1e-9 if shadow else 0.02
        )

        proxy.http.get("/ui/overview", timeout=None)  # the first page loads the inspector
        page = new_page()
        page.goto(f"{proxy.url}/ui/overview")
        expect(figure(page, "Tokens sent")).to_contain_text(f"{bills[shadow][0]:,}")
        expect(figure(page, "Tokens sent")).to_contain_text(f"{sums.everything.tokens:,} without Cerne")
        if kind == "window":
            expect(page.locator(".dearer").last).to_contain_text("earlier messages that the client did not send")
            assert (sums.saved_in_shadow if shadow else sums.saved) < 0
            assert shadow or figure(page, "Added cost").count() == 1
            assert all(each.tokens_before < 300 for each in reports(proxy))
        proxy.engine.log.expire(datetime.now(UTC) + timedelta(days=4000))
    assert sums.sent.cost - sums.saved_in_shadow == pytest.approx(bills[False][1], rel=0.04)


def test_a_call_that_got_no_answer_saves_nothing(proxy, provider, new_page, monkeypatch):
    provider.script(Reply(hang=True))
    with pytest.raises(httpx2.TimeoutException):
        proxy.http.post(PATHS["chat"], json=body_for("chat", "Oi"), headers=WHO, timeout=2)
    assert eventually(lambda: outcomes(proxy) == [("failed", None)])
    send = fake_server.Handler._send
    monkeypatch.setattr(fake_server.Handler, "_send", lambda self, *_: send(self, 200, {"error": {"message": "Busy"}}))
    assert proxy.http.post(PATHS["chat"], json=body_for("chat", "Oi?"), headers=WHO).json()["error"]
    assert outcomes(proxy) == [("failed", None)] * 2
    assert totals(proxy).saved == totals(proxy).sent.tokens == 0
    page = new_page()
    page.goto(f"{proxy.url}/ui/overview")
    expect(figure(page, "Refused or broken").locator("strong")).to_have_text("2")


@pytest.mark.parametrize("shadow", [False, True])
def test_a_fallback_or_a_shadow_call_shows_what_was_sent(serve, new_page, monkeypatch, shadow):
    proxy = serve(shadow=shadow)
    client = Client(through(proxy), window=1)
    client.say("Meu gato se chama Tangerina.")
    if not shadow:
        monkeypatch.setattr(run, "decide", lambda inputs: 1 / 0)
    client.say("E o frete?")
    assert eventually(lambda: len(outcomes(proxy)) == 2 and outcomes(proxy)[1][1] == 200)
    page = new_page()
    page.goto(f"{proxy.url}/ui/calls/{reports(proxy)[1].id}/request")
    expect(page.locator(".script")).to_contain_text("E o frete?")
    expect(page.locator(".script")).not_to_contain_text("Tangerina")
    if shadow:
        page.get_by_role("link", name="What Cerne would have sent").click()
        expect(page.locator(".script")).to_contain_text("Tangerina")
    else:
        page.goto(f"{proxy.url}/ui/overview/calls?outcome=fallback")
        expect(page.locator("h1")).to_contain_text("Fallbacks")


def test_an_image_that_is_dropped_later_stays_in_the_earlier_calls(proxy, provider, new_page):
    client = Client(through(proxy))
    client.say(
        [{"type": "text", "text": "Veja"}, {"type": "image_url", "image_url": {"url": "https://a.example/x.png"}}]
    )
    before = reports(proxy)[0].items
    provider.script(Reply("Error while downloading the image", status=400))
    client.say("E então?")
    first, _, last = reports(proxy)
    assert first.items == before and "shortened" in [item.fate for item in last.items]
    page = new_page()
    for report, count in ((first, 1), (last, 0)):
        page.goto(f"{proxy.url}/ui/calls/{report.id}/request")
        expect(page.locator(".script .chip")).to_have_count(count)


STORES = {"formatted": lambda text: [text.replace("**", "*")], "bubbles": lambda text: text.split("\n\n")}


@pytest.mark.parametrize("window", [1000, 5])
@pytest.mark.parametrize("stores", STORES)
def test_each_reply_links_to_its_call_however_the_client_stores_it(proxy, provider, new_page, stores, window):
    provider.model = answer
    Client(through(proxy), stores=STORES[stores], window=window).chat(5)
    page = new_page()
    page.goto(f"{proxy.url}/ui/conversations/{proxy.conversations()[0].id}/messages")
    links = [each.get_attribute("href") for each in page.get_by_role("link", name="What the model saw").all()]
    assert len(links) == page.locator(".chat .assistant").count()
    assert list(dict.fromkeys(links)) == [f"/ui/calls/{each.id}" for each in reports(proxy)]


@pytest.mark.parametrize("kind", ["window", "chained"])
def test_compare_takes_a_stored_conversation_as_it_was_sent(proxy, provider, kind):
    alone, provider.model = FakeProvider(answer), answer
    proxy.engine.memory.remember("Prefere ser chamada de Dona Maria, e só atende de manhã. " * 9, user=PHONE)
    fields = KINDS[kind] | {
        "stores": STORES["bubbles"],
        "tools": body_for(KINDS[kind].get("dialect", "chat"), "")["tools"],
    }
    provider.script(SEARCH)
    for send in (through(proxy), alone.respond):
        Client(send, **fields).chat(13)
    full, _, real = compare(read_log(proxy.engine), settings=proxy.engine.settings).runs
    assert len(full.calls) == len(real.calls) == 13 and sum(call.hidden_rounds for call in real.calls) == 1
    assert full.usage.input == pytest.approx(billed(alone)[0], rel=0.1)
    assert real.usage.input == pytest.approx(billed(provider)[0], rel=0.1)


def test_search_finds_the_person_and_the_message_that_has_every_word(proxy, new_page):
    client = Client(through(proxy))
    for said in ("O boleto da geladeira venceu", "Outro boleto, por favor", "A geladeira chegou"):
        client.say(said)
    proxy.engine.memory.remember("Maria Souza", attribute="name", user=PHONE)
    proxy.post(text="Sou a Maria, sem boleto", headers={"X-Cerne-User": "5511988887777"})
    page = new_page(viewport={"width": 360, "height": 700})
    for query in (
        "Maria 99990-0003",
        "\u202a+55\xa041\xa099990\u20110003\u202c",
        "souza (41) 9990-0003",
        "geladeira boleto",
    ):
        page.goto(f"{proxy.url}/ui")
        page.get_by_role("searchbox").fill(query)
        page.keyboard.press("Enter")
        expect(page.locator("tbody a.name")).to_have_text(["Maria Souza"])
    expect(page.locator("a.quote")).to_have_text("O boleto da geladeira venceu")
    for path in ("/memory", "/cases"):
        page.goto(f"{proxy.url}/ui{path}")
        expect(page.get_by_role("link", name="Maria Souza")).to_be_visible()


def test_the_list_of_conversations_is_whole_on_a_phone(serve, provider, new_page):
    proxy = serve(shadow=True)
    proxy.post(text="palavra " * 12_000, headers=WHO)
    page = new_page(viewport={"width": 320, "height": 700}, locale="pt-BR")
    page.goto(f"{proxy.url}/ui")
    assert page.locator(".card").evaluate("card => card.scrollWidth <= card.clientWidth")


def test_export_takes_the_dates_just_typed_and_both_files_agree_on_times(start, new_page):
    site = start(memory={"worker": False, "timezone": "America/Sao_Paulo"})
    (report,) = converse(site.engine, "Oi")
    page = new_page()
    page.goto(f"{site.url}/ui/overview")
    page.get_by_label("From").fill("2026-03-01")
    page.get_by_label("To", exact=True).fill("2026-03-31")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    (row,) = csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines())
    assert (
        row["at"] == site.csv(f"/conversations/{report.conversation}/calls.csv")[0]["at"] == "2026-03-10T12:00:00-03:00"
    )


def test_messages_open_at_the_newest_and_a_months_totals_last_through_the_next(proxy, new_page):
    said = [{"role": role, "content": f"{role} {n}"} for n in range(40) for role in ("user", "assistant")]
    proxy.post(text=said[:-1], headers=WHO)
    page = new_page()
    page.goto(f"{proxy.url}/ui/conversations/{proxy.conversations()[0].id}/messages")
    expect(page.locator(".chat")).to_contain_text("user 39")
    proxy.engine.log.expire(datetime.now(UTC) + timedelta(days=61))
    assert totals(proxy).calls == 1
