"""Stores in which an earlier release kept a compartment for each provider key."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from typer.testing import CliRunner

from cerne import Engine
from cerne.case.api import Cases
from cerne.doors.cli import app
from cerne.errors import ConfigError, InputError
from cerne.log.tombstones import Tombstones
from cerne.store import check
from tests.ui.conftest import SETTINGS, converse, says, with_case

OLD, NEW = (f"default/{digit * 20}" for digit in "ab")
MARCH = datetime(2026, 3, 1, tzinfo=UTC)
CPF = "529.982.247-25"


@pytest.fixture
def earlier(location, monkeypatch):
    """Opens a compartment, which today's engine refuses to name, with the marks that the earlier release made."""

    def compartment(name):
        inside = engine.for_tenant("default")
        inside.tenant = inside.memory.tenant = name
        object.__setattr__(inside._services, "tenant", name)
        inside.cases = Cases(inside._keeper, name)
        return inside

    def with_the_tenants_salt(self, store, owner, *more):
        today(self, store, owner, *more)
        self._salts = self._salts or [store.keyed_hash("owner", "default", owner.user or "")]

    today = Tombstones.__init__
    monkeypatch.setattr(Tombstones, "__init__", with_the_tenants_salt)
    with Engine(location, settings=SETTINGS) as engine:
        yield compartment


def command(location, *words):
    result = CliRunner().invoke(app, ["store", *words, "--store", location], catch_exceptions=False)
    return result.output


def sent(engine, *said, user="maria", session="wa-1"):
    messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(said)]
    turn = engine.prepare({"model": "gpt-4o", "messages": messages}, user=user, session=session)
    return json.dumps(turn.request, ensure_ascii=False)


def test_the_only_compartment_carries_on(earlier, location):
    (report,) = with_case(earlier(OLD), says("Moro em Curitiba.", city="cidade: Curitiba"))
    with Engine(location, settings=SETTINGS) as engine:
        assert [fact.value for fact in engine.memory.facts(user="maria")] == ["Curitiba"]
        assert "Moro em Curitiba" in sent(engine, "E o meu pedido?")
        (conversation,) = engine.log.conversations()
        assert (conversation.calls, engine.log.report(report.id).conversation) == (2, conversation.id)
        assert {record.user for record in engine.memory.audit()} == {"maria"}
    assert check(location) == []


def test_several_are_refused_until_they_are_merged_and_nothing_is_lost(earlier, location):
    first = says("Sou a Maria, de Curitiba.", name="nome: Maria", city="cidade: Curitiba")
    with_case(earlier(NEW), first, at=MARCH)
    with_case(earlier(OLD), says("Mudei para Natal.", city="cidade: Natal"), at=MARCH + timedelta(days=9))
    converse(earlier(NEW), "Sou alérgica a dipirona.", session="wa-2", at=MARCH + timedelta(days=5))
    with pytest.raises(ConfigError, match="cerne store merge --all"):
        Engine(location, settings=SETTINGS)
    assert f"{OLD}  maria" in command(location, "compartments")
    with pytest.raises(InputError, match="no compartment"):
        command(location, "merge", "default/c")

    assert "Merged 2 of 2" in command(location, "merge", "--all")
    with Engine(location, settings=SETTINGS) as engine:
        held = {fact.value: fact.status == "current" for fact in engine.memory.history(user="maria")}
        assert held == {"Maria": True, "Curitiba": False, "Natal": True}
        said = [turn["text"] for turn in engine.memory.export(user="maria")["episodes"] if turn["role"] == "user"]
        assert said == ["Sou a Maria, de Curitiba.", "Sou alérgica a dipirona.", "Mudei para Natal."]
        request = sent(engine, "Posso tomar dipirona?")
        assert all(each in request for each in ("alérgica", "Mudei para Natal", "nome: Maria"))
        assert sorted(each.calls for each in engine.log.conversations()) == [1, 1, 2]
        assert sum(each.calls for each in engine.cases.spent()) == 2
        engine.forget(user="maria")
        assert engine.log.conversations() == []
    assert check(location) == []


def test_another_business_gets_its_own_tenant_and_what_it_erased_stays_erased(earlier, location):
    converse(earlier(OLD), "Quero um orçamento.", user="rui")
    converse(earlier(NEW), "Bom dia.", (f"Meu CPF é {CPF}.", "Anotado."))
    earlier(NEW).memory.forget_text(CPF, user="maria")
    command(location, "merge", NEW, "--into", "acme")
    with Engine(location, settings=SETTINGS) as engine:
        acme = engine.for_tenant("acme")
        assert (engine.memory.users(), acme.memory.users()) == (["rui"], ["maria"])
        assert CPF not in sent(acme, f"Meu CPF é {CPF}.", "Anotado.", "Oi", session="new")
        assert acme.memory.add([{"role": "user", "content": f"Meu CPF é {CPF}."}], user="maria") == 0
        with pytest.raises(InputError, match="or contain '/'"):
            engine.for_tenant(NEW)
