"""An export holds all that is held of a user, and gives the same memory in another store."""

import json
from datetime import date, datetime

import pytest

from cerne.case.results import Counts
from cerne.errors import InputError
from cerne.store.upkeep import backup
from tests.case.conftest import JUNE, SYSTEM, assistant, kept, on_return, tell, texts, user, values


def test_it_has_tool_results_branches_and_entries_and_nothing_of_anyone_else(on_both):
    call = {"id": "1", "type": "function", "function": {"name": "get_patient", "arguments": '{"record": "P-5120"}'}}
    messages = [SYSTEM, user("Qual é o meu cadastro?"), {"role": "assistant", "content": None, "tool_calls": [call]}]
    messages.append({"role": "tool", "tool_call_id": "1", "content": '{"remark": "costuma faltar"}'})
    for answer in ("Primeira resposta.", "Resposta refeita."):
        turn = on_both.prepare({"model": "gpt-5.6", "messages": messages}, user="marta", session="s")
        turn.record({"choices": [{"message": assistant(answer)}]})
    on_both.cases.add("promise", "Brinde de Natal", user="marta")
    on_both.cases.remove("e1", user="marta")
    on_both.cases.add_reply("Aqui é a Carla.", user="marta")
    tell(on_both.memory, "Moro em Xiquexique.", who="rui")
    document = json.dumps(on_both.memory.export(user="marta"), ensure_ascii=False)
    held = ("P-5120", "costuma faltar", "Primeira resposta", "Resposta refeita", "Brinde de Natal", "Aqui é a Carla")
    assert [text for text in held if text not in document] == [] and "Xiquexique" not in document


def test_it_restores_the_same_facts_in_another_store(on_both, open_engine):
    here, there = open_engine(":memory:").memory, on_both.memory
    tell(here, "Moro em Recife.", "Nunca me ligue.", at=datetime.fromisoformat("2026-03-02T23:30-03:00"))
    tell(here, "Me mudei para Natal.", at=JUNE)
    here.remember("Cliente desde a inauguração.", user="maria")
    document = json.loads(json.dumps(here.export(user="maria")))
    assert there.restore(document) == Counts(episodes=3, statements=4)
    there.flush()
    assert there.restore(document) == Counts()
    assert there.history(user="maria") == here.history(user="maria")
    assert there.recall("Recife", user="maria").text == here.recall("Recife", user="maria").text != ""


def test_it_and_a_backup_carry_the_case_and_its_boundary(location, open_engine, provider, tmp_path):
    engine = open_engine(location)
    kept(engine, provider).say("Troca pra sexta.")
    engine.cases.edit("e4", due=date(2026, 4, 1), user="marta")
    backup(location, tmp_path / "backup.db")
    imported = open_engine(":memory:")
    imported.memory.restore(document := engine.memory.export(user="marta"))
    again = imported.memory.export(user="marta")
    assert all(again[part] == document[part] for part in ("notes", "versions", "episodes", "facts"))
    for other in (imported, open_engine(tmp_path / "backup.db")):
        context = on_return(other)
        assert texts(other) == texts(engine)
        assert "até 2026-04-01" in context and "Troca pra sexta." in context and "qui 14h" not in context


def test_an_import_after_an_erasure_lacks_only_what_was_erased(engine, open_engine):
    other = open_engine(":memory:")
    for text in ("Enviar a nota fiscal", "Ligar para 3322-7788 amanhã"):
        other.cases.add("promise", text, user="maria")
    other.cases.add("detail", "telefone: 3322-7788", about="Lúcia", user="maria")
    tell(engine.memory, "Meu número é 3322-7788.")
    engine.memory.forget_text("3322-7788", user="maria")
    engine.memory.restore(other.memory.export(user="maria"))
    case = engine.cases.get(user="maria").text
    assert "Enviar a nota fiscal" in case and "Ligar para [erased] amanhã" in case and "7788" not in case


def test_an_import_joins_a_case_that_has_entries_of_its_own(memory):
    tell(memory, "Moro em Recife.", "Tenho alergia a iodo.", who="old phone")
    tell(memory, "Moro em Natal.", at=JUNE)
    memory.restore(memory.export(user="old phone"), user="maria")
    assert values(memory) == ["iodo", "Natal"]


@pytest.mark.parametrize(
    ("document", "named"),
    [
        ([], "Not an export"),
        ({"format": "cerne-memory/1"}, "user id"),
        ({"format": "cerne-memory/1", "user": "u", "episodes": [{"id": "1", "role": "tool"}]}, "episodes.0.role"),
    ],
)
def test_a_bad_export_is_refused_whole(memory, document, named):
    with pytest.raises(InputError, match=named):
        memory.restore(document)
    assert memory.users() == []
