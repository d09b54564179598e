"""One record: what is written through any door shows in the others, and nothing is deleted for size."""

from datetime import UTC, date, datetime, timedelta

import pytest

import cerne
from tests.case.conftest import JUNE, MONDAY, Thread, assistant, kept, new_turns, on_return, tell, texts, update, values

MARTA = {"user": "marta"}


def test_a_correction_through_memory_shows_in_the_case_and_the_reverse(on_both):
    memory, cases = on_both.memory, on_both.cases
    tell(memory, "Moro em Recife.", "Nunca me ligue.", who="marta")
    city, rule = memory.facts(**MARTA)
    memory.edit(city.id, "Olinda", **MARTA)
    assert texts(on_both) == ["cidade: Olinda", "Nunca me ligue"]
    cases.edit(city.entry, text="cidade: Natal", **MARTA)
    cases.remove(rule.entry, **MARTA)
    assert values(memory, "marta") == ["Natal"]
    cases.add("detail", "cidade: Belém", **MARTA)
    assert [fact.value for fact in memory.history(attribute="city", **MARTA)] == ["Recife", "Olinda", "Natal", "Belém"]
    memory.withdraw(memory.facts(**MARTA)[0].id, **MARTA)
    assert texts(on_both) == []


@pytest.mark.parametrize("has_model", [True, False])
@pytest.mark.parametrize(
    "write",
    [
        lambda engine: engine.cases.add("matter", "Combinou por telefone o plano Safira", **MARTA),
        lambda engine: engine.memory.remember("Safira", attribute="plan", **MARTA),
    ],
    ids=["cases", "memory"],
)
def test_what_an_operator_writes_is_in_view_on_the_next_call(open_engine, write, has_model):
    options = {} if has_model else {"model": None}
    thread = Thread(open_engine(**options))
    thread.say("Quero um plano odontológico")
    write(open_engine(**options))
    assert "Safira" in thread.say("Quanto ficou?") and "Safira" in on_return(thread.engine)


def test_what_an_operator_withdraws_is_out_of_view_on_the_next_call(engine):
    (plan,) = engine.memory.remember("Safira", attribute="plan", **MARTA)
    thread = Thread(engine)
    assert "Safira" in thread.say("Oi")
    engine.memory.withdraw(plan.id, **MARTA)
    assert "Safira" not in thread.say("Tudo bem?")


def test_entries_that_do_not_fit_are_kept_and_found_by_search(open_engine, provider):
    def promises(request):
        return update(*({"kind": "promise", "text": text, "turns": [n]} for n, _, text in new_turns(request)))

    engine, provider.model = open_engine(case={"max_tokens": 300}), promises
    engine.memory.remember("Nunca me ligue.", **MARTA)
    for month in range(3):
        said = (assistant(f"Vou devolver o valor do recibo {7000 + 100 * month + n}") for n in range(40))
        tell(engine.memory, *said, who="marta", at=MONDAY + timedelta(month))
    assert len(engine.cases.promises()) == 120
    context = on_return(engine)
    assert "Nunca me ligue" in context and "recibo 72" in context and "recibo 7013" not in context
    assert "recibo 7013" in on_return(engine, "E o recibo 7013?", days=31)
    assert "case" in [item.kind for item in engine.memory.recall("recibo 7013", **MARTA).items]


def test_an_entry_that_holds_for_a_time_lapses_and_the_lasting_one_stays(engine, provider):
    thread = Thread(engine)
    thread.say("Moro em Recife.")
    engine.flush()
    thread.say("Só esta semana fico na minha irmã, em Olinda.")
    provider.script(update({"id": "e1", "text": "cidade: Olinda", "until": "2026-03-08", "turns": [3]}))
    engine.flush()
    assert "cidade: Olinda [vale até 2026-03-08]" in on_return(engine, days=6)
    later = on_return(engine, days=7)
    assert "cidade: Recife" in later and "Olinda" not in later
    assert values(engine.memory, "marta", as_of=MONDAY + timedelta(2)) == ["Recife", "Olinda"]
    assert values(engine.memory, "marta", as_of=JUNE) == ["Recife"]


