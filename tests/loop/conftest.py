import pytest

from tests.loop.speakers import MODELS, new_engine


@pytest.fixture(params=MODELS)
def dialect(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


@pytest.fixture
def engine(tmp_path):
    with new_engine(tmp_path) as engine:
        yield engine
