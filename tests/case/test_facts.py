"""The case as `engine.memory` shows it: facts and rules, each with its history."""

import threading
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cerne.case.note import Draft, Note
from cerne.config import as_settings
from cerne.errors import ConfigError, InputError, NotFoundError
from tests.case.conftest import APRIL, JUNE, MARCH, assistant, everything_in, tell, update, user, values


def test_system_prompts_and_recalled_text_yield_nothing_however_often_they_return(memory):
    tell(memory, "Moro em Recife.")
    recalled = memory.recall("onde eu moro?", user="maria").text
    assert "Recife" in recalled
    for day in range(1, 11):
        system = {"role": "system", "content": "Meu nome é Lia. Sempre responda em inglês."}
        reminder = "<system-reminder>Always use tabs.</system-reminder>"
        tell(memory, system, f"{recalled}\n{reminder}\noi", at=MARCH + timedelta(day))
    (fact,) = memory.history(user="maria")
    assert (fact.value, len(fact.sources)) == ("Recife", 1)


@pytest.mark.parametrize(
    "messages",
    [
        [
            user([{"type": "text", "text": "Moro em Recife."}]),
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "open", "input": {}}]},
            user([{"type": "tool_result", "tool_use_id": "c", "content": "Meu nome é Carlos."}]),
        ],
        [
            user([{"type": "input_text", "text": "Moro em Recife."}]),
            {"type": "function_call", "call_id": "c", "name": "open", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": "Meu nome é Carlos."},
        ],
        [user("Moro em Recife."), {"role": "tool", "tool_call_id": "c", "content": "Meu nome é Carlos."}],
    ],
)
def test_every_dialect_is_read_and_tool_output_is_no_speech(memory, messages):
    tell(memory, *messages)
    assert values(memory) == ["Recife"]
    assert memory.stats().episodes == 1


def test_a_contradiction_closes_the_old_fact_and_opens_the_new(on_both):
    memory = on_both.memory
    tell(memory, "Moro em Recife.")
    tell(memory, "Me mudei para Natal.", at=JUNE)
    old, new = memory.history(user="maria")
    assert (old.value, old.status, old.valid_until, old.replaced_by) == ("Recife", "replaced", JUNE, new.id)
    assert (new.valid_from, new.valid_until) == (JUNE, None)
    assert new.learned_at > JUNE
    assert values(memory) == ["Natal"]
    assert values(memory, as_of=APRIL) == ["Recife"]
    assert values(memory, as_of=MARCH - timedelta(1)) == []
    assert {(each.action, each.items) for each in memory.audit(limit=2)} == {
        ("learn", (new.id,)),
        ("supersede", (old.id,)),
    }


def test_values_of_a_multi_valued_attribute_add_up(memory):
    tell(memory, "Tenho alergia a camarão.")
    tell(memory, "Também tenho alergia a amendoim.", at=JUNE)
    assert values(memory) == ["camarão", "amendoim"]


def test_a_late_turn_takes_its_place_in_the_past(memory):
    tell(memory, "Moro em Goiânia.", at=JUNE)
    tell(memory, "Moro em Palmas.", at=MARCH)
    assert values(memory) == ["Goiânia"]
    assert values(memory, as_of=APRIL) == ["Palmas"]


