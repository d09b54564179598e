import pytest

from tests.loop.speakers import new_engine


@pytest.fixture
def engine(tmp_path):
    """It defers every tool but `get_order`, and knows one policy."""
    with new_engine(tmp_path) as engine:
        engine.knowledge.add("The returns period is 30 days from delivery.", id="returns")
        yield engine
