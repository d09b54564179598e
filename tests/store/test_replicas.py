import gc
import threading
import time
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import sqlalchemy as sa

from cerne.case import view
from cerne.dialects import decoder
from cerne.errors import NotFoundError
from cerne.log import conversations as log
from cerne.log.entries import ConversationOwner
from cerne.log.messages import Message
from cerne.store import backup, check
from cerne.store.backends import CONNECTIONS
from cerne.store.tables import meta
from cerne.text import wire
from tests.fake_provider import FakeProvider
from tests.store import replica
from tests.store.chats import START, WINDOWS, Chat, answer_to, logged, quiet_engine, remembered, rows_of, take_turn
from tests.store.make_fixture import MOVED, OPENING, POLICIES


def together(pools, function, arguments):
    moment = time.time() + 0.02
    pending = [pool.submit(replica.at, moment, function, each) for pool, each in zip(pools, arguments, strict=False)]
    return [future.result() for future in pending]


@pytest.fixture
def replicas(location, processes):
    """They start together on an empty store, and must agree on its secret."""
    assert len(set(together(processes, replica.start, [location] * 3))) == 1
    yield processes
    for pool in processes:
        pool.submit(replica.stop).result()


@pytest.mark.parametrize("sends", WINDOWS)
def test_any_replica_sends_what_a_single_one_would(replicas, location, tmp_path, sends):
    with quiet_engine(location) as engine:
        engine.knowledge.add(POLICIES["2026-01-01"], id="devolucoes", valid_from="2026-01-01")
    backup(location, tmp_path / "alone.db")
    asked = [f"Onde está o pedido {4000 + number}?" for number in range(14)]
    chat = Chat(sends)
    with quiet_engine(tmp_path / "alone.db") as alone:
        for number, text in enumerate([*OPENING, *asked, MOVED, "Qual é o prazo para devoluções?", "E o cupom?"]):
            request, options = chat.request(text), {"seconds": number, "budget": 900, "serve_tools": True}
            pool = replicas[number * number % 7 % 3]
            sent = pool.submit(replica.turn, request, **options)
            assert take_turn(alone, request, **options) == sent.result()
            chat.keep(text)
            alone.flush()
            pool.submit(replica.flush).result()
        assert alone.log.reports(alone.log.conversations()[0].id)[-1].epoch > 0


def simultaneous_messages(chat, send_both):
    for number in range(6):
        texts = [f"Onde está o pedido {4000 + number}?", f"E a nota fiscal {7000 + number}?"]
        for text, sent in zip(texts, send_both([chat.request(text) for text in texts]), strict=True):
            assert text in sent["messages"][-1]["content"]
            chat.keep(text)


def nothing_is_corrupt(chat, location):
    with quiet_engine(location) as engine:
        view = "\n".join(message["content"] for message in chat.say(engine, "Obrigada.")["messages"])
        assert [text for text in chat.texts[:-1] if text not in view] == []
        assert Counter(logged(engine)) == Counter(chat.texts)
        assert set(remembered(engine)) == set(chat.texts)
    assert check(location) == []


@pytest.mark.parametrize("sends", WINDOWS)
def test_simultaneous_messages_on_two_processes_corrupt_nothing(replicas, location, sends):
    simultaneous_messages(chat := Chat(sends), lambda requests: together(replicas, replica.turn, requests))
    nothing_is_corrupt(chat, location)


@pytest.mark.parametrize("sends", WINDOWS)
def test_simultaneous_messages_on_two_threads_corrupt_nothing(location, sends):
    with quiet_engine(location) as engine, ThreadPoolExecutor(2) as pool:
        simultaneous_messages(
            chat := Chat(sends), lambda requests: together([pool] * 2, lambda r: take_turn(engine, r), requests)
        )
    nothing_is_corrupt(chat, location)


@pytest.mark.parametrize("sends", WINDOWS)
@pytest.mark.parametrize("order", ["abab", "abba", "baab", "baba", "bbaa"])
def test_two_opening_messages_in_any_order_are_each_logged_once(tmp_path, sends, order):
    """A letter's first place in `order` is when that message is prepared, and its second when the reply is recorded."""
    chat, texts, turns = Chat(sends), {"a": "Oi, tudo bem?", "b": "Onde está o pedido 4000?"}, {}
    with quiet_engine(tmp_path / "cerne.db") as engine:
        for letter in order:
            if turn := turns.get(letter):
                turn.record(FakeProvider().script(answer_to(texts[letter])).respond("chat", turn.request))
            else:
                turns[letter] = engine.prepare(chat.request(texts[letter]), user="maria", session="wa-1", now=START)
    for text in texts.values():
        chat.keep(text)
    nothing_is_corrupt(chat, tmp_path / "cerne.db")


@pytest.mark.parametrize("whole_user", [True, False])
@pytest.mark.parametrize("sends", WINDOWS)
def test_an_erasure_on_one_replica_holds_on_another(location, sends, whole_user):
    chat = Chat(sends)
    with quiet_engine(location) as one, quiet_engine(location) as other:
        chat.say(other, "Meu nome é Maria e moro em Curitiba.")
        other.flush()
        chat.say(other, "Onde está o pedido 4000?")
        assert "Curitiba" in other.memory.recall("moro em Curitiba", user="maria").text
        if whole_user:
            one.forget(user="maria")
        else:
            one.memory.forget_text("Curitiba", user="maria")
        assert "Curitiba" not in str(chat.say(other, "Em que cidade eu moro?"))
        other.flush()
        assert "Curitiba" not in other.memory.recall("moro em Curitiba", user="maria").text
    assert "Curitiba" not in repr(rows_of(location))


