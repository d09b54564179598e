import pytest

import cerne

LEXICAL = {"search": {"embedder": "none"}}


@pytest.fixture
def open_engine(tmp_path):
    """Opens engines on one store, as a restart or another replica would."""
    engines = []

    def open_engine(store=None, **settings):
        engines.append(cerne.Engine(store or tmp_path / "cerne.db", settings=LEXICAL | settings))
        return engines[-1]

    yield open_engine
    for engine in engines:
        engine.close()


@pytest.fixture
def engine(open_engine):
    return open_engine()


@pytest.fixture(params=["chat", "responses", "anthropic", "gemini"])
def dialect(request):
    return request.param
