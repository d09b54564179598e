import time

import pytest

from cerne.log.messages import Message
from cerne.memory import jobs
from tests.memory.conftest import MARCH, tell, user, values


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


def test_a_job_that_keeps_killing_its_worker_is_parked(store, memory, monkeypatch):
    monkeypatch.setattr(jobs, "LEASE_SECONDS", -1)
    memory.add([user("Moro em Recife.")], user="maria")
    taken = iter(jobs.Queue(store).take, None)
    assert [batch.attempts for batch in taken] == [1, 2, 3, 4, 5, 6]
    assert "stopped before it finished" in memory.parked()[0].error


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


def test_a_job_that_keeps_failing_is_parked_until_retried(store, open_memory, upstream, monkeypatch):
    monkeypatch.setattr(jobs, "FIRST_RETRY_SECONDS", 0)
    upstream.refused = "rasgado"
    memory = open_memory(store, search=upstream.search)
    tell(memory, "O sofá veio rasgado.")
    (job,) = memory.parked()
    assert (job.user, job.stage, job.attempts) == ("maria", "embed", 6)
    upstream.refused = "\0"
    assert memory.retry() == 1
    memory.flush()
    assert (memory.stats().unembedded, memory.parked()) == (0, [])


def test_the_job_of_a_worker_that_died_is_taken_when_its_lease_ends(store, memory, monkeypatch):
    monkeypatch.setattr(jobs, "LEASE_SECONDS", 0.2)
    memory.add([user("Moro em Recife.")], user="maria")
    assert jobs.Queue(store).take() and values(memory) == []
    assert memory.flush(timeout=20) and values(memory) == ["Recife"]
