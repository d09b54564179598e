"""The model that background work gets: whose it is, what it may spend, and when it waits."""

import time

import anthropic
import httpx2
import openai
import pytest

from cerne.background.models import PausedError
from tests.case.conftest import reader, updates, user, values
from tests.fake_provider import Reply
from tests.loop.speakers import client_for

KEY = "sk-only-in-memory"


@pytest.fixture
def engine(open_engine):
    return open_engine(model=None)


def call(engine, provider, dialect="chat", *, text="Moro em Recife.", key=KEY, body=None, headers=None, **options):
    asked = {"model": "large", "extra_body": body, "extra_headers": headers}
    if dialect == "gemini":
        client = engine.wrap(client_for(dialect, provider.url, api_key=key), **options)
        return list(client.models.generate_content_stream(model="large", contents=text))
    if dialect == "anthropic":
        client = engine.wrap(anthropic.Anthropic(base_url=provider.url, api_key=key), **options)
        return client.messages.create(max_tokens=50, messages=[user(text)], **asked)
    client = engine.wrap(openai.OpenAI(base_url=provider.openai_url, api_key=key), **options)
    if dialect == "responses":
        return client.responses.create(input=[user(text)], **asked)
    return client.chat.completions.create(messages=[user(text)], **asked)


@pytest.mark.parametrize("dialect", ["chat", "responses", "anthropic", "gemini"])
@pytest.mark.parametrize(("case", "name"), [(None, "large"), ("small", "small")])
def test_a_call_lends_its_upstream_and_key_to_that_tenant_alone(engine, provider, dialect, case, name):
    call(engine, provider, dialect, case=case)
    assert engine._background_model().ask("Be brief.", "Hi", purpose="trial").text == "Certo."
    asked = provider.requests[-1]
    assert (asked.dialect, asked.body["model"]) == (dialect, name) and KEY in str(asked.headers)
    assert engine.for_tenant("other")._background_model() is None
    (spent,) = engine.cases.spent()
    assert (spent.purpose, spent.model, spent.calls, spent.usage.input) == ("trial", name, 1, asked.bill.input)


def test_a_call_with_the_case_off_lends_nothing(engine, provider):
    call(engine, provider, case=False)
    assert engine._background_model() is None


@pytest.mark.parametrize(
    ("dialect", "options"),
    [
        ("chat", {"provider": {"zdr": True}, "store": False, "safety_identifier": "u-17"}),
        ("anthropic", {"inference_geo": "us"}),
    ],
)
def test_an_update_goes_with_the_privacy_options_of_its_users_calls(engine, provider, dialect, options):
    call(engine, provider, dialect, user="maria", body=options)
    call(engine, provider, dialect, user="rui", text="Moro em Natal.")
    engine.flush()
    sent = {"Moro em Recife" in request.text: request.body for request in updates(provider)}
    assert options.items() <= sent[True].items() and not options.keys() & sent[False].keys()


def test_each_users_words_go_with_their_own_key_and_after_a_restart_with_nobody_elses(open_engine, provider):
    first = open_engine(model=None)
    call(first, provider, user="maria", key="hers", case=True)
    first.close()
    engine = open_engine(model=None)
    call(engine, provider, user="rui", key="his", text="Moro em Natal.", case=True)
    engine.flush()
    assert not engine.cases.handoff(user="maria").is_current
    call(engine, provider, user="maria", key="hers", text="Voltei.")
    call(engine, provider, user="rui", key="his", text="Eu também.")
    engine.flush()
    assert {request.headers["authorization"] for request in provider.requests if "Moro em Recife" in request.text} == {
        "Bearer hers"
    }
    assert values(engine.memory) == ["Recife"]


@pytest.mark.parametrize(("body", "is_read"), [(None, True), ({"provider": {"zdr": True}}, False)])
def test_a_revoked_key_gives_way_to_its_successor_only_on_the_very_same_route(engine, provider, body, is_read):
    call(engine, provider, user="maria", key="old", body=body)
    provider.model = lambda request: Reply(status=401) if "old" in request.headers["authorization"] else reader(request)
    call(engine, provider, user="rui", key="new", text="Oi")
    engine.flush()
    assert values(engine.memory) == ["Recife"] * is_read


@pytest.mark.parametrize(
    ("dialect", "login"),
    [
        ("anthropic", {"key": "sk-ant-oat01-invented"}),
        ("anthropic", {"headers": {"anthropic-beta": "oauth-2025-04-20"}}),
        ("responses", {"headers": {"chatgpt-account-id": "invented"}}),
    ],
)
def test_a_subscription_is_never_borrowed(engine, provider, dialect, login):
    call(engine, provider, dialect, user="maria", case=True, **login)
    engine.flush()
    assert len(provider.requests) == 1 and engine._background_model() is None


def test_on_azure_a_cheaper_model_is_named_in_the_url(engine, provider):
    azure = openai.AzureOpenAI(azure_endpoint=provider.url, api_key=KEY, api_version="2024-10-21")
    engine.wrap(azure, user="maria", case="mini").chat.completions.create(model="large", messages=[user("Oi")])
    engine.flush()
    assert [request.path.split("/")[3] for request in provider.requests] == ["large", "mini"]


def test_the_cap_stops_work_until_the_next_day(location, open_engine, provider):
    model = open_engine(location, case={"daily_tokens": 400})._background_model()
    model.ask("Be brief.", "word " * 200, purpose="trial")
    with pytest.raises(PausedError, match="daily_tokens") as raised:
        model.ask("Be brief.", "word " * 200, purpose="trial")
    assert len(provider.requests) == 1 and raised.value.until % 86_400 == 0


def test_requests_under_way_count_against_the_cap(open_engine, provider):
    def ask():
        return model.ask("Be brief.", "word " * 200, purpose="trial")

    def ask_meanwhile(request):
        try:
            return ask().text
        except PausedError:
            return "paused"

    model = open_engine(case={"daily_tokens": 400})._background_model()
    provider.script(ask_meanwhile)
    assert ask().text == "paused"


def test_a_429_pauses_the_tenant_for_as_long_as_the_provider_asks(engine, provider):
    call(engine, provider)
    provider.script(Reply(status=429, headers={"retry-after": "600"}))
    for _ in range(2):
        with pytest.raises(PausedError) as raised:
            engine._background_model().ask("Be brief.", "Hi", purpose="trial")
        assert raised.value.until > time.time() + 500
    assert len(provider.requests) == 2


def test_an_update_takes_the_wrapped_clients_own_proxy(engine, provider):
    passed = []

    class Proxy(httpx2.HTTPTransport):
        def handle_request(self, request):
            passed.append(request)
            return super().handle_request(request)

    http = httpx2.Client(mounts={"all://": Proxy()})
    client = engine.wrap(openai.OpenAI(base_url=provider.openai_url, api_key=KEY, http_client=http), user="maria")
    client.chat.completions.create(model="large", messages=[user("Moro em Recife.")])
    engine.flush()
    assert values(engine.memory) == ["Recife"] and len(passed) == len(provider.requests) == 2
