"""What only Gemini has: signatures, calls without ids, a key in the query, and the habits of its clients."""

import base64
import gc
import json
import logging
import uuid

import pytest
from google import genai

from cerne.errors import ConfigError
from cerne.loop import stats
from tests.context.client import chat
from tests.fake_provider import FakeProvider, Reply, ToolCall
from tests.loop.speakers import LOOK_UP, MODELS, PATHS, SEARCH, body_for, client_for, items_for, new_engine
from tests.server import conftest as server

serve, proxy = server.serve, server.proxy
WHO = {"user": "ana", "session": "s"}
ASK = {"role": "user", "parts": [{"text": "Where are my orders?"}]}
BOTH = Reply("One moment.", [ToolCall("get_order", {"id": 7}), ToolCall("get_order", {"id": 8})])


@pytest.fixture
def engine(tmp_path):
    with new_engine(tmp_path) as engine:
        yield engine


def call(engine, fake, dialect, body):
    turn = engine.prepare(body, serve_tools=True, **WHO)
    turn.record(response := fake.respond(dialect, turn.request))
    return response


def logged(engine):
    (conversation,) = engine.log.conversations()
    return [message for _, message in engine.log.messages(conversation.id)]


def results(*outputs):
    parts = [{"functionResponse": {"name": "get_order", "response": {"result": output}}} for output in outputs]
    return {"role": "user", "parts": parts}


def step(*ids):
    return {"role": "model", "parts": [{"functionCall": {"name": "get_order", "args": {"id": id}}} for id in ids]}


@pytest.mark.parametrize("model", [MODELS["gemini"], "gemini-3.8-flash"], ids=["no-ids", "ids"])
@pytest.mark.parametrize(
    "replayed",
    [
        [step(7, 8), results("sent", "lost")],
        [step(7, 8), results("sent"), results("lost")],
        [step(7), results("sent"), step(8), results("lost")],
        [step(str(uuid.UUID(int=1)), str(uuid.UUID(int=2))), results("sent", "lost")],
    ],
    ids=["unsigned", "results-apart", "split", "ids-written-over"],
)
def test_a_reply_goes_back_as_the_model_gave_it(engine, model, replayed):
    fake = FakeProvider().script(BOTH)
    given = call(engine, fake, "gemini", body_for("gemini", [ASK]) | {"model": model})["candidates"][0]["content"]
    call(engine, fake, "gemini", body_for("gemini", [ASK, *replayed]) | {"model": model})
    assert fake.requests[-1].body["contents"][1] == given
    assert fake.requests[-1].last_text == "sent\nlost"
    assert [message.role for message in logged(engine)] == ["user", "assistant", "tool", "tool", "assistant"]


def test_an_argument_that_the_client_changed_stays_changed(engine):
    fake = FakeProvider().script(LOOK_UP)
    call(engine, fake, "gemini", body_for("gemini", [ASK]))
    sent = engine.prepare(body_for("gemini", [ASK, step(9), results("sent")]), **WHO).request
    assert sent["contents"][1] == step(9)


@pytest.mark.parametrize("is_split", [False, True])
def test_the_compatible_endpoint_gets_its_signature_back(engine, is_split):
    fake, body = FakeProvider().script(BOTH), body_for("chat", "Where are they?") | {"model": "gemini-3.8-flash"}
    given = call(engine, fake, "chat", body)["choices"][0]["message"]["tool_calls"]
    bare = [{**each, "function": {"name": "get_order", "arguments": json.dumps({"id": each["id"]})}} for each in given]
    del bare[0]["extra_content"]
    for calls in [[each] for each in bare] if is_split else [bare]:
        body["messages"] += [{"role": "assistant", "content": [], "tool_calls": calls}]
        body["messages"] += [{"role": "tool", "tool_call_id": each["id"], "content": "sent"} for each in calls]
    call(engine, fake, "chat", body)
    assert fake.requests[-1].body["messages"][1]["tool_calls"] == given


def test_the_compatible_endpoints_thinking_counts_as_output(engine):
    turn = engine.prepare(chat("Hi"), **WHO)
    usage = {"prompt_tokens": 40, "completion_tokens": 2, "total_tokens": 342}
    turn.record({"choices": [{"message": {"role": "assistant", "content": "Hello"}}], "usage": usage})
    assert turn.report.usage.output == 302


