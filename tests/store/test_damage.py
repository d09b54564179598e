"""Whatever is wrong in a stored value, a caller gets an answer or a StoreError."""

import shutil
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

import cerne
from cerne.doors.ui.lookups import digesting_epochs
from cerne.errors import StoreError
from cerne.store import check
from cerne.store.tables import Vector, metadata
from tests.store import make_fixture
from tests.store.chats import Chat, logged, quiet_engine

ENCODED = [c for table in metadata.sorted_tables for c in table.c if isinstance(c.type, sa.LargeBinary | Vector)]
CUT_SHORT = b'[{"role":"user","content":"segredo'
DAMAGES = [
    *((str(column), CUT_SHORT) for column in ENCODED),
    *(
        (f"cerne_{column}", b"[7]")
        for column in ("messages.body", "messages.form", "documents.passages", "knowledge_bases.synonyms")
    ),
    ("cerne_conversations.state", b'{"heads":7}'),
    ("cerne_documents.details", b'{"scope":7}'),
    ("cerne_messages.body", "text"),
    ("cerne_messages.dialect", "morse"),
    ("cerne_messages.parent", 9999),
]


def uses(engine):
    (conversation,) = engine.log.conversations(user="maria")
    yield lambda: engine.log.messages(conversation.id)
    yield lambda: [report.items for report in engine.log.reports(conversation.id)[-3:]]
    yield lambda: Chat("newest").say(engine, "Qual é o prazo para devoluções? E o meu cupom?", serve_tools=True)
    yield lambda: digesting_epochs(engine.store, conversation.id)
    yield lambda: engine.knowledge.search("prazo para devoluções")
    yield engine.log.unanswered
    yield engine.knowledge.documents
    yield lambda: engine.knowledge.upload("frete.md", b"Frete gratis.", dry_run=True)
    yield lambda: engine.knowledge.phrasings("devolucoes")
    yield lambda: engine.knowledge.add("O prazo para devoluções é de 30 dias.\n\nGuarde a nota.", id="devolucoes")
    yield lambda: engine.memory.recall("cupom", user="maria")
    yield lambda: engine.memory.export(user="maria")
    yield lambda: engine.cases.versions(user="bia")
    yield lambda: engine.memory.forget_text("bicicletas", user="bia")
    yield lambda: engine.memory.forget_text("Curitiba", user="maria")


@pytest.mark.parametrize(("column", "value"), DAMAGES, ids=[column for column, _ in DAMAGES])
def test_a_corrupt_value_is_a_store_error_and_its_user_can_still_be_erased(sample, tmp_path, provider, column, value):
    path, errors = shutil.copy(sample, tmp_path), []
    with closing(sqlite3.connect(path)) as connection, connection:
        assert connection.execute("UPDATE {} SET {} = ?".format(*column.split(".")), [value]).rowcount
    assert check(path) or value != CUT_SHORT
    with cerne.Engine(path, settings=make_fixture.settings_for(provider)) as engine:
        for use in uses(engine):
            try:
                use()
            except StoreError as error:
                errors.append(str(error))
        for user in ("maria", "bia", "ana"):
            engine.forget(user=user)
        assert engine.log.conversations() == engine.cases.all() == []
        assert not engine.memory.add([{"role": "user", "content": "Meu nome é Ana."}], user="ana"), "it came back"
    assert errors and all("is damaged" in error and "segredo" not in error for error in errors), errors


def test_a_corrupt_message_harms_only_its_own_conversation(location):
    entries = metadata.tables["cerne_messages"]
    with quiet_engine(location) as engine:
        Chat().say(engine, "Onde está o pedido 4001?")
        with engine.store.write() as connection:
            connection.execute(entries.update().values(body=CUT_SHORT))
    with quiet_engine(location) as engine:
        with pytest.raises(StoreError, match="a stored message cannot be read"):
            Chat().say(engine, "E a nota fiscal?")
        Chat().say(engine, "Bom dia.", user="ana")
        assert len(logged(engine, "ana")) == 2
