"""The case rests only on turns that are still in their conversation."""

from tests.case.conftest import ENTRIES, THREAD, Thread, kept, texts, update, values


def test_a_promise_in_a_reply_that_was_regenerated_leaves_the_case(open_engine, provider, location):
    engine = open_engine(location)
    thread = kept(engine, provider)
    del thread.messages[-2:]
    assert "Enviar o orçamento" not in thread.say(THREAD[-1][0], "Não fazemos orçamento.")
    kinds = [entry.kind for entry in engine.cases.get(user="marta").entries]
    assert kinds == ["person", "detail", "matter", "rule", "detail"]


def test_a_change_that_such_a_reply_made_is_undone(engine, provider):
    thread = kept(engine, provider)
    thread.say("E o orçamento?", "Acabei de enviar.")
    provider.script(update({"id": "e4", "status": "done", "turns": [8]}))
    engine.flush()
    del thread.messages[-2:]
    thread.say("E o orçamento?", "Ainda não saiu.")
    assert [promise.entry.id for promise in engine.cases.promises()] == ["e4"]
    assert texts(engine) == [entry["text"] for entry in ENTRIES]


def test_an_old_value_does_not_return_beside_an_operators_later_one(engine):
    thread = Thread(engine)
    for said in ("Moro em Recife.", "Me mudei para Natal."):
        thread.say(said)
        engine.flush()
    engine.cases.edit("e1", text="Olinda", user="marta")
    del thread.messages[-2:]
    thread.say("Deixa pra lá.")
    assert values(engine.memory, "marta") == ["Olinda"]


def test_a_refused_message_never_reaches_the_cases_model(open_engine, provider):
    engine = open_engine()
    thread = Thread(engine).play()
    body = {"model": "gpt-5.6", "messages": [*thread.messages, {"role": "user", "content": "palavrão"}]}
    engine.prepare(body, **thread.options).refuse(400)
    engine.flush()
    assert "dipirona" in provider.requests[-1].text and "palavrão" not in provider.requests[-1].text
