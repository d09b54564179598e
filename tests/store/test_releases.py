"""Stores and exports that past releases wrote open whole, on both databases."""

import json
from datetime import timedelta

import pytest
import sqlalchemy as sa

import cerne
from cerne.store import check, restore
from cerne.store.migrate import revisions
from cerne.store.tables import chunks, entries
from tests.store import make_fixture as made
from tests.store import released
from tests.store.chats import START, Chat, logged, rows_of
from tests.store.released import FORMATS, recorded


@pytest.fixture
def open_engine(provider):
    settings = made.settings_for(provider)
    settings["context"] |= {"digest": False}  # so that no later tuning gives a reason for a new epoch
    return lambda location: cerne.Engine(location, settings=settings)


def like(old, new):
    """`new`, without the fields that were added since."""
    if isinstance(old, dict):
        return {name: like(value, new[name]) for name, value in old.items()}
    if isinstance(old, list) and len(old) == len(new):
        return [like(*pair) for pair in zip(old, new, strict=True)]
    return new


def among(old, new):
    """Those of `new` that have the id of an old one. Facts and entries now show in each other's lists."""
    ids = {each["id"] for each in old}
    return like(old, [each for each in new if each["id"] in ids])


def test_this_release_has_its_store():
    assert revisions()[-1] in FORMATS, "run: python -m tests.store.make_fixture"


@pytest.mark.parametrize("format", FORMATS)
def test_a_released_store_opens_whole(format, location, tmp_path, open_engine):
    conversation = json.loads((made.FIXTURES / f"{format}.json").read_bytes())
    released.put(format, location, tmp_path)
    with open_engine(location) as engine:
        the_api_returns_what_it_did(engine, recorded(format, "returned"))
        epoch = the_log_and_reports_are_there(engine, conversation)
        the_knowledge_is_there(engine)
        if format < "0007":
            one_new_epoch_shows_the_facts_as_the_case(engine, conversation, epoch)
        else:
            the_next_call_continues_the_epoch(engine, conversation, epoch)
        the_memory_and_its_queue_are_there(engine)
        what_was_erased_stays_erased(engine, location)
    assert check(location) == []


@pytest.mark.parametrize("format", FORMATS)
def test_a_released_backup_is_restored(format, location, tmp_path, open_engine):
    restore(released.unpack(format, tmp_path / "backup.db"), location)
    with open_engine(location) as engine:
        the_api_returns_what_it_did(engine, recorded(format, "returned"))


def test_a_forgotten_text_and_fact_stay_out(location, tmp_path, open_engine):
    released.put("0006", location, tmp_path)
    with open_engine(location) as engine:
        for user, text in (("paulo", "Minha chave reserva fica sob o vaso azul."), ("rita", "Agora moro em Xanxerê.")):
            engine.memory.add([{"role": "user", "content": text}], user=user)
        engine.flush()
        assert engine.memory.facts(user="rita") == []  # the city before the forgotten one does not return
    held = repr(rows_of(location))
    assert "vaso azul" not in held and "Xanxer" not in held


@pytest.mark.parametrize("format", FORMATS)
def test_a_released_export_is_imported_once(format, location, open_engine):
    returned = recorded(format, "returned")
    with open_engine(location) as engine:
        for export in recorded(format, "exports").values():
            engine.memory.restore(export)
        imported = made.returned_by(engine)
        for user, export in recorded(format, "exports").items():
            engine.memory.restore(export)
            assert among(returned["facts"][user], imported["facts"][user]) == returned["facts"][user]
            held = json.dumps(engine.memory.export(user=user))
            assert all(json.dumps(turn["text"]) in held for turn in export.get("episodes", []))
        assert made.returned_by(engine) == imported
    promised = [promise["entry"] for promise in returned["promises"]]
    assert like(promised, [promise["entry"] for promise in imported["promises"]]) == promised


def the_api_returns_what_it_did(engine, old):
    new = made.returned_by(engine)
    assert new["messages"] == old["messages"]
    assert {user: among(facts, new["facts"][user]) for user, facts in old["facts"].items()} == old["facts"]
    assert like(old["promises"], new["promises"]) == old["promises"]
    for key, versions in old["versions"].items():
        for was, now in zip(versions, new["versions"][key], strict=True):
            assert now | {"entries": among(was["entries"], now["entries"])} == was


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


def one_new_epoch_shows_the_facts_as_the_case(engine, conversation, epoch):
    chat = Chat()
    chat.history = conversation["history"]
    first, second = (chat.say(engine, text, serve_tools=True)["messages"] for text in ("Obrigada.", "Até logo."))
    reports = engine.log.reports(engine.log.conversations(user="maria")[0].id)
    assert [report.epoch for report in reports[-2:]] == [epoch + 1] * 2
    assert "cidade: Recife" in repr(first) and second[: len(first)] == first
    assert logged(engine) == chat.texts


def the_next_call_continues_the_epoch(engine, conversation, epoch):
    chat = Chat()
    chat.history = conversation["history"]
    now = START + timedelta(seconds=len(chat.history))
    turn = engine.prepare(chat.request("Obrigada."), user="maria", session="wa-1", now=now, serve_tools=True)
    assert (turn.report.epoch, turn.report.epoch_reason) == (epoch, None)
    assert turn.request["messages"][: len(conversation["sent"])] == conversation["sent"]
    assert epoch > 0 and any(message["role"] == "tool" for message in conversation["sent"])


def the_memory_and_its_queue_are_there(engine):
    recall = engine.memory.recall("código do cupom", user="maria")
    assert "VERAO-4471" in recall.text and not recall.notices
    with engine.store.read() as connection:
        vector = sa.select(entries.c.vector).where(entries.c.text == "Meu nome é Ana.")
        assert connection.scalars(vector).all() == [None]
    engine.flush()
    with engine.store.read() as connection:
        assert len(connection.scalar(vector)) == 4 * 32


def what_was_erased_stays_erased(engine, location):
    chat = Chat()
    chat.keep(made.ERASED)
    chat.say(engine, "Bom dia.", user="joaquim")
    assert "cofre" not in repr(rows_of(location))
