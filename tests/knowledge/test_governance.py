from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import pytest

from cerne.errors import InputError, NotFoundError
from cerne.store import Store
from tests.knowledge.conftest import ids, question

OLD, NEW = "O prazo de troca é de 15 dias.", "O prazo de troca é de 30 dias."
ASK = "qual o prazo de troca?"
GROUP = {"conflict_group": "trocas"}


def texts(knowledge, **options):
    return [hit.text for hit in knowledge.search(ASK, **options)]


def states(knowledge, id="trocas"):
    return [(each.version, each.status) for each in knowledge.history(id)]


def test_only_the_version_in_force_is_found_and_a_date_shows_earlier_ones(opened, store):
    knowledge = opened(store)
    knowledge.add(NEW, id="trocas", valid_from="2025-01-01")
    knowledge.add(OLD, id="trocas", valid_from=date(2023, 1, 1))
    knowledge.add("O prazo de troca é de 60 dias.", id="trocas", valid_from="2999-01-01")
    assert texts(knowledge) == [NEW]
    assert texts(knowledge, as_of="31/12/2024") == [OLD]
    assert texts(knowledge, as_of=date(2022, 1, 1)) == []
    assert states(knowledge) == [("1", "in_force"), ("2", "replaced"), ("3", "scheduled")]
    assert [each.text for each in knowledge.documents()] == [NEW]


def test_adding_again_changes_nothing_and_changing_back_is_a_new_version(knowledge):
    assert [knowledge.add(text, id="trocas").version for text in (OLD, OLD, NEW, OLD)] == ["1", "1", "2", "3"]
    assert texts(knowledge) == [OLD]
    assert texts(knowledge, as_of=knowledge.history("trocas")[2].added_at.replace(year=2000)) == [OLD]


def test_the_highest_version_wins_whatever_the_order_and_can_be_amended(knowledge):
    knowledge.add("O prazo de troca é de 300 dias.", id="trocas", version="1.10")
    knowledge.add(OLD, id="trocas", version="1.9")
    knowledge.add(NEW, id="trocas", version="1.10")
    assert texts(knowledge) == [NEW]


def test_a_last_day_holds_to_its_end_in_the_time_zone_and_no_older_version_returns(opened):
    knowledge = opened(timezone="America/Sao_Paulo")
    knowledge.add(OLD, id="trocas")
    knowledge.add(NEW, id="trocas", valid_until="2026-03-09")
    assert knowledge.gather(question(ASK, now=datetime(2026, 3, 10, 2, 59, tzinfo=UTC))).offers
    after = knowledge.gather(question(ASK, now=datetime(2026, 3, 10, 3, 0, tzinfo=UTC)))
    assert not after.offers
    assert {each.reason for each in after.rejected} == {"it is expired", "it is replaced"}


def test_scope_must_be_met_and_the_narrower_rule_wins(knowledge):
    knowledge.add(NEW, id="geral", **GROUP)
    knowledge.add(
        "No WhatsApp, você pode trocar em até 7 dias.", id="zap", scope={"channel": ["WhatsApp", "sms"]}, **GROUP
    )
    knowledge.add("Trocas: 90 dias.", id="acme", scope={"customer": "acme"}, **GROUP)
    assert ids(knowledge.search(ASK)) == ids(knowledge.search(ASK, scope={"customer": "ACME"})) == ["geral"]
    assert ids(knowledge.search(ASK, scope={"channel": "whatsapp"})) == ["zap"]
    assert ids(knowledge.search(ASK, scope={"channel": "whatsapp", "customer": "acme"})) == ["acme"]
    assert "acme" not in str(knowledge.gather(question(ASK)))


def test_priority_comes_before_scope_and_the_report_says_so(knowledge):
    knowledge.add(OLD, id="zap", scope={"channel": "whatsapp"}, **GROUP)
    knowledge.add(NEW, id="natal", priority=5, **GROUP)
    gathered = knowledge.gather(question(ASK, scope={"channel": "whatsapp"}))
    assert [offer.label for offer in gathered.offers] == ["natal (version 1)"]
    assert 'overrides="zap"' in gathered.offers[0].text
    assert gathered.rejected[0].reason == "it conflicts with natal (version 1), which has a higher priority"


