"""The fake provider is only useful if it is as strict as the real ones."""

import copy

import pytest
from anthropic import Anthropic
from openai import OpenAI

from tests.fake_provider import FakeProvider, Refusal, Reply, ToolCall

MARK = {"cache_control": {"type": "ephemeral"}}
TOOL = {"name": "look", "input_schema": {"type": "object"}}


def user(content):
    return {"role": "user", "content": content}


def text(words, **rest):
    return {"type": "text", "text": words, **rest}


def claude(*messages, **rest):
    return {"model": "claude-opus-5-5", "max_tokens": 9, "messages": list(messages), **rest}


@pytest.fixture
def thought():
    """A provider, and a request with three signed replies in it."""
    fake, body = FakeProvider(), claude(user("one"), system="Be brief.", tools=[TOOL])
    for words in ("two", "three", "four"):
        body["messages"] += [{"role": "assistant", "content": fake.respond("anthropic", body)["content"]}, user(words)]
    return fake, body


def unthink(*positions):
    return lambda body: [body["messages"][position]["content"].pop(0) for position in positions]


@pytest.mark.parametrize(
    "edit",
    [
        unthink(1),
        unthink(5),
        unthink(1, 3, 5),
        lambda body: body["messages"][0].update(content=[text("one", **MARK)]),
        lambda body: body["tools"].append({**TOOL, "name": "later", "defer_loading": True}),
    ],
)
def test_safe_edits_keep_thinking_valid(thought, edit):
    fake, body = thought
    edit(body)
    assert fake.respond("anthropic", body)["stop_reason"] == "end_turn"


@pytest.mark.parametrize(
    "edit",
    [
        unthink(3),
        lambda body: body.update(system="Be kind."),
        lambda body: body["messages"][2].update(content="2"),
        lambda body: body["tools"].append({**TOOL, "name": "loaded"}),
    ],
)
def test_unsafe_edits_void_thinking(thought, edit):
    fake, body = thought
    edit(body)
    with pytest.raises(Refusal, match="bound to a different conversation"):
        fake.respond("anthropic", body)


def test_removed_thinking_cannot_come_back(thought):
    fake, body = thought
    stripped = copy.deepcopy(body)
    unthink(1, 3, 5)(stripped)
    later = [{"role": "assistant", "content": fake.respond("anthropic", stripped)["content"]}, user("five")]
    fake.respond("anthropic", {**stripped, "messages": stripped["messages"] + later})
    with pytest.raises(Refusal, match="bound to a different conversation"):
        fake.respond("anthropic", {**body, "messages": body["messages"] + later})


CALL = {"id": "a", "type": "function", "function": {"name": "look", "arguments": "{}"}}
USE = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "look", "input": {}}]}
RESULT = {"type": "tool_result", "tool_use_id": "a"}
SAID = {"role": "assistant", "content": "Done."}
BRIEFLY = {"role": "system", "clear_at": "next_user_message"}


@pytest.mark.parametrize(
    ("dialect", "body", "why"),
    [
        ("chat", {"messages": [{"role": "assistant", "tool_calls": [CALL]}, user("hi")]}, "followed by tool"),
        ("chat", {"messages": [{"role": "tool", "tool_call_id": "a", "content": ""}]}, "must answer"),
        ("responses", {"input": [{"type": "reasoning", "id": "rs"}, user("hi")]}, "following item"),
        ("responses", {"input": [{"type": "function_call_output", "call_id": "a", "output": ""}]}, "No tool call"),
        ("responses", {"input": "hi", "previous_response_id": "resp_0"}, "not found"),
        ("anthropic", claude(user("hi"), USE, user([text("first"), RESULT])), "immediately after"),
        ("anthropic", claude(user([text("x", **MARK)] * 5)), "maximum of 4"),
        ("chat", {"model": "anthropic/claude", "messages": [{**user("x"), **MARK}] * 5}, "maximum of 4"),
        ("chat", {"model": "gpt-oss", "messages": [{**user("x"), "channel": "final"}]}, "unsupported"),
        ("chat", {"messages": [user("x")], "functions": [{"name": "f"}], "tools": [CALL]}, "exclude"),
        ("anthropic", claude(user("hi"), thread={"type": "continue", "previous_message_id": "m"}), "not found"),
        ("anthropic", claude(user("hi"), USE, user([RESULT]), SAID, user([RESULT])), "unexpected"),
        ("anthropic", claude(user("hi"), {**BRIEFLY, "content": [text("x", **MARK)]}), "clear_at"),
        ("anthropic", claude(user([text("x", **MARK)]), cache_control={"type": "ephemeral", "ttl": "1h"}), "1h"),
        ("anthropic", claude(user("hi"), tools=[{**TOOL, "defer_loading": True}]), "At least one"),
    ],
)
def test_invalid_requests_are_refused(dialect, body, why):
    with pytest.raises(Refusal, match=why):
        FakeProvider().respond(dialect, {"model": "gpt-5", **body})


@pytest.mark.parametrize(("blocks", "idle", "hits"), [(19, 0, True), (20, 0, False), (1, 301, False)])
def test_a_breakpoint_looks_back_twenty_blocks_for_five_minutes(blocks, idle, hits):
    fake, long = FakeProvider(), "word " * 600
    fake.respond("anthropic", claude(user([text(long, **MARK)])))
    fake.now += idle
    fake.respond("anthropic", claude(user([text(long), *[text("x")] * (blocks - 1), text("y", **MARK)])))
    first, second = (request.bill for request in fake.requests)
    assert second.cache_read == (first.cache_write if hits else 0)
    assert second.cache_read + second.cache_write == second.input


def test_openai_reads_any_earlier_prefix():
    fake = FakeProvider()
    for last in ("one", "two"):
        fake.respond("chat", {"model": "gpt-4o", "messages": [user("word " * 1200), user(last)]})
    assert [request.bill.cache_read for request in fake.requests] == [0, 1152]


def test_the_sdks_read_its_streams(provider):
    provider.model = lambda request: Reply("Looking it up.", [ToolCall("look", {"order": 12345})], thinking="Hm, well.")
    openai, anthropic = OpenAI(base_url=provider.openai_url, api_key="k"), Anthropic(base_url=provider.url, api_key="k")
    with openai.chat.completions.stream(model="gpt-4o", messages=[user("hi")]) as stream:
        assert stream.get_final_completion().choices[0].message.tool_calls[0].function.arguments == '{"order": 12345}'
    with openai.responses.stream(model="gpt-5", input="hi") as stream:
        assert stream.get_final_response().output_text == "Looking it up."
    with anthropic.messages.stream(**claude(user("hi"))) as stream:
        assert [block.type for block in stream.get_final_message().content] == ["thinking", "text", "tool_use"]
    assert anthropic.messages.count_tokens(model="claude", messages=[user("hi")]).input_tokens == 4
    assert len(openai.embeddings.create(model="e", input="hi").data[0].embedding) == 64
