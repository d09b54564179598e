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
