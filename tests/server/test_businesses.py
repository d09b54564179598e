"""Three businesses on one server: nothing of one is in another's requests, webhooks, metrics or pages."""

import json
import re
from contextlib import ExitStack
from dataclasses import dataclass

import pytest
from fastapi.routing import iter_route_contexts
from starlette.responses import JSONResponse

from cerne import AsyncEngine, Engine
from cerne.config import load_settings
from cerne.doors.cli.common import with_case
from cerne.doors.ui import router
from cerne.errors import ConfigError
from cerne.server.app import create_app
from cerne.store import keys
from tests.fake_provider import FakeProvider
from tests.server.conftest import listening
from tests.ui import conftest as ui

start = ui.start
ZONES = {"fibraoeste": "America/Cuiaba", "autoescola": "America/Manaus", "dentalsul": "America/Recife"}
PHONE = "5545988887777"  # one person is a customer of all three
LIVE = {"live": {"erp": {"url": "http://127.0.0.1:1/"}}}


@dataclass
class Business:
    name: str
    provider: FakeProvider
    received: list[str]
    """What its own systems were sent."""
    url: str

    @property
    def settings(self):
        fields = {f"{self.name}_contrato": {"description": "O número do contrato"}}
        intent = {"examples": ["manda o boleto", "segunda via do boleto"], "live": ["erp"]}
        return {
            "server": {"upstream": self.provider.openai_url},
            "case": {"enabled": True, "model": f"{self.name}-mini", "fields": fields},
            "memory": {"timezone": ZONES[self.name]},
            "webhooks": {"crm": {"url": f"{self.url}/hook", "secret_env": f"{self.name}_SECRET"}},
            "knowledge": {
                "intents": {f"{self.name}_boleto": intent},
                "live": {"erp": {"url": self.url, "timeout": 30}},
            },
        }


def open_business(stack, name):
    async def system(scope, receive, send):
        if scope["type"] == "http":
            received.append((await receive())["body"].decode())
            await JSONResponse(f"Fatura em aberto na {name}")(scope, receive, send)

    received, provider = [], stack.enter_context(FakeProvider().serving())
    entries = [{"kind": "matter", "text": f"Boleto da {name}", "fields": [f"{name}_contrato: anual"], "turns": [1]}]
    entries += [{"kind": "promise", "text": f"Enviar o boleto da {name}", "turns": [2]}]
    provider.model = lambda request: json.dumps({"entries": entries}) if "<cerne-new>" in request.text else "Certo."
    return Business(name, provider, received, stack.enter_context(listening(system)))


@pytest.fixture
def businesses():
    with ExitStack() as stack:
        yield [open_business(stack, name) for name in ZONES]


def seen_with(site, key):
    """Every page, export and list that needs no id, and the metrics."""
    pages = [each.path for each in iter_route_contexts(router.routes) if "GET" in each.methods]
    lists = [path for path, methods in site.http.get("/openapi.json").json()["paths"].items() if "get" in methods]
    paths = [path for path in (*pages, *lists) if "{" not in path]
    answers = [site.http.get(path, params=query, headers=key) for path in paths for query in ({}, {"user": PHONE})]
    return "\n".join(answer.text for answer in answers if answer.status_code == 200)


def test_three_businesses_share_a_server_and_nothing_else(start, location, businesses, provider, monkeypatch):
    for name in ZONES:
        monkeypatch.setenv(f"{name}_SECRET", f"secret of {name}")
    with Engine(location, settings=ui.SETTINGS) as engine:
        held = {name: {"x-cerne-key": keys.add(engine.store, name, f"{name}-admin", "admin")} for name in ZONES}
    site = start(location, upstream=provider.openai_url, tenants={each.name: each.settings for each in businesses})
    reports, site.http.timeout = {}, 300  # the first request loads every route
    for name, key in held.items():
        policy = {"text": f"A segunda via do boleto da {name} sai em dois dias."}
        site.http.put("/cerne/v1/knowledge/documents/boleto", json=policy, headers=key).raise_for_status()
    for text in ("Sou cliente da {}.", "manda o boleto"):
        for name, key in held.items():
            body = {"model": "gpt-4o", "messages": [{"role": "user", "content": text.format(name)}]}
            headers = key | {"x-cerne-user": PHONE, "authorization": f"Bearer sk-{name}"}
            answer = site.http.post("/v1/chat/completions", json=body, headers=headers).raise_for_status()
            reports[name] = answer.headers["x-cerne-report"]
    for name, key in held.items():
        site.engine.for_tenant(name).flush()
        due, taking = {"user": PHONE, "due": "2026-01-05"}, {"user": PHONE, "speaker": f"Equipe {name}"}
        site.http.patch("/cerne/v1/case/entries/e2", json=due, headers=key).raise_for_status()
        assert not site.http.get(f"/cerne/v1/case/takeover?user={PHONE}", headers=key).json()["taken_over"]
        site.http.post("/cerne/v1/case/takeover", json=taking, headers=key).raise_for_status()
        site.engine.for_tenant(name).flush()

    assert not provider.requests
    for each in businesses:
        name, key = each.name, held[each.name]
        sent = json.dumps([(request.body, dict(request.headers)) for request in each.provider.requests])
        shown = seen_with(site, key)
        for own in (f"Fatura em aberto na {name}", f"boleto da {name} sai", f"{name}-mini", f"{name}_contrato"):
            assert own in sent
        assert f"Boleto da {name}" in shown and ZONES[name] in shown
        assert f'cerne_requests_total{{dialect="chat",status="200",tenant="{name}"}} 2.0' in shown
        assert sum("manda o boleto" in body for body in each.received) == 1
        told = sorted((event["event"], event["tenant"]) for event in map(json.loads, each.received) if "event" in event)
        assert told == [("field.changed", name), ("promise.due", name), ("takeover.began", name)]
        for other in set(ZONES) - {name}:
            assert not re.search(f"{other}|{ZONES[other]}", sent + shown + str(each.received))
            for path in (f"/ui/calls/{reports[other]}", f"/cerne/v1/reports/{reports[other]}"):
                assert site.http.get(path, headers=key).status_code == 404

    site.http.delete(f"/cerne/v1/memory/user?user={PHONE}", headers=held["autoescola"]).raise_for_status()
    assert [site.engine.for_tenant(name).memory.users() for name in ZONES] == [[PHONE], [], [PHONE]]


