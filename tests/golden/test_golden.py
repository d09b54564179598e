import pytest

from tests.golden.pin import FOLDER, PINNED, played


@pytest.mark.parametrize("name", PINNED)
def test_the_request_is_the_pinned_one(name):
    """After a change that is meant to alter it: `python -m tests.golden.pin`."""
    assert played(name) == (FOLDER / f"{name}.txt").read_text("utf-8")
