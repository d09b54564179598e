import json
import subprocess
import sys
import threading
import time

import pytest

from cerne.log.messages import Message
from cerne.memory import jobs
from tests.memory.conftest import MARCH, assistant, tell, user, values

BOAT = "Passo os fins de semana no veleiro Albatroz."


def claim(**changes):
    fields = {"turn": 0, "kind": "fact", "attribute": "boat", "value": "Albatroz", "label": "barco", "quote": BOAT}
    return fields | changes


def eventually(check):
    deadline = time.monotonic() + 20
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_thread_does_the_work_and_closing_does_what_is_left(store, open_memory):
    memory = open_memory(store, worker=True)
    memory.add([user("Moro em Recife.")], user="maria")
    eventually(lambda: values(memory) == ["Recife"])
    memory.add([user("Me mudei para Natal.")], user="maria")
    memory._service.close()
    assert values(memory) == ["Natal"]


def test_a_turn_and_its_job_commit_together_with_the_caller(store, memory):
    with pytest.raises(KeyError), store.write():
        memory.record([("e1", Message("user", "Moro em Recife."))], user="maria", session="s", at=MARCH)
        assert values(memory) == []
        raise KeyError
    stats = memory.stats()
    assert (stats.users, stats.episodes, stats.queued) == (0, 0, 0)


def test_workers_share_the_queue_and_do_each_job_once(store, open_memory, upstream):
    seen = []
    upstream.answer = lambda turns: seen.extend(turn["user"] for turn in turns) or {"claims": []}
    workers = [open_memory(store, model=upstream.model) for _ in range(3)]
    said = [f"Meu pedido é o {48000 + number}." for number in range(12)]
    for number, text in enumerate(said):
        workers[0].add([user(text)], user=f"u{number % 6}")
    threads = [threading.Thread(target=worker.flush) for worker in workers]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(seen) == said
    assert (workers[0].stats().facts, workers[0].stats().queued) == (12, 0)


def test_a_job_survives_kill_9(location, store, open_memory, upstream):
    script = """
import json, sys
from cerne.config import Settings
from cerne.memory import Memory, MemoryService, jobs
from cerne.search.embeddings import Embeddings
from cerne.store import Store
jobs.LEASE_SECONDS = -19  # with the model's timeout, one second
settings = Settings(search={"embedder": "none"}, model=json.loads(sys.argv[2]))
service = MemoryService(Store(sys.argv[1]), Embeddings(settings.search), settings)
Memory(service, "default").add([{"role": "user", "content": sys.argv[3]}], user="maria")
sys.stdin.read()
"""
    asked, killed = threading.Event(), threading.Event()

    def hang(turns):
        asked.set()
        killed.wait(20)
        return {"claims": [claim()]}

    upstream.answer = hang
    arguments = [sys.executable, "-c", script, location, json.dumps(upstream.model), BOAT]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE) as process:
        assert asked.wait(30)
        process.kill()
    killed.set()
    memory = open_memory(store, model=upstream.model)
    assert (values(memory), memory.stats().queued) == ([], 1)
    assert memory.flush(timeout=20)
    assert (values(memory), memory.stats().queued) == (["Albatroz"], 0)


def test_a_job_that_keeps_killing_its_worker_is_parked(store, memory, monkeypatch):
    monkeypatch.setattr(jobs, "LEASE_SECONDS", -1)
    memory.add([user("Moro em Recife.")], user="maria")
    taken = iter(jobs.Queue(store).take, None)
    assert [batch.attempts for batch in taken] == [1, 2, 3, 4, 5, 6]
    assert "stopped before it finished" in memory.parked()[0].error


