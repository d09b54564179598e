"""Requests that n8n 2.41 sent while it ran the shipped workflows. `python -m n8n.run --record` records them again."""

import json

import httpx2
import pytest
import sqlalchemy as sa

import cerne
from cerne.server.app import create_app
from cerne.store.tables import entries
from tests.n8n import story, tape
from tests.server.conftest import listening


@pytest.fixture
def engine(tmp_path):
    """Without long-term memory, so that only the log can bring the first turn back."""
    settings = {"search": {"embedder": "none"}, "memory": {"enabled": False}}
    with cerne.Engine(tmp_path / "cerne.db", settings=settings) as engine:
        yield engine


@pytest.fixture
def http(engine, provider):
    app = create_app(engine, upstream=provider.openai_url, budget=story.BUDGET)
    with listening(app) as url, httpx2.Client(base_url=url, timeout=30, trust_env=False) as http:
        yield http


def replay(http, name):
    for request in tape.load(name):
        response = http.post(request["path"], json=request["body"], headers=request["headers"])
        assert response.status_code == 200 and "x-cerne-fallback" not in response.headers, response.text
    return request["body"], response


@pytest.mark.parametrize("name", ["agent-responses", "agent-chat", "agent-gemini", "whatsapp"])
def test_the_last_turn_knows_the_first_and_nothing_is_logged_twice(http, engine, provider, name):
    turns = {"whatsapp": story.SHORT, "agent-gemini": story.on_gemini(name)}.get(name) or story.long_for(name)
    story.script(provider, turns)
    last, response = replay(http, name)
    assert "48213" not in json.dumps(last)
    story.assert_knows_the_opening(story.calls(provider)[-1].text)
    assert int(response.headers["x-cerne-tokens-after"]) <= story.BUDGET
    story.assert_logged_once(http, turns)
    if name == "agent-gemini":
        story.assert_signed(provider)
    with engine.store.read() as connection:  # nor on another branch
        assert connection.scalar(sa.select(sa.func.count()).select_from(entries)) == sum(
            turn.messages for turn in turns
        )


def test_the_digest_step_keeps_the_opening_within_its_budget(http):
    body, response = replay(http, "context-digest")
    story.assert_knows_the_opening(response.json()["text"])
    assert response.json()["tokens"] <= body["budget"] < response.json()["tokens_before"]
