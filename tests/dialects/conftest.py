import pytest

import cerne


@pytest.fixture
def engine():
    with cerne.Engine(":memory:", settings={"search": {"embedder": "none"}}) as engine:
        yield engine
