import pytest

from tests.loop.speakers import body_for

REQUEST = body_for("chat", "Oi", tools=False)
JSON = {"content-type": "application/json"}


def test_bad_input_is_a_400_that_names_the_cause(api):
    cases = [
        ("/prepare", {}, "request: Field required"),
        ("/prepare", {"request": REQUEST, "sesion": "a"}, "sesion"),
        ("/prepare", {"request": REQUEST, "user": "undefined"}, "found no value"),
        ("/prepare", {"request": REQUEST, "session": ""}, "session"),
        ("/prepare", {"request": REQUEST, "budget": True}, "budget"),
        ("/prepare", {"request": {"model": "m", "messages": [1]}}, "messages"),
        ("/digest", [], "JSON object"),
        ("/digest", {"items": [], "budget": 10}, "at least 50"),
        ("/case/entries", {"user": "a", "kind": "matter", "text": "a\0b"}, "text"),
        ("/case/entries", {"key": "a", "kind": "matter", "text": "b"}, "key"),
        ("/memory/recall", {"user": "a", "query": "b", "now": "0001-01-01T00:00:00+09:00"}, "now"),
        ("/memory/recall", {"user": "a", "query": "b", "now": 0}, "now"),
        ("/knowledge/search", {"query": "a", "as_of": "someday"}, "as_of"),
    ]
    for path, body, cause in cases:
        response = api.post(path, json=body)
        assert (response.status_code, cause in response.json()["error"]["message"]) == (400, True), response.text


@pytest.mark.parametrize("depth", [230, 900, 30_000])
def test_deep_nesting_is_refused(api, depth):
    nested = "[" * depth + "]" * depth
    for path, body in [("/digest", '{"items":%s}'), ("/memory/messages", '{"user":"a","messages":%s}')]:
        response = api.post(path, content=body % nested, headers=JSON)
        assert response.status_code == 400 and "nested" in response.text


def test_bodies_that_cannot_be_read(start):
    api = start(server={"max_body_bytes": 100})
    assert "Not valid JSON" in api.post("/digest", content=b'{"items": [', headers=JSON).text
    assert api.post("/digest", content=b'{"items": []}').status_code == 415
    assert api.post("/digest", content=iter([b" " * 80] * 2), headers=JSON).status_code == 413


def test_two_users_in_one_query_are_refused(api):
    assert api.delete("/memory/user?user=maria&user=joao").status_code == 400


def test_a_wrong_method_is_told_the_right_ones(api):
    refused = api.post("/knowledge/documents/a/b", json={})
    assert (refused.status_code, refused.headers["allow"]) == (405, "PUT, GET, DELETE")


def test_every_route_needs_a_key_and_is_documented(start):
    api = start(server={"keys": {"acme": "key-a"}})
    paths = api.get(f"{api.origin}/openapi.json").json()["paths"]
    routes = [(method, path, each) for path in paths if "/cerne/" in path for method, each in paths[path].items()]
    assert len(routes) > 20
    for method, path, operation in routes:
        assert api.request(method, api.origin + path.replace("{id}", "x"), content=b"{").status_code == 401
        assert operation["description"] and {"400", "401"} <= operation["responses"].keys()
        assert operation["x-cerne-role"] in ("call", "read", "correct", "administer")


def test_tenants_see_nothing_of_each_other(start):
    api = start(server={"keys": {"acme": "key-a", "globex": "key-g"}})
    acme, globex = {"x-cerne-key": "key-a"}, {"authorization": "Bearer key-g"}
    api.put("/knowledge/documents/a", json={"text": "Ours."}, headers=acme)
    api.post("/memory/facts", json={"user": "maria", "text": "Prefers tea."}, headers=acme)
    report = api.post("/prepare", json={"request": REQUEST}, headers=acme).json()["report"]
    for path in (
        "/knowledge/documents/a",
        f"/reports/{report['id']}",
        f"/conversations/{report['conversation']}/messages",
    ):
        assert [api.get(path, headers=key).status_code for key in (acme, globex)] == [200, 404]
    assert [len(api.get("/memory/facts?user=maria", headers=key).json()["facts"]) for key in (acme, globex)] == [1, 0]
