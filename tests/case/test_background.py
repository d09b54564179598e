"""The model that background work gets: whose it is, what it may spend, and when it waits."""

import time

import anthropic
import openai
import pytest

import cerne
from cerne.background import PausedError
from tests.fake_provider import Reply

KEY = "sk-only-in-memory"
HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture
def engine(location):
    with cerne.Engine(location, settings={"search": {"embedder": "none"}, "case": {"daily_tokens": 300}}) as engine:
        yield engine


def call(engine, provider, dialect="chat", **options):
    if dialect == "anthropic":
        client = engine.wrap(anthropic.Anthropic(base_url=provider.url, api_key=KEY), **options)
        return client.messages.create(model="large", max_tokens=50, messages=HELLO)
    client = engine.wrap(openai.OpenAI(base_url=provider.openai_url, api_key=KEY), **options)
    if dialect == "responses":
        return client.responses.create(model="large", input=HELLO)
    return client.chat.completions.create(model="large", messages=HELLO)


@pytest.mark.parametrize("dialect", ["chat", "responses", "anthropic"])
@pytest.mark.parametrize(("case", "name"), [(True, "large"), ("small", "small")])
def test_the_flag_lends_the_upstream_and_the_key_to_that_tenant_alone(engine, provider, dialect, case, name):
    call(engine, provider, dialect, case=case)
    assert engine._models.of("default").ask("Be brief.", "Hi", purpose="trial").text == "ok"
    asked = provider.requests[-1]
    assert (asked.dialect, asked.body["model"]) == (dialect, name) and KEY in str(asked.headers)
    assert engine._models.of("other") is None and engine._models.of("default/compartment") is None
    (spent,) = engine._models.spent("default")
    assert (spent.purpose, spent.model, spent.calls, spent.usage.input) == ("trial", name, 1, asked.bill.input)


def test_nothing_is_lent_unless_asked_for(engine, provider):
    call(engine, provider)
    assert engine._models.of("default") is None
    with pytest.raises(cerne.InputError, match="`case` must be"):
        call(engine, provider, case=3)


def test_the_cap_stops_work_until_the_next_day(engine, provider):
    call(engine, provider, case=True)
    model = engine._models.of("default")
    model.ask("Be brief.", "word " * 200, purpose="trial")
    with pytest.raises(PausedError, match="daily_tokens") as raised:
        model.ask("Be brief.", "word " * 200, purpose="trial")
    assert len(provider.requests) == 2 and raised.value.until % 86_400 == 0


def test_a_429_pauses_the_tenant_for_as_long_as_the_provider_asks(engine, provider):
    call(engine, provider, case=True)
    provider.script(Reply(status=429, headers={"retry-after": "600"}))
    for _ in range(2):
        with pytest.raises(PausedError) as raised:
            engine._models.of("default").ask("Be brief.", "Hi", purpose="trial")
        assert raised.value.until > time.time() + 500
    assert len(provider.requests) == 2
