"""The official SDKs, wrapped, against the strict provider."""

import asyncio
import gc
import json
import threading
from contextlib import closing

import anthropic
import httpx
import httpx2
import pydantic
import pytest

from cerne.dialects import DIALECTS
from cerne.errors import BudgetError, ConfigError, InputError, UpstreamError
from cerne.log.messages import Usage
from cerne.loop import stats
from tests.fake_provider import Reply, ToolCall
from tests.loop.speakers import API_ERRORS, LOOK_UP, SEARCH, Speaker, body_for, client_for, resource_of

BOUND = Reply("Invalid `signature`. The block is bound to a different conversation.", status=400)


@pytest.fixture
def wrapped(engine, provider):
    def wrapped(dialect, *, budget=None, **options):
        return engine.wrap(client_for(dialect, provider.url, **options), user="maria", session="s", budget=budget)

    return wrapped


def logged(engine):
    (conversation,) = engine.log.conversations()
    return [message.text for _, message in engine.log.messages(conversation.id)]


@pytest.mark.parametrize("aside", ["", "Let me look."])
def test_hidden_rounds_are_answered_inside_and_replayed(wrapped, provider, dialect, stream, aside):
    speaker = Speaker(dialect, wrapped(dialect), stream=stream)
    provider.script(Reply(aside, [SEARCH]), "Here it is.", "You are welcome.")
    said = speaker.say("I need last month's books.")
    assert said.text.split() == f"{aside * stream} Here it is.".split()
    assert "cerne_" not in json.dumps(said.response)
    first, second = provider.requests
    assert "export_ledger" not in first.tools and "export_ledger" in second.tools

    rounds = [DIALECTS[dialect].usage(request.response) for request in provider.requests]
    assert stats(speaker.client).usage == sum(rounds, Usage())
    assert stats(speaker.client).report.hidden_round == stats(speaker.client).hidden_rounds == 1
    shown = DIALECTS[dialect].usage(said.response)
    assert (shown.input, shown.output) == (rounds[1].input, rounds[0].output + rounds[1].output)

    assert speaker.say("Thanks.").text == "You are welcome."
    assert [request.status for request in provider.requests] == [200] * 3
    assert provider.requests[2].texts[: len(second.texts)] == second.texts


@pytest.mark.parametrize("calls", [[SEARCH, LOOK_UP], [LOOK_UP, SEARCH]], ids=["cerne-first", "client-first"])
def test_a_mixed_reply_shows_only_the_callers_tools(wrapped, provider, dialect, stream, calls):
    speaker = Speaker(dialect, wrapped(dialect), stream=stream)
    provider.script(Reply("One moment.", calls), "Done.")
    said = speaker.say("Check order 7, and I need the books.")
    assert [(call.name, json.loads(call.arguments)) for call in said.calls] == [("get_order", {"id": 7})]
    assert speaker.answer(said, "shipped").text == "Done."
    assert [request.status for request in provider.requests] == [200, 200]
    assert "export_ledger" in provider.requests[1].tools and "shipped" in provider.requests[1].text


def test_async_clients_take_the_same_path_off_the_event_loop(engine, wrapped, provider, dialect, stream, monkeypatch):
    threads, prepare = [], engine.prepare
    monkeypatch.setattr(engine, "prepare", lambda *a, **k: threads.append(threading.get_ident()) or prepare(*a, **k))
    provider.script(SEARCH, "Here it is.")
    speaker = Speaker(dialect, wrapped(dialect, is_async=True), stream=stream)
    assert asyncio.run(speaker.say_async("I need the books.")).text == "Here it is."
    assert logged(engine) == ["I need the books.", "Here it is."]
    assert threads and threading.get_ident() not in threads


def test_responses_own_tool_search_is_hidden_too(wrapped, provider, stream):
    provider.script(ToolCall("tool_search", SEARCH.arguments), "Here it is.")
    said = Speaker("responses", wrapped("responses"), stream=stream).say("I need the books.", model="gpt-5.6")
    assert (said.text, said.calls) == ("Here it is.", [])
    assert "export_ledger" in provider.requests[1].tools


