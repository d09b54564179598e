"""What a process holds does not grow with the number of its tenants."""

import gc
from collections import Counter

import pytest

from cerne.knowledge import bases
from tests.store.chats import Chat, quiet_engine

PER_TENANT = ("Snapshot", "Finder", "Phraser", "HttpSource", "Knowledge", "_KeptOnceFilled")
LIVE = {"live": {"unused": {"url": "http://127.0.0.1:9/"}}}


@pytest.fixture(autouse=True)
def three_tenants(monkeypatch):
    monkeypatch.setattr(bases, "LOADED_TENANTS", 3)


def alive():
    gc.collect()
    return Counter(name for each in gc.get_objects() if (name := type(each).__name__) in PER_TENANT)


def open_shop(engine, number):
    shop = engine.for_tenant(f"shop-{number}")
    shop.knowledge.add(f"O prazo para devoluções é de {number} dias.", id="devolucoes")
    return shop


def knows_its_policy(shop, number):
    return f"{number} dias" in str(Chat().say(shop, "Qual é o prazo para devoluções?"))


def test_only_recent_tenants_stay_loaded_and_the_others_load_again():
    with quiet_engine(
        ":memory:", tenants={f"shop-{number}": {"knowledge": LIVE} for number in range(10, 22)}
    ) as engine:
        before = alive()
        assert all(knows_its_policy(open_shop(engine, number), number) for number in range(10, 22))
        assert alive() - before == dict.fromkeys(PER_TENANT[:4], 3)
        assert "10 dias" in engine.for_tenant("shop-10").knowledge.search("prazo para devoluções")[0].text


def test_the_bound_holds_for_a_caller_who_keeps_every_tenants_engine():
    with quiet_engine(":memory:") as engine:
        before = alive()
        shops = {number: open_shop(engine, number) for number in range(10, 18)}
        assert all(knows_its_policy(shop, number) for number, shop in shops.items())
        assert (alive() - before)["Snapshot"] == 3


def test_what_a_caller_registered_outlives_its_tenants_eviction():
    intents = {"stock": {"examples": ["Tem no estoque?"], "live": ["stock"]}}
    tenants = {name: {"knowledge": {"intents": intents}} for name in ("first", *(f"shop-{n}" for n in range(10, 15)))}
    with quiet_engine(":memory:", tenants=tenants) as engine:
        engine.for_tenant("first").knowledge.register("stock", lambda query: "Restam 41 unidades.")
        engine.for_tenant("first").tools.add([{"name": "track_order", "description": "Tracks an order."}])
        for number in range(10, 15):
            assert "41 unidades" not in str(Chat().say(open_shop(engine, number), "Tem no estoque?"))
        gc.collect()
        assert "41 unidades" in str(Chat().say(engine.for_tenant("first"), "Tem no estoque?"))
        assert [len(engine.for_tenant(name).tools) for name in ("first", "shop-10")] == [1, 0]
