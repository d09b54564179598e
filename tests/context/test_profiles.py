"""Windows and input limits: from the table, from the settings, or guessed."""

import pytest

import cerne

LONG = "word other thing " * 45_000


def prepare(model, text="Hi.", profiles=None, **options):
    request = {"model": model, "max_tokens": 32_000, "messages": [{"role": "user", "content": text}]}
    with cerne.Engine(":memory:", settings={"search": {"embedder": "none"}, "profiles": profiles or {}}) as engine:
        return engine.prepare(request, **options)


@pytest.mark.parametrize(
    ("model", "budget"),
    [
        ("deepseek-v4-pro", 968_000),
        ("gpt-5.2", 272_000),
        ("openai/GPT-5.2-2031-01-01", 272_000),
        ("anthropic/claude-haiku-4.5", 168_000),
        ("gpt-9-unheard-of", 922_000),
    ],
)
def test_the_budget_respects_both_the_window_and_the_input_limit(model, budget):
    assert prepare(model).report.budget == budget


def test_the_settings_win_over_the_table():
    assert prepare("gpt-5.2", profiles={"gpt-*": {"window": 500_000}}).report.budget == 468_000
    assert prepare("gpt-5.2", profiles={"gpt-*": {"input_limit": 9000}}).report.budget == 9000


def test_only_a_guessed_window_never_raises():
    turn = prepare("my-own-model", LONG)
    assert turn.report.over_budget
    assert turn.request["messages"][0]["content"] == LONG
    for model, options in [("gpt-4o", {}), ("mine", {"budget": 5000}), ("mine", {"profiles": {"*": {"window": 9000}}})]:
        with pytest.raises(cerne.BudgetError):
            prepare(model, LONG, **options)


def inputs_of(model, dialect="chat", **fields):
    request = {"model": model, "max_tokens": 100, "messages": [{"role": "user", "content": "Hi."}], **fields}
    with cerne.Engine(":memory:", settings={"search": {"embedder": "none"}}) as engine:
        return engine.prepare(request, dialect=dialect, coding_client=True)._inputs


@pytest.mark.parametrize(
    ("model", "fields", "write", "seconds"),
    [
        ("gpt-5.5", {}, 1, 1800),
        ("gpt-5.5", {"prompt_cache_retention": "24h"}, 1, 86_400),
        ("gpt-6.1-sol", {"prompt_cache_options": {"ttl": "12h"}}, 2.5, 43_200),
        ("claude-opus-5", {"cache_control": {"type": "ephemeral", "ttl": "1h"}}, 2, 3600),
        ("claude-opus-5", {"cache_control": {"type": "ephemeral", "ttl": ["soon"]}}, 1.25, 300),
    ],
)
def test_a_request_can_buy_a_longer_cache(model, fields, write, seconds):
    caching = inputs_of(model, **fields).caching
    assert (caching.write, caching.seconds) == (write, seconds)


def test_an_agents_target_follows_the_prices_and_stays_out_of_the_dear_tier():
    hour = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    assert inputs_of("gpt-4.1").target < inputs_of("gpt-5.6").target < inputs_of("gpt-6.1-sol").target < 100_000
    dear, flat = (inputs_of(model, "anthropic", **hour) for model in ("claude-haiku-5-5", "claude-opus-5"))
    assert dear.target * dear.ratio <= 100_000 < flat.target * flat.ratio
