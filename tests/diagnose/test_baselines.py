"""Cerne beside a window and a summary, and what each keeps of the requests and the plan."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from cerne.diagnose.compare import compare
from cerne.errors import InputError
from cerne.log.messages import Usage
from tests.diagnose.talks import LEXICAL, agent, body, filler, prose, said, shopping, talk, used, user
from tests.fake_provider import FakeProvider

STEPS = [{"step": "Ler a configuração do serviço", "status": "pending"}, {"step": "Trocar o tempo limite"}]


def long_task():
    reads = [each for n in range(8) for each in used("read_file", prose(150, n), path=f"src/{n}.py")]
    plan = used("update_plan", "ok", plan=STEPS)
    return [user("Aumente o tempo limite do serviço de cobrança."), *plan, *reads, agent("Feito.")]


def test_a_window_is_billed_as_a_provider_would_bill_it():
    transcript, fake = talk(shopping(12), system=prose(500)), FakeProvider()
    for call in transcript.calls():
        system, *history = call.request["messages"]
        kept = history[-8:] if history[-7:][0]["role"] == "tool" else history[-7:]
        fake.respond("chat", {**call.request, "messages": [system, *kept]})
    (window,) = compare([transcript], settings=LEXICAL, window=7).baselines.values()
    assert window.tokens == pytest.approx(sum(request.bill.input for request in fake.requests), rel=0.03)


def test_a_window_loses_the_request_and_the_plan_that_cerne_keeps():
    comparison = compare([talk(long_task())], settings=LEXICAL, budget=2500, window=4)
    window, cerne = comparison.baselines["Last 4 messages"], comparison.outcomes[2]
    assert (window.requests_in_view_percent, window.plan_in_view_percent) == (20, 22.2)
    assert (cerne.requests_in_view_percent, cerne.plan_in_view_percent) == (100, 100)
    assert "the plan on 100% of calls (against 22.2%)" in comparison.against_baselines[0]


def test_a_summary_is_paid_for_and_what_it_keeps_is_only_a_floor():
    comparison = compare([talk(long_task())], settings=LEXICAL, summarise_at=1500)
    ((run,),) = comparison.baseline_runs.values()
    assert run.summaries >= 2 and run.peak <= 1550 < comparison.outcomes[0].peak
    assert run.usage.input > sum(call.tokens for call in run.calls)
    assert "≥ " in comparison.to_html() and "in view" not in comparison.against_baselines[0]
    assert any("costed but not written" in notice for notice in comparison.notices)


def test_baselines_that_never_cut_equal_full_context():
    comparison = compare([talk(filler(3))], settings=LEXICAL, window=99, summarise_at=9999)
    assert [each.tokens_percent for each in comparison.baselines.values()] == [100, 100]
    with pytest.raises(InputError, match="at least 1"):
        compare([talk(filler(3))], settings=LEXICAL, window=0)


def test_lost_requests_are_in_the_verdict_and_fail_the_threshold(cerne):
    asks = [each for n in range(16) for each in said(prose(60, n), "Certo.")]
    Path("chat.json").write_text(json.dumps(body([*asks, *said("E o AB-1001?", "O AB-1001 saiu.")])))
    code, out, errors = cerne(
        "compare", "chat.json", "--budget", "900", "--window", "6", "--min-in-view", "95", "--json"
    )
    shown = json.loads(out)
    digested = shown["setups"]["digested"]
    assert digested["in_view_percent"] == 100 > 90 > digested["requests_in_view_percent"]
    assert f"{digested['requests_in_view_percent']:g}% of the user's requests" in shown["verdict"]
    assert (code, "below --min-in-view" in errors, list(shown["baselines"])) == (1, True, ["window"])


@pytest.mark.parametrize(("budget", "fits"), [(5500, True), (2000, False)])
def test_a_prompt_that_was_not_recorded_counts_against_the_budget(budget, fits):
    recorded = talk(shopping(14))
    transcript = replace(recorded, is_complete=False, usages=[None, Usage(3000), *recorded.usages[2:]])
    comparison = compare([transcript], settings=LEXICAL, budget=budget)
    for run, outcome in zip(comparison.runs, comparison.outcomes, strict=True):
        assert outcome.over_budget == sum(call.tokens > budget for call in run.calls)
    assert comparison.outcomes[0].over_budget and (comparison.outcomes[2].peak <= budget) == fits
    assert any("were not recorded" in notice for notice in comparison.notices)
