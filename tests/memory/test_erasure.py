import json
from datetime import UTC, datetime, timedelta

import pytest

from cerne.errors import InputError, NotFoundError
from cerne.log.messages import Message
from cerne.memory import Counts, extract
from cerne.text.redaction import Redactor
from tests.memory.conftest import APRIL, JUNE, MARCH, assistant, everything_in, tell, user, values

SAID = [user("Meu nome é Maria e moro em Xiquexique."), assistant("Entregamos em XIQUEXIQUE às terças.")]
MARKER = b"xiquexique"


class Log:
    def __init__(self, fails=False):
        self.calls, self.fails = [], fails

    def tenants_of(self, tenant, user):
        return [f"{tenant}/logged"]

    def erase_user(self, tenant, user):
        if self.fails and "/" in tenant:
            raise OSError
        self.calls.append((tenant, user))
        return []

    def keep_out(self, tenant, user, said):
        pass

    def erase_text(self, tenant, user, redact):
        self.calls.append((tenant, user, set(redact.phrases)))
        return []


def city(memory):
    return memory.history(user="maria", attribute="city")[-1]


def test_a_forgotten_fact_is_gone_and_stays_gone(store, open_memory, upstream):
    memory = open_memory(store, search=upstream.search)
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


def test_a_user_may_state_a_forgotten_value_anew(light):
    tell(light, *SAID)
    light.forget(city(light).id, user="maria")
    tell(light, "Pode anotar de novo: eu moro em Xiquexique.", at=JUNE)
    assert values(light) == ["Maria", "Xiquexique"]


def test_a_forgotten_user_leaves_only_an_audit_trail(store, memory):
    who = "5511-xiquexique"
    tell(memory, *SAID, who=who, session=who)
    tell(memory, "Moro em Natal.", who="ana")
    memory.recall("onde eu moro?", user=who)
    memory.add([user("Nunca me ligue em Xiquexique.")], user=who)
    assert memory.forget_user(who) == Counts(episodes=3, statements=2)
    assert memory.add(SAID, user=who) == 0
    memory.flush()
    assert MARKER not in everything_in(store)
    assert (memory.users(), values(memory, "ana"), memory.stats().queued) == (["ana"], ["Natal"], 0)
    last = memory.audit(user=who)[0]
    assert (last.action, last.user, last.count) == ("erase", None, 5)


@pytest.mark.parametrize("whole_user", [True, False])
def test_a_job_that_was_running_cannot_bring_it_back(store, open_memory, monkeypatch, whole_user):
    memory, other, by_rules = open_memory(store), open_memory(store), extract.by_rules

    def erase_meanwhile(turn, attributes):
        other.forget_user("maria") if whole_user else other.forget_text("Xiquexique", user="maria")
        monkeypatch.setattr(extract, "by_rules", by_rules)
        return by_rules(turn, attributes)

    monkeypatch.setattr(extract, "by_rules", erase_meanwhile)
    tell(memory, "Moro em Xiquexique.")
    assert MARKER not in everything_in(store)
    assert memory.stats().queued == 0


def test_erasure_reaches_the_log_and_the_compartments(store, open_memory):
    log = Log()
    shop, inside, other = (open_memory(store, name, log=log) for name in ("shop", "shop/key", "shopping"))
    for memory in (shop, inside, other):
        tell(memory, *SAID)
    assert (shop.compartments(), shop.stats().users, inside.stats().users) == (["shop/key"], 2, 1)
    shop.forget(city(shop).id, user="maria")
    assert [call[0] for call in log.calls] == ["shop", "shop/key", "shop/logged"]
    assert all({"Xiquexique", "cidade: Xiquexique"} <= call[2] for call in log.calls)
    assert values(inside) == ["Maria"]
    shop.forget_user("maria")
    assert log.calls[3:] == [("shop", "maria"), ("shop/key", "maria"), ("shop/logged", "maria")]
    assert (values(inside), values(other)) == ([], ["Maria", "Xiquexique"])


def test_an_erasure_is_all_or_nothing(store, open_memory):
    memory = open_memory(store, log=Log(fails=True))
    tell(memory, *SAID)
    with pytest.raises(OSError):
        memory.forget_user("maria")
    assert values(memory) == ["Maria", "Xiquexique"]


def test_a_forgotten_turn_takes_its_facts(light):
    tell(light, "Tenho alergia a camarão.", "Moro em Natal.")
    light.forget(light.facts(user="maria")[0].sources[0], user="maria")
    assert values(light) == ["Natal"]
    assert light.recall("erased", user="maria").text == ""
    with pytest.raises(NotFoundError):
        light.forget("nothing", user="maria")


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


def test_each_layer_expires_by_its_own_setting(store, open_memory):
    memory = open_memory(store, episode_days=30, fact_days=100, audit_days=400, attributes={"order": {"days": 10}})
    tell(memory, "Moro em Xiquexique.", "Meu pedido é o 48213.", "Nunca me ligue.")

    def after(days):
        memory._service.expire(datetime.now(UTC) + timedelta(days))
        memory.rebuild()
        memory.flush()
        return [fact.attribute for fact in memory.facts(user="maria")], memory.stats().episodes

    rule = memory.facts(user="maria")[-1].attribute
    assert after(1) == (["city", "order", rule], 3)
    assert after(11) == (["city", rule], 3)
    assert after(31) == (["city", rule], 0)
    assert after(101) == ([rule], 0)
    assert MARKER not in everything_in(store)
    assert [record.count for record in memory.audit() if record.action == "expire"] == [1, 3, 1]
    after(401)
    assert [record.action for record in memory.audit()] == ["rebuild"]


def test_an_export_restores_the_same_memory_in_another_store(memory, light):
    tell(light, "Moro em Recife.", "Nunca me ligue.", at=datetime.fromisoformat("2026-03-02T23:30-03:00"))
    tell(light, "Me mudei para Natal.", at=JUNE)
    light.remember("Cliente desde a inauguração.", user="maria")
    document = json.loads(json.dumps(light.export(user="maria")))
    assert memory.restore(document) == Counts(episodes=3, statements=6)
    memory.flush()
    assert memory.restore(document) == Counts()

    def past(of):
        return [
            (f.text, f.status, f.valid_from, f.learned_at, f.authority, f.sources) for f in of.history(user="maria")
        ]

    assert past(memory) == past(light)
    assert memory.recall("Recife", user="maria").text == light.recall("Recife", user="maria").text != ""


@pytest.mark.parametrize(
    ("document", "named"),
    [
        ([], "Not an export"),
        ({"format": "cerne-memory/1"}, "user id"),
        ({"format": "cerne-memory/1", "user": "u", "episodes": [{"id": "1", "role": "tool"}]}, "episodes.0.role"),
    ],
)
def test_a_bad_export_is_refused_whole(light, document, named):
    with pytest.raises(InputError, match=named):
        light.restore(document)
    assert light.users() == []


def test_a_forgotten_user_can_introduce_themselves_again_in_a_conversation(light):
    said = [("first", Message("user", "Meu nome é Maria."))]
    light.record(said, user="maria", session="s", at=MARCH)
    light.forget_user("maria")
    assert light.record([*said, ("next", Message("user", "ok"))], user="maria", session="s", at=JUNE) == 1
    assert light.record(said, user="maria", session="new", at=JUNE) == 1
