import pytest

import cerne
from tests.loop import conftest as loop
from tests.server import conftest as server

dialect, stream, serve, proxy = loop.dialect, loop.stream, server.serve, server.proxy


@pytest.fixture
def engine():
    with cerne.Engine(":memory:", settings={"search": {"embedder": "none"}, "memory": {"worker": False}}) as engine:
        yield engine
