"""Keys, tenants, and what the server refuses."""

import base64

import pytest

from cerne.doors.http.upstream import Upstream
from cerne.errors import ConfigError, InputError
from cerne.server import run
from cerne.server.app import create_app
from tests.fake_provider import Reply
from tests.loop.speakers import PATHS, new_engine

ACME, GLOBEX = "acme-0123456789abcdef", "globex-0123456789abcdef"
BASIC = "Basic " + base64.b64encode(f"anyone:{ACME}".encode()).decode()


def test_a_key_names_its_tenant_and_never_goes_upstream(serve, provider, monkeypatch):
    monkeypatch.setenv("GLOBEX_KEY", GLOBEX)
    proxy = serve(keys={"acme": [ACME, "an-older-key"], "globex": "env:GLOBEX_KEY"})
    ways = [
        {"X-Cerne-Key": ACME, "Authorization": "Bearer provider-key"},
        {"X-Cerne-User": f"maria;session=42;key={ACME}", "Authorization": "Bearer provider-key"},
        {"Authorization": f"Bearer {ACME}"},
        {"Authorization": BASIC},
        {"x-api-key": ACME},
    ]
    for headers in ways:
        report = proxy.post(headers=headers).headers["x-cerne-report"]
        assert proxy.engine.for_tenant("acme").log.report(report)
        assert proxy.http.get("/v1/models", headers=headers).status_code == 200
    assert not any(ACME in str(request.headers) or BASIC in str(request.headers) for request in provider.requests)
    assert provider.requests[0].headers["authorization"] == "Bearer provider-key"
    assert not proxy.engine.for_tenant("globex").log.conversations()
    proxy.post(headers={"X-Cerne-Key": GLOBEX, "X-Cerne-User": "maria;session=42"})
    assert provider.requests[-1].texts == ["Hello."]


def test_without_a_valid_key_only_health_answers(serve, provider):
    proxy = serve(keys={"acme": ACME})
    for headers in (
        {},
        {"Authorization": "Bearer provider-key"},
        {"X-Cerne-Key": "wrong"},
        {"Authorization": "Basic !"},
    ):
        responses = [
            proxy.post(headers=headers),
            *(proxy.http.get(p, headers=headers) for p in ("/v1/models", "/metrics")),
        ]
        assert [response.status_code for response in responses] == [401] * 3
        assert responses[-1].headers["www-authenticate"].startswith("Basic")
    assert proxy.http.get("/healthz").json() == {"status": "ok"}
    assert proxy.http.get("/metrics", headers={"Authorization": BASIC, "Host": "cerne.example"}).status_code == 200
    assert not provider.requests


def test_without_keys_a_new_provider_key_finds_the_same_users_and_is_never_stored(proxy, provider, tmp_path, caplog):
    caplog.set_level("INFO")
    proxy.post(text="My order is 48213.", headers={"X-Cerne-User": "maria", "Authorization": "Bearer sk-first"})
    proxy.post(text="Which order?", headers={"X-Cerne-User": "maria", "Authorization": "Bearer sk-second"})
    assert "48213" in provider.requests[-1].text
    assert not any(b"sk-first" in file.read_bytes() for file in tmp_path.glob("cerne.db*"))
    assert "sk-first" not in caplog.text


