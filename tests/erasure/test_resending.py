"""History that a client resends stays out. What a person says anew stays in."""

import json

import pytest

from tests.context.client import Client, calling, chat, result, text_of
from tests.erasure.planting import by_table, stored
from tests.store.chats import remembered

CPF, ASKED = "529.982.247-25", "Qual é o seu CPF?"


def say(engine, *messages, answer=None, session="s"):
    turn = engine.prepare(chat(*messages), user="maria", session=session)
    if answer:
        turn.record({"choices": [{"message": {"role": "assistant", "content": answer}}]})
    return turn


def erase(engine, way):
    return engine.forget(user="maria") if way == "user" else engine.memory.forget_text(CPF, user="maria")


@pytest.mark.parametrize("session", ["s", "new", None])
def test_short_messages_do_not_return_in_another_order_or_without_their_tools(engine, session):
    say(engine, "Oi", answer="Olá")
    say(engine, "quero um bolo")
    say(engine, "Sou diabética", answer="Temos sem açúcar.")
    say(engine, "e o saldo?", calling("c", "get_order"), result("c", "{}"), answer="R$ 8.431,77")
    engine.forget(user="maria")
    history = ["Oi", "Olá", "quero um bolo", "Bolo de fubá?", "Sou diabética", "Temos sem açúcar."]
    turn = say(engine, *history, "e o saldo?", "R$ 8.431,77", "e o frete?", session=session)
    assert turn.request["messages"] == chat("e o frete?")["messages"]
    assert not any(text in stored(engine) for text in ("diabética", "8.431", "fubá"))


@pytest.mark.parametrize("way", ["user", "text"])
@pytest.mark.parametrize(
    "habits", [{}, {"records": False}, {"window": 1}, {"window": 3}, {"session": None}], ids=json.dumps
)
@pytest.mark.parametrize("opening", ["Quero a segunda via", "Quero cancelar o pedido 48213"])
def test_the_same_answer_in_a_new_conversation_is_kept_with_its_context(engine, way, habits, opening):
    old = Client(engine, user="maria")
    old.say("Quero a segunda via", ASKED)
    old.say(CPF, "Confirma?")
    old.say("sim", "Feito.")
    erase(engine, way)
    new = Client(engine, user="maria", **{"session": "new"} | habits)
    for said, reply in ((opening, ASKED), (CPF, "Confirma?"), ("sim", "Feito."), ("obrigada", "De nada.")):
        new.say(said, reply)
    seen = [text.rpartition("\n")[2] for text in new.provider.requests[-1].texts[1:]]
    assert seen == [opening, ASKED, CPF, "Confirma?", "sim", "Feito.", "obrigada"]
    engine.flush()
    assert CPF in json.dumps(engine.memory.export(user="maria"))


@pytest.mark.parametrize("way", ["user", "text"])
def test_and_so_it_is_after_the_erased_history(engine, way):
    client = Client(engine, user="maria")
    client.say("Quero a segunda via", ASKED)
    client.say(CPF, "Enviei.")
    erase(engine, way)
    client.say("Quero cancelar o pedido 48213", ASKED)
    assert CPF not in client.seen
    client.say(CPF, "Confirma?")
    client.say("sim")
    assert "48213" in client.seen and client.seen.count(CPF) == 1


def test_what_only_memory_held_does_not_return_as_history_in_another_form(engine):
    engine.memory.add(chat("Sou diabética.", "Anotado!")["messages"], user="maria")
    engine.forget(user="maria")
    assert say(engine, "sou  diabetica", "Anotado!", "Oi").request["messages"] == chat("Oi")["messages"]


@pytest.mark.parametrize("way", ["user", "text"])
@pytest.mark.parametrize("shape", ["lines", "json"])
def test_a_history_that_is_pasted_into_one_message_loses_its_erased_lines(engine, way, shape):
    history = []

    def pasted(text, answer):
        history.append(("Cliente", text))
        lines = "Histórico:\n" + "\n".join(f"{who}: {said}" for who, said in history)
        data = json.dumps([{"role": who, "content": said} for who, said in history])
        history.append(("AI", answer))
        return text_of(say(engine, lines if shape == "lines" else data, answer=answer).request)

    pasted("Quero a segunda via", ASKED)
    pasted(f"É {CPF}", f"Achei o cadastro.\nO CPF {CPF} está ativo.")
    erase(engine, way)
    for text in ("E o frete?", "E o prazo?"):
        sent = pasted(text, "Depende do CEP.")
        assert text in sent and CPF not in sent and CPF not in stored(engine)
    assert CPF in pasted(f"É {CPF}", "Obrigado.")


def test_a_tool_loop_goes_on_through_an_erasure(engine, dialect):
    client = Client(engine, dialect, user="maria")
    client.say(f"Meu CPF é {CPF}")

    class Erasing(list):
        def __iter__(self):
            yield [("get_order", {"id": CPF}, "found")]
            erase(engine, "text")
            yield [("bash", {"id": "1"}, "done")]

    client.say("Apague meus dados.", "Apaguei.", Erasing())
    assert "done" in client.seen and "Apague meus dados." in client.seen
    assert CPF not in text_of(client.turn.request) and CPF not in stored(engine)


def test_a_secret_that_a_reply_or_a_call_repeats_stays_out_of_memory_and_the_case(open_engine):
    engine = open_engine(case={"enabled": True}, memory={"worker": False})
    client = Client(engine, user="maria")
    client.say("minha senha é", "Pode mandar a senha.")
    client.use("gato2026", "reset_password", {"id": "gato2026"}, "ok", "Troquei gato2026 por outra.")
    engine.memory.flush()
    held = {name for name, rows in by_table(engine).items() if "gato2026" in rows}
    assert held == {"cerne_messages", "cerne_calls"}  # as the client sent it, in the log and in its requests
    assert "Troquei" in (turns := " ".join(remembered(engine))) and "gato2026" not in turns
