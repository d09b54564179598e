"""The one queue: leases, retries and failures, for updates and embeddings alike."""

import threading

import pytest

from cerne.background import jobs
from tests.case.conftest import Thread, eventually, reader, tell, user, values
from tests.fake_provider import Reply

SOON = {"quiet_seconds": 0.001}


def test_a_thread_does_the_work_and_resumes_what_another_process_left(location, open_engine):
    open_engine(location, case=SOON).memory.add([user("Moro em Recife.")], user="maria")
    engine = open_engine(location, case=SOON, memory={"worker": True})
    engine.start()
    eventually(lambda: values(engine.memory) == ["Recife"])
    engine.memory.add([user("Me mudei para Natal.")], user="maria")
    eventually(lambda: values(engine.memory) == ["Natal"])


def test_a_turn_and_its_job_commit_together_with_the_caller(on_both):
    with pytest.raises(KeyError), on_both.store.write():
        on_both.cases.add_reply("Já enviei.", user="maria")
        assert on_both.memory.stats().queued == 1
        raise KeyError
    stats = on_both.memory.stats()
    assert (stats.users, stats.episodes, stats.queued) == (0, 0, 0)


def test_workers_share_the_queue_and_read_each_turn_once(location, open_engine, provider):
    engines = [open_engine(location) for _ in range(3)]
    for number in range(6):
        engines[0].memory.add([user(f"Meu pedido é o {4800 + number}.")], user=f"u{number}")
    threads = [threading.Thread(target=engine.flush) for engine in engines]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(provider.requests) == 6 and [case.version for case in engines[0].cases.all()] == [1] * 6


def test_the_job_of_a_worker_that_died_is_taken_when_its_lease_ends(on_both, monkeypatch):
    on_both.memory.add([user("Moro em Recife.")], user="maria")
    on_both.memory.rebuild()
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "LEASE_SECONDS", 0.2)
        assert jobs.Queue(on_both.store).take(["case"])
    assert on_both.memory.flush() and values(on_both.memory) == ["Recife"]


def test_a_job_that_keeps_killing_its_worker_is_parked(on_both, monkeypatch):
    monkeypatch.setattr(jobs, "LEASE_SECONDS", -1)
    on_both.memory.add([user("Moro em Recife.")], user="maria")
    on_both.memory.rebuild()
    taken = iter(lambda: jobs.Queue(on_both.store).take(["case"]), None)
    assert [job.attempts for job in taken] == [1, 2, 3, 4, 5, 6]
    assert "stopped before it finished" in on_both.memory.parked()[0].error


def test_every_failing_job_is_listed_for_its_tenant_and_retried(location, open_engine, provider, embedder):
    engine = open_engine(location, search=embedder.search)
    embedder.refused, provider.model = "Recife", lambda request: Reply(status=500)
    tell(engine.memory, "Moro em Recife.")
    Thread(engine, user=None, session="ticket").say("Moro em Natal.")
    engine.flush()
    listed = {(job.user, job.stage) for job in engine.memory.failing()}
    assert listed == {("maria", "case"), ("maria", "embed"), ("ticket", "case")}
    other = engine.for_tenant("other").memory
    assert (other.failing(), other.retry()) == ([], 0)
    embedder.refused, provider.model = "\0", reader
    assert engine.memory.retry() == 3
    engine.flush()
    assert not engine.memory.failing() and all(case.entries for case in engine.cases.all())


@pytest.mark.parametrize("stage", ["case", "embed"])
def test_a_job_that_keeps_failing_is_parked_until_retried(
    location, open_engine, provider, embedder, monkeypatch, stage
):
    monkeypatch.setattr(jobs, "FIRST_RETRY_SECONDS", 0)
    memory = open_engine(location, search=embedder.search).memory
    if stage == "case":
        provider.model = lambda request: Reply(status=500)
    else:
        embedder.refused = "Recife"
    tell(memory, "Moro em Recife.")
    assert [(job.user, job.stage, job.attempts) for job in memory.parked()] == [("maria", stage, 6)]
    embedder.refused, provider.model = "\0", reader
    assert memory.retry() == 1 and memory.flush()
    assert (values(memory), memory.stats().unembedded, memory.failing()) == (["Recife"], 0, [])


def test_a_429_costs_no_attempt_and_nothing_is_sent_until_the_pause_ends(engine, provider):
    provider.script(Reply(status=429))
    for who in ("marta", "rui"):
        Thread(engine, user=who).play()
    engine.flush()
    assert len(provider.requests) == 1 and not engine.memory.parked()
    assert all(case.error and case.unread == 6 for case in engine.cases.all())


def test_a_text_that_the_embedder_fails_on_is_kept_found_reported_and_retried(location, open_engine, embedder):
    embedder.refused = "rasgado"
    memory = open_engine(location, search=embedder.search).memory
    tell(memory, "A fatura veio em dobro.", "O sofá veio rasgado.", "A entrega atrasou.")
    recall = memory.recall("sofá", user="maria")
    assert "rasgado" in recall.text
    assert "1 remembered turns are found by words alone" in recall.notices[0]
    assert (memory.stats().unembedded, memory.stats().failing) == (1, 1)
    embedder.refused = "\0"
    memory.retry()
    memory.flush()
    assert memory.recall("sofá", user="maria").notices == ()
    assert embedder.embedded.count("A entrega atrasou.") == 1


def test_another_embedder_of_the_same_size_is_detected(location, open_engine, embedder):
    tell(open_engine(location, search=embedder.search).memory, "O sofá veio rasgado.")
    memory = open_engine(location, search=embedder.search | {"model": "other"}).memory
    recall = memory.recall("sofá", user="maria")
    assert "rasgado" in recall.text
    assert "cerne memory rebuild" in recall.notices[0]
    memory.rebuild()
    memory.flush()
    assert (memory.recall("sofá", user="maria").notices, memory.stats().unembedded) == ((), 0)
