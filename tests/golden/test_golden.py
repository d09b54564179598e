import json

import pytest

from tests.golden.conversations import CONVERSATIONS, DIALECTS, PINNED, played


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("name", CONVERSATIONS)
def test_requests_and_reports_are_the_pinned_ones(name, dialect):
    """After a change that is meant to alter them: `python -m tests.golden.conversations`."""
    assert played(name, dialect) == json.loads(PINNED.read_text())[f"{name} {dialect}"]
