"""Forgetting and expiry, as they reach the case."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from cerne.errors import NotFoundError
from cerne.text.redaction import Redactor
from tests.case.conftest import (
    APRIL,
    ENTRIES,
    JUNE,
    MARCH,
    Thread,
    assistant,
    everything_in,
    kept,
    on_return,
    tell,
    texts,
    update,
    user,
    values,
)

SAID = [user("Meu nome é Maria e moro em Xiquexique."), assistant("Entregamos em XIQUEXIQUE às terças.")]
MARKER = b"xiquexique"


def city(memory):
    return memory.history(user="maria", attribute="city")[-1]


def test_a_forgotten_fact_is_gone_and_stays_gone(location, open_engine, embedder):
    engine = open_engine(location, search=embedder.search)
    memory, store = engine.memory, engine.store
    tell(memory, "Moro em Recife.", at=MARCH - timedelta(30))
    tell(memory, *SAID)
    backup = memory.export(user="maria")
    memory.add([user("Como falei, moro em Xiquexique!")], user="maria", at=APRIL)  # still queued
    assert MARKER in everything_in(store)
    assert memory.forget(city(memory).id, user="maria").episodes == 3
    assert MARKER not in everything_in(store)

    memory.add(SAID, user="maria", session="resent")
    memory.restore(backup)
    memory.rebuild()
    memory.flush()
    assert MARKER not in everything_in(store)
    assert values(memory) == ["Maria"]  # and Recife, which it had replaced, does not return
    assert "Entregamos em [erased] às terças." in memory.recall("entregamos às terças", user="maria").text
    assert memory.stats().unembedded == 0


def test_a_user_may_state_a_forgotten_value_anew(memory):
    tell(memory, *SAID)
    memory.forget(city(memory).id, user="maria")
    tell(memory, "Pode anotar de novo: eu moro em Xiquexique.", at=JUNE)
    assert values(memory) == ["Maria", "Xiquexique"]


def test_a_forgotten_user_leaves_only_an_audit_trail(on_both):
    memory = on_both.memory
    who = "5511-xiquexique"
    tell(memory, *SAID, who=who, session=who)
    tell(memory, "Moro em Natal.", who="ana")
    memory.recall("onde eu moro?", user=who)
    memory.add([user("Nunca me ligue em Xiquexique.")], user=who)
    erased = memory.forget_user(who)
    assert (erased.episodes, erased.statements) == (3, 2)
    assert memory.add(SAID, user=who) == 0
    memory.flush()
    assert MARKER not in everything_in(on_both.store)
    assert (memory.users(), values(memory, "ana"), memory.stats().queued) == (["ana"], ["Natal"], 0)
    last = memory.audit(user=who)[0]
    assert (last.action, last.user, last.count) == ("erase", None, 5)


def test_forgetting_a_city_keeps_a_promise_that_never_names_it(engine, provider):
    Thread(engine).say("Moro em Xiquexique, vocês entregam?", "Sim. Mando o rastreio amanhã.")
    provider.script(
        update(
            {"kind": "detail", "attribute": "city", "text": "cidade: Xiquexique", "turns": [1]},
            {"kind": "promise", "text": "Mandar o rastreio", "turns": [1, 2]},
            {"kind": "matter", "text": "Quer entrega em Xiquexique", "turns": [1]},
        )
    )
    engine.flush()
    engine.memory.forget("e1", user="marta")
    assert texts(engine) == ["Mandar o rastreio", "Quer entrega em [erased]"]
    assert MARKER not in everything_in(engine.store)


def test_a_relatives_entries_are_forgotten_together(on_both, provider):
    thread = kept(on_both, provider)
    assert on_both.memory.forget_person("lucia", user="marta", dry_run=True).statements == 3
    assert len(texts(on_both)) == len(ENTRIES)
    on_both.memory.forget_person("lucia", user="marta")
    assert texts(on_both) == [entry["text"] for entry in ENTRIES[3:]]
    seen = thread.say("Oi") + on_return(on_both) + json.dumps(on_both.memory.export(user="marta"), ensure_ascii=False)
    assert "Lúcia" not in seen and "dipirona" not in seen
    with pytest.raises(NotFoundError):
        on_both.memory.forget_person("Lúcia", user="marta")


@pytest.mark.parametrize("whole", [True, False])
def test_an_erasure_during_an_update_wins(location, open_engine, provider, whole):
    engine = open_engine(location)

    def erase_and_answer(request):
        engine.forget(user="marta") if whole else engine.memory.forget_text("dipirona", user="marta")
        return update(*ENTRIES)

    Thread(engine).play()
    provider.script(erase_and_answer)
    engine.flush()
    assert "dipirona" not in json.dumps([engine.memory.export(user="marta"), [c.to_dict() for c in engine.cases.all()]])
    assert ["dipirona" in request.text for request in provider.requests] == ([True] if whole else [True, False])


def test_erasure_reaches_every_version(engine, provider):
    thread = kept(engine, provider)
    engine.cases.edit("e2", text="alérgica a iodo", user="marta")
    engine.memory.forget_text("dipirona", user="marta")
    assert "alérgica a iodo" in texts(engine)
    assert "dipirona" not in on_return(engine) + thread.say("Oi") + repr(engine.cases.versions(user="marta"))
    assert b"dipirona" not in everything_in(engine.store)


def test_erasure_reaches_no_other_tenant(on_both):
    shop, other = (on_both.for_tenant(name).memory for name in ("shop", "shopping"))
    for memory in (shop, other):
        tell(memory, *SAID)
    shop.forget(city(shop).id, user="maria")
    assert values(shop) == ["Maria"]
    shop.forget_user("maria")
    assert (values(shop), set(values(other))) == ([], {"Maria", "Xiquexique"})


def test_an_erasure_is_all_or_nothing(on_both, monkeypatch):
    def fail_at_the_last_step(*arguments, **options):
        raise OSError

    tell(on_both.memory, *SAID)
    monkeypatch.setattr("cerne.case.file.add_to_audit", fail_at_the_last_step)
    with pytest.raises(OSError):
        on_both.memory.forget_user("maria")
    assert set(values(on_both.memory)) == {"Maria", "Xiquexique"}


def test_a_forgotten_turn_takes_its_facts(memory):
    tell(memory, "Tenho alergia a camarão.", "Moro em Natal.")
    memory.forget(memory.facts(user="maria")[0].sources[0], user="maria")
    assert values(memory) == ["Natal"]
    assert memory.recall("erased", user="maria").text == ""
    with pytest.raises(NotFoundError):
        memory.forget("nothing", user="maria")


@pytest.mark.parametrize(
    ("phrase", "text", "left"),
    [
        ("São Paulo", "de SAO  PAULO e sa\u0303o paulo", "de [erased] e [erased]"),
        ("Ana", "Ana comeu banana", "[erased] comeu banana"),
        ("(11) 90000-0001", "ligue 11900000001.", "ligue [erased]."),
        ("北京", "我住在北京", "我住在[erased]"),
        ("erased", "[erased] ﬁm erased", "[erased] ﬁm [erased]"),
    ],
)
def test_a_phrase_is_redacted_however_it_was_typed(phrase, text, left):
    assert Redactor([phrase])(text) == left


def test_a_forgotten_user_can_introduce_themselves_again_in_a_conversation(engine):
    Thread(engine).say("Meu nome é Marta.")
    engine.forget(user="marta")
    Thread(engine, session="new").say("Meu nome é Marta.")
    engine.flush()
    assert values(engine.memory, "marta") == ["Marta"]


def test_each_layer_expires_by_its_own_setting(location, open_engine):
    days = {"episode_days": 30, "fact_days": 100, "audit_days": 400}
    engine = open_engine(location, memory=days, case={"fields": {"order": {"of": "user", "days": 10}}})
    memory = engine.memory
    tell(memory, "Moro em Xiquexique.", "Meu pedido é o 48213.", "Nunca me ligue.")

    def after(days):
        engine.log.expire(datetime.now(UTC) + timedelta(days))
        return [fact.attribute for fact in memory.facts(user="maria")], memory.stats().episodes

    assert after(1) == (["city", "order", "rule"], 3)
    assert after(11) == (["city", "rule"], 3)
    assert after(31) == (["city", "rule"], 0)
    assert after(101) == (["rule"], 0)
    assert MARKER not in everything_in(engine.store)
    assert [record.count for record in memory.audit() if record.action == "expire"] == [1, 3, 1]
    after(401)
    assert memory.audit() == []
