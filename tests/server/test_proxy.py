"""The proxy on a real socket, between the official SDKs and the strict provider."""

import asyncio
import json
import resource
import socket
import threading

import httpx2
import pytest

import cerne
from cerne.dialects import DIALECTS
from cerne.errors import StoreError
from tests.fake_provider import FakeProvider, Reply
from tests.loop.speakers import API_ERRORS, LOOK_UP, PATHS, SEARCH, Speaker, body_for, client_for, post_for

MARIA = {"X-Cerne-User": "maria"}


def test_cernes_tools_are_answered_inside_alone_or_beside_the_clients(proxy, provider, dialect, stream):
    speaker = proxy.speaker(dialect, MARIA, stream=stream)
    provider.script(Reply("Let me look.", [SEARCH]), Reply(calls=[SEARCH, LOOK_UP]), "Done.")
    said = speaker.say("I need the books, and order 7.")
    assert [call.name for call in said.calls] == ["get_order"]
    assert "cerne_" not in json.dumps(said.response)
    assert speaker.answer(said, "shipped").text == "Done."
    assert [request.status for request in provider.requests] == [200] * 3
    assert all("provider-key" in str(request.headers) for request in provider.requests)


def test_a_request_that_needs_no_change_keeps_its_bytes_both_ways(proxy, provider, dialect):
    body = {**body_for(dialect, "Olá \ud83d", tools=False), "seed": 2**70, "unknown": {"ratio": 1.50}}
    if dialect == "gemini":  # which refuses unknown fields
        body["generationConfig"] = {"seed": body.pop("seed"), **body.pop("unknown")}
    raw = json.dumps(body, indent=3).encode()
    response = proxy.http.post(PATHS[dialect] + "?beta=true", content=raw, headers={"anthropic-beta": "x", **MARIA})
    (request,) = provider.requests
    assert (request.raw, request.path, request.headers["anthropic-beta"]) == (raw, PATHS[dialect] + "?beta=true", "x")
    assert response.content == json.dumps(request.response).encode()
    assert response.headers["x-request-id"] == "req_fake"
    assert response.headers["x-cerne-tokens-before"] == response.headers["x-cerne-tokens-after"]
    assert proxy.engine.log.report(response.headers["x-cerne-report"]).usage.input == request.bill.input


def test_unknown_fields_survive_a_change_exactly(proxy, provider):
    body = {**body_for("chat", "Olá \ud83d"), "seed": 2**70 + 1}
    proxy.http.post(PATHS["chat"], content=json.dumps(body)).raise_for_status()
    sent = provider.requests[0].body
    assert sent["tools"] != body["tools"]
    assert (sent["seed"], sent["messages"][0]) == (body["seed"], body["messages"][0])


def test_the_body_has_the_last_rounds_input_and_a_header_the_total(proxy, provider, stream):
    provider.script(SEARCH, "Here.")
    response = proxy.http.post(PATHS["anthropic"], json={**body_for("anthropic", "The books?"), "stream": stream})
    total = f"input={sum(request.bill.input for request in provider.requests)},"
    if stream:
        assert f": x-cerne-usage: {total}" in response.text
    else:
        assert response.headers["x-cerne-usage"].startswith(total)
        assert DIALECTS["anthropic"].usage(response.json()).input == provider.requests[1].bill.input


def test_deltas_and_pings_are_relayed_live(proxy, provider, dialect):
    provider.script(reply := Reply("word " * 40, thinking="", pause_after=8))
    with proxy.http.stream("POST", **post_for(dialect, body_for(dialect, "Hello."), True)) as response:
        lines, early = response.iter_lines(), ""
        while "word" not in early:
            early += next(lines)
        assert dialect != "anthropic" or "event: ping" in early
        reply.resume.set()
        assert any(end in line for line in lines for end in ("[DONE]", "completed", "message_stop", "STOP"))


def test_an_error_passes_through_with_no_retry(proxy, provider, dialect, stream):
    provider.script(Reply("Slow down.", status=429))
    response = proxy.post(dialect, stream=stream)
    (request,) = provider.requests
    assert (response.status_code, response.headers["retry-after"], response.json()) == (429, "7", request.response)