def test_results_with_ids_may_come_in_any_order(engine):
    fake, model = FakeProvider().script(BOTH), {"model": "gemini-3.8-flash"}
    given = call(engine, fake, "gemini", body_for("gemini", [ASK]) | model)["candidates"][0]["content"]
    answers = results("of 8", "of 7")
    for answer, part in zip(answers["parts"], reversed(given["parts"]), strict=False):
        answer["functionResponse"]["id"] = part["functionCall"]["id"]
    call(engine, fake, "gemini", body_for("gemini", [ASK, given, answers]) | model)
    assert fake.requests[-1].last_text == "of 7\nof 8"


@pytest.mark.parametrize(("first", "second"), [("gemini", "anthropic"), ("chat", "gemini")])
def test_a_session_goes_on_with_another_provider(engine, first, second):
    fake, history = FakeProvider().script(LOOK_UP, "It shipped."), items_for(first, [{"role": "user", "content": "Hi"}])
    turn = engine.prepare(body_for(first, history), **WHO)
    turn.record(response := fake.respond(first, turn.request))
    reply = turn.dialect.reply(response)
    history += turn.dialect.join([reply, turn.dialect.result(reply.calls[0], "parcel 48213")])
    call(engine, fake, first, body_for(first, history))
    call(engine, fake, second, body_for(second, "Thanks."))
    assert "parcel 48213" in fake.requests[-1].text


@pytest.mark.parametrize("is_streamed", [False, True])
def test_the_sdks_chats_run_tools_and_show_images(engine, provider, is_streamed):
    def get_order(id: int) -> str:
        """Look an order up."""
        return f"Order {id} shipped."

    client = engine.wrap(client_for("gemini", provider.url), **WHO)
    gc.collect()  # nothing else refers to the original
    session = client.chats.create(
        model="gemini-3.8-flash", config={"tools": [get_order], "system_instruction": "Help."}
    )
    photo = genai.types.Part.from_bytes(data=b"\xff\xd8" * 9000, mime_type="image/jpeg")
    provider.script(BOTH, Reply("Both have shipped by now.", thinking="Hm."), "You are welcome.")
    for said in (["Where are these?", photo], "Thanks."):
        list(session.send_message_stream(said)) if is_streamed else session.send_message(said)
    assert [request.status for request in provider.requests] == [200] * 3
    texts = ["Where are these?", "One moment.", "Order 7 shipped.", "Order 8 shipped.", "Both have shipped by now."]
    assert [message.text for message in logged(engine)] == [*texts, "Thanks.", "You are welcome."]
    assert stats(client).report.tokens_after < 2000  # the photo is not counted as text
    totals = sum(request.response["usageMetadata"]["totalTokenCount"] for request in provider.requests)
    assert stats(client).usage.input + stats(client).usage.output == totals


def test_the_implicit_cache_is_kept_and_counted(engine, provider):
    client = engine.wrap(client_for("gemini", provider.url), **WHO)
    for text in ("Hello.", "And now?"):
        client.models.generate_content(
            model="gemini-3.8-flash", contents=text, config={"system_instruction": "Rule. " * 3000}
        )
    assert stats(client).usage.cache_read == provider.requests[1].bill.cache_read > 4096


def test_a_vertex_client_is_refused(engine, provider):
    client = genai.Client(vertexai=True, api_key="k", http_options={"base_url": provider.url})
    with pytest.raises(ConfigError, match="Vertex"):
        engine.wrap(client)


@pytest.mark.parametrize(
    "fields",
    [{"tools": [{"google_search": {}}]}, {"cachedContent": "cachedContents/1"}],
    ids=["built-in-tool", "explicit-cache"],
)
def test_cernes_tools_stay_out_where_gemini_would_refuse_them(proxy, provider, fields):
    for text in ("Hello.", "And now?"):
        assert proxy.post("gemini", text, {"X-Cerne-User": "ana"}, **fields).status_code == 200
    assert [(request.status, request.tools) for request in provider.requests] == [(200, [])] * 2


def test_the_spelling_of_googles_curl_examples_is_read(proxy, provider):
    image = {"inline_data": {"mime_type": "image/png", "data": base64.b64encode(b"png").decode()}}
    tools = [{"function_declarations": body_for("gemini", "")["tools"][0]["functionDeclarations"]}]
    forced = {"function_calling_config": {"mode": "ANY", "allowed_function_names": ["export_stock"]}}
    body = {"system_instruction": {"parts": {"text": "Help."}}, "contents": {"parts": [{"text": "Oi"}, image]}}
    proxy.http.post(PATHS["gemini"], json=body | {"tools": tools, "tool_config": forced}).raise_for_status()
    (request,) = provider.requests
    assert request.texts == ["Help.", "Oi"] and {"export_stock", SEARCH.name} <= set(request.tools)
    assert "export_ledger" not in request.tools and b'"model"' not in request.raw


