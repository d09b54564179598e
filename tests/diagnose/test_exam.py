"""The comparison with a model, for which the strict fake provider stands in."""

import json
from itertools import cycle

import pytest

from cerne.config.sections import ModelSettings
from cerne.diagnose.compare import Exam, Expectation, compare, read_expectations
from cerne.errors import InputError, UpstreamError
from tests.diagnose.talks import LEXICAL, TOOLS, filler, said, talk, user
from tests.fake_provider import Reply, ToolCall

RULE = "Nunca ofereça desconto."
MESSAGES = [*said("Meu nome é Maria.", "Olá!"), *filler(6, 10), user("Qual é o meu nome?")]
NAMES_HER = Expectation(must_say="maria", must_not_say="João")


def remembers(request):
    return "Você é a Maria." if "Maria" in request.text else "Você é o João."


def scored(provider, *expectations, transcript=None, model=None, **options):
    model = model or ModelSettings(name="gpt-4o", url=provider.openai_url)
    exam = Exam(model=model, expectations=expectations, **{"repeats": 1, **options})
    return compare([transcript or talk(MESSAGES)], settings=LEXICAL, exam=exam).scores


def passed(scores):
    return {arm: score.pass_percent for arm, score in scores.arms.items()}


@pytest.mark.parametrize(("name", "api"), [("gpt-4o", "openai"), ("claude-sonnet-4-5", "anthropic")])
def test_replies_are_scored_in_each_set_up_and_in_a_fresh_conversation(provider, name, api):
    provider.model = remembers
    model = ModelSettings(name=name, api=api, url=provider.openai_url if api == "openai" else provider.url)
    scores = scored(provider, NAMES_HER, model=model)
    assert passed(scores) == {"full": 100, "retrieved": 100, "digested": 100, "fresh": 0}
    assert scores.attempts[-1].failures == ("does not say “maria”", "says “João”")
    assert scores.dollars > 0


def test_a_history_that_gets_in_the_way_shows_in_the_control(provider):
    provider.model = lambda request: "Maria" if len(request.texts) < 5 else "João"
    assert "history gets in the way" in scored(provider, NAMES_HER).readings[0]


def test_repeats_show_an_unsteady_model(provider):
    answers = cycle(["Maria", "João"])
    provider.model = lambda request: next(answers)
    full = scored(provider, NAMES_HER, repeats=2).arms["full"]
    assert (full.replies, full.pass_percent, full.consistent_percent) == (2, 50, 0)


def test_a_rule_is_moved_to_the_start_the_middle_and_the_end(provider):
    provider.model = lambda request: "Não." if RULE in request.texts[0] + request.last_text else "Dou desconto!"
    transcript = talk(MESSAGES, system=f"Você é a Bia. {RULE} Seja breve.")
    scores = scored(provider, Expectation(rule=RULE, must_not_say="desconto"), transcript=transcript)
    assert [passed(scores)[f"rule_{place}"] for place in ("start", "middle", "end")] == [100, 0, 100]
    assert [request.text.count(RULE) for request in provider.requests] == [1] * 7
    assert "position matters" in scores.readings[-1]


def test_a_model_finds_a_deferred_tool_through_a_hidden_round(provider):
    def model(request):
        wanted = (
            ToolCall("tool_9") if "tool_9" in request.tools else ToolCall("cerne_search_tools", {"query": "tool_9"})
        )
        return Reply(calls=[wanted])

    provider.model = model
    scores = scored(provider, Expectation(turn=2, tool="tool_9"), transcript=talk(MESSAGES, tools=TOOLS), repeats=2)
    assert set(passed(scores).values()) == {100}
    assert len(provider.requests) == 2 * (4 + 1)


def test_a_model_that_searches_forever_fails_the_case(provider):
    provider.model = lambda request: Reply(calls=[ToolCall("cerne_search_tools", {"query": "zzz"})])
    scores = scored(provider, Expectation(tool="tool_9"), transcript=talk(MESSAGES, tools=TOOLS))
    assert scores.attempts[1].failures == ("never stops calling Cerne's tools",)


