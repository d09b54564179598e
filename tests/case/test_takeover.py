"""A person in the agent's place, through every door and for every way of sending history."""

import json
import random
import threading
from datetime import UTC, datetime, timedelta

import pytest

import cerne
from cerne.log.conversations import Log
from tests.case.conftest import SYSTEM, assistant, user
from tests.loop.speakers import client_for
from tests.server import conftest as server
from tests.server.test_outcomes import eventually

serve, proxy = server.serve, server.proxy
JEF = {"user": "jef", "session": "default"}


def call(engine, messages, reply=None, **options):
    turn = engine.prepare({"model": "gpt-5.6", "messages": [SYSTEM, *messages]}, **JEF | options)
    turn.record({"choices": [{"message": reply or assistant("Certo.")}]})
    return json.dumps(turn.request["messages"], ensure_ascii=False)


def logged(engine):
    [info] = engine.log.conversations(user="jef")
    return [(message.name, message.text) for _, message in engine.log.messages(info.id)]


@pytest.mark.parametrize("knows", ["nothing", "its own turns", "the user's too", "everything"])
def test_what_was_said_meanwhile_stands_once_and_in_order_whatever_the_client_knows(on_both, knows):
    engine, history = on_both, [user("vou no procon"), assistant("Certo.")]

    def sent(text):
        return [user(text)] if knows == "nothing" else [*history, user(text)]

    call(engine, history[:1])
    assert engine.cases.take_over(user="jef", speaker="Diego").by == "Diego"
    for said, answer in [("ok", "Cancelo sem multa."), ("e a visita?", "Sábado cedo.")]:
        with pytest.raises(cerne.TakenOverError):
            call(engine, sent(said))
        engine.cases.add_reply(answer, user="jef", speaker="Diego")
        history += {"the user's too": [user(said)], "everything": [user(said), assistant(answer)]}.get(knows, [])
    assert not engine.cases.give_back(user="jef").taken_over
    assert {"take_over", "give_back"} <= {record.action for record in engine.memory.audit(user="jef")}
    call(engine, sent("ok"), assistant("Até sábado."))
    history += [user("ok"), assistant("Até sábado.")]
    seen = call(engine, sent("que horas?"))

    meanwhile = [(None, "ok"), ("Diego", "Cancelo sem multa."), (None, "e a visita?"), ("Diego", "Sábado cedo.")]
    assert logged(engine)[2:-2] == [*meanwhile, (None, "ok"), (None, "Até sábado.")]
    assert seen.count("sem multa") == seen.count("e a visita?") == 1 and "Diego" in seen
    assert [turn["speaker"] for turn in engine.memory.export(user="jef")["episodes"]].count("Diego") == 2


@pytest.mark.parametrize("dialect", ["chat", "responses", "anthropic", "gemini"])
def test_the_proxy_says_so_once_and_a_campaign_reaches_the_model_later(proxy, provider, dialect):
    http, headers = proxy.http, {"x-cerne-user": "jef;speaker=Jos%C3%A9"}
    campaign = {"user": "jef", "text": "Fibra por R$ 79 até sexta.", "speaker": "Campanha"}
    assert [http.post("/cerne/v1/case/replies", json=campaign).status_code for _ in range(2)] == [204, 204]
    assert http.post("/cerne/v1/case/takeover", json={"user": "jef"}).json()["taken_over"]
    refused = proxy.post(dialect, "quero", headers)
    assert (refused.status_code, refused.json()["error"]["code"]) == (409, "taken_over")
    assert (refused.headers["x-cerne-taken-over"], refused.headers["x-should-retry"]) == ("true", "false")
    request = {"model": "gpt-5.6", "messages": [user("alô?")]}
    prepared = http.post("/cerne/v1/prepare", json={"user": "jef", "request": request}).json()  # with no session
    assert (prepared["taken_over"], prepared["request"]) == (True, None) and not provider.requests
    assert http.get("/cerne/v1/case/takeover?user=jef").json()["taken_over"]
    assert not http.delete("/cerne/v1/case/takeover?user=jef").json()["taken_over"]
    assert proxy.post(dialect, "ainda vale?", headers).status_code == 200
    assert logged(proxy.engine)[:3] == [("Campanha", campaign["text"]), ("José", "quero"), (None, "alô?")]
    assert all(word in str(provider.requests[-1].body) for word in ("Campanha", "R$ 79", "José", "quero"))
    assert "R$ 79" in http.get("/ui?q=campanha").text


@pytest.mark.parametrize("dialect", ["chat", "anthropic"])
def test_a_wrapped_client_raises_it(engine, provider, dialect):
    client = engine.wrap(client_for(dialect, provider.url), **JEF)
    create = client.messages.create if dialect == "anthropic" else client.chat.completions.create
    engine.cases.take_over(**JEF)
    with pytest.raises(cerne.TakenOverError):
        create(model="any", max_tokens=10, messages=[user("oi")])
    assert logged(engine) == [(None, "oi")] and not provider.requests


def test_it_lapses_after_the_persons_last_word_and_holds_one_conversation_only(engine):
    first = engine.cases.take_over(minutes=30, **JEF)
    engine.cases.add_reply("Um momento.", **JEF)
    assert engine.cases.takeover(**JEF).until > first.until
    call(engine, [user("outro assunto")], session="ticket")
    call(engine.for_tenant("other"), [user("oi")])
    with pytest.raises(cerne.TakenOverError):
        call(engine, [user("oi")], now=datetime.now(UTC) + timedelta(minutes=29))
    assert "Um momento." in call(engine, [user("alguém?")], now=datetime.now(UTC) + timedelta(minutes=31))
    with pytest.raises(cerne.InputError, match="minutes"):
        engine.cases.take_over(minutes=0, **JEF)


