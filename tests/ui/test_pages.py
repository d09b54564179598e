import asyncio
import re
import subprocess
import sys

import pytest
import sqlalchemy as sa
from fastapi.routing import iter_route_contexts

from cerne.doors.ui import router
from tests.ui.conftest import CURITIBA, converse, with_case

KEYS = {"keys": {"shop": "shop-key", "shop2": "other-key"}}
SHOP, OTHER = {"auth": ("", "shop-key")}, {"auth": ("", "other-key")}


def views_of(report):
    conversation, call = f"/conversations/{report.conversation}", f"/calls/{report.id}"
    views = ("", "/messages", "/messages/0", "/doctor", "/calls.csv")
    return [conversation + view for view in views] + [call, f"{call}/items", f"{call}/request"]


def test_tenants_never_see_each_other(start, location):
    site = start(location, server=KEYS)
    engine = site.engine.for_tenant("shop2")
    (report,) = with_case(engine, CURITIBA, user="beatriz")
    engine.knowledge.add("Entregamos em Curitiba.", id="entregas")
    for path in [*views_of(report), "/knowledge/document?id=entregas"]:
        assert [site.get(path, **who).status_code for who in (OTHER, SHOP, {})] == [200, 404, 401]
    everyone = (
        "?q=curitiba",
        "/memory?q=beatriz",
        "/overview.csv?from=2026-01-01",
        "/knowledge/try?q=entregam+em+Curitiba",
    )
    for path in ("", "/memory", "/doctor", "/knowledge", *everyone):
        assert [bool(re.search(">beatriz|,beatriz|entregas", site.get(path, **who).text)) for who in (OTHER, SHOP)] == [
            1,
            0,
        ]

    fact = engine.memory.facts(user="beatriz")[0]
    form = {"user": "beatriz", "id": fact.id, "token": site.token(**SHOP)}
    assert "Curitiba" not in site.get("/memory/user", params=form, **SHOP).text
    assert site.http.post("/ui/memory/forget", data=form, **SHOP).status_code == 404
    assert engine.memory.facts(user="beatriz") == [fact]


def test_without_a_key_the_browser_is_asked_for_one(start):
    site = start(server=KEYS)
    response = site.get(auth=("", "wrong"))
    assert (response.status_code, response.headers["www-authenticate"][:5]) == (401, "Basic")
    assert site.http.get(re.search(r'stylesheet" href="(.+?)"', response.text)[1]).status_code == 200


def test_a_form_needs_its_tenants_token_and_sound_values(start):
    site = start(server=KEYS)
    memory = site.engine.for_tenant("shop").memory
    facts = memory.remember("Moro em Recife.", user="maria")
    good = {"token": site.token(**SHOP), "user": "maria", "id": facts[0].id, "text": "Natal", "confirm": "maria"}

    def status(path, **changed):
        return site.http.post(f"/ui{path}", data=good | changed, **SHOP).status_code

    for path in (
        each.path.removeprefix("/ui") for each in iter_route_contexts(router.routes) if "POST" in each.methods
    ):
        assert site.http.post(f"/ui{path}", headers={"origin": "https://page.example"}).status_code == 403, path
        if path in ("/sign-in", "/sign-out"):  # these have no tenant to give a token
            continue
        assert {status(path, token=token) for token in ("", "é", site.token(**OTHER))} == {403}, path
    for path in ("/memory/edit", "/memory/forget", "/memory/forget-user", "/queue/retry"):
        assert site.get(path, params=good, **SHOP).status_code == 404
    assert [status("/memory/edit", text=text) for text in (" ", "a\0b", "x" * 3000, "x" * 70_000)] == [400] * 3 + [413]
    assert status("/memory/forget-user", confirm="joão") == 400
    assert memory.facts(user="maria") == facts


@pytest.mark.parametrize(
    ("path", "status"),
    [("?page=0", 400), ("?page=x", 400), ("?user=%00", 400), ("/calls/%00", 400), ("/memory/user", 400), ("/no", 404)]
    + [
        (f"/overview?{days}", 400)
        for days in ("from=x", "to=0001-01-01", "to=9999-12-31", "from=2026-02-02&to=2026-02-01")
    ],
)
def test_a_bad_address_gets_a_page_that_says_so(site, path, status):
    response = site.get(path, headers={"accept-language": "pt"})
    assert response.status_code == status
    assert re.search("não é válido|não existe", response.text)
    assert response.headers["content-security-policy"].startswith("default-src 'none'")


def test_an_empty_store_has_every_list(site):
    for path in (
        "",
        "/",
        "/memory",
        "/knowledge",
        "/knowledge/conflicts",
        "/queue",
        "/doctor",
        "?page=7",
        "?q=!",
        "/overview",
        "/cases",
        "/cases/promises",
        "/knowledge/unanswered",
    ):
        assert 'class="card empty"' in site.get(path).raise_for_status().text


def test_a_long_conversation_is_shown_a_page_at_a_time(start):
    site = start(context={"schedule": 40})
    reports = converse(site.engine, *(f"Pergunta número {number}?" for number in range(1, 121)), user=None)
    path = f"/conversations/{reports[0].conversation}"
    last = site.get(path, params={"page": 99}).text
    assert re.findall(r"Pergunta número (\d+)", last) == [str(number) for number in range(101, 121)]
    assert "Each bar is the average of 2 calls" in last
    rows = site.get(f"{path}/calls.csv").text.splitlines()[1:]
    assert [row.split(",")[6] == "1" for row in rows] == ["schedule" in (each.epoch_reason or "") for each in reports]
    assert site.get(f"/calls/{reports[-1].id}").text.count('<li class="item') < 20


def test_shadow_calls_are_shown_as_such(site):
    (report,) = converse(site.engine, "Oi", shadow=True)
    assert 'class="tag shadow"' in site.get().text
    assert "Tokens that Cerne would send" in site.get(f"/conversations/{report.conversation}").text
    assert "Would go out" in site.get(f"/calls/{report.id}").text


def test_the_store_is_never_used_on_the_event_loop(site):
    (report,) = converse(site.engine, "Moro em Curitiba.")
    on_loop = []

    def note(*_):
        on_loop.append(asyncio._get_running_loop() is not None)

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        for path in (
            "",
            "/memory",
            "/knowledge",
            "/knowledge/conflicts",
            "/queue",
            "/doctor",
            "/overview",
            "/overview.csv",
            *views_of(report),
        ):
            site.get(path).raise_for_status()
        site.http.post("/ui/memory/forget-user", data={"token": site.token(), "user": "maria", "confirm": "maria"})
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)
    assert set(on_loop) == {False}


def test_importing_the_router_loads_nothing_heavy():
    code = "import sys, cerne.doors.ui; print({'numpy', 'genai_prices', 'cerne.diagnose.doctor'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