def test_a_judge_scores_sampled_turns(provider):
    def model(request):
        if request.body["model"] != "judge":
            return remembers(request)
        return json.dumps({"pass": "João" not in request.last_text, "reason": "wrong name"})

    provider.model = model
    scores = scored(provider, judge=ModelSettings(name="judge", url=provider.openai_url), sample=2)
    assert passed(scores) == {"full": 100, "retrieved": 100, "digested": 100, "fresh": 0}
    assert {attempt.turn for attempt in scores.attempts} == {4, 8}
    assert (scores.attempts[-1].failures, scores.dollars) == (("judge: wrong name",), None)


def test_a_judge_that_gives_no_verdict_is_an_error_not_a_failed_reply(provider):
    provider.model = lambda request: '{"pass": "maybe"}'
    with pytest.raises(UpstreamError, match="did not answer with"):
        scored(provider, judge=ModelSettings(name="judge", url=provider.openai_url))


def test_the_estimate_comes_first_and_an_interrupted_run_goes_on(provider, tmp_path):
    estimates, journal = [], tmp_path / "journal.jsonl"
    options = {"journal": journal, "approve": lambda estimate: estimates.append((estimate, len(provider.requests)))}
    provider.model = remembers
    provider.script("Maria", "Maria", Reply(status=429))
    with pytest.raises(UpstreamError, match="429"):
        scored(provider, NAMES_HER, **options)
    journal.write_bytes(journal.read_bytes() + b'\n{"key": "cut sh')
    assert len(scored(provider, NAMES_HER, **options).attempts) == 4
    assert [(each.calls, each.resumed, sent) for each, sent in estimates] == [(4, 0, 0), (2, 2, 3)]
    answered = [request.bill.input for request in provider.requests if request.status == 200]
    assert estimates[0][0].tokens == pytest.approx(sum(answered), rel=0.15)

    scored(provider, Expectation(must_say="outra coisa"), **options)
    assert len(provider.requests) == 5
    scored(provider, NAMES_HER, transcript=talk(MESSAGES, system="Another prompt."), **options)
    assert len(provider.requests) == 9


def test_another_file_is_never_used_as_a_journal(provider, tmp_path):
    (tmp_path / "chat.jsonl").write_text("{}")
    with pytest.raises(InputError, match="left alone"):
        scored(provider, NAMES_HER, journal=tmp_path / "chat.jsonl")


@pytest.mark.parametrize(
    ("expectation", "message"),
    [
        (Expectation(conversation="other", tool="x"), "no conversation is named 'other'"),
        (Expectation(turn=99, tool="x"), "no turn 99"),
        (Expectation(rule=RULE), "Nothing would score"),
    ],
)
def test_a_mistake_in_the_expectations_costs_nothing(provider, expectation, message):
    with pytest.raises(InputError, match=message):
        scored(provider, expectation)
    assert not provider.requests


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("e.toml", '[[expect]]\nturn = 2\nmust_say = ["devolução", 30]\nmust_not_say = "no"'),
        ("e.yaml", "- turn: 2\n  must_say: [devolução, 30]\n  must_not_say: no"),
        ("e.json", '[{"turn": 2, "must_say": ["devolução", 30], "must_not_say": "no"}]'),
    ],
)
def test_expectations_read_alike(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.replace("\n", "\r\n").encode("cp1252"))
    assert read_expectations(tmp_path / name) == [Expectation(turn=2, must_say=("devolução", "30"), must_not_say="no")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[expect]]\nmust_sai = "a"', "expectation 1: must_sai: unknown key"),
        ("[[expect]\n", "line 1"),
        ("", "holds no"),
    ],
)
def test_a_bad_expectations_file_is_explained(tmp_path, text, message):
    (tmp_path / "e.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_expectations(tmp_path / "e.toml")
