"""Named keys: their commands, every role on every route, the inspector's sign-in, and the audit trail."""

import re
from functools import partial

import pytest
from fastapi.routing import iter_route_contexts
from playwright.sync_api import expect
from typer.testing import CliRunner

from cerne.doors.cli import app
from cerne.doors.http import keys as access
from cerne.doors.mcp import tools, transports
from cerne.doors.ui import signing
from cerne.errors import InputError, NotFoundError, StoreError
from cerne.server.app import _create_routes, create_app
from cerne.store import keys
from tests.loop.speakers import PATHS, body_for
from tests.server.conftest import listening
from tests.ui import conftest as ui

start, browser, new_page = ui.start, ui.browser, ui.new_page
ROLES = ("agent", "operator", "admin")
LEAST = {"call": "agent", "read": "operator", "correct": "operator", "administer": "admin"}
OPEN = {"/healthz", "/openapi.json", "/ui/sign-in", "/ui/sign-out", "/ui/{name:path}"}
FOR_ADMINS = re.compile(
    r".*(forget|erasure|retry|/tests/.*/run).*|"
    r"DELETE .*/(knowledge|memory)/.*"
)


@pytest.fixture
def keyed(start, provider, monkeypatch):
    """A server that was started without keys, and the three that it then got."""
    monkeypatch.setattr(access, "FRESH_SECONDS", 0)
    site = start(upstream=provider.openai_url)
    assert site.get().status_code == 200
    return site, {role: {"x-cerne-key": keys.add(site.engine.store, "default", f"the {role}", role)} for role in ROLES}


def every_route(engine):
    """With the least role that it should take. Only the API's routes say so themselves."""
    for route in iter_route_contexts(_create_routes(create_app(engine).state).routes):
        for method in route.methods - {"HEAD"} if route.path not in OPEN else ():
            name, declared = f"{method} {route.path}", (route.openapi_extra or {}).get("x-cerne-role")
            least = "admin" if FOR_ADMINS.fullmatch(name) else LEAST[declared or "read"]
            yield method, re.sub(r"\{.*?\}", "1", route.path), least
    yield from (("POST", path, "agent") for path in (*PATHS.values(), "/v1/embeddings"))


def test_every_role_on_every_route(keyed):
    site, held = keyed
    routes = list(every_route(site.engine))
    assert len(routes) > 90
    for method, path, least in routes:
        assert site.http.request(method, path).status_code == 401, (method, path)
        for role in ROLES:
            answer = site.http.request(method, path, headers=held[role])
            is_refused = answer.status_code == 403 and "needs a key with the role" in answer.text
            assert is_refused == (ROLES.index(role) < ROLES.index(least)), (method, path, role)
            assert answer.status_code not in (401, 500), (method, path, role)


def test_every_role_on_every_mcp_tool(keyed):
    site, held = keyed
    allowed = {role: set() for role in ROLES}
    with listening(transports.create_app(tools.Guest(site.engine, "maria"))) as url:
        assert site.http.post(f"{url}/mcp", json={}).status_code == 401
        for role, tool in ((role, tool) for role in ROLES for tool in tools._TOOLS):
            arguments = {name: "cidade" for name in tool.takes if name in ("query", "text", "id", "name")}
            call = {"name": tool.say.__name__, "arguments": arguments}
            body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
            answer = site.http.post(f"{url}/mcp", json=body, headers=held[role] | {"accept": "application/json"})
            if "needs a key with the role" not in answer.raise_for_status().text:
                allowed[role].add(call["name"])
    assert allowed["agent"] == {"search_knowledge", "recall", "remember"}
    assert allowed["admin"] - allowed["operator"] == {"forget", "forget_person"}
    assert len(allowed["admin"]) == len(tools._TOOLS)
    assert site.engine.memory.audit(user="maria")[-1].key == "the agent"


def test_a_key_is_made_and_revoked_while_the_server_runs(start, location, provider, monkeypatch, tmp_path):
    def command(*words):
        return CliRunner().invoke(
            app, ["keys", *words, "--store", location, "--tenant", "acme"], catch_exceptions=False
        )

    def call(**headers):
        return site.http.post(PATHS["chat"], json=body_for("chat", "Oi", tools=False), headers=headers).status_code

    monkeypatch.setattr(access, "FRESH_SECONDS", 0)
    site = start(location, upstream=provider.openai_url)
    secret = command("add", "n8n", "--role", "agent").output.strip()
    assert (call(), call(authorization=f"Bearer {secret}")) == (401, 200)
    assert len(site.engine.for_tenant("acme").log.conversations()) == 1
    assert secret not in str(provider.requests[-1].headers) + str(keys.stored(site.engine.store))
    assert not any(secret.encode() in file.read_bytes() for file in tmp_path.glob("cerne.db*"))
    assert re.search(r"n8n +agent", command("list").output)
    with pytest.raises(InputError, match="Choose another name"):
        command("add", "n8n", "--role", "admin")

    command("revoke", "n8n")
    assert (call(), call(authorization=f"Bearer {secret}")) == (401, 401)  # the last key leaves it closed
    with pytest.raises(NotFoundError, match="Nothing was revoked"):
        command("revoke", "n8n")
    trail = site.engine.for_tenant("acme").memory.audit()
    assert [each.items for each in trail] == [("keys_revoke:n8n",), ("keys_add_agent:n8n",)]


