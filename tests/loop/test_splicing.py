"""Streams as compatible servers really send them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cerne.dialects import DIALECTS, SPLICERS
from cerne.dialects.splicing import Parser
from tests.fake_provider import FakeProvider, Reply, ToolCall, streams
from tests.loop.speakers import body_for

HIDDEN = frozenset({"cerne_recall"})


def splice(dialect, *rounds, hidden=HIDDEN):
    """What the client is sent for these rounds of bytes, and the splicer."""
    splicer, sent = SPLICERS[dialect]({}), b""
    for index, chunks in enumerate(rounds, 1):
        parser = Parser()
        splicer.begin(hidden, changed=False)
        sent += b"".join(splicer.feed(event) for chunk in [*chunks, b""] for event in parser.feed(chunk))
        assert splicer.round.complete
        sent += splicer.finish() if index == len(rounds) else splicer.skip(splicer.round.response())
    return sent, splicer


def streamed(dialect, reply, fake=None):
    options = {} if dialect == "gemini" else {"stream": True, "stream_options": {"include_usage": True}}
    body = body_for(dialect, "hi") | options
    response = (fake or FakeProvider()).script(reply).respond(dialect, body)
    return streams.events(dialect, body, response), response


def chunk(delta, finish=None):
    return streams.frame(None, {"id": "c", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})


def calls_in(splicer):
    return [(call.name, call.arguments) for call in DIALECTS["chat"].reply(splicer.shown()).calls]


@pytest.mark.parametrize("dialect", DIALECTS)
@settings(derandomize=True, max_examples=25, deadline=None)
@given(text=st.text(min_size=1), size=st.integers(1, 200), newline=st.sampled_from([b"\n", b"\r\n", b"\r"]))
def test_a_stream_with_nothing_to_hide_keeps_its_bytes_however_it_is_cut(dialect, text, size, newline):
    events, response = streamed(dialect, Reply(text, [ToolCall("get_order", {"note": text})], thinking="Hm."))
    raw = (b": keep-alive\n\n" + b"".join(events)).replace(b"\n", newline)
    sent, splicer = splice(dialect, [raw[start : start + size] for start in range(0, len(raw), size)])
    assert sent == raw
    read = DIALECTS[dialect]
    assert read.reply(splicer.round.response()).items == read.reply(response).items
    assert read.usage(splicer.round.response()) == read.usage(response)


def test_a_name_that_arrives_in_pieces_is_still_hidden():
    def call(index, *names):
        first, *rest = ({"index": index, "function": {"name": name}} for name in names)
        fragments = [{**first, "id": f"id{index}"}, *rest, {"index": index, "function": {"arguments": "{}"}}]
        return [chunk({"tool_calls": [fragment]}) for fragment in fragments]

    sent, splicer = splice("chat", [*call(0, "cerne_", "recall"), *call(1, "cer", "tify"), chunk({}, "tool_calls")])
    assert b"cerne" not in sent
    assert calls_in(splicer) == [("certify", "{}")]


def test_a_tool_whose_name_begins_one_of_cernes_is_shown():
    call = {"index": 0, "id": "a", "function": {"name": "cerne", "arguments": "{}"}}
    assert calls_in(splice("chat", [chunk({"tool_calls": [call]}), chunk({}, "tool_calls")])[1]) == [("cerne", "{}")]


def test_whole_calls_without_an_index_in_the_finishing_chunk():
    calls = [{"id": name, "function": {"name": name, "arguments": "{}"}} for name in ("cerne_recall", "get_order")]
    sent, splicer = splice("chat", [chunk({"role": "assistant", "tool_calls": calls}, "stop")])
    assert b"cerne" not in sent
    assert calls_in(splicer) == [("get_order", "{}")]


def test_text_in_a_hidden_rounds_finishing_chunk_is_kept():
    call = {"index": 0, "id": "a", "function": {"name": "cerne_recall", "arguments": "{}"}}
    first = [chunk({"role": "assistant", "content": "Wait.", "tool_calls": [call]}, "tool_calls"), b"data: [DONE]\n\n"]
    sent, splicer = splice("chat", first, [chunk({"role": "assistant", "content": "Done."}, "stop"), b"data: [DONE]"])
    assert splicer.shown()["choices"][0]["message"]["content"] == "Wait.\n\nDone."
    assert (sent.count(b"[DONE]"), sent.count(b"assistant"), sent.count(b"tool_calls")) == (1, 1, 0)


@pytest.mark.parametrize(("said", "id"), [("", "resp_0002"), ("Wait.", "resp_0001")])
def test_responses_events_are_numbered_without_gaps_under_one_id(said, id):
    fake = FakeProvider()
    rounds = [streamed("responses", reply, fake)[0] for reply in (Reply(said, [ToolCall("cerne_recall")]), "Done.")]
    events = [event.data for event in Parser().feed(splice("responses", *rounds)[0])]
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert {event["response"]["id"] for event in events if "response" in event} == {id}
    done = [event for event in events if event["type"] == "response.output_item.done"]
    assert [event["output_index"] for event in done] == list(range(len(done)))
    assert [event["item"] for event in done] == events[-1]["response"]["output"]


def test_responses_events_without_an_output_index_are_hidden_too():
    events, _ = streamed("responses", Reply("Hi.", [ToolCall("cerne_recall", {"query": "x"}), ToolCall("get_order")]))
    parsed = [event.data for event in Parser().feed(b"".join(events))]
    bare = [streams.frame(each["type"], {k: v for k, v in each.items() if k != "output_index"}) for each in parsed]
    sent, _ = splice("responses", bare)
    assert b"cerne_recall" not in sent and b"query" not in sent
    assert b"get_order" in sent


def test_anthropic_server_tools_citations_and_unknown_events_pass_through():
    def block(index, start, *deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}

    search = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
    cited = {"type": "citations_delta", "citation": {"url": "u"}}
    events = [
        {"type": "message_start", "message": {"id": "m", "content": [], "usage": {"input_tokens": 5}}},
        *block(0, search, {"type": "input_json_delta", "partial_json": json.dumps({"query": "q"})}),
        {"type": "something_new"},
        *block(1, {"type": "text", "text": "", "citations": None}, cited, {"type": "text_delta", "text": "So."}),
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 3}},
        {"type": "message_stop"},
    ]
    raw = [streams.frame(event["type"], event) for event in events]
    sent, splicer = splice("anthropic", raw)
    assert sent == b"".join(raw)
    assert splicer.round.response()["content"] == [
        {**search, "input": {"query": "q"}},
        {"type": "text", "text": "So.", "citations": [{"url": "u"}]},
    ]
