"""How the two sides of a call are counted."""

from datetime import timedelta
from functools import partial

import pytest
import sqlalchemy as sa

from cerne.diagnose.cost import Bill, price_of
from cerne.doors.ui.period import Period
from cerne.log.calls import CallStore
from cerne.log.entries import Conversation, ConversationOwner
from cerne.log.messages import Usage
from cerne.log.report import Basis, Report, StoredCall
from cerne.plan.profiles import profile_of
from cerne.store.tables import calls
from tests.ui.conftest import START, converse

MODEL = "claude-sonnet-4-5"


@pytest.fixture
def post(site):
    """Stores calls of these sizes in one conversation, and gives its bill."""
    store, (opening,) = site.engine.store, converse(site.engine, "Oi")
    conversation = Conversation(opening.conversation, ConversationOwner("default"), 1)
    fixed = CallStore(store, profile_of).fixed(conversation, site.engine.log.calls(conversation.id)[0][0].basis.fixed)

    def post(*reports):
        with store.write() as connection:
            connection.execute(sa.delete(calls))
            for number, make in enumerate(reports):
                call = StoredCall(make(str(number), conversation.id), Basis(0, "", fixed.id, 1))
                CallStore(store, profile_of).save_call(connection, conversation, call, fixed)
        return Bill(site.engine.log.calls(conversation.id), {})

    return post


def report(before, after, cached=0, *, seconds=0, model=MODEL, **more):
    at, sizes = START + timedelta(seconds=seconds), ({"messages": before}, {"messages": after})
    return lambda *ids: Report(*ids, at, model, "chat", "chat", 10**5, 10**5, *sizes, cached, 0, None, None, [], **more)


def dollars(*usage, model=MODEL):
    return pytest.approx(price_of(model).dollars(Usage(*usage)))


def test_sending_everything_has_its_cache_too_until_that_expires(post):
    lines = post(report(9000, 2000), report(9500, 2500, 2000, seconds=60), report(9900, 900, seconds=999)).lines
    assert lines[1].everything[:3] == (9500, 9000, dollars(9500, 0, 9000, 500))
    assert lines[1].cerne[:3] == (2500, 2000, dollars(2500, 0, 2000, 500))
    assert lines[2].everything[:3] == (9900, 0, dollars(9900, 0, 0, 9900))
    assert lines[2].cerne[:3] == (900, 0, dollars(900))  # too short to be cached


def test_a_miss_that_the_provider_reports_counts_on_both_sides(post):
    _, line = post(report(9000, 2000), report(9500, 2500, 2000, usage=Usage(2600, 10))).lines
    assert (line.everything[:3], line.cerne[:3]) == ((9600, 0, dollars(9600, 10)), (2600, 0, dollars(2600, 10)))
    assert line.reported[:3] == (2600, 0, dollars(2600, 10))


def test_hidden_rounds_are_on_cernes_side_only(post):
    bill = post(report(900, 300, usage=Usage(300, 7)), report(900, 500, hidden_round=1, usage=Usage(500, 90)))
    assert (bill.everything[:3], bill.cerne[:3]) == ((900, 0, dollars(900, 90)), (800, 0, dollars(800, 97)))


def test_an_unknown_price_gives_tokens_instead_of_money(post):
    bill = post(report(2000, 2000, model="ours"), report(3000, 2500, 2000, model="ours"))
    assert (bill.in_dollars, bill.cerne.cost) == (False, 2000 + 500 + 200)


def test_a_periods_sums_keep_each_calls_own_rate_and_shadow_saves_nothing(site, post):
    step = price_of(MODEL).input[1][0]
    sized = partial(report, after=step - 9, usage=Usage(step - 9, 50))
    bill = post(sized(step), sized(step + 1, seconds=999), sized(2 * step, seconds=1999, shadow=True))
    totals = Period(site.engine, START.date(), START.date()).totals
    savings = [line.everything.cost - line.cerne.cost for line in bill.lines]
    assert (totals.everything, totals.reported) == (pytest.approx(bill.everything), pytest.approx(bill.reported))
    assert (totals.saved, totals.saved_in_shadow) == pytest.approx((sum(savings[:2]), savings[2]))


def test_a_write_that_lasts_an_hour_costs_twice_the_input_on_every_page(site):
    usage = {"input_tokens": 0, "cache_creation_input_tokens": 4000, "output_tokens": 0}
    for ttl in ("5m", "1h"):
        body = {"model": MODEL, "max_tokens": 9, "messages": [{"role": "user", "content": "Oi"}]}
        body["cache_control"] = {"type": "ephemeral", "ttl": ttl}
        turn = site.engine.prepare(body, session=ttl, now=START, dialect="anthropic")
        turn.record({"role": "assistant", "content": [{"type": "text", "text": "Olá"}], "usage": usage})
    period = Period(site.engine, START.date() - timedelta(days=1), START.date() + timedelta(days=1))
    assert Bill(site.engine.log.calls(turn.report.conversation), {}).reported.cost == dollars(8000)
    assert [tally.reported.cost for _, tally in period.each_call()] == [dollars(5000), dollars(8000)]
    assert period.totals.reported.cost == dollars(13_000)