def test_a_malformed_body_is_a_400_in_the_providers_shape(proxy, provider, dialect):
    key = DIALECTS[dialect].history_key
    bodies = [json.dumps({"model": "m", key: value}) for value in (None, [1], [], {}, [{"role": "user", "content": 5}])]
    bodies += ["", "{", "[]", b"\xff", '{"a":' * 300 + "1" + "}" * 300, "[" * 100_000]
    bodies += [f'{{"{key}":[{{"role":"user","content":"Hi","extra":{"[" * 300}{"]" * 300}}}]}}']
    bodies += [json.dumps({"model": "m", key: "text"})] * (dialect != "responses")
    for body in bodies:
        response = proxy.http.post(PATHS[dialect], content=body)
        field, kind = ("status", "INVALID_ARGUMENT") if dialect == "gemini" else ("type", "invalid_request_error")
        assert (response.status_code, response.json()["error"][field]) == (400, kind), body[:50]
        assert (response.json().get("type") == "error") == (dialect == "anthropic")
    assert not provider.requests


@pytest.mark.parametrize("reply", [{"hang": True}, {"pause_after": 3}], ids=["before-the-head", "in-the-stream"])
def test_a_client_that_hangs_up_cancels_the_upstream_call(proxy, provider, reply):
    asked = threading.Event()
    provider.script(lambda request: asked.set() or Reply("word " * 40, **reply))
    body = json.dumps({**body_for("chat", "Hello."), "stream": True})
    with socket.create_connection(("127.0.0.1", httpx2.URL(proxy.url).port)) as client:
        head = f"POST {PATHS['chat']} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        client.sendall((head + body).encode())
        assert asked.wait(10) and ("hang" in reply or client.recv(100))
    assert provider.requests[0].hung_up.wait(10)


@pytest.mark.parametrize(("fault", "message"), [("die_after", "upstream failed"), ("error_after", "Overloaded")])
def test_a_stream_that_breaks_ends_in_an_error_and_is_not_recorded(proxy, provider, dialect, fault, message):
    provider.script(Reply("word " * 40, **{fault: 6}))
    response = proxy.post(dialect, stream=True)
    assert message in response.text.strip().splitlines()[-1]
    assert [each.role for _, each in proxy.engine.log.messages(proxy.conversations()[0].id)] == ["user"]


def test_a_model_that_searches_forever_is_stopped_and_not_retried(proxy, provider, dialect, stream):
    provider.model = lambda request: SEARCH
    with pytest.raises(API_ERRORS, match="rounds"):
        Speaker(dialect, client_for(dialect, proxy.url, max_retries=2), stream=stream).say("I need the books.")
    assert len(provider.requests) == 3


def test_a_silent_or_dead_upstream_is_a_gateway_error(serve, provider):
    proxy = serve(upstream_timeout=0.5)
    provider.script(Reply(hang=True), Reply(die_after=0))
    assert [proxy.post().status_code, proxy.post().status_code] == [504, 502]


def test_the_providers_other_routes_pass_through(proxy, provider):
    gpt, claude = client_for("chat", proxy.url), client_for("anthropic", proxy.url)
    assert [model.id for model in gpt.models.list()] == [model.id for model in claude.models.list()] != []
    assert len(gpt.embeddings.create(model="e", input="hi", dimensions=8).data[0].embedding) == 8
    assert claude.messages.count_tokens(model="m", messages=[{"role": "user", "content": "hi"}]).input_tokens == 4
    assert proxy.http.head("/api/hello").status_code == 404 and provider.requests[-1].path == "/api/hello"
    assert proxy.http.get("/v1/nothing").json()["error"]["message"] == "No route for GET /v1/nothing"
    assert not proxy.conversations()


def test_history_held_by_the_provider_keeps_working(proxy, provider):
    first = proxy.speaker("responses", MARIA).say("My order is 48213.")
    provider.script("Here.")
    said = proxy.speaker("responses", MARIA).say("And the books?", previous_response_id=first.response["id"])
    assert said.text == "Here."
    assert provider.requests[-1].text.count("My order is 48213.") == 1


def test_a_request_over_its_budget_is_sent_and_flagged(serve):
    proxy, text = serve(budget=30), "A long question. " * 50
    assert proxy.post(text=text).headers["x-cerne-over-budget"] == "true"
    assert "x-cerne-over-budget" not in proxy.post(text=text, headers={"X-Cerne-Budget": "5000"}).headers


def test_shadow_mode_changes_nothing_and_reports_the_gain(serve, provider, stream):
    proxy, raw = serve(shadow=True), json.dumps({**body_for("anthropic", "Hello."), "stream": stream}).encode()
    response = proxy.http.post(PATHS["anthropic"], content=raw)
    report = proxy.engine.log.report(response.headers["x-cerne-report"])
    assert report.shadow and report.tokens_after < report.tokens_before
    assert proxy.http.post(PATHS["anthropic"], content=b'{"messages": 1}').json() == provider.requests[1].response
    assert proxy.http.post(PATHS["anthropic"], content=b"{").json() == provider.requests[2].response
    assert [request.raw for request in provider.requests] == [raw, b'{"messages": 1}', b"{"]


