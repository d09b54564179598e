"""The list of questions that found no knowledge."""

from datetime import UTC, datetime, timedelta

import pytest

from cerne import Engine


@pytest.fixture
def engine(location):
    with Engine(location, settings={"search": {"embedder": "none"}}) as engine:
        engine.knowledge.add("Há estacionamento conveniado ao lado.", id="parking")
        yield engine


def say(engine, text, user):
    engine.prepare({"model": "gpt-5.6", "messages": [{"role": "user", "content": text}]}, user=user, session=text)


def listed(engine):
    return [(each.text, each.count) for each in engine.log.unanswered()]


def test_it_counts_what_still_finds_nothing(engine):
    for user, text in enumerate(["aceita pix", "Aceita Pix?", "tem garagem?", "tem estacionamento?", "obrigada"]):
        say(engine, text, f"u{user}")
        say(engine, text, f"u{user}")  # a retry
    assert listed(engine) == [("Aceita Pix?", 2), ("tem garagem?", 1)]
    assert listed(engine.for_tenant("other")) == []
    engine.knowledge.add_phrasing("parking", "tem garagem?")
    assert listed(engine) == [("Aceita Pix?", 2)]
    assert engine.log.dismiss_unanswered("aceita PIX") == 2
    assert listed(engine) == []


def test_it_is_erased_and_expires_with_the_log(engine):
    say(engine, "vocês tratam bruxismo?", "ana")
    say(engine, "fazem implante?", "rui")
    say(engine, "aceitam cheque?", "eva")
    engine.forget(user="ana")
    engine.memory.forget_text("fazem implante?", user="rui")
    assert listed(engine) == [("aceitam cheque?", 1)]
    engine.log.expire(datetime.now(UTC) + timedelta(days=4000))
    assert listed(engine) == []
