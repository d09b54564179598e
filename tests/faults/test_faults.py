"""Real processes under real faults: no acknowledged turn is lost or doubled, and service resumes by itself."""

import signal

import httpx2
import pytest

from cerne.search import embeddings
from cerne.store import check
from tests.fake_provider import FakeProvider, Reply
from tests.faults.clients import each_turn_is_there_once, facts_in, until
from tests.store.chats import Chat, answer_to, logged, quiet_engine

NAME, CITY, ORDER = "Meu nome é Maria.", "Moro em Curitiba.", "Qual é o prazo de entrega?"


def test_a_server_killed_in_mid_write(serve, model, location):
    """This client keeps no history, so only the store can give the conversation back."""
    chat = Chat("newest")
    # Each call inserts messages twice. The first server dies as it logs a question, the second as it logs a reply.
    for point, said, lost in ((3, NAME, CITY), (4, CITY, ORDER)):
        server = serve(location, die_at=f"{point}:INSERT INTO cerne_messages")
        assert server.say(chat, said).is_success
        with pytest.raises(httpx2.TransportError):
            server.say(chat, lost)
        assert server.process.wait() == -signal.SIGKILL
        assert check(location) == []
    with quiet_engine(location, model=model) as engine:
        chat.say(engine, ORDER, session="default")
        engine.flush()
        assert facts_in(engine) == ["Maria", "Curitiba"]
    each_turn_is_there_once(location, chat)


def test_a_worker_killed_in_mid_write(run, model, location):
    users, settings = ["ana", "bia", "clara"], '[model]\nname = "{name}"\nurl = "{url}"'.format(**model)
    with quiet_engine(location, model=model, case={"quiet_seconds": 0.01}) as engine:
        for user in users:
            engine.memory.add([{"role": "user", "content": CITY}], user=user)
        worker = run("memory", "worker", "--store", location, settings=settings, die_at="2:INSERT INTO cerne_notes")
        assert worker.wait(60) == -signal.SIGKILL
        # Its threads write side by side, so the first insert may have had no commit either.
        assert [fact for user in users for fact in facts_in(engine, user)] in ([], ["Curitiba"])
        worker = run("memory", "worker", "--store", location, settings=settings)
        until(lambda: engine.memory.stats().queued == 0)
        assert [[fact.value for fact in engine.memory.history(user=user)] for user in users] == [["Curitiba"]] * 3
    worker.terminate()
    assert (worker.wait(30), check(location)) == (0, [])


def test_a_database_that_crashes_and_comes_back(cluster, serve):
    server, chat = serve(cluster.url, eager=True), Chat()
    assert "x-cerne-fallback" not in server.say(chat, NAME).headers
    cluster.crash()
    response = server.say(chat, CITY)
    assert (response.status_code, response.headers["x-cerne-fallback"]) == (200, "store")
    cluster.start()
    assert "x-cerne-fallback" not in server.say(chat, ORDER).headers
    cluster.crash()  # this time between two calls, so that the pool holds dead connections
    cluster.start()
    assert "x-cerne-fallback" not in server.say(chat, "Obrigada.").headers
    each_turn_is_there_once(cluster.url, chat)
    with quiet_engine(cluster.url) as engine:
        until(lambda: facts_in(engine) == ["Maria", "Curitiba"])


def test_a_disk_that_fills_and_is_freed(disk, serve):
    (folder, full), chat = disk, Chat("newest")
    server = serve(folder / "cerne.db", 'on_error = "fail"', eager=True)
    assert server.say(chat, NAME).is_success
    with full(server.process):
        response = server.say(chat, CITY)
        assert response.status_code == 503 and "disk" in response.json()["error"]["message"]
    assert server.say(chat, CITY).is_success
    each_turn_is_there_once(folder / "cerne.db", chat)
    with quiet_engine(folder / "cerne.db") as engine:
        until(lambda: facts_in(engine) == ["Maria", "Curitiba"])


def test_streams_that_stall_or_die_are_retried_and_sigterm_keeps_those_that_finish(serve, provider, tmp_path):
    store, chat = tmp_path / "cerne.db", Chat("newest")
    server = serve(store, "upstream_timeout = 3\ndrain_seconds = 2")
    assert server.say(chat, NAME).is_success
    for fault in ({"pause_after": 3}, {"die_after": 3}):
        provider.script(Reply("Uma resposta que nunca chega ao fim.", **fault))
        with server.stream(chat, CITY) as response:
            assert b'"error"' in response.read().strip().splitlines()[-1]

    provider.script(finishing := Reply(answer_to(CITY), pause_after=3), Reply("sem fim " * 500, delay=0.2))
    with server.stream(chat, CITY) as drained, server.stream(Chat(), ORDER, user="ana"):
        server.process.terminate()
        finishing.resume.set()
        assert drained.read().endswith(b"data: [DONE]\n\n")
        chat.keep(CITY)
        assert server.process.wait(30) == 0
    each_turn_is_there_once(store, chat)
    with quiet_engine(store) as engine:
        assert logged(engine, "ana") == [ORDER]


def test_an_embedder_that_is_missing_and_then_appears(serve, tmp_path, free_port, monkeypatch):
    def notices_in_a_new_session(name):
        response = server.say(Chat(), "Eu moro em Curitiba?", user=f"maria;session={name}")
        assert "x-cerne-fallback" not in response.headers
        recalled = engine.memory.recall("Moro em Curitiba?", user="maria")
        assert "Curitiba" in recalled.text
        return " ".join(recalled.notices)

    monkeypatch.setattr(embeddings, "RETRY_SECONDS", 0)
    search = {"embedder": "openai", "model": "words", "url": f"http://127.0.0.1:{free_port}/v1"}
    server = serve(tmp_path / "cerne.db", search="\n".join(f'{key} = "{value}"' for key, value in search.items()))
    with quiet_engine(tmp_path / "cerne.db", search=search) as engine:
        server.say(Chat(), CITY)
        until(lambda: engine.memory.failing())
        assert "by words alone" in notices_in_a_new_session("without")
        with FakeProvider().serving(free_port):
            until(lambda: engine.memory.stats().queued == 0, seconds=90)
            assert engine.memory.parked() == []
            assert notices_in_a_new_session("with") == ""
