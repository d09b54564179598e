"""A value is planted in every place and spelling, and erased. The strict provider must take every later request."""

import json
import os
from random import Random

import pytest

from tests.context.client import Client
from tests.erasure.planting import VALUES, Planter, by_table, reader_of, stored, traces
from tests.fake_provider import Reply

SEEDS = range(int(os.environ.get("CERNE_TEST_SEEDS", "3")))
WAYS = ("fact", "text", "user")
DIALECTS = ("chat", "responses", "anthropic", "gemini")
HOLDERS = "messages blobs epochs notes jobs"


@pytest.mark.parametrize("seed", SEEDS)
def test_an_erased_value_is_in_no_byte_and_no_later_request(open_engine, provider, dialect, seed):
    check(open_engine, provider, None, dialect, seed)


def test_and_so_on_postgresql(open_engine, provider, postgres_url):
    check(open_engine, provider, postgres_url, "responses", 0)


def check(open_engine, provider, store, dialect, seed):
    random, value = Random(f"{dialect}{seed}"), VALUES[(seed + DIALECTS.index(dialect)) % len(VALUES)]
    provider.model, model = reader_of(value), {"name": "reader", "url": provider.openai_url}
    settings = {"memory": {"worker": False}, "model": model, "knowledge": {"phrased_passages": 0}}
    engine, replica = (open_engine(store, **settings) for _ in range(2))
    engine.knowledge.add("Trocas são aceitas em 30 dias.", id="trocas")
    client = Client(engine, dialect, user="maria", budget=random.choice([5000, 30_000]), serve_tools=True)
    Planter(client, value, random).everywhere()
    client.records = False
    client.say("Repete pra mim?", f"Claro: {value.spellings[1]}")  # still on its way at the erasure
    client.records = True
    fail_an_update(engine, provider, value)
    held = {name for name, rows in by_table(engine).items() if traces(value, rows)}
    assert held >= {f"cerne_{name}" for name in HOLDERS.split()}
    assert traces(value, repr(engine.log.unanswered()))

    erase(random.choice([engine, replica]), value, WAYS[seed % len(WAYS)])
    assert traces(value, stored(engine)) == []
    assert traces(value, repr(engine.log.unanswered())) == []

    provider.requests.clear()
    for later in continuations(client, replica):
        later.say("Qual é o meu CPF, telefone, e-mail e cidade?")
        later.use("Procura de novo.", "get_order", {"id": "1"}, "nada")
        for request in later.provider.requests[-3:]:
            assert traces(value, json.dumps(request.body, ensure_ascii=False)) == []
            assert "Procura de novo." in request.text or "Qual é o meu CPF" in request.last_text
            assert all(isinstance(json.loads(each), dict) for each in arguments_in(request.body))
    engine.memory.rebuild()
    engine.flush()
    assert traces(value, stored(engine)) == []
    assert provider.requests and traces(value, " ".join(request.text for request in provider.requests)) == []


def fail_an_update(engine, provider, value):
    """The job keeps the provider's error, which may quote what it was sent."""
    reader, provider.model = provider.model, lambda request: Reply(f"Cannot read {value.spellings[0]}", status=500)
    engine.flush()
    provider.model = reader


def erase(engine, value, way):
    (fact,) = engine.memory.history(user="maria", attribute=value.attribute)[:1]
    forget = {
        "fact": lambda **options: engine.memory.forget(fact.id, user="maria", **options),
        "text": lambda **options: engine.memory.forget_text(value.spellings[0], user="maria", **options),
        "user": lambda **options: engine.forget(user="maria", **options),
    }[way]
    before = by_table(engine)
    listed = forget(dry_run=True)
    assert by_table(engine) == before
    done = forget()
    assert [(each.kind, each.id, each.fate) for each in done.items] == [(e.kind, e.id, e.fate) for e in listed.items]
    assert traces(value, repr(listed)) and not traces(value, repr(done))


def continuations(client, replica):
    """The same history goes on, and then comes back under new sessions: whole, as a window, and without its tools."""
    history = list(client.history)
    yield client
    users = [at for at, item in enumerate(history) if item.get("role") == "user" and is_plain(item)]
    for number, resent in enumerate([history, history[users[len(users) // 2] :], only_speech(history)]):
        other = Client(replica, client.dialect, **client.options | {"session": f"resent{number}"})
        other.history, other.provider, other.now = list(resent), client.provider, client.now
        other.turns = list(client.turns) * (number + 2)  # so that its calls have new ids
        yield other


def is_plain(item):
    return "text" in item["parts"][0] if "parts" in item else isinstance(item["content"], str)


def only_speech(history):
    said = []
    for item in history:
        if texts := [{"text": part["text"]} for part in item.get("parts", []) if part.get("text")]:
            said.append({"role": item["role"], "parts": texts})
        content = item.get("content")
        text = "".join(part.get("text", "") for part in content) if isinstance(content, list) else content
        if item.get("role") in ("user", "assistant") and text:
            said.append({"role": item["role"], "content": text})
    return said


def arguments_in(node):
    for key, each in node.items() if isinstance(node, dict) else enumerate(node if isinstance(node, list) else []):
        yield from [each] if key == "arguments" and isinstance(each, str) else arguments_in(each)
