"""An update follows the request that was just sent only where the cache is warm, and that is cheaper and safe."""

import anthropic
import openai
import pytest

from cerne.case import prefix
from cerne.case.prompt import INSTRUCTIONS
from tests.case.conftest import update
from tests.fake_provider import ToolCall
from tests.loop.speakers import MODELS, Speaker

MATTER = {"kind": "matter", "text": "Compares the plans", "turns": [1]}


def advice(number):
    return f"Plan {number} suits you. " + " ".join(f"Clause {number}.{n} covers one more room." for n in range(45))


@pytest.fixture
def engine(open_engine):
    return open_engine(model=None, context={"history_target": 20_000})


def talk(engine, provider, dialect="responses", case=True, answer=advice, **options):
    """Returns the last request of the conversation."""
    if dialect == "anthropic":
        client = anthropic.Anthropic(base_url=provider.url, api_key="k")
    else:
        client = openai.OpenAI(base_url=provider.openai_url, api_key="k")
    speaker = Speaker(dialect, engine.wrap(client, user="ana", session="s", case=case))
    for number in range(6):
        provider.script(answer(number))
        speaker.say(f"And plan {number}, for the attic?", **options)
    return provider.requests[-1]


def is_alone(request):
    return INSTRUCTIONS in request.text and prefix.ASIDE not in request.text


@pytest.mark.parametrize("dialect", MODELS)
def test_long_turns_are_read_from_the_cache(engine, provider, dialect):
    last = talk(engine, provider, dialect)
    provider.script(update(MATTER))
    engine.flush()
    (asked,) = provider.requests[6:]
    assert prefix.ASIDE in asked.last_text and asked.bill.cache_read > 0.9 * last.bill.input
    assert "Clause 2.20" not in asked.last_text and "Clause 5.20" in asked.last_text  # the last reply was never sent
    assert "Compares the plans" in engine.cases.get(user="ana").text
    assert engine.cases.spent()[0].usage.cache_read == asked.bill.cache_read


@pytest.mark.parametrize(
    "options",
    [{"case": "small"}, {"answer": "Plan {}.".format}, {"extra_body": {"text": {"format": {"type": "text"}}}}],
    ids=["another model", "short turns", "an unknown option"],
)
def test_otherwise_it_is_asked_alone(engine, provider, options):
    talk(engine, provider, **options)
    engine.flush()
    assert [is_alone(request) for request in provider.requests[6:]] == [True]


def test_a_cold_cache_is_not_counted_on(engine, provider, monkeypatch):
    talk(engine, provider)
    monkeypatch.setattr(prefix, "MARGIN_SECONDS", 3600)
    engine.flush()
    assert is_alone(provider.requests[-1])


def test_erased_words_are_not_sent_again(engine, provider):
    talk(engine, provider)
    engine.memory.forget_text("attic", user="ana")
    engine.flush()
    assert is_alone(provider.requests[-1]) and "attic" not in provider.requests[-1].text


def test_a_model_that_goes_on_with_the_conversation_is_asked_alone_from_then_on(engine, provider):
    talk(engine, provider)
    provider.script(ToolCall("get_order", {"id": 7}), update(MATTER))
    engine.flush()
    assert [is_alone(request) for request in provider.requests[6:]] == [False, True]
    assert "Compares the plans" in engine.cases.get(user="ana").text
    talk(engine, provider, answer=lambda number: advice(number + 6))
    engine.flush()
    assert is_alone(provider.requests[-1])


@pytest.mark.parametrize(
    "extra", [{"tools": [{"type": "mcp"}]}, {"tool_choice": "required"}, {"previous_response_id": "resp_1"}]
)
def test_a_request_that_could_act_or_be_continued_is_never_followed(extra):
    body = {"model": "gpt-5", "input": "Hi"}
    assert prefix.can_follow(body, "responses") and not prefix.can_follow(body | extra, "responses")