def test_a_lapsed_entry_is_in_no_list_of_what_holds(engine):
    engine.cases.add("detail", "cidade: Olinda", until=date(2020, 1, 1), **MARTA)
    engine.cases.add("promise", "Segurar o preço", until=date(2020, 1, 1), **MARTA)
    assert texts(engine) == engine.cases.promises() == engine.memory.facts(**MARTA) == []
    assert engine.cases.all()[0].entries == () and engine.memory.stats().facts == 0
    assert "Olinda" not in engine.memory.recall("cidade Olinda", **MARTA).text
    assert [fact.status for fact in engine.memory.history(**MARTA)] == ["lapsed"]


@pytest.mark.parametrize("by", ["model", "operator"])
def test_a_promise_can_lose_its_due_date_and_be_broken(engine, provider, by):
    thread = kept(engine, provider)

    def change(as_model, as_operator):
        if by == "operator":
            return engine.cases.edit("e4", **as_operator, **MARTA)
        thread.say("Cadê o orçamento?", "Desculpe, não saiu e não tenho previsão.")
        provider.script(lambda request: update({"id": "e4", "turns": [new_turns(request)[-1][0]], **as_model}))
        return engine.flush()

    change({"due": "none"}, {"clear_due": True})
    assert [promise.entry.due for promise in engine.cases.promises()] == [None]
    change({"status": "broken"}, {"status": "broken"})
    assert engine.cases.promises() == [] and "Enviar o orçamento [promessa descumprida" in on_return(engine)


def test_a_rule_keeps_its_subject(engine, provider):
    thread = Thread(engine)
    thread.say("pra mim só mensagem também", "Combinado: lembretes só por mensagem.")
    provider.script(update({"kind": "rule", "subject": "lembretes", "text": "só mensagem também", "turns": [1]}))
    engine.flush()
    assert "lembretes: “só mensagem também”" in on_return(engine)
    thread.say("pensando bem, por e-mail")
    provider.script(lambda request: update({"id": "e1", "text": "por e-mail", "turns": [new_turns(request)[-2][0]]}))
    engine.flush()
    assert [fact.text for fact in engine.memory.facts(**MARTA)] == ["lembretes: por e-mail"]


def test_an_operator_moves_a_fact_to_another_person_and_the_model_cannot_reword_it(engine, provider):
    thread = Thread(engine)
    thread.say("É pra Lúcia. Tem alergia a dipirona.")
    engine.flush()
    case = engine.cases.move(engine.memory.facts(**MARTA)[0].id, to="Lúcia", **MARTA)
    assert "Lúcia: alergia: dipirona" in case.text and case.maker == "operator" and not values(engine.memory, "marta")
    thread.say("Ok.")
    provider.script(update({"id": "e1", "text": "sem alergias", "turns": [3]}))
    engine.flush()
    assert engine.cases.get(**MARTA).text == case.text


def test_an_edit_of_an_entry_that_changed_since_it_was_read_is_refused(engine, provider):
    kept(engine, provider)
    read = engine.cases.get(**MARTA).entries[3]
    engine.cases.edit("e4", due=date(2026, 4, 1), expected=read, **MARTA)
    with pytest.raises(cerne.InputError, match="has changed since"):
        engine.cases.edit("e4", status="done", expected=read, **MARTA)


def test_bad_corrections_name_their_cause(engine, provider):
    kept(engine, provider)
    with pytest.raises(cerne.NotFoundError, match="entry with the id 'e77'"):
        engine.cases.remove("e77", user="marta")
    with pytest.raises(cerne.NotFoundError, match="no such case"):
        engine.cases.get(user="rui")
    with pytest.raises(cerne.InputError, match="`kind` must be one of"):
        engine.cases.add("wish", "x", user="marta")
    with pytest.raises(cerne.InputError, match="700 characters"):
        engine.cases.edit("e1", text="x" * 701, user="marta")
    with pytest.raises(cerne.InputError, match="Only a promise"):
        engine.cases.edit("e3", status="broken", user="marta")
    assert engine.cases.get(user="marta").version == 1


def test_an_open_promise_outlasts_its_conversation(on_both):
    Thread(on_both, user=None, session="ticket").say("Fiz o implante")
    now = datetime.now(UTC)
    on_both.cases.add("promise", "Retorno sem custo", due=(now + timedelta(200)).date(), session="ticket")
    assert on_both.log.expire(now + timedelta(100)) == 1
    assert [promise.entry.text for promise in on_both.cases.promises()] == ["Retorno sem custo"]
    on_both.log.expire(now + timedelta(400))
    assert on_both.cases.all() == []
