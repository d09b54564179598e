"""Floors under what reaches the model, on a small model-labelled set."""

import tomllib
from datetime import UTC, datetime, timedelta
from itertools import cycle
from pathlib import Path
from statistics import fmean

import pytest

import cerne
from cerne.search.relevance import WEIGHTS
from tests.context.client import calling, filler, result

CASES = tomllib.loads(Path(__file__).with_name("cases.toml").read_text(encoding="utf-8"))
KNOWLEDGE, TOOLS, THREAD = CASES["knowledge"], CASES["tools"], CASES["thread"]
FIRST_VISIT = datetime(2026, 3, 2, 14, tzinfo=UTC)


def messages(visit):
    return [{"role": role, "content": text} for role, text in zip(cycle(("user", "assistant")), visit)]


@pytest.fixture(scope="module")
def engine():
    with cerne.Engine(":memory:") as engine:
        if not engine._embeddings.warm():
            pytest.skip(engine._embeddings.notice)
        for id, (text, *_) in KNOWLEDGE["documents"].items():
            engine.knowledge.add(text, id=id)
        engine.tools.add([{"name": name, "description": text} for name, text in TOOLS["descriptions"].items()])
        for week, visit in enumerate(THREAD["visits"]):
            engine.memory.add(messages(visit), user="bia", session="s", at=FIRST_VISIT + timedelta(weeks=week))
        engine.memory.flush()
        yield engine


def knowledge_found(engine):
    asked = [(text, id) for id, (_, *questions) in KNOWLEDGE["documents"].items() for text in questions]
    return fmean([hit.id for hit in engine.knowledge.search(text, limit=1)] == [id] for text, id in asked)


def knowledge_silent(engine):
    return fmean(not engine.knowledge.search(text) for text in KNOWLEDGE["off_topic"])


def tools_found(engine):
    return fmean(engine.tools.search(text, limit=1)[0].name == name for text, name in TOOLS["wanted"].items())


def recalled(engine, text):
    return engine.memory.recall(text, user="bia", budget=150, now=FIRST_VISIT + timedelta(weeks=10)).text


def recall_found(engine):
    return fmean(value in recalled(engine, text) for text, value in THREAD["wanted"].items())


def recall_silent(engine):
    return fmean(not recalled(engine, text) for text in THREAD["off_topic"])


def with_long_asides():
    for number, visit in enumerate(THREAD["visits"]):
        yield from messages([*visit, f"E o que diz o manual no capítulo {number}?"])
        yield calling(f"m{number}", "read_manual", chapter=number)
        yield result(f"m{number}", filler(number, 300))
        yield {"role": "assistant", "content": filler(number + 9, 200)}


def test_a_tight_digest_keeps_all_that_the_customer_said_and_a_roomy_one_the_answers_too():
    with cerne.Engine(":memory:", settings={"search": {"embedder": "none"}}) as engine:
        tight, roomy = (engine.digest(list(with_long_asides()), budget=budget) for budget in (650, 2400))
    assert all(said in tight.text for visit in THREAD["visits"] for said in visit[::2])
    assert all(value in roomy.text for value in THREAD["wanted"].values()) and roomy.tokens < roomy.tokens_before / 2


# Each is a case under today's figure, since the embedder's arithmetic differs a little between processors.
FLOORS = {knowledge_found: 0.8, knowledge_silent: 0.66, tools_found: 0.72, recall_found: 0.66, recall_silent: 0.75}


@pytest.mark.parametrize("figure", FLOORS)
def test_the_floor_holds(engine, figure):
    assert figure(engine) >= FLOORS[figure]


@pytest.mark.parametrize(
    ("figure", "lost"),
    [
        (knowledge_found, {"knowledge": "meaning"}),
        (knowledge_found, {"knowledge": "words best_words phrases"}),
        (knowledge_silent, {"knowledge.chance": "query_length"}),
        (tools_found, {"tools.order": "name closest_word like_the_best"}),
        (recall_found, {"memory": "meaning"}),
        (recall_found, {"memory.order": "speaker period event", "memory.around": "question nearby sitting"}),
    ],
)
def test_the_floor_notices_lost_weights(engine, monkeypatch, figure, lost):
    for row, signals in lost.items():
        monkeypatch.setitem(WEIGHTS, row, WEIGHTS[row] | dict.fromkeys(signals.split(), 0))
    assert figure(engine) < FLOORS[figure]
