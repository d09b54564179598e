import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

import pytest

import cerne
from cerne.store import backends, backup, keys
from tests.fake_provider import FakeProvider
from tests.store import make_fixture, replica
from tests.store.chats import Chat


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """A backup with rows in every table, and the conversation in it. Tests leave it as it is."""
    folder = tmp_path_factory.mktemp("sample")
    with (
        FakeProvider().serving() as provider,
        cerne.Engine(folder / "live.db", settings=make_fixture.settings_for(provider)) as engine,
    ):
        make_fixture.fill(engine, provider)
        keys.add(engine.store, "default", "n8n", "agent")
        with cerne.Engine(
            folder / "live.db",
            settings=make_fixture.settings_for(provider) | {"model": {"name": "m", "url": provider.openai_url}},
        ) as modelled:
            Chat().say(modelled, "Vocês consertam bicicletas?", user="bia")
            provider.script('{"1": ["posso mandar de volta?"]}')
            modelled.knowledge.phrase()
            provider.script('{"entries": [{"kind": "matter", "text": "Conserto de bicicleta", "turns": [1]}]}')
            modelled.cases.flush(user="bia")
    backup(folder / "live.db", folder / "backup.db")
    return folder / "backup.db"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(backends, "WAIT_SECONDS", 0.3)


@pytest.fixture(scope="module")
def processes():
    """Three interpreters of their own, each with its own seed for hashes."""
    with ExitStack() as stack:
        context = multiprocessing.get_context("spawn")
        pools = [stack.enter_context(ProcessPoolExecutor(1, context)) for _ in range(3)]
        for loaded in [pool.submit(replica.load) for pool in pools]:
            loaded.result()
        yield pools
