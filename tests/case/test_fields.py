"""A matter's fields: what code lets a model set, how they are found, and whose details are whose."""

import pytest

import cerne
from tests.case.conftest import ENTRIES, Thread, on_return, tell, update, updates, user

OWN = {
    "unit": {"description": "the branch", "values": ["Centro", "Batel"]},
    "amount": {"type": "number"},
    "day": {"type": "date"},
    "insured": {"type": "boolean"},
    "name": {"of": "user"},
}
GOOD = ["stage: Quoted", "intent: agendar zzlimpeza", "unit: batel", "amount: 1250.00", "day: 2026-03-05"]


def with_fields(engine, provider, fields, who="marta"):
    thread = Thread(engine, user=who).play()
    provider.script(update(*ENTRIES[:2], ENTRIES[2] | {"fields": fields}, *ENTRIES[3:]))
    engine.flush()
    return thread


def fields_of(engine):
    return engine.cases.get(user="marta").entries[2].fields


def test_a_model_sets_changes_and_clears_them_and_the_agent_is_not_sent_them(open_engine, provider):
    engine = open_engine(case={"fields": OWN})
    thread = with_fields(engine, provider, GOOD)
    held = {"stage": "quoted", "intent": "agendar zzlimpeza", "unit": "Batel", "amount": "1250", "day": "2026-03-05"}
    assert fields_of(engine) == held and "unit (the branch; Centro | Batel)" in updates(provider)[0].text
    assert "AG-4471" in (seen := on_return(engine)) and "zzlimpeza" not in seen

    thread.say("Fechado, sem dia certo ainda.")
    provider.script(update({"id": "e3", "fields": ["stage: agreed", "day: none"], "turns": [9]}))
    engine.flush()
    assert "stage: quoted" in updates(provider)[-1].last_text
    assert fields_of(engine) == {name: value for name, value in held.items() if name != "day"} | {"stage": "agreed"}
    assert "sem dia certo" in on_return(engine, days=31)  # fields alone stand in for no turn


@pytest.mark.parametrize(
    "wrong",
    [
        "stage: hot",
        "amount: 999",
        "amount: 1.250",
        "day: 2026-09-17",
        "insured: talvez",
        "mood: bom",
        "product: X-77",
        7,
    ],
)
def test_a_wrong_value_is_left_out_with_a_notice_and_the_matter_stays(open_engine, provider, wrong):
    engine = open_engine(case={"fields": OWN})
    with_fields(engine, provider, ["intent: agendar", wrong])
    assert fields_of(engine) == {"intent": "agendar"}
    assert "left empty" in engine.cases.get(user="marta").notices[0]


def test_matters_are_found_by_fields_and_words_within_one_tenant(location, open_engine, provider):
    engine = open_engine(location, case={"fields": OWN})
    with_fields(engine, provider, GOOD)
    with_fields(engine.for_tenant("other"), provider, GOOD, who="stranger")
    engine.cases.add("matter", "Troca de óleo", user="bia")
    engine.cases.set_fields("e1", fields={"stage": "agreed", "objections": "Preço alto"}, user="bia")
    engine.memory.remember("Caio", attribute="name", user="caio")

    def found(*query, **fields):
        return sorted(matter.user for matter in engine.cases.matters(*query, fields=fields))

    assert found(stage="QUOTED") == found(amount="1250.0") == found("dipirona") == found(name="mart") == ["marta"]
    assert found(objections="preco") == found(objections="*") == found("oleo", stage="agreed") == ["bia"]
    assert found(stage="") == found(name="Caio") == ["caio"] and not found("oleo", stage="quoted")
    assert not engine.cases.matters(status="done")
    for wrong in ({"stag": "quoted"}, {"stage": "hot"}):
        with pytest.raises(cerne.InputError, match="stage"):
            found(**wrong)
        with pytest.raises(cerne.InputError, match="stage"):
            engine.cases.set_fields("e1", fields=wrong, user="bia")

    engine.memory.restore(engine.memory.export(user="bia"), user="copy")
    engine.memory.forget_text("Preço alto", user="bia")
    assert found(objections="preco") == ["copy"]


def test_the_old_place_of_attributes_names_the_new_one():
    with pytest.raises(cerne.ConfigError, match=r"\[case.fields.NAME\]"):
        cerne.Engine(":memory:", settings={"memory": {"attributes": {"plate": {}}}})


def test_on_a_shared_phone_each_speakers_details_stay_their_own(engine, provider):
    def says(speaker, text, *replies):
        engine.cases.add_reply(text, user="casa", speaker=speaker, role="user")
        provider.script(*replies)
        engine.flush()
        return {fact.speaker: fact.value for fact in engine.memory.facts(user="casa")}

    says("Ana", "Moro em Recife.")
    as_anas = update({"id": "e1", "text": "cidade: Natal", "turns": [2]})
    as_his = update({"kind": "detail", "attribute": "city", "text": "cidade: Natal", "turns": [1, 2]})
    assert says("Bruno", "Moro em Natal.", as_anas, as_his) == {"Ana": "Recife", "Bruno": "Natal"}
    assert says("Ana", "Agora mudei para Olinda.") == {"Ana": "Olinda", "Bruno": "Natal"}


def test_an_edit_of_accents_keeps_the_history_and_a_withdrawn_value_can_be_said_again(memory):
    tell(memory, "Moro em Goiania.", at=None)
    edited = memory.edit(memory.facts(user="maria")[0].id, "Goiânia", user="maria")
    memory.withdraw(edited.id, user="maria")
    tell(memory, user("Moro em Goiânia."), at=None)
    history = [(fact.value, fact.status) for fact in memory.history(user="maria")]
    assert history == [("Goiania", "replaced"), ("Goiânia", "withdrawn"), ("Goiânia", "current")]