def test_a_stream_that_comes_as_a_list_has_its_hidden_rounds_too(proxy, provider):
    provider.script(SEARCH, "Here it is.")
    chunks = proxy.http.post(PATHS["gemini"].replace(":g", ":streamG"), json=body_for("gemini", "The books?")).json()
    parts = [part for chunk in chunks for part in chunk["candidates"][0]["content"]["parts"]]
    assert "".join(part["text"] for part in parts) == logged(proxy.engine)[-1].text == "Here it is."


def test_a_blocked_prompt_is_no_reply(engine):
    turn = engine.prepare(body_for("gemini", [ASK]), **WHO)
    turn.record({"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": {"promptTokenCount": 9}})
    assert [message.role for message in logged(engine)] == ["user"]


def test_a_key_in_the_query_is_a_credential_and_is_in_no_log_url_or_file(proxy, provider, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    caplog.handler.addFilter(lambda record: proxy.url not in record.getMessage())  # this test's own client
    provider.model = lambda request: '{"entries": []}'
    url = PATHS["gemini"].replace(":generateContent", ":streamGenerateContent?key=secret-key&alt=sse")
    proxy.http.post(f"/user/ana{url}", json={"contents": [ASK]}).raise_for_status()
    proxy.engine.flush()
    assert [each.headers["x-goog-api-key"] for each in provider.requests] == ["secret-key"] * 2  # with the update
    assert ":generateContent" in caplog.text and "secret-" not in caplog.text + str(
        [each.path for each in provider.requests]
    )
    assert not any(b"secret-" in file.read_bytes() for file in tmp_path.iterdir() if file.is_file())


@pytest.mark.parametrize("dialect", MODELS)
def test_ids_go_in_the_base_urls_path(serve, provider, dialect):
    proxy = serve(keys={"acme": "a-cerne-key"})
    client = client_for(dialect, f"{proxy.url}/user/Jo%C3%A3o%2F%3B1;session=42;key=a-cerne-key")
    assert server.Speaker(dialect, client).say("Hello.").text == "ok"
    (conversation,) = proxy.engine.for_tenant("acme").log.conversations()
    assert (conversation.user, conversation.session) == ("João/;1", "42")
    assert provider.requests[0].path.replace("/v1/models", "/v1beta/models") == PATHS[
        dialect
    ] and "a-cerne-key" not in str(provider.requests[0].headers)


@pytest.mark.parametrize(
    ("ids", "headers"), [("", {}), ("undefined", {}), (";session=1", {}), ("ana", {"X-Cerne-User": "rui"})]
)
def test_a_path_that_names_nobody_or_another_is_refused(proxy, provider, ids, headers):
    response = proxy.http.post(f"/user/{ids}{PATHS['gemini']}", json={"contents": [ASK]}, headers=headers)
    assert response.status_code == 400 and not provider.requests


def test_other_routes_pass_through_to_the_compatible_endpoints_host(serve, provider):
    client = client_for("gemini", serve(upstream=f"{provider.url}/v1beta/openai/").url + "/user/ana")
    assert [model.name for model in client.models.list()] == ["models/gemini-3.8-flash"]


def test_rules_side_calls_and_kept_requests_work_in_it_too(proxy, provider):
    def post(text, prompt, **fields):
        system = {"parts": [{"text": prompt}]}
        headers = {"x-cerne-user": "ana", "x-cerne-session": "s"}
        proxy.post("gemini", text, headers, systemInstruction=system, **fields).raise_for_status()
        return provider.requests[-1].body

    rule = "Ask for the car's plate, and say that the garage closes at six. " * 8
    proxy.engine.knowledge.add(rule, id="parking", condition="The customer asks about parking.")
    sent = post("Is there parking at the clinic?", "You answer the patients of a dental clinic.")
    as_json = {"responseMimeType": "application/json"}
    beside = post("Name this chat.", "Write short titles, in JSON.", generationConfig=as_json)
    assert (
        "garage closes" in json.dumps(sent) and beside["contents"] == body_for("gemini", "Name this chat.")["contents"]
    )
    [conversation] = proxy.conversations()
    [report] = proxy.engine.log.reports(conversation.id)
    assert proxy.engine.log.request(report.id)["contents"] == sent["contents"]