def test_a_tenant_has_its_own_model_and_spending_cap(provider):
    model = {"name": "keeper", "url": provider.openai_url}
    tenants = {"rich": {"model": model}, "capped": {"model": model, "case": {"daily_tokens": 10}}}
    provider.model = lambda request: '{"entries": []}'
    with Engine(":memory:", settings=ui.SETTINGS | {"tenants": tenants}) as engine:
        for name in ("rich", "capped", "plain"):
            engine.for_tenant(name).memory.add([{"role": "user", "content": f"Sou cliente da {name}."}], user="ana")
            engine.for_tenant(name).flush()
        assert ["da rich" in request.text for request in provider.requests] == [True]
        assert "cap of 10 tokens" in engine.for_tenant("capped").memory.failing()[0].error


@pytest.mark.parametrize(
    ("opened", "more", "owners"),
    [
        ("a", {}, ["a"]),
        ("default", {"server": {"keys": {"a": "key"}}}, ["default", "a"]),
        ("a", {"server": {"keys": {"a": "key", "b": "other"}}}, ["default"]),
        ("b", {"tenants": {"b": {"knowledge": {"passages": 1}}}}, ["default"]),
    ],
)
def test_what_names_a_system_at_the_top_level_is_for_one_business(opened, more, owners):
    settings, names = ui.SETTINGS | {"knowledge": LIVE | {"threshold": 0.7}} | more, ("default", "a", "b")
    with Engine(":memory:", settings=settings, tenant=opened) as engine:
        for each in (engine, AsyncEngine(":memory:", settings=settings, tenant=opened)):
            assert [name for name in names if each.for_tenant(name).settings.knowledge.live] == owners
            assert {each.for_tenant(name).settings.knowledge.threshold for name in names} == {0.7}


def test_opening_another_keyed_tenant_does_not_give_it_the_top_level(tmp_path):
    store, settings = tmp_path / "cerne.db", ui.SETTINGS | {"knowledge": LIVE}
    with Engine(store, settings=settings) as engine:
        for name in ("default", "school"):
            keys.add(engine.store, name, "n8n", "agent")
    with Engine(store, settings=settings, tenant="school") as school:
        assert not school.settings.knowledge.live and school.for_tenant("default").settings.knowledge.live


def test_a_server_refuses_top_level_settings_that_would_serve_nobody():
    settings = ui.SETTINGS | {"knowledge": LIVE, "server": {"keys": {"a": "key", "b": "other"}}}
    with Engine(":memory:", settings=settings) as engine, pytest.raises(ConfigError, match=r"knowledge\.live"):
        create_app(engine)


def test_a_tenant_with_its_own_upstream_is_not_read_by_the_servers_model(tmp_path):
    (file := tmp_path / "cerne.toml").write_text(
        'store = ":memory:"\nsearch.embedder = "none"\nmodel = {name = "m", url = "http://127.0.0.1:1"}\n'
        '[tenants.clinic]\nserver.upstream = "http://127.0.0.1:2"\ncase = {enabled = true, max_tokens = 900}'
    )
    with Engine(settings=with_case(load_settings(file), False, None)) as engine:
        clinic = engine.for_tenant("clinic").settings
        assert (clinic.model, engine.for_tenant("shop").settings.model.name) == (None, "m")
        assert (clinic.case.enabled, clinic.case.max_tokens) == (False, 900)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("memory.timezon = 'UTC'", "line 2: unknown setting 'tenants.a.memory.timezon'. Did you mean 'timezone'"),
        ("store = 'a.db'", "store holds for the whole server"),
        ("server.keys.a = 'key'", "server.keys holds for the whole server"),
    ],
)
def test_a_mistake_in_a_tenants_table_is_named(tmp_path, line, message):
    (file := tmp_path / "cerne.toml").write_text(f"[tenants.a]\n{line}")
    with pytest.raises(ConfigError, match=message):
        load_settings(file)