@pytest.mark.parametrize("first", [SEARCH, Reply("Let me look.", [SEARCH])], ids=["silent", "aloud"])
def test_a_client_can_continue_from_the_id_that_it_was_given(wrapped, provider, stream, first):
    provider.script(first, "Here it is.", "You are welcome.")
    client = wrapped("responses")
    said = Speaker("responses", client, stream=stream).say("I need the books.")
    Speaker("responses", client, stream=stream).say("Thanks.", previous_response_id=said.response["id"])
    assert "Here it is." in provider.requests[-1].text


def test_a_client_can_continue_from_a_mixed_reply_held_by_the_provider(wrapped, provider):
    provider.script(Reply(calls=[SEARCH, LOOK_UP]), "Done.")
    client = wrapped("responses")
    said = Speaker("responses", client).say("Check order 7, and I need the books.")
    result = {"type": "function_call_output", "call_id": said.calls[0].id, "output": "shipped"}
    body = body_for("responses", [result])
    assert client.responses.create(**body, previous_response_id=said.response["id"]).output_text == "Done."


def test_a_model_that_searches_forever_ends_in_a_clear_error(wrapped, provider, dialect, stream):
    provider.model = lambda request: SEARCH
    speaker = Speaker(dialect, wrapped(dialect, max_retries=2), stream=stream)
    with pytest.raises(UpstreamError, match="rounds"):
        speaker.say("I need the books.")
    assert len(provider.requests) == 3
    provider.script("Sorry about that.")
    assert speaker.say("Never mind.").text == "Sorry about that."


@pytest.mark.parametrize("is_async", [False, True])
def test_cernes_errors_reach_the_caller_as_themselves(wrapped, provider, dialect, is_async):
    client = wrapped(dialect, budget=20, max_retries=5, is_async=is_async)
    client = client if dialect == "gemini" else client.with_options(timeout=9)
    speaker, text = Speaker(dialect, client, tools=False), "A very long question. " * 50
    with pytest.raises(BudgetError):
        asyncio.run(speaker.say_async(text)) if is_async else speaker.say(text)
    assert not provider.requests


def test_the_reply_is_recorded_before_the_client_hears_that_it_is_complete(engine, wrapped, dialect):
    if dialect == "gemini":
        chunks = wrapped(dialect).models.generate_content_stream(**body_for(dialect, "Hello.", tools=False))
        next(chunk for chunk in chunks if chunk.candidates[0].finish_reason)
        assert logged(engine) == ["Hello.", "ok"]
        return
    last = {"chat": '"finish_reason": "stop"', "responses": "response.completed", "anthropic": "message_delta"}[dialect]
    raw = resource_of(wrapped(dialect), dialect).with_streaming_response
    with raw.create(**body_for(dialect, "Hello.", tools=False), stream=True) as response:
        next(line for line in response.iter_lines() if last in line)
        assert logged(engine) == ["Hello.", "ok"]


def test_deltas_are_live_and_closing_hangs_up(engine, wrapped, provider, dialect):
    provider.script(Reply("word " * 40, thinking="", pause_after=8))
    client = wrapped(dialect)
    if dialect == "gemini":
        stream = closing(client.models.generate_content_stream(**body_for(dialect, "Hello.", tools=False)))
    else:
        stream = resource_of(client, dialect).create(**body_for(dialect, "Hello."), stream=True)
    with stream as events:
        next(event for event in events if "word" in event.model_dump_json())
    assert provider.requests[0].hung_up.wait(5)
    assert logged(engine) == ["Hello."]


def test_stale_thinking_is_dropped_once_and_disclosed(wrapped, provider, stream, caplog):
    speaker = Speaker("anthropic", wrapped("anthropic"), stream=stream)
    speaker.say("Hello.")
    provider.script(BOUND, "Recovered.", BOUND, BOUND, BOUND)
    assert speaker.say("And now?").text == "Recovered."
    assert [b'"signature"' in request.raw for request in provider.requests[1:]] == [True, False]
    assert "Trying again: thinking-dropped" in caplog.text
    with pytest.raises(anthropic.BadRequestError, match="different conversation"):
        speaker.say("Again?")
    assert len(provider.requests) == 6  # the last was the client's own