@pytest.mark.parametrize(("result", "is_taken"), [("Na fila.", True), ("Error: no queue", False)])
def test_the_agent_hands_off_by_a_tool_and_still_ends_its_turn(open_engine, result, is_taken):
    engine = open_engine(case={"handoff_tools": ["transferir"]})
    tool = {"id": "c1", "type": "function", "function": {"name": "transferir", "arguments": "{}"}}
    asks = {"role": "assistant", "content": None, "tool_calls": [tool]}
    call(engine, [user("quero uma pessoa")], asks)
    call(engine, [user("quero uma pessoa"), asks, {"role": "tool", "tool_call_id": "c1", "content": result}])
    assert engine.cases.takeover(**JEF).taken_over is is_taken


def test_a_reply_that_was_under_way_does_not_displace_the_persons_words(engine):
    turn = engine.prepare({"model": "gpt-5.6", "messages": [SYSTEM, user("oi")]}, **JEF)
    engine.cases.add_reply("Aqui é o Diego.", speaker="Diego", **JEF)
    turn.record({"choices": [{"message": assistant("Olá!")}]})
    assert "Aqui é o Diego." in call(engine, [user("oi"), assistant("Olá!"), user("quem fala?")])


def test_a_strict_template_still_gets_turns_and_a_digest_keeps_the_name(engine):
    call(engine, [user("oi")])
    engine.cases.add_reply("Cancelo sem multa.", speaker="Diego", **JEF)
    engine.cases.add_reply("Fechado.", role="user", **JEF)
    turn = engine.prepare({"model": "gemma-local", "messages": [SYSTEM, user("e aí?")]}, **JEF)
    assert [message["role"] for message in turn.request["messages"]] == ["system", "user", "assistant", "user"]
    for number in range(5):
        call(engine, [user(f"pergunta {number}")])
    engine.compact(**JEF)
    assert "Diego: Cancelo sem multa." in call(engine, [user("e a multa?")])


@pytest.mark.parametrize("seed", range(12))
def test_the_log_is_what_happened_for_any_window_and_any_replica(open_engine, seed):
    dice, replicas = random.Random(seed), [open_engine(), open_engine()]
    window, keeps_asides = dice.choice([0, 2, 4, 100]), dice.random() < 0.5
    happened, history, is_taken = [], [], False
    for step in range(30):
        engine, move = dice.choice(replicas), dice.random()
        if move < 0.2:
            is_taken = (engine.cases.give_back if is_taken else engine.cases.take_over)(**JEF).taken_over
            continue
        said = [assistant(f"Aqui é o Diego, {step}.")] if move < 0.4 else [user(f"mensagem {step}")]
        sent = [*(history[-window:] if window else []), *said]
        if move < 0.4:
            engine.cases.add_reply(said[0]["content"], speaker="Diego", **JEF)
        elif is_taken:
            with pytest.raises(cerne.TakenOverError):
                call(engine, sent)
        else:
            said.append(assistant(f"resposta {step}"))
            seen = call(engine, sent, said[1])
            assert all(seen.count(text) == 1 for text in happened if "Diego" in text)
        happened += [message["content"] for message in said]
        history += said if keeps_asides or len(said) == 2 else []
    assert [text for _, text in logged(engine)] == happened


@pytest.mark.parametrize("fault", ["store", "deadline"])
def test_a_fallback_does_not_answer_over_the_person_and_the_messages_are_logged_later(
    serve, provider, monkeypatch, fault
):
    def refresh(log, conversation):
        if fault == "store" and not is_over.is_set():
            raise cerne.StoreError("The store is unreachable.") from OSError()
        is_over.wait()
        working(log, conversation)

    proxy, headers = serve(deadline=0.2 if fault == "deadline" else 30), {"x-cerne-user": "jef"}
    is_over, working = threading.Event(), Log._refresh
    proxy.engine.cases.take_over(user="jef")
    monkeypatch.setattr(Log, "_refresh", refresh)
    try:
        assert [proxy.post("chat", text, headers).status_code for text in ("alô?", "tem alguém?")] == [409, 409]
        assert not provider.requests
        with pytest.raises(cerne.TakenOverError):
            proxy.engine.fallback({"model": "gpt-5.6", "messages": [user("oi")]}, user="jef")
        assert proxy.post("chat", "oi", {"x-cerne-user": "ana"}).headers["x-cerne-fallback"] == fault
    finally:
        is_over.set()
    assert eventually(lambda: sorted(logged(proxy.engine)) == [(None, "alô?"), (None, "tem alguém?")])
    proxy.engine.cases.give_back(user="jef")
    assert proxy.engine.fallback(body := {"model": "gpt-5.6", "messages": [user("oi")]}, user="jef") is body


def test_export_and_erasure_reach_the_names_even_with_no_memory(open_engine):
    engine = open_engine(memory={"enabled": False})
    call(engine, [user("oi")], speaker="Zuleica")
    engine.cases.take_over(speaker="Diógenes", **JEF)
    [exported] = engine.memory.export(user="jef")["conversations"]
    assert (exported["messages"][0]["speaker"], exported["takeover"]["by"]) == ("Zuleica", "Diógenes")
    for name in ("Zuleica", "Diógenes"):
        engine.memory.forget_text(name, user="jef")
        assert name not in str(engine.memory.export(user="jef"))
