from contextlib import ExitStack

import httpx2
import pytest

import cerne
from cerne.server.app import create_app
from tests.server.conftest import listening


@pytest.fixture
def start(tmp_path):
    """Starts a server, and returns a client for its API. By default, the servers of a test share one store."""
    with ExitStack() as stack:

        def start(store=None, **settings):
            settings = {"search": {"embedder": "none"}, **settings}
            engine = stack.enter_context(cerne.Engine(store or tmp_path / "cerne.db", settings=settings))
            url = stack.enter_context(listening(create_app(engine)))
            client = stack.enter_context(httpx2.Client(base_url=f"{url}/cerne/v1", timeout=30, trust_env=False))
            client.engine, client.origin = engine, url
            return client

        yield start


@pytest.fixture
def api(start):
    return start()