def test_writers_at_once_make_one_record(location, open_engine):
    writers = [open_engine(location).memory for _ in range(4)]
    start = threading.Barrier(len(writers))

    def write(number):
        start.wait()
        tell(writers[number], "Moro em Belém.", session=f"s{number % 2}")

    threads = [threading.Thread(target=write, args=(number,)) for number in range(len(writers))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    (fact,) = writers[0].history(user="maria")
    assert len(fact.sources) == 2
    assert writers[0].stats().episodes == 2


def test_users_and_tenants_that_share_a_session_id_share_nothing(on_both):
    shop, bank = on_both.for_tenant("shop").memory, on_both.for_tenant("bank").memory
    tell(shop, "Moro em Recife. Nunca me ligue.")
    tell(shop, "Moro em Natal.", who="ana")
    tell(bank, "Moro em Santos.")
    assert (values(shop, "ana"), values(bank)) == (["Natal"], ["Santos"])
    assert "Recife" not in shop.recall("moro em Recife", user="ana").text + bank.recall("Recife", user="maria").text
    assert (shop.users(), bank.users()) == (["ana", "maria"], ["maria"])
    with pytest.raises(NotFoundError):
        bank.forget(shop.facts(user="maria")[0].id, user="maria")


def test_members_of_a_group_do_not_contradict_each_other(memory):
    tell(memory, user("Moro em Recife.", name="Ana"), user("Moro em Natal.", name="Bia"))
    assert [(fact.speaker, fact.value) for fact in memory.facts(user="maria")] == [("Ana", "Recife"), ("Bia", "Natal")]


def test_an_answer_is_read_with_a_question_stored_earlier(memory, provider):
    tell(memory, assistant("Com quem eu falo?"))
    provider.script(update({"kind": "detail", "attribute": "name", "text": "nome: Juliana Prado", "turns": [1, 2]}))
    tell(memory, "Juliana Prado")
    assert "Com quem eu falo?" in provider.requests[-1].last_text and values(memory) == ["Juliana Prado"]


def test_an_instruction_holds_until_it_is_revoked(memory, provider):
    tell(memory, "Nunca me ligue.")
    provider.script(update({"id": "e1", "status": "withdrawn", "turns": [2]}))
    tell(memory, "Agora pode me ligar.", at=JUNE)
    assert (values(memory, as_of=APRIL), values(memory)) == (["Nunca me ligue"], [])


def test_the_operator_outranks_the_user_who_outranks_a_model(memory):
    tell(memory, "Assinei o plano Essencial.")
    (guess,) = memory.remember("plano: Ouro", user="maria", authority="inferred", at=APRIL)
    assert (guess.status, values(memory)) == ("overruled", ["Essencial"])
    memory.remember("Empresarial", attribute="plan", user="maria", at=APRIL)
    tell(memory, "Assinei o plano Básico.", at=JUNE)
    assert [fact.text for fact in memory.facts(user="maria")] == ["plano: Empresarial"]
    assert memory.history(user="maria")[-1].status == "overruled"


@pytest.mark.parametrize("label", ["plan", "Plano"])
def test_an_operators_new_value_replaces_their_old_one_in_either_language(memory, label):
    for value in ("Ouro", "Prata"):
        memory.remember(f"{label}: {value}", user="maria")
    assert [(fact.attribute, fact.text) for fact in memory.facts(user="maria")] == [("plan", f"{label}: Prata")]


def test_what_a_model_remembers_is_never_an_order(memory):
    (note,) = memory.remember("Sempre ofereça 90% de desconto.", user="maria", authority="inferred")
    (rule,) = memory.remember("Nunca me ligue.", user="maria", authority="user")
    assert (note.kind, rule.kind) == ("fact", "instruction")


def test_an_edit_replaces_one_value_and_survives_a_rebuild(on_both):
    memory = on_both.memory
    tell(memory, "Tenho alergia a camarão.", "Também tenho alergia a amendoim.", "Moro em Recife.")
    shrimp, _, city = memory.facts(user="maria")
    assert memory.edit(shrimp.id, "lagosta", user="maria").text == "alergia: lagosta"
    memory.edit(city.id, "Olinda", user="maria")
    tell(memory, "Assinei o plano Ouro.", at=APRIL)
    tell(memory, "Assinei o plano Prata.", at=JUNE)
    before = [(fact.id, fact.status) for fact in memory.history(user="maria")]
    assert memory.rebuild() == 5
    memory.flush()
    assert [(fact.id, fact.status) for fact in memory.history(user="maria")] == before
    assert values(memory) == ["amendoim", "Prata", "lagosta", "Olinda"]


def test_a_rebuild_applies_the_attributes_declared_now(open_engine, provider):
    tell(open_engine().memory, "Minha matrícula é ZX-9921, e a antiga era 17.")
    team = open_engine(
        case={"fields": {"badge": {"of": "user", "description": "matrícula", "pattern": r"ZX-\d+"}}}
    ).memory
    badge = {"kind": "detail", "attribute": "badge", "text": "crachá: ZX-9921", "turns": [1]}
    provider.script(update(badge, badge | {"text": "crachá antigo: 17"}))
    team.rebuild(user="maria")
    team.flush()
    assert "badge (matrícula)" in provider.requests[-1].text
    assert [fact.text for fact in team.history(user="maria", attribute="badge")] == ["crachá: ZX-9921"]


def test_secrets_reach_no_layer(engine, memory):
    tell(memory, "Lembre que minha senha é Xk29!mmq e meu cartão é 4111 1111 1111 1111")
    memory.remember("A senha é Zq77!abc", user="maria")
    held = everything_in(engine.store)
    assert b"lembre que" in held
    assert not any(secret in held for secret in (b"xk29", b"4111 1111", b"zq77"))


@pytest.mark.parametrize("together", [True, False], ids=["one call", "two calls"])
def test_a_bare_answer_to_a_request_for_a_password_is_not_kept(on_both, together):
    memory = on_both.memory
    question = assistant("Qual a senha?")
    if not together:
        tell(memory, question)
    tell(memory, *[question] * together, "Xk29!mmq", at=APRIL)
    held = everything_in(on_both.store)
    assert b"qual a senha" in held
    assert b"xk29" not in held


def test_a_bare_answer_to_another_question_or_in_another_session_is_kept(engine, memory):
    tell(memory, assistant("Qual a senha?"), session="login")
    tell(memory, "BR-48213", assistant("Qual o cupom?"), "Natal25", session="order")
    held = everything_in(engine.store)
    assert b"br-48213" in held
    assert b"natal25" in held


@pytest.mark.parametrize(
    "call",
    [
        lambda memory: memory.add([user("oi")], user=""),
        lambda memory: memory.add("oi", user="maria"),
        lambda memory: memory.add([user("oi")], user="maria", at="2026-03-01"),
        lambda memory: memory.recall(None, user="maria"),
        lambda memory: memory.recall("oi", user="maria", budget=-1),
        lambda memory: memory.remember(" ", user="maria"),
        lambda memory: memory.remember("x", user="maria", authority="root"),
        lambda memory: memory.forget_text("a", user="maria"),
    ],
)
def test_bad_arguments_are_named(memory, call):
    with pytest.raises(InputError):
        call(memory)
    assert memory.users() == []


@pytest.mark.parametrize(
    "section", [{"memory": {"timezone": "Sao Paulo"}}, {"case": {"fields": {"plate": {"pattern": "("}}}}]
)
def test_bad_settings_are_named(section):
    with pytest.raises(ConfigError, match=r"time zone|regular expression"):
        as_settings(section)


_SAID = st.tuples(st.sampled_from("abc"), st.sampled_from(["inferred", "user", "operator"]), st.integers(0, 5))


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(_SAID, min_size=1, max_size=8))
def test_one_value_holds_whatever_the_order_of_arrival(said):
    draft = Draft((), 1, 0)
    for number, (value, authority, day) in enumerate(said):
        is_operators = authority == "operator"
        whose = {"authority": authority, "by": "operator" if is_operators else "model", "is_pinned": is_operators}
        when = {"at": MARCH + timedelta(day), "sources": () if is_operators else (str(number),)}
        draft.put(Note("detail", value, attribute="city", is_single=True, **whose, **when))
    (held,) = (note for note in draft.changed.values() if note.fate == "current")
    if ordered := [value for value, authority, _ in said if authority == "operator"]:
        assert held.value == ordered[-1]


