"""The case rests only on turns that are still in their conversation."""

from tests.case.conftest import THREAD, Thread, kept


def test_a_promise_in_a_reply_that_was_regenerated_leaves_the_case(open_engine, provider, location):
    engine = open_engine(location)
    thread = kept(engine, provider)
    del thread.messages[-2:]
    assert "Enviar o orçamento" not in thread.say(THREAD[-1][0], "Não fazemos orçamento.")
    kinds = [entry.kind for entry in engine.cases.get(user="marta").entries]
    assert kinds == ["person", "detail", "matter", "rule"]


def test_a_refused_message_never_reaches_the_cases_model(open_engine, provider):
    engine = open_engine()
    thread = Thread(engine).play()
    body = {"model": "gpt-5.6", "messages": [*thread.messages, {"role": "user", "content": "palavrão"}]}
    engine.prepare(body, **thread.options).refuse(400)
    engine.flush()
    assert "dipirona" in provider.requests[-1].text and "palavrão" not in provider.requests[-1].text