def broken(*args, **kwargs):
    raise StoreError("The disk is full.")


def test_when_cerne_fails_the_original_goes_less_its_stale_thinking(proxy, provider, monkeypatch, caplog):
    speaker, heads = proxy.speaker("anthropic", MARIA), []
    proxy.http.event_hooks["response"].append(lambda response: heads.append(response.headers.get("x-cerne-fallback")))
    speaker.say("Hello.")
    with monkeypatch.context() as patch:
        patch.setattr(cerne.Engine, "prepare", broken)
        speaker.say("My order is 48213.")
    assert b"cerne_" not in provider.requests[1].raw and provider.requests[1].status == 200
    speaker.say("Any news?")
    assert heads == [None, "store", None]
    assert "The disk is full." in caplog.text
    assert 'cerne_fallbacks_total{cause="store",tenant="default"} 1.0' in proxy.http.get("/metrics").text
    (conversation,) = proxy.conversations()
    assert len(proxy.engine.for_tenant(conversation.tenant).log.messages(conversation.id)) == 6


def test_on_error_fail_sends_nothing(serve, provider, monkeypatch):
    monkeypatch.setattr(cerne.Engine, "prepare", broken)
    response = serve(on_error="fail").post()
    assert (response.status_code, response.json()["error"]["message"]) == (503, "The disk is full.")
    assert not provider.requests


@pytest.mark.parametrize("step", ["follow", "record"])
def test_a_failure_after_the_first_round_still_gives_a_reply(proxy, provider, monkeypatch, stream, step):
    monkeypatch.setattr(type(proxy.engine.prepare(body_for("chat", "Hi."))), step, broken)
    provider.script(SEARCH, "Here.")
    response = proxy.http.post(PATHS["chat"], json={**body_for("chat", "The books?"), "stream": stream})
    assert "Here." in response.text and "cerne_" not in response.text
    assert ": x-cerne-fallback: store" in response.text if stream else response.headers["x-cerne-fallback"] == "store"


def test_a_slow_request_misses_its_deadline_and_stalls_no_other(serve, provider, monkeypatch):
    proxy, prepare = serve(deadline=1), cerne.Engine.prepare
    release = threading.Event()

    def slowly(engine, request, **options):
        assert options["user"] != "slow" or release.wait(20)
        return prepare(engine, request, **options)

    monkeypatch.setattr(cerne.Engine, "prepare", slowly)
    assert proxy.post(headers={"X-Cerne-User": "slow"}).headers["x-cerne-fallback"] == "deadline"
    assert "x-cerne-fallback" not in proxy.post(headers={"X-Cerne-User": "quick"}).headers
    release.set()


def test_200_concurrent_streams_finish_with_nothing_crossing(serve, provider):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))  # both ends of 400 connections are here
    proxy, all_open = serve(deadline=120), threading.Barrier(200)

    def echo(request):
        all_open.wait(120)
        return f"You said: {request.last_text}"

    async def converse(http, number):
        dialect, headers = list(PATHS)[number % 3], {"X-Cerne-User": f"user-{number}"}
        client = client_for(dialect, proxy.url, is_async=True, http_client=http, default_headers=headers)
        return (await Speaker(dialect, client, stream=True, tools=False).say_async(f"Parcel {number}?")).text

    async def everyone():
        async with httpx2.AsyncClient(limits=httpx2.Limits(max_connections=None), timeout=120) as http:
            return await asyncio.gather(*(converse(http, number) for number in range(200)))

    provider.model = echo
    assert asyncio.run(everyone()) == [f"You said: Parcel {number}?" for number in range(200)]
    logs = {
        each.user: [message.text for _, message in proxy.engine.for_tenant(each.tenant).log.messages(each.id)]
        for each in proxy.conversations()
    }
    assert logs == {f"user-{n}": [f"Parcel {n}?", f"You said: Parcel {n}?"] for n in range(200)}


@pytest.mark.parametrize(("exempt", "is_relayed"), [("", True), ("127.0.0.1", False)])
def test_the_environments_proxy_applies_to_the_upstream(serve, provider, monkeypatch, exempt, is_relayed):
    with FakeProvider().serving() as relay:
        monkeypatch.setenv("http_proxy", relay.url)
        monkeypatch.setenv("no_proxy", exempt)
        serve().post()
    assert [request.path for request in relay.requests] == [provider.url + PATHS["chat"]] * is_relayed
    assert len(provider.requests) == (not is_relayed)