def test_keys_outlast_a_store_that_is_down(keyed, monkeypatch):
    def down(store):
        raise StoreError("The store is unreachable.")

    site, held = keyed
    site.http.get("/healthz")
    monkeypatch.setattr(keys, "stored", down)
    assert [site.http.get("/metrics", headers=each).status_code for each in ({}, held["admin"])] == [401, 200]


def test_the_audit_trail_names_who_changed_what(keyed):
    site, held = keyed

    def do(role, method, path, **body):
        return site.http.request(method, f"/cerne/v1{path}", json=body or None, headers=held[role]).raise_for_status()

    fact = do("operator", "POST", "/memory/facts", user="maria", text="Pro", attribute="plan").json()["facts"][0]
    do("admin", "PUT", "/knowledge/documents/trocas", text="Trocas em 7 dias.")
    do("admin", "POST", "/memory/forget", user="maria", everything=True, dry_run=True)
    do("admin", "DELETE", "/memory/user?user=maria")
    records = do("operator", "GET", "/memory/audit").json()["records"][::-1]
    assert [(each["key"], each["action"], each["items"]) for each in records] == [
        ("the operator", "learn", [fact["id"]]),
        ("the admin", "change", ["knowledge_add:trocas"]),
        ("the admin", "erase", []),
    ]


def test_an_operator_signs_in_corrects_and_signs_out(keyed, new_page):
    def sign_in(key):
        page.get_by_label("Cerne key").fill(key)
        page.get_by_role("button", name="Sign in").click()

    (site, held), page = keyed, new_page()
    site.engine.memory.remember("Recife", attribute="city", user="maria")
    page.goto(f"{site.url}/ui/memory/user?user=maria")
    for key, problem in (("guess", "This key is wrong"), (held["agent"]["x-cerne-key"], "role operator, not agent")):
        sign_in(key)
        expect(page.get_by_role("alert")).to_contain_text(problem)
    sign_in(secret := held["operator"]["x-cerne-key"])
    expect(page.locator("h1")).to_contain_text("maria")
    expect(page.get_by_role("link", name="Forget")).to_have_count(0)
    (cookie,) = page.context.cookies()
    assert cookie["httpOnly"] and secret not in cookie["value"]
    assert site.http.get("/metrics", headers={"x-cerne-key": cookie["value"]}).status_code == 401

    page.locator("summary", has_text="Withdraw").click()
    page.get_by_role("button", name="Withdraw it").click()
    page.get_by_role("link", name="Audit trail").click()
    expect(page.locator("tbody tr").first).to_contain_text("the operator")
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("This server needs a Cerne key")
    assert page.context.cookies() == []

    sign_in(secret)
    expect(page.locator("h1")).to_have_text("Conversations")
    keys.revoke(site.engine.store, "default", "the operator")
    assert page.reload().status == 401


def test_a_takeover_with_no_user_and_an_operators_upload_are_audited_under_their_keys(keyed):
    site, held = keyed
    site.http.post("/cerne/v1/case/takeover", json={"session": "t1"}, headers=held["agent"]).raise_for_status()
    site.http.post("/cerne/v1/case/replies", json={"session": "t1", "text": "Oi."}, headers=held["agent"])
    site.http.delete("/cerne/v1/case/takeover?session=t1", headers=held["agent"]).raise_for_status()
    form = {"token": site.token(headers=held["operator"]), "load": "1"}
    upload = partial(
        site.http.post, "/ui/knowledge/file", files={"file": ("trocas.md", b"Em 7 dias.")}, headers=held["operator"]
    )
    upload(data=form | {"shown": re.search(r'name="shown" value="(\w+)"', upload(data=form).text)[1]})
    assert [(each.key, each.action) for each in site.engine.memory.audit()[3::-1]] == [
        *(("the agent", action) for action in ("take_over", "record", "give_back")),
        ("the operator", "change"),
    ]


def test_a_copy_of_the_cookie_ends_with_it(keyed, monkeypatch):
    def cookie_lasting(seconds):
        monkeypatch.setattr(signing, "SESSION_SECONDS", seconds)
        answer = site.http.post("/ui/sign-in", data={"key": held["operator"]["x-cerne-key"]}, follow_redirects=False)
        site.http.cookies.clear()
        return answer.headers["set-cookie"].partition(";")[0]

    site, held = keyed
    fresh, ended = cookie_lasting(600), cookie_lasting(-1)
    cookies = fresh, ended, re.sub(r"\.\d+\.", ".9999999999.", ended), ended.partition(".")[0]
    assert [site.http.get("/ui", headers={"cookie": each}).status_code for each in cookies] == [200, 401, 401, 401]