def test_web_pages_cannot_reach_the_server(serve, provider):
    proxy = serve(allowed_hosts=["cerne.internal"])
    refused = [
        {"Host": "rebound.example"},
        {"Host": "localhost.example", "Origin": "http://localhost.example", "Sec-Fetch-Site": "same-origin"},
        {"Origin": "https://page.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    ]
    for headers in refused:
        assert proxy.post(headers=headers).status_code == proxy.http.get("/metrics", headers=headers).status_code == 403
    assert not provider.requests
    for headers in (
        {"Host": "cerne.internal:80"},
        {"Host": "[::1]:1"},
        {"Origin": proxy.url},
        {"Sec-Fetch-Mode": "cors"},
    ):
        assert proxy.post(headers=headers).status_code == 200


def test_bodies_past_the_limits_are_refused(serve, provider):
    proxy = serve(max_body_bytes=5_000_000)
    large = b" " * 5_000_001
    for path in (PATHS["anthropic"], "/v1/embeddings"):
        assert proxy.http.post(path, content=large).status_code == 413
        assert proxy.http.post(path, content=iter([large[:9], large[9:]])).status_code == 413
    assert proxy.http.post("/healthz", content=large).status_code == 413
    assert "brackets" in proxy.http.post(PATHS["chat"], content=b"[" * 4_500_000).text
    assert proxy.http.post(PATHS["chat"], content=b"x", headers={"Content-Encoding": "br"}).status_code == 415
    assert not provider.requests


def test_cookies_are_neither_forwarded_nor_kept(proxy, provider):
    provider.script(Reply("ok", headers={"set-cookie": "who=first"}))
    proxy.post()
    proxy.post(headers={"Cookie": "local=secret"})
    assert "cookie" not in provider.requests[1].headers


def url_for(base, target, headers=()):
    path, _, query = target.partition("?")
    scope = {"path": path.replace("%2e", "."), "raw_path": path.encode(), "query_string": query.encode()}
    return str(Upstream(base, 1, lambda key: False).url_for({**scope, "headers": headers}))


@pytest.mark.parametrize(
    ("base", "target", "expected"),
    [
        ("/v1", "/v1/chat/completions", "/v1/chat/completions"),
        ("/v1/", "/chat/completions", "/v1/chat/completions"),
        ("", "/v1/responses", "/v1/responses"),
        ("", "/chat/completions", "/chat/completions"),
        ("/v1beta/openai/", "/v1/chat/completions", "/v1beta/openai/chat/completions"),
        ("/openai/v1?api-version=1", "/v1/models?a=b", "/openai/v1/models?api-version=1&a=b"),
        ("/anthropic", "/v1/messages?beta=true", "/anthropic/v1/messages?beta=true"),
        ("/v1", "/v1/messages", "/v1/messages"),
        ("/v1", "/v1//other.example/a%2Fb", "/v1//other.example/a%2Fb"),
    ],
)
def test_a_request_goes_where_the_client_would_have_sent_it(base, target, expected):
    assert url_for(f"https://provider.example{base}", target) == f"https://provider.example{expected}"


@pytest.mark.parametrize("target", ["/v1/../admin", "/v1/%2e%2e/admin", "http://other.example/v1/"])
def test_a_request_cannot_leave_the_base_url(target):
    with pytest.raises(InputError):
        url_for("https://provider.example/v1", target)


def test_without_an_upstream_only_cernes_own_routes_are_served(serve):
    proxy = serve(upstream=None)
    assert "--upstream" in proxy.post().json()["error"]["message"]
    assert "/healthz" in proxy.http.get("/openapi.json").json()["paths"]
    assert proxy.http.get("/docs").status_code == 404


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"upstream": "api.openai.com"}, "http or https"),
        ({"upstream": "https://provider.example/v1/chat/completions"}, "leave out"),
        ({"upstream": "https://me:secret@provider.example/v1"}, "credentials"),
        ({"keys": {"a": "same", "b": "same"}}, "same key"),
        ({"keys": {"a/b": "key"}}, "contain '/'"),
        ({"keys": {"a": "env:CERNE_TEST_UNSET"}}, "not set"),
        ({"keys": {"a": []}}, "no key"),
    ],
)
def test_wrong_settings_are_named(tmp_path, settings, message):
    with new_engine(tmp_path, server=settings) as engine, pytest.raises(ConfigError, match=message):
        create_app(engine)


@pytest.mark.parametrize(("keys", "message"), [({}, "loopback only"), ({"acme": "short"}, "16 characters")])
def test_another_address_needs_good_keys(tmp_path, monkeypatch, keys, message):
    monkeypatch.setattr("socket.create_server", lambda *args, **kwargs: pytest.fail("It tried to listen."))
    with new_engine(tmp_path, server={"keys": keys}) as engine, pytest.raises(ConfigError, match=message):
        run(engine, host="0.0.0.0")
