import json
import shutil

import pytest
from rich.console import Console

from cerne import Engine
from cerne.diagnose.compare import compare
from cerne.diagnose.readers import read
from cerne.dialects import ANTHROPIC, CHAT, RESPONSES
from cerne.errors import InputError
from tests.diagnose.talks import (
    LEXICAL,
    TOOLS,
    agent,
    body,
    filler,
    prose,
    said,
    shopping,
    talk,
    used,
    user,
    write_lines,
)
from tests.fake_provider import FakeProvider


@pytest.fixture(scope="module")
def long():
    return compare([talk(shopping(40), tools=TOOLS, model="gpt-5.6")], settings=LEXICAL)


def test_each_set_up_sends_less_and_keeps_what_replies_used(long):
    full, retrieved, digested = long.outcomes
    assert full.tokens > retrieved.tokens > digested.tokens
    assert full.dollars > digested.dollars
    assert [(outcome.checked, outcome.in_view_percent) for outcome in long.outcomes] == [(80, 100)] * 3
    assert any('defer = "always"' in notice for notice in long.notices)
    assert long.helps and long.verdict.startswith("Cerne would cut the cost")


def test_the_result_prints_as_a_table_and_as_json(long):
    console = Console(width=100, record=True)
    console.print(long)
    text = console.export_text()
    assert all(f"{outcome.tokens:,}" in text for outcome in long.outcomes)
    plain = json.loads(json.dumps(long.to_dict()))
    assert list(plain["setups"]) == ["full", "retrieved", "digested"]
    assert sum(plain["conversations"][0]["setups"]["full"]["tokens_by_call"]) == plain["setups"]["full"]["tokens"]


def test_the_bill_agrees_with_a_providers_own_accounting():
    transcript = talk(shopping(24), tools=TOOLS[:2], system=prose(500))

    def billed(prepare):
        fake = FakeProvider()
        for call in transcript.calls():
            fake.respond("chat", prepare(call.request))
        bills = [request.bill for request in fake.requests]
        return sum(each.input - 0.5 * each.cache_read for each in bills)

    with Engine(":memory:", settings=LEXICAL) as engine:
        lean = billed(lambda request: engine.prepare(request, session="s", budget=4000).request)
    outcome = compare([transcript], settings=LEXICAL, budget=4000).outcomes[2]
    assert outcome.billed_percent == pytest.approx(100 * lean / billed(lambda request: request), abs=2)
    assert outcome.peak <= 4000 and not outcome.over_budget


def test_it_says_when_cerne_would_not_help():
    comparison = compare([talk(filler(3, 5))], settings=LEXICAL)
    assert not comparison.helps
    assert comparison.verdict.startswith("Cerne would not help here")


def test_the_cache_expires_between_slow_messages():
    def cached(gap):
        transcript = talk(filler(4, 5), system=prose(600), seconds=range(0, 8 * gap, gap))
        return compare([transcript], settings=LEXICAL).outcomes[0].cached_percent

    assert (cached(10) > 70, cached(3600)) == (True, 0)


@pytest.mark.parametrize(
    ("model", "dialect"), [("gpt-4o", CHAT), ("gpt-5.6", RESPONSES), ("claude-opus-4-7", ANTHROPIC)]
)
def test_a_deferred_tool_that_was_needed_costs_a_hidden_round(model, dialect):
    messages = [*filler(2, 5), user("Faça aquilo."), *used("tool_9", "feito"), agent("Feito."), *filler(1, 5, seed=9)]
    transcript = talk(messages, tools=TOOLS).addressed_to(model, dialect)
    comparison = compare([transcript], settings=LEXICAL)
    _, retrieved, _ = comparison.runs
    assert [call.hidden_rounds for call in retrieved.calls] == [0, 0, 1, 0, 0]
    assert retrieved.usage.input > sum(call.tokens for call in retrieved.calls)
    assert comparison.outcomes[1].in_view_percent == 100
    assert comparison.outcomes[1].peak_percent < 50


