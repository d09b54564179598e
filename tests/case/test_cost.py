"""What a steady call asks of the store and of the embedder."""

from contextlib import contextmanager

import sqlalchemy as sa

from tests.case.conftest import Thread, assistant, user

MOST_STATEMENTS = 10


@contextmanager
def statements(engine):
    run = []

    def note(connection, cursor, statement, *_):
        run.append(statement)

    sa.event.listen(engine.store.backend.engine, "before_cursor_execute", note)
    yield run
    sa.event.remove(engine.store.backend.engine, "before_cursor_execute", note)


def test_a_steady_call_makes_ten_statements_and_one_transaction(location, open_engine, embedder):
    engine = open_engine(location, search=embedder.search)
    engine.knowledge.add("O estacionamento fica na rua de trás, e custa R$ 12 por hora.", id="parking")
    engine.knowledge.add("Todo implante de titânio feito aqui tem garantia de dez anos.", id="implants")
    engine.memory.add([user("Meu implante de titânio foi feito em Olinda.")], user="marta", session="old")
    thread = Thread(engine).chatter(40)
    for said in ("Quanto custa o estacionamento por hora?", "O estacionamento fica na rua de trás?"):
        engine.flush()  # the worker changes the case between calls
        thread.say(said)
    thread.say("E o estacionamento, abre cedo?")

    request = {"model": "gpt-5.6", "messages": [*thread.messages, user("Meu implante de titânio tem garantia?")]}
    with statements(engine) as run:
        turn = engine.prepare(request, now=thread.now, **thread.options)

    assert turn.report.epoch_reason is None
    assert turn.report.after["knowledge"]
    assert len(run) <= MOST_STATEMENTS, "\n".join(run)
    assert sum(statement.startswith("BEGIN") for statement in run) == 1


def test_a_message_is_embedded_once_and_found_by_that_vector(location, open_engine, embedder):
    engine = open_engine(location, search=embedder.search)
    engine.knowledge.add("O estacionamento fica na rua de trás.", id="parking")
    said = "Vocês atendem o convênio Odontoprev aos sábados?"

    Thread(engine).say(said, "Atendemos, das oito ao meio-dia.")
    engine.flush()

    assert embedder.embedded.count(said) == 1
    assert embedder.embedded.count("Atendemos, das oito ao meio-dia.") == 1
    with engine.store.read() as connection:
        assert connection.exec_driver_sql("SELECT count(vector) FROM cerne_messages").scalar() == 2


def test_a_secret_leaves_no_trace_in_the_stored_vector(open_engine, embedder):
    engine = open_engine(search=embedder.search)
    engine.knowledge.add("O portal fica no site.", id="portal")

    Thread(engine).say("Por que o portal recusa? Minha senha é Xk29!pq7z")
    engine.flush()

    assert [text for text in embedder.embedded if "portal recusa" in text and "Xk29" not in text]


def test_turns_added_while_a_call_retrieves_are_kept(location, open_engine, embedder):
    engine, other = open_engine(location, search=embedder.search), open_engine(location)
    engine.knowledge.add("O estacionamento fica na rua de trás.", id="parking")
    thread, reply = Thread(engine).play(), embedder.reply

    def add_and_reply(body):
        embedder.reply = reply
        other.memory.add([user("Moro em Recife."), assistant("Anotado.")], user="marta", session="other")
        return reply(body)

    embedder.reply = add_and_reply
    thread.say("Onde fica o estacionamento?")

    with engine.store.read() as connection:
        found = connection.exec_driver_sql("SELECT turn, text FROM cerne_messages ORDER BY turn").all()
    assert [turn for turn, _ in found] == list(range(1, 11))
    assert [text for _, text in found[6:9]] == ["Moro em Recife.", "Anotado.", "Onde fica o estacionamento?"]
