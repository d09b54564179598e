"""The case in a request, in a hand-off and under an operator's hand."""

from datetime import date

import pytest

import cerne
from tests.case.conftest import ENTRIES, FACTS, THREAD, Thread, kept, update
from tests.fake_provider import Reply

MESSAGES = [
    {"role": role, "content": text} for pair in THREAD for role, text in zip(("user", "assistant"), pair, strict=True)
]


@pytest.mark.parametrize("user", ["marta", None])
def test_it_opens_the_digest_in_place_of_what_it_covers(open_engine, provider, user):
    engine = open_engine()
    thread = kept(engine, provider, user=user).chatter(4)
    engine.compact(user=user, session="s")
    digest = thread.say("Certo.").partition("</cerne-digest>")[0].partition("<cerne-digest")[2]
    assert digest.splitlines()[1].startswith("O caso") and "AG-4471" in digest
    assert "Envio o orçamento até amanhã." in digest  # an open promise keeps its own words
    before, _, after = digest.partition("[o caso acima foi escrito aqui]")
    assert "[…]\n" in before and "até amanhã." in before and "bloco 7?" in after
    assert "qui 14h" not in digest and "bloco 7?" in digest
    assert any("does not cover" in notice for notice in thread.turn.report.notices)


def test_a_turn_whose_entry_was_rejected_is_still_quoted(open_engine, provider):
    engine = open_engine()
    thread = Thread(engine).play().chatter(4)
    provider.script(update(ENTRIES[0], ENTRIES[2] | {"text": "Limpeza, AG-9999"}))
    engine.flush()
    engine.compact(user="marta", session="s")
    context = thread.say("Certo.")
    assert "qui 14h" in context and "AG-9999" not in context


def test_it_changes_only_with_an_epoch_and_a_correction_begins_one(open_engine, provider):
    engine = open_engine()
    thread = kept(engine, provider).chatter(4)
    engine.compact(user="marta", session="s")
    before = thread.say("Certo.")
    provider.script(update({"kind": "next", "text": "Explicar o estacionamento", "turns": [7]}))
    engine.flush()
    assert thread.say("Ok.").startswith(before) and thread.turn.report.epoch_reason is None
    engine.cases.edit("e3", text="Limpeza remarcada para abril", user="marta")
    assert "remarcada para abril" in thread.say("Ok.") and "corrected" in thread.turn.report.epoch_reason


def test_a_newer_case_begins_an_epoch_where_that_pays(open_engine, provider):
    engine = open_engine()
    thread = kept(engine, provider).chatter(19)
    before = thread.turn.report.tokens_after
    engine.flush()
    assert "Enviar o orçamento" in thread.say("Ok.") and thread.turn.report.tokens_after < before / 2


def test_a_returning_user_brings_it_once_and_nobody_else_does(open_engine, provider):
    engine = open_engine()
    kept(engine, provider)
    later = Thread(engine, session="later")
    assert "Enviar o orçamento [até 2026-03-03]" in later.say("Oi")
    assert later.say("Tudo bem?").count("<cerne-case>") == 1
    assert "orçamento" not in Thread(engine, user="rui").say("Oi") + Thread(engine.for_tenant("other")).say("Oi")
    assert engine.for_tenant("other").cases.promises() == []


def test_a_handoff_briefs_a_person_whose_words_then_count_as_the_agents(open_engine, provider):
    engine = open_engine()
    Thread(engine).play()
    provider.script(update(*ENTRIES))
    briefing = engine.cases.handoff(user="marta")
    assert briefing.is_current and "AG-4471" in briefing.text and briefing.text.endswith(THREAD[-1][1])
    engine.cases.add_reply("Marta, o raio-x fica por nossa conta.", user="marta", speaker="Carla")
    assert "assistente Carla: Marta, o raio-x" in Thread(engine, session="later").say("Oi")
    provider.script(update({"kind": "promise", "text": "Raio-x sem custo, disse a Carla", "turns": [7]}))
    engine.flush()
    assert [promise.entry.id for promise in engine.cases.promises()] == ["e4", "e6"]
    assert [promise.entry.id for promise in engine.cases.promises(due_by=date(2026, 3, 3))] == ["e4"]


def test_a_handoff_quotes_what_a_failed_model_has_not_read(open_engine, provider):
    engine = open_engine()
    Thread(engine).play()
    provider.script(Reply(status=500))
    briefing = engine.cases.handoff(user="marta")
    assert not briefing.is_current and "dipirona" in briefing.text and "status 500" in briefing.case.error


def test_an_operator_moves_a_fact_to_another_person_and_the_model_cannot_reword_it(open_engine, provider):
    engine = open_engine()
    thread = Thread(engine).play()
    mistaken = {"turn": 1, "attribute": "allergy", "label": "alergia", "value": "dipirona"}
    provider.script(update(ENTRIES[0], facts=[*FACTS, mistaken]))
    engine.flush()
    case = engine.cases.move(engine.memory.facts(user="marta")[-1].id, to="Lúcia", user="marta")
    assert "Lúcia: mãe da Marta; alergia: dipirona" in case.text and case.maker == "operator"
    assert [fact.value for fact in engine.memory.facts(user="marta")] == ["Marta"]
    thread.say("Ok.")
    provider.script(update({"id": "e2", "text": "sem alergias", "turns": [7]}))
    engine.flush()
    assert engine.cases.get(user="marta").text == case.text


def test_bad_corrections_name_their_cause(open_engine, provider):
    engine = open_engine()
    kept(engine, provider)
    with pytest.raises(cerne.NotFoundError, match="no entry 'e77'"):
        engine.cases.remove("e77", user="marta")
    with pytest.raises(cerne.NotFoundError, match="no such case"):
        engine.cases.get(user="rui")
    with pytest.raises(cerne.InputError, match="`kind` must be one of"):
        engine.cases.add("wish", "x", user="marta")
    with pytest.raises(cerne.InputError, match="700 characters"):
        engine.cases.edit("e1", text="x" * 701, user="marta")
    assert engine.cases.get(user="marta").version == 1


def test_a_digest_on_its_own_names_its_maker(open_engine, provider):
    engine = open_engine()
    provider.script(update(ENTRIES[0], ENTRIES[3]), "No.")
    written, failed = (engine.digest(MESSAGES, case=True) for _ in range(2))
    assert written.maker == "small" and "Enviar o orçamento" in written.text and "qui 14h" not in written.text
    assert written.sections["Prometido ao usuário"] == ["Enviar o orçamento"]
    assert failed.maker == "built-in" and failed.text == engine.digest(MESSAGES).text and "failed" in failed.notices[0]
    assert "no [model]" in open_engine(":memory:", model=None).digest(MESSAGES, case=True).notices[0]
    assert "other data" in engine.digest([{"sku": 7}], case=True).notices[0]
    assert engine.cases.all() == []
