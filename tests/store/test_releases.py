"""Stores that past releases wrote open whole, on both databases."""

import gzip
import json
from datetime import timedelta

import pytest
import sqlalchemy as sa

import cerne
from cerne.store import check, restore
from cerne.store.tables.knowledge import chunks
from tests.store import make_fixture as made
from tests.store.chats import START, Chat, logged, rows_of

RELEASES = sorted(path.stem for path in made.FIXTURES.glob("*.json"))


def test_this_release_has_its_store():
    assert cerne.__version__ in RELEASES, "run: python -m tests.store.make_fixture"


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_store_opens_whole(release, location, tmp_path, provider):
    conversation = json.loads((made.FIXTURES / f"{release}.json").read_bytes())
    file = tmp_path / ("old.db" if "://" in location else "cerne.db")
    file.write_bytes(gzip.decompress((made.FIXTURES / f"{release}.db.gz").read_bytes()))
    if "://" in location:
        restore(file, location)
    settings = made.settings_for(provider)
    settings["context"] |= {"digest": False}  # so that no later tuning gives a reason for a new epoch
    with cerne.Engine(location, settings=settings) as engine:
        epoch = the_log_and_reports_are_there(engine, conversation)
        the_knowledge_is_there(engine)
        the_next_call_continues_the_epoch(engine, conversation, epoch)
        the_memory_and_its_queue_are_there(engine)
        what_was_erased_stays_erased(engine, location)
    assert check(location) == []


def the_log_and_reports_are_there(engine, conversation):
    assert logged(engine) == [message["content"] for message in conversation["history"]]
    reports = engine.log.reports(engine.log.conversations(user="maria")[0].id)
    assert [report.hidden_round for report in reports] == [0] * (len(conversation["history"]) // 2 - 1) + [1, 0]
    assert all(report.usage.input and report.items for report in reports)
    digested = next(item for item in reports[-1].items if item.fate == "digested" and item.handle)
    assert made.OPENING[0] in engine.expand(digested.handle, user="maria", session="wa-1")
    return reports[-1].epoch


def the_knowledge_is_there(engine):
    assert [document.text for document in engine.knowledge.history("devolucoes")] == list(made.POLICIES.values())
    for day, text in made.POLICIES.items():
        assert [hit.text for hit in engine.knowledge.search("prazo para devoluções", as_of=day)] == [text]
    with engine.store.read() as connection:
        assert {len(vector) for vector in connection.scalars(sa.select(chunks.c.vector))} == {4 * 32}


def the_next_call_continues_the_epoch(engine, conversation, epoch):
    chat = Chat()
    chat.history = conversation["history"]
    now = START + timedelta(seconds=len(chat.history))
    turn = engine.prepare(chat.request("Obrigada."), user="maria", session="wa-1", now=now, serve_tools=True)
    assert (turn.report.epoch, turn.report.epoch_reason) == (epoch, None)
    assert turn.request["messages"][: len(conversation["sent"])] == conversation["sent"]
    assert epoch > 0 and any(message["role"] == "tool" for message in conversation["sent"])


def the_memory_and_its_queue_are_there(engine):
    cities = [(fact.value, fact.status == "current") for fact in engine.memory.history(user="maria", attribute="city")]
    assert cities == [("Curitiba", False), ("Recife", True)]
    assert "Nunca me ligue." in [fact.quote for fact in engine.memory.facts(user="maria")]
    recall = engine.memory.recall("código do cupom", user="maria")
    assert "VERAO-4471" in recall.text and not recall.notices
    assert engine.memory.facts(user="ana") == []
    engine.flush()
    assert [fact.value for fact in engine.memory.facts(user="ana")] == ["Ana"]


def what_was_erased_stays_erased(engine, location):
    chat = Chat()
    chat.keep(made.ERASED)
    chat.say(engine, "Bom dia.", user="joaquim")
    assert "cofre" not in repr(rows_of(location))