def test_a_failed_hidden_round_is_the_sdks_own_error(wrapped, provider, dialect, stream):
    provider.script(SEARCH, Reply("Slow down.", status=429))
    with pytest.raises(API_ERRORS, match="Slow down"):
        Speaker(dialect, wrapped(dialect), stream=stream).say("I need the books.")


def test_the_sdks_own_retries_still_work(wrapped, provider, dialect):
    provider.script(Reply(status=429, headers={"retry-after-ms": "1"}), "Second time.")
    assert Speaker(dialect, wrapped(dialect, max_retries=1)).say("Hello.").text == "Second time."
    assert provider.requests[0].body == provider.requests[1].body


def test_several_choices_get_none_of_cernes_tools(wrapped, provider, stream):
    said = Speaker("chat", wrapped("chat"), stream=stream).say("Two ideas, please.", n=2)
    assert [choice["message"]["content"] for choice in said.response["choices"]] == ["ok", "ok"]
    assert b"cerne_" not in provider.requests[0].raw


def test_a_background_request_is_not_taken_for_a_reply(engine, wrapped, provider):
    client = wrapped("responses")
    queued = client.responses.create(**body_for("responses", "Take your time."), background=True)
    assert (queued.status, client.responses.retrieve(queued.id).output_text) == ("queued", "ok")
    assert b"cerne_" not in provider.requests[0].raw
    assert logged(engine) == ["Take your time."]


class Total(pydantic.BaseModel):
    amount: int


def test_parse_beta_and_raw_responses(wrapped, provider):
    provider.script(Reply("Let me look.", [SEARCH]), '{"amount": 3}', '{"amount": 4}')
    parsed = wrapped("responses").responses.parse(**body_for("responses", "The total?"), text_format=Total)
    assert parsed.output_parsed == Total(amount=3)
    client = wrapped("anthropic")
    raw = client.beta.messages.with_raw_response.create(**body_for("anthropic", "And now?"))
    assert raw.parse().content[-1].text == '{"amount": 4}'
    assert raw.headers["x-cerne-report"] == stats(client).report.id


def test_each_round_has_its_own_idempotency_key(wrapped, provider):
    provider.script(SEARCH, "Here.")
    Speaker("chat", wrapped("chat")).say("I need the books.", extra_headers={"Idempotency-Key": "k"})
    assert [request.headers["idempotency-key"] for request in provider.requests] == ["k", "k-1"]


@pytest.mark.parametrize(
    ("dialect", "library"),
    [("chat", httpx2), ("chat", httpx), ("anthropic", httpx2), ("gemini", httpx2), ("gemini", httpx)],
)
def test_the_original_and_its_http_client_are_kept(engine, provider, dialect, library):
    seen = []
    http = library.Client(event_hooks={"request": [seen.append]}, headers={"x-team": "blue"})
    original = client_for(dialect, provider.url, http_client=http, timeout=7)
    provider.script(SEARCH, "Here.")
    with engine.wrap(engine.wrap(original, session="first"), session="second") as client:
        assert type(client) is type(original)
        Speaker(dialect, client, stream=True).say("I need the books.")
    del client
    gc.collect()
    assert [(each.headers["x-team"], each.extensions["timeout"]["read"]) for each in seen] == [("blue", 7)] * 2
    Speaker(dialect, original).say("Without Cerne.")
    assert b"cerne_" not in provider.requests[-1].raw
    assert [conversation.session for conversation in engine.log.conversations()] == ["second"]


def test_other_routes_are_left_alone(engine, wrapped):
    assert "gpt-4o" in [model.id for model in wrapped("chat").models.list()]
    assert wrapped("anthropic").messages.count_tokens(model="m", messages=[{"role": "user", "content": "Hi"}])
    assert not engine.log.conversations()


def test_what_cannot_be_wrapped_is_named(engine, provider):
    with pytest.raises(InputError, match="not str"):
        engine.wrap("client")
    with pytest.raises(InputError, match="no Cerne inside"):
        stats(client_for("chat", provider.url))
    vertex = anthropic.AnthropicVertex(region="r", project_id="p", access_token="t", base_url=provider.url)
    with pytest.raises(ConfigError, match="Vertex"):
        engine.wrap(vertex).messages.create(**body_for("anthropic", "Hello."))
