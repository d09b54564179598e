"""The library's door: bad input, async use and what an import costs."""

import asyncio
import subprocess
import sys
import threading

import pytest
import sqlalchemy as sa

import cerne
from tests.context.client import Client, calling, chat, filler, result, text_of
from tests.context.conftest import LEXICAL


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("text", "must be a JSON object"),
        ({}, "'messages' must be a list, not null"),
        ({"messages": "hi"}, "must be a list, not a string"),
        ({"messages": []}, "at least one message"),
        ({"messages": [1]}, r"'messages\[0\]' must be an object, not a number"),
        ({"messages": [{"content": "hi"}]}, r"messages\[0\]: 'role' must be a string"),
        ({"messages": [{"role": "bot", "content": "hi"}]}, "Unknown role 'bot'"),
        ({"messages": [{"role": "user", "content": 7}]}, "'content' must be a list"),
        ({"messages": [{"role": "tool", "content": "x"}]}, "'tool_call_id' must be a string"),
        ({"messages": [{"role": "assistant", "tool_calls": [{"id": "a"}]}]}, "'name' must be a string"),
        ({"messages": [{"role": "user", "content": "x", "y": {1}}]}, "cannot be written as JSON"),
        ({"messages": [{"role": "user", "content": "x", "y": nested(5000)}]}, "nested more than"),
        ({"input": [{"type": "function_call"}]}, "must be a string"),
        ({"input": "hi", "tools": "none"}, "'tools' must be a list"),
    ],
)
def test_a_malformed_body_names_its_fault(engine, body, cause):
    with pytest.raises(cerne.InputError, match=cause):
        engine.prepare(body, session="s")
    assert not engine.log.conversations()


@pytest.mark.parametrize("options", [{"budget": 0}, {"budget": "9"}, {"user": "a\0"}, {"session": ["s"]}, {"now": 3}])
def test_a_wrong_argument_is_named(engine, options):
    with pytest.raises(cerne.InputError, match=f"`{next(iter(options))}` must be"):
        engine.prepare(chat("Hi"), **options)


def test_lone_surrogates_and_nuls_pass_through_and_survive_a_digest_and_a_restart(open_engine, location):
    odd = "Never say \ud83d or \0 to me, ref AB-1234."
    body = chat(odd, calling("a", "get_order", id="\udc00"), result("a", '{"x":   "\\ud800 \ud800"}'))
    assert open_engine(location).prepare(body, user="u", session="s").request["messages"][0]["content"] == odd
    longer = chat(*body["messages"], *(filler(n) for n in range(20)))
    first, second = (open_engine(location).prepare(longer, user="u", session="s", budget=900) for _ in range(2))
    assert "AB-1234" in text_of(first.request) and first.request == second.request
    assert open_engine(location).expand(second.report.items[1].handle, user="u", session="s") == odd


def test_changing_what_was_returned_changes_nothing_later(engine):
    body = chat("Hi", calling("a", "get_order"), result("a", '{"a":  [1,  2,  3,  4,  5,  6,  7,  8,  9]}'))
    first = engine.prepare(body, session="s").request
    expected = text_of(first)
    first["messages"][0]["content"] = "changed"
    assert text_of(engine.prepare(body, session="s").request) == expected


def test_the_fallback_keeps_thinking_only_while_nothing_was_edited(engine):
    client = Client(engine, "anthropic", budget=2500)
    client.say("Hi")
    body = client.body()
    assert engine.fallback(body, session="s") is body
    client.chatter(25)
    client.history.append({"role": "user", "content": "Still there?"})
    client.history += client._replayed(
        client.provider.respond("anthropic", engine.fallback(client.body(), session="s"))
    )
    client.say("And now?")  # the provider accepts the call that catches up
    assert "Still there?" in client.seen


def test_a_standalone_digest_takes_messages_or_any_json(engine):
    digest = engine.digest(chat("Meu nome é Ana. Nunca me ligue.", "Certo.", "Meu pedido é o 7781.")["messages"])
    assert digest.sections == {
        "Conversa": ["usuário: Meu nome é Ana. Nunca me ligue.", "assistente: Certo.", "usuário: Meu pedido é o 7781."]
    }
    data = engine.digest([{"sku": n, "price": 10 + n, "trace_id": "a" * 32} for n in range(500)], budget=300)
    assert "sku|price\n0|10" in data.text and "trace" not in data.text and data.tokens <= 300 < data.tokens_before


def test_the_async_engine_gives_the_same_and_keeps_the_store_off_the_event_loop(engine, tmp_path):
    body, threads = chat(*(filler(n) for n in range(21))), set()

    def note(*_):
        threads.add(threading.current_thread())

    async def main():
        async with cerne.AsyncEngine(tmp_path / "async.db", settings=LEXICAL) as other:
            turn = await other.prepare(body, session="s", budget=900)
            await turn.record({"choices": [{"message": {"role": "assistant", "content": "ok"}}]})
            await other.knowledge.add("Returns take 30 days.", id="returns")
            return turn, await other.expand(turn.report.items[1].handle, session="s")

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        turn, original = asyncio.run(main())
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)
    assert threads and threading.main_thread() not in threads
    assert original == filler(0)
    assert turn.request["messages"][1:] == engine.prepare(body, session="s", budget=900).request["messages"][1:]


def test_an_import_loads_nothing_heavy_and_history_alone_no_embedder(tmp_path):
    script = """
import sys, cerne
assert not {"sqlalchemy", "pydantic", "toktok"} & set(sys.modules)
messages = [{"role": ("user", "assistant")[n % 2], "content": f"item {n}000 " * 40} for n in range(41)]
with cerne.Engine("cerne.db") as engine:
    assert engine.prepare({"messages": messages}, session="s", budget=900).changed
print(sorted({"ctranslate2", "tokenizers", "huggingface_hub"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "[]\n"