def test_a_value_that_the_client_had_dropped_is_reported(tmp_path):
    messages = [*said("Meu pedido é o AB-1001.", "Certo."), *filler(3, 5), *said("E aí?", "O AB-1001 saiu.", "Ok")]
    rows = [body(messages[max(end - 3, 0) : end]) for end in range(1, 12, 2)]
    comparison = compare(read(write_lines(tmp_path / "log.jsonl", rows)), settings=LEXICAL)
    setups = comparison.to_dict()["conversations"][0]["setups"]
    assert setups["full"]["out_of_view"] == [{"turn": 5, "message": 9, "values": ["AB-1001"]}]
    assert setups["digested"]["in_view_percent"] == 100
    assert any("already cuts its history" in notice for notice in comparison.notices)


def test_summaries_are_costed_without_calling_the_model(provider):
    transcript = talk(shopping(24), tools=TOOLS[:2], model="gpt-5.6")
    settings = {**LEXICAL, "model": {"name": "gpt-4o-mini", "url": provider.openai_url}}
    plain, summarised = (compare([transcript], settings=each, budget=2500).outcomes[2] for each in (LEXICAL, settings))
    assert summarised.summaries > plain.summaries == 0
    assert summarised.dollars > plain.dollars and summarised.billed_percent > plain.billed_percent
    assert not provider.requests


def test_the_whole_base_is_in_the_first_prompt_and_searched_in_the_others(tmp_path):
    for n in range(20):
        (tmp_path / f"{n}.md").write_text(f"# Assunto {n}\n\n{prose(80, n)}")
    (tmp_path / "troca.md").write_text("# Devolução\n\nO prazo de devolução é de 30 dias.")
    transcript = talk(said("Oi", "Olá!", "Qual o prazo de devolução?", "São 30 dias."))
    full, retrieved, _ = compare([transcript], settings=LEXICAL, knowledge=tmp_path).outcomes
    assert full.peak > 3000 > 10 * retrieved.peak
    assert (retrieved.checked, retrieved.in_view_percent) == (1, 100)


def test_a_replay_touches_nothing_of_the_users(tmp_path, provider):
    live = {
        "live": {"stock": {"url": provider.url}},
        "intents": {"stock": {"examples": ["tem estoque?"], "live": ["stock"]}},
    }
    settings = {**LEXICAL, "store": str(tmp_path / "mine.db"), "project": {"root": tmp_path}, "knowledge": live}
    compare([talk(said("tem estoque?", "Sim."))], settings=settings)
    assert not list(tmp_path.iterdir()) and not provider.requests


def test_an_unknown_price_is_said_and_another_model_can_stand_in():
    transcript = talk(filler(2), model="our-own")
    unknown = compare([transcript], settings=LEXICAL)
    assert unknown.outcomes[0].dollars is None
    assert any("price of our-own is not known" in notice for notice in unknown.notices)
    assert compare([transcript], settings=LEXICAL, priced_as="gpt-4o").outcomes[0].dollars > 0


def test_nothing_to_replay_is_an_error(tmp_path):
    with pytest.raises(InputError, match="nothing to replay"):
        compare([talk([agent("Olá")])])
    with pytest.raises(InputError, match="no document could be loaded"):
        compare([talk(said("Oi"))], settings=LEXICAL, knowledge=tmp_path)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser_the_page_loads_nothing_and_users_text_stays_text(tmp_path):
    from playwright.sync_api import sync_playwright

    name = '<img src="x.png"><script>document.title = "run"</script>{{ 7 * 7 }}'
    comparison = compare([talk(filler(3), name=name)], settings=LEXICAL)
    (tmp_path / "report.html").write_text(comparison.to_html(), encoding="utf-8")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page, requested = browser.new_page(), []
        page.on("request", lambda request: requested.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert page.inner_text("figcaption b") == name
        assert page.inner_text("h1") == comparison.verdict
        assert (page.locator("img, script").count(), page.locator("polyline").count(), len(requested)) == (0, 3, 1)