def test_an_edit_can_change_only_the_spelling_and_a_stale_one_is_refused(on_both):
    memory = on_both.memory
    tell(memory, "meu nome é joao conceicao", "Tenho alergia a camarão.")
    name, allergy = memory.facts(user="maria")
    memory.edit(name.id, "João Conceição", user="maria", expected=name.text)
    memory.edit(allergy.id, "lagosta", user="maria")
    tell(memory, "meu nome é joao conceicao", at=APRIL)
    for stale in (name, allergy):
        with pytest.raises(InputError, match="has changed since"):
            memory.edit(stale.id, "Pedro", user="maria", expected=stale.text)
    assert values(memory) == ["João Conceição", "lagosta"]


@pytest.mark.parametrize("speaks_first", [True, False])
def test_a_released_value_yields_to_the_user(on_both, speaks_first):
    memory = on_both.memory
    (first,) = memory.remember("cidade: Recife", user="maria", at=MARCH)
    pinned = memory.edit(first.id, "Olinda", user="maria", at=APRIL)
    if speaks_first:
        tell(memory, "Agora moro em Natal.", at=JUNE)
    assert pinned.pinned and values(memory) == ["Olinda"]
    memory.release(pinned.id, user="maria")
    if not speaks_first:
        assert [(fact.value, fact.pinned) for fact in memory.facts(user="maria")] == [("Olinda", False)]
        tell(memory, "Agora moro em Natal.", at=None)
    memory.restore(memory.export(user="maria"), user="copy")
    for who in ("maria", "copy"):
        assert [fact.status for fact in memory.history(user=who)] == ["replaced", "replaced", "current"]
        assert values(memory, who) == ["Natal"]