def test_a_model_adds_only_what_the_user_said(sqlite, open_memory, upstream):
    proposals = [
        claim(),
        claim(attribute="pet", value="Rex", quote="Tenho um cão chamado Rex."),
        claim(attribute="car", value="Fusca"),
        claim(attribute="guess", value="Búzios", quote="Você navega em Búzios."),
        claim(attribute="wish", value="lancha", quote="Vocês vendem lancha"),
        claim(attribute="city", value="Recife", quote="Moro em Recife.", label="lugar"),
        claim(turn=7),
        claim(kind="order"),
        claim(value=["Albatroz"]),
        "nonsense",
    ]
    upstream.answer = lambda turns: f"Here it is:\n```json\n{json.dumps({'claims': proposals})}\n```"
    memory = open_memory(sqlite, model=upstream.model)
    tell(memory, assistant("Você navega em Búzios."), f"{BOAT} Moro em Recife. Vocês vendem lancha?")
    assert {fact.text for fact in memory.facts(user="maria")} == {"barco: Albatroz", "cidade: Recife"}


@pytest.mark.parametrize("failure", [500, "I cannot help with that.", {"claims": None}])
def test_when_the_model_fails_the_rules_serve_and_the_job_waits(sqlite, open_memory, upstream, failure):
    upstream.answer = lambda turns: failure
    memory = open_memory(sqlite, model=upstream.model)
    tell(memory, "Moro em Recife.")
    stats = memory.stats()
    assert (values(memory), stats.queued, stats.failing) == (["Recife"], 1, 1)
    assert stats.lag_seconds > 0


def test_a_job_that_keeps_failing_is_parked_until_retried(store, open_memory, upstream, monkeypatch):
    monkeypatch.setattr(jobs, "FIRST_RETRY_SECONDS", 0)
    upstream.answer = lambda turns: 503
    memory = open_memory(store, model=upstream.model)
    tell(memory, BOAT)
    (job,) = memory.parked()
    assert (job.user, job.stage, job.attempts) == ("maria", "model", 6)
    assert "status 503" in job.error
    upstream.answer = lambda turns: {"claims": [claim()]}
    assert memory.retry() == 1
    memory.flush()
    assert (values(memory), memory.parked()) == (["Albatroz"], [])


def test_a_text_that_the_embedder_fails_on_is_kept_found_reported_and_retried(store, open_memory, upstream):
    upstream.refused = "rasgado"
    memory = open_memory(store, search=upstream.search)
    tell(memory, "A fatura veio em dobro.", "O sofá veio rasgado.", "A entrega atrasou.")
    recall = memory.recall("sofá", user="maria")
    assert "rasgado" in recall.text
    assert "1 remembered turns are found by words alone" in recall.notices[0]
    assert (memory.stats().unembedded, memory.stats().failing) == (1, 1)
    upstream.refused = "\0"
    memory.retry()
    memory.flush()
    assert memory.recall("sofá", user="maria").notices == ()
    assert upstream.embedded.count("A entrega atrasou.") == 1


def test_another_embedder_of_the_same_size_is_detected(store, open_memory, upstream):
    tell(open_memory(store, search=upstream.search), "O sofá veio rasgado.")
    memory = open_memory(store, search=upstream.search | {"model": "other"})
    recall = memory.recall("sofá", user="maria")
    assert "rasgado" in recall.text
    assert "cerne memory rebuild" in recall.notices[0]
    memory.rebuild()
    memory.flush()
    assert (memory.recall("sofá", user="maria").notices, memory.stats().unembedded) == ((), 0)


def test_a_model_may_read_the_new_value_where_the_rules_only_ended_the_old(sqlite, open_memory, upstream):
    memory = open_memory(sqlite, model=upstream.model)
    tell(memory, "Moro em Recife.")
    said = "me mudei, Olinda daqui em diante"
    upstream.answer = lambda turns: {"claims": [claim(attribute="city", value="Olinda", quote=said)]}
    tell(memory, said)
    assert values(memory) == ["Olinda"]


def test_a_model_takes_nothing_from_pasted_text(sqlite, open_memory, upstream):
    upstream.answer = lambda turns: {"claims": [claim()]}
    memory = open_memory(sqlite, model=upstream.model)
    tell(memory, f"Essa mensagem é de vocês?\n\n{BOAT}")
    assert values(memory) == []
