"""The model's own search of the knowledge."""

import json

import anthropic
import httpx2
import openai
import pytest

from cerne import Engine
from cerne.server.app import create_app
from tests.fake_provider import ToolCall
from tests.server.conftest import listening

TOOL = "cerne_search_knowledge"
URGENT = "Atendemos urgências odontológicas sem agendamento."
PAIN = {"role": "user", "content": "to morrendo de dor"}
SEARCH = ToolCall(TOOL, {"query": "urgência odontológica"})


@pytest.fixture
def engine():
    with Engine(":memory:", settings={"search": {"embedder": "none"}, "tools": {"add_to_toolless": True}}) as engine:
        add = engine.knowledge.add
        add(URGENT, id="urgencia", title="Urgência")
        add("Urgência odontológica grátis no Natal.", id="natal", title="Natal", valid_until="2020-12-25")
        add("Urgência odontológica em casa.", id="vip", title="Domicílio", scope={"plan": "vip"})
        add("Urgência odontológica sem custo para a Ana.", id="ana", title="Acordo", scope={"customer": "ana"})
        yield engine


def chat(engine, provider, **options):
    client = engine.wrap(openai.OpenAI(base_url=provider.openai_url, api_key="k"), session="s", **options)
    return lambda *messages: client.chat.completions.create(model="gpt-5.6", messages=messages).choices[0].message


@pytest.mark.parametrize("door", ["chat", "responses", "anthropic", "proxy"])
def test_it_finds_only_what_is_in_force_and_in_scope(engine, provider, door):
    provider.script(SEARCH, "Venha agora.")
    if door == "anthropic":
        client = engine.wrap(anthropic.Anthropic(base_url=provider.url, api_key="k"))
        said = client.messages.create(model="claude-sonnet-4-5", max_tokens=99, messages=[PAIN]).content[0].text
    elif door == "responses":
        client = engine.wrap(openai.OpenAI(base_url=provider.openai_url, api_key="k"))
        said = client.responses.create(model="gpt-5.6", input=[PAIN]).output_text
    elif door == "proxy":
        with listening(create_app(engine, upstream=provider.openai_url)) as url:
            client = openai.OpenAI(base_url=f"{url}/v1", api_key="k", http_client=httpx2.Client(trust_env=False))
            said = client.chat.completions.create(model="gpt-5.6", messages=[PAIN]).choices[0].message.content
    else:
        said = chat(engine, provider)(PAIN).content
    first, second = (json.dumps(each.body, ensure_ascii=False) for each in provider.requests)
    assert (said, URGENT in first, URGENT in second) == ("Venha agora.", False, True)
    assert 'Subjects: Urgência"' in first
    assert not [word for word in ("natal", "vip", "em casa", "a ana") if word in second.lower()]


def test_a_scope_widens_it_and_a_repeat_sends_nothing_twice(engine, provider):
    provider.script(SEARCH, SEARCH, "Vamos até você.")
    chat(engine, provider, scope={"plan": "vip"})(PAIN)
    assert "Urgência, Domicílio" in json.dumps(provider.requests[0].body, ensure_ascii=False)
    assert provider.requests[-1].text.count("em casa") == 1
    assert "already in view" in provider.requests[-1].last_text


def test_what_it_found_is_corrected_and_withdrawn_like_the_rest(engine, provider):
    provider.script(SEARCH, "Venha.")
    say, history = chat(engine, provider), [PAIN, {"role": "assistant", "content": "Venha."}]
    say(PAIN)
    engine.knowledge.add("Urgências só com agendamento.", id="urgencia")
    history += [{"role": "user", "content": "ok"}]
    say(*history)
    assert "só com agendamento" in provider.requests[-1].last_text
    engine.knowledge.remove("urgencia")
    say(*history, {"role": "assistant", "content": "ok"}, {"role": "user", "content": "valeu"})
    assert "agendamento" not in provider.requests[-1].text


def test_what_it_found_outlasts_an_epoch_in_the_same_turn(engine, provider):
    talk = [{"role": role, "content": f"Mensagem {n}."} for n in range(9) for role in ("user", "assistant")]
    turn = engine.prepare({"model": "gpt-5.6", "messages": [*talk, PAIN]}, session="s", serve_tools=True)
    provider.script(SEARCH, ToolCall(TOOL, {"query": "bicicleta"}))
    turn = turn.follow(provider.respond("chat", turn.request))
    engine.compact(session="s")
    turn = turn.follow(provider.respond("chat", turn.request))
    assert turn.report.epoch_reason
    assert json.dumps(turn.request, ensure_ascii=False).count(URGENT) == 1
    assert "No document in force matches" in turn.request["messages"][-1]["content"]


@pytest.mark.parametrize(("wanted", "documents"), [(False, 1), (True, 0)])
def test_it_is_not_offered_when_off_or_useless(wanted, documents):
    settings = {"search": {"embedder": "none"}, "tools": {"add_to_toolless": True}, "knowledge": {"tool": wanted}}
    with Engine(":memory:", settings=settings) as engine:
        if documents:
            engine.knowledge.add(URGENT, id="urgencia")
        assert TOOL not in engine.prepare({"model": "gpt-5.6", "messages": [PAIN]}, serve_tools=True).own_tools
