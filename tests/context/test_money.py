"""The promise about money, against the provider's own bill."""

import random
from dataclasses import replace
from itertools import accumulate

import pytest

from benchmarks.money import DAY, HOUR, MINUTE, Chat, play
from cerne.case.schedule import LARGE_TOKENS
from tests.context.client import Client, filler
from tests.fake_provider import FakeProvider, cost_of

PROVIDERS = [
    {"model": "gpt-5.6"},
    {"model": "gpt-6.1-sol", "options": {"prompt_cache_options": {"ttl": "12h"}}},
    {"model": "gpt-5.6", "options": {"prompt_cache_options": {"mode": "explicit"}}},
    {"model": "gpt-5.4-mini"},
    {"model": "gpt-4o"},
    {"model": "gemini-3.5-flash"},
    {"model": "anthropic/claude-sonnet-4.5"},
    {"model": "anthropic/claude-sonnet-4.5", "marks": "last"},
    {"model": "claude-sonnet-4-6"},
    {"model": "claude-haiku-4-5"},
    {"model": "claude-sonnet-4-6", "marks": "system"},
    {"model": "claude-sonnet-4-6", "marks": "last"},
    {"model": "claude-opus-5", "marks": "automatic"},
    {"model": "claude-sonnet-4-6", "marks": "last", "ttl": "1h"},
]
GAPS = [(40,), (6 * MINUTE,), (40, 40, 6 * MINUTE), (40, 15 * MINUTE, 90 * MINUTE), (40, 40, 3 * HOUR), (3 * HOUR,)]


def chat_of(seed):
    pick = random.Random(seed)
    chat = Chat(
        **PROVIDERS[seed % len(PROVIDERS)],
        turns=pick.choice([8, 14, 20]),
        system=pick.choice([20, 300, 2700]),
        asked=pick.choice([12, 12, 100, 2000]),
        answered=pick.choice([12, 60, 400, 1400]),
        looked_up=pick.choice([0, 60, 600, 9000]),
        gaps=pick.choice(GAPS),
        seed=seed,
    )
    # Past that size, a user's dialogue is read for the sake of other conversations, which the promise leaves apart.
    is_short = chat.turns * (chat.asked + chat.answered + chat.looked_up / 3 + 100) < LARGE_TOKENS
    return chat if is_short else replace(chat, user=None)


def worst_share(bills):
    return max((calls + updates) / own for own, calls, updates in zip(*vars(bills).values(), strict=True))


@pytest.mark.parametrize("seed", range(len(PROVIDERS)))
def test_wherever_a_chat_ends_it_has_cost_at_most_five_percent_more(provider, seed):
    assert worst_share(play(chat_of(seed), provider)) <= 1.05


def test_a_client_that_sets_no_marks_gets_them_once_the_account_can_pay(provider):
    bills = play(Chat("claude-sonnet-4-6", turns=20), provider)
    assert worst_share(bills) <= 1.05 and bills.calls[-1] < 0.6 * bills.own[-1]


def test_no_cache_is_written_that_would_expire_unread(provider):
    play(Chat("claude-sonnet-4-6", turns=12, gaps=(6 * MINUTE,)), provider)
    assert not any(request.bill.cache_write for request in provider.requests)


def test_a_users_long_dialogue_is_read_whatever_it_costs_and_the_calls_keep_the_promise(provider):
    bills = play(Chat(turns=14, answered=1000), provider)
    assert bills.updates[-1] and bills.calls[-1] <= 1.05 * bills.own[-1]


def test_a_thread_of_months_gets_its_updates_and_they_repay_themselves(provider):
    bills = play(Chat(turns=40, answered=300, gaps=(40, 5 * DAY), user=None), provider)
    assert bills.updates[-1] and bills.calls[-1] + bills.updates[-1] < 0.9 * bills.own[-1]


def test_a_first_chat_is_not_given_a_search_that_could_find_nothing(provider):
    play(Chat(turns=3, system=2700, looked_up=60), provider)
    assert {name for request in provider.requests for name in request.tools} == {"get_order"}


def test_a_long_run_is_digested_with_no_budget_once_the_account_can_pay(engine):
    client, alone = Client(engine, model="gpt-5.6", tools=["read_file"], coding_client=True), FakeProvider()
    client.say(
        "Review every module.", "Done.", [[("read_file", {"path": f"m{n}.py"}, filler(n, 520))] for n in range(100)]
    )
    for turn in client.turns:
        alone.respond("chat", turn._inputs.request.body)
    own, paid = (list(accumulate(map(cost_of, side.requests))) for side in (alone, client.provider))
    assert paid[-1] < 0.9 * own[-1] and all(ours <= 1.05 * theirs for ours, theirs in zip(paid, own, strict=True))


def test_however_small_a_chat_is_the_model_is_told_that_days_have_passed(provider):
    play(Chat(turns=2, system=20, asked=12, answered=12, gaps=(3 * DAY,)), provider)
    assert "<cerne-note>" in provider.requests[-1].last_text
