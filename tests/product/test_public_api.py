"""What has been released stays. `python -m scripts.public_api` adds new names to the snapshot."""

import pytest

from scripts.public_api import SNAPSHOT, describe, promises


def test_nothing_in_the_snapshot_is_gone_or_changed():
    promised = set(SNAPSHOT.read_text("utf-8").splitlines())
    assert {"cerne.Engine.prepare(request)", "route POST /cerne/v1/prepare", "route GET /ui"} <= promised
    assert sorted(promised - promises()) == []


@pytest.mark.parametrize(
    ("later", "is_compatible"),
    [
        (lambda query, limit=3, *, user=None: 0, True),
        (lambda query, limit=3, offset=0, *, scope=None, user=None: 0, True),
        (lambda text, limit=3, *, user=None: 0, False),
        (lambda query, limit=5, *, user=None: 0, False),
        (lambda query, offset=0, limit=3, *, user=None: 0, False),
        (lambda query, *, limit=3, user=None: 0, False),
        (lambda query, limit=3, *, user=None, session: 0, False),
        (lambda query, limit=3: 0, False),
    ],
)
def test_only_additions_keep_a_signatures_promises(later, is_compatible):
    released = describe("search", lambda query, limit=3, *, user=None: 0)
    assert (set(released) <= set(describe("search", later))) == is_compatible