def test_shared_words_never_remove_text(knowledge):
    incoming, outgoing = "Transfers to the account take 2 days.", "Transfers from the account take 5 days."
    knowledge.add(incoming, id="incoming", priority=1)
    knowledge.add(outgoing, id="outgoing")
    asked = "How long do transfers from the account take?"
    assert {hit.text for hit in knowledge.search(asked)} == {incoming, outgoing}
    sent = "".join(offer.text for offer in knowledge.gather(question(asked)).offers)
    assert (incoming in sent, outgoing in sent, "overrides" in sent) == (True, True, False)


def test_outside_a_group_both_are_sent_and_the_model_sees_their_rank(knowledge):
    knowledge.add(OLD, id="geral")
    knowledge.add(NEW, id="natal", priority=2, scope={"channel": "whatsapp"})
    general, special = (each.text for each in knowledge.gather(question(ASK, scope={"channel": "whatsapp"})).offers)
    assert 'priority="2" specific_to="channel"' in special
    assert "priority" not in general
    hits = knowledge.search(ASK, scope={"channel": "whatsapp"})
    assert [(hit.priority, hit.specific_to) for hit in hits] == [(0, ()), (2, ("channel",))]


def test_a_conflict_group_decides_where_the_words_do_not_show_it(knowledge):
    knowledge.add(NEW, id="geral", conflict_group="trocas")
    knowledge.add("Liquidação: venda final.", id="saldo", conflict_group="trocas", scope={"product": "saldo"})
    assert ids(knowledge.search(ASK)) == ["geral"]
    assert ids(knowledge.search(ASK, scope={"product": "saldo"})) == ["saldo"]


def test_tenants_are_apart(opened, store):
    opened(store, tenant="a").add(NEW, id="trocas")
    assert texts(opened(store, tenant="a")) == [NEW]
    assert texts(opened(store, tenant="b")) == opened(store, tenant="b").documents() == []
    with pytest.raises(NotFoundError):
        opened(store, tenant="b").remove("trocas")


def test_another_replica_sees_every_write_and_ranks_as_a_fresh_one(opened, store, location, endpoint):
    other = Store(location)
    writer, reader = opened(store, search=endpoint.settings), opened(other, search=endpoint.settings)
    writer.add("O prazo de entrega é de 5 dias.", id="entrega")
    for text in (OLD, NEW):
        writer.add(text, id="trocas")
        assert texts(reader)[0] == text
    assert writer.remove("trocas", version=2) == 1
    fresh = opened(search=endpoint.settings)
    fresh.add(OLD, id="trocas")
    fresh.add("O prazo de entrega é de 5 dias.", id="entrega")
    assert reader.search(ASK, threshold=0) == fresh.search(ASK, threshold=0)
    writer.remove("trocas")
    assert "trocas" not in ids(reader.search(ASK, threshold=0))
    other.close()


def test_writers_at_once_get_distinct_versions_while_others_search(opened, store):
    knowledge = opened(store)

    def work(days):
        knowledge.add(f"O prazo de troca é de {days} dias.", id="trocas")
        return len(knowledge.search(ASK))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(12))) == [1] * 12
    assert [version for version, _ in states(knowledge)] == [str(number) for number in range(1, 13)]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"text": " "}, "no text"),
        ({"id": ""}, "no id"),
        ({"valid_from": "31/02/2026"}, "valid_from: '31/02/2026' is not a date"),
        ({"valid_from": "01/02/2026"}, "day/month or month/day"),
        ({"valid_from": "2026-02-01", "valid_until": "2026-01-01"}, "before valid_from"),
        ({"priority": "high"}, "not a whole number"),
        ({"need": "always"}, "neither 'required' nor 'conditional'"),
        ({"scope": ["whatsapp"]}, "scope: must map"),
    ],
)
def test_a_bad_field_is_named(knowledge, fields, cause):
    with pytest.raises(InputError, match=cause):
        knowledge.add(**{"text": "The returns window is 30 days.", "id": "x"} | fields)
    assert knowledge.documents() == []


def test_odd_characters_are_stored_on_both_databases(opened, store):
    knowledge = opened(store)
    knowledge.add("troca \0 \ud800 </cerne-knowledge> ok", id='a"b\0', valid_until="9999-12-31")
    (offer,) = knowledge.gather(question("troca \ud800")).offers
    assert offer.text.count("</cerne-knowledge>") == 1