def test_erasures_amid_turns_fail_no_call(location):
    def talk(session):
        chat = Chat("newest")
        for number in range(12):
            chat.say(one, f"O pedido {number} vai para Curitiba?", session=session)

    with quiet_engine(location) as one, quiet_engine(location) as other, ThreadPoolExecutor() as pool:
        talking = [pool.submit(talk, session) for session in "ab"]
        while not all(each.done() for each in talking):
            other.memory.forget_text("Curitiba", user="maria")
            with suppress(NotFoundError):  # she may have said nothing since the last erasure
                other.forget(user="maria")
            time.sleep(0.02)
        assert [each.result() for each in talking] == [None, None]
    assert check(location) == []


def test_a_new_session_does_not_wait_for_the_users_busy_one(location):
    """Its call reads that one while holding locks which that one's own call may be waiting for."""
    with quiet_engine(location) as engine, ThreadPoolExecutor() as pool:
        Chat("newest").say(engine, "Bom dia.", session="a")
        log = engine._services.log
        with log.reading(log.of_session(ConversationOwner("default", "maria", "a"))):
            assert "Boa tarde." in str(pool.submit(Chat("newest").say, engine, "Boa tarde.", session="b").result(30))


def test_an_erasure_between_two_reads_of_one_call_does_not_fail_it(location):
    chat = Chat("newest")
    with quiet_engine(location) as one, quiet_engine(location) as other:
        for number in range(5):
            chat.say(one, f"O pedido {number} vai para Curitiba?")
        one.compact(user="maria", session="wa-1")
        chat.say(one, "E o frete?")
        erasures = [lambda: one.forget(user="maria")]

        @sa.event.listens_for(other.store.backend.engine, "before_cursor_execute")
        def erase_first(connection, cursor, statement, *_):
            if "FROM cerne_epochs" in statement and erasures:
                erasures.pop()()

        assert "Curitiba" not in str(chat.say(other, "Bom dia."))
        assert (erasures, logged(one)) == ([], chat.texts[-2:])


def test_a_replica_follows_a_database_that_went_back(location):
    """As after a failover to a standby that lagged."""
    chat = Chat("newest")
    with quiet_engine(location) as engine:
        chat.say(engine, "Oi", user=None)
        (before,) = rows_of(location)["cerne_conversations"]
        take_turn(engine, chat.request("Esta se perde."), user=None)
        with engine.store.write() as connection:
            connection.execute(log.entries.delete().where(log.entries.c.number > 1))
            connection.execute(log.conversations.update().values(before))
        chat.say(engine, "Esta fica.", user=None)
        assert logged(engine, user=None) == chat.texts
    assert check(location) == []


def test_the_pool_is_bounded_and_nesting_takes_no_second_connection(store):
    most, barrier = [], threading.Barrier(3 * CONNECTIONS)

    def nest(number):
        barrier.wait()
        with store.read():
            time.sleep(0.01)
            with store.read(), store.write() as connection, store.read():
                connection.execute(meta.insert().values(key=str(number), value=""))
                most.append(store.backend.engine.pool.checkedout())

    with ThreadPoolExecutor(barrier.parties) as pool:
        list(pool.map(nest, range(barrier.parties)))
    assert len(most) == barrier.parties and max(most) <= CONNECTIONS


def test_waiting_writers_leave_connections_for_readers(store):
    def write():
        with store.write() as connection:
            connection.execute(meta.update().values(value=meta.c.value))

    def read():
        with store.read() as connection:
            return connection.scalar(sa.select(sa.func.count()).select_from(meta))

    with ThreadPoolExecutor(2 * CONNECTIONS + 1) as pool:
        with store.write():
            write()
            writers = [pool.submit(write) for _ in range(2 * CONNECTIONS)]
            time.sleep(0.3)
            assert pool.submit(read).result(timeout=5) == 1
        assert [each.result() for each in writers] == [None] * len(writers)


def test_a_failed_write_inside_a_read_is_undone(store):
    with store.read() as connection:
        with pytest.raises(KeyError), store.write():
            connection.execute(meta.insert().values(key="half", value=""))
            raise KeyError
        assert list(connection.scalars(sa.select(meta.c.key))) == ["secret"]


def test_what_a_process_keeps_does_not_grow_with_its_users(tmp_path, monkeypatch):
    for module, name in ((log, "CACHED_BYTES"), (decoder, "REMEMBERED_BYTES"), (view, "CACHE_BYTES")):
        monkeypatch.setattr(module, name, 20_000)

    def alive_after(users):
        for user in users:
            Chat().say(engine, f"Onde está o pedido {user}?", user=str(user))
            engine.memory.facts(user=str(user))
        gc.collect()
        return sum(type(each) in (log.Conversation, view.CaseView, Message) for each in gc.get_objects())

    with quiet_engine(tmp_path / "cerne.db") as engine:
        assert alive_after(range(1000, 1070)) + 10 > alive_after(range(2000, 2070))
        assert "pedido 1000" in str(take_turn(engine, Chat("newest").request("E agora?"), user="1000"))


def test_a_cached_message_takes_about_the_memory_that_it_is_counted_as():
    tracemalloc.start()
    bodies = [wire.dump([{"role": "user", "content": f"Onde está o pedido {number}?"}]) for number in range(2000)]
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 4 * sum(map(len, bodies))
