from datetime import timedelta

import pytest

from cerne.diagnose.cost import price_of
from cerne.log.messages import Message, Usage
from cerne.log.report import Report
from cerne.server.ui.bill import Bill
from cerne.server.ui.turns import by_turn, prompts
from tests.ui.conftest import START

MODEL = "claude-sonnet-4-5"


def report(before, after, cached=0, *, seconds=0, model=MODEL, id="", **more):
    at, sizes = START + timedelta(seconds=seconds), ({"messages": before}, {"messages": after})
    return Report(id, "c", at, model, "chat", "chat", 10**5, 10**5, *sizes, cached, 0, None, None, [], **more)


def dollars(*usage):
    return pytest.approx(price_of(MODEL).dollars(Usage(*usage)))


def test_sending_everything_has_its_cache_too_until_that_expires():
    lines = Bill([report(9000, 2000), report(9500, 2500, 2000, seconds=60), report(9900, 900, seconds=999)], {}).lines
    assert lines[1].everything == (9500, 9000, dollars(9500, 0, 9000, 500))
    assert lines[1].cerne == (2500, 2000, dollars(2500, 0, 2000, 500))
    assert lines[2].everything == (9900, 0, dollars(9900, 0, 0, 9900))
    assert lines[2].cerne == (900, 0, dollars(900))  # too short to be cached


def test_a_miss_that_the_provider_reports_counts_on_both_sides():
    _, line = Bill([report(9000, 2000), report(9500, 2500, 2000, usage=Usage(2600, 10))], {}).lines
    assert (line.everything, line.cerne) == ((9500, 0, dollars(9500, 10)), (2500, 0, dollars(2500, 10)))
    assert line.reported == (2600, 0, dollars(2600, 10))


def test_hidden_rounds_are_on_cernes_side_only():
    bill = Bill([report(900, 300, usage=Usage(300, 7)), report(900, 500, hidden_round=1, usage=Usage(500, 90))], {})
    assert (bill.everything, bill.cerne) == ((900, 0, dollars(900, 90)), (800, 0, dollars(800, 97)))


def test_an_unknown_price_gives_tokens_instead_of_money():
    bill = Bill([report(2000, 2000, model="ours"), report(3000, 2500, 2000, model="ours")], {})
    assert (bill.in_dollars, bill.cerne.cost) == (False, 2000 + 500 + 200)


@pytest.mark.parametrize("pause", [0, 5])
def test_each_call_is_shown_with_the_message_that_it_brought(pause):
    roles, calls = ("user", "assistant", "user", "assistant", "tool", "tool"), (0, 0, 1, 1, 2, 2)
    said = by_turn([(START + timedelta(seconds=pause * n), Message(r)) for r, n in zip(roles, calls, strict=True)])
    reports = [report(1, 1, seconds=pause * n, id=str(n)) for n in range(3)] + [report(1, 1, seconds=60, id="retry")]
    found = {id: (each.position, each.turn) for id, each in prompts(said, reports).items()}
    assert found == {"0": (0, 1), "1": (2, 2), "2": (5, 2)}
