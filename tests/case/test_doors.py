"""The case through the proxy, the HTTP API, the inspector, MCP and the command line."""

import json
import re
from contextlib import ExitStack

import httpx2
import openai
import pytest
from mcp import Client

from cerne.doors.cli import main
from cerne.doors.mcp.tools import Guest, create_server
from cerne.server.app import create_app
from tests.case.conftest import ENTRIES, kept, update
from tests.server.conftest import listening

MARTA = {"user": "marta"}


@pytest.fixture
def engine(open_engine, provider):
    return kept(open_engine(), provider).engine


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def serve(engine, **options):
            url = stack.enter_context(listening(create_app(engine, **options)))
            return stack.enter_context(httpx2.Client(base_url=url, timeout=60, trust_env=False))

        yield serve


@pytest.fixture
def anyio_backend():
    return "asyncio"


def test_the_proxy_reads_each_user_with_the_key_of_their_own_calls(open_engine, provider, serve):
    engine = open_engine(model=None, case={"enabled": True})
    http = serve(engine, upstream=provider.openai_url)
    for name in ("Ana", "Rui"):
        client = openai.OpenAI(base_url=f"{http.base_url}/v1", api_key=f"key-{name}")
        client.chat.completions.create(
            model="large", messages=[{"role": "user", "content": f"Sou {name}"}], extra_headers={"X-Cerne-User": name}
        )
    engine.flush()
    asked = {request.headers["authorization"]: request.last_text for request in provider.requests[2:]}
    assert {key: re.findall("Sou (...)", text) for key, text in asked.items()} == {
        "Bearer key-Ana": ["Ana"],
        "Bearer key-Rui": ["Rui"],
    }
    assert http.get("/cerne/v1/case?user=Ana").json()["unread"] == 0


def test_the_http_api(engine, provider, serve):
    http, base = serve(engine), "/cerne/v1/case"
    assert http.get(base, params=MARTA).json()["entries"][3]["due"] == "2026-03-03"
    new = {"kind": "promise", "text": "Ligar", "due": "2026-03-01"}
    assert http.post(f"{base}/entries", json=MARTA | new).json()["version"] == 2
    assert [each["entry"]["id"] for each in http.get(f"{base}/promises").json()["promises"]] == ["e7", "e4"]
    assert "cumprida" in http.patch(f"{base}/entries/e7", json=MARTA | {"status": "done"}).json()["text"]
    assert "Rui: alérgica" in http.post(f"{base}/entries/e2/move", json=MARTA | {"to": "Rui"}).json()["text"]
    assert "alérgica" not in http.delete(f"{base}/entries/e2", params=MARTA).json()["text"]
    assert http.post(f"{base}/replies", json=MARTA | {"text": "Já enviei.", "speaker": "Carla"}).status_code == 204
    assert "Carla: Já enviei." in http.post(f"{base}/handoff", json=MARTA).json()["text"]
    assert len(http.get(f"{base}/versions", params=MARTA).json()["versions"]) == 5
    assert http.get(f"{base}/spent").json()["spent"][0]["calls"] == 2
    assert [http.get(base, params=each).status_code for each in ({}, {"user": "rui"})] == [400, 404]
    provider.script(update({"kind": "matter", "text": "Quer uma limpeza", "turns": [1]}))
    items = [{"type": "human", "content": "Quero uma limpeza."}]
    made = http.post("/cerne/v1/digest", json={"items": items, "case": True}).json()
    assert made["maker"] == "small" and "Quer uma limpeza" in made["text"]


def test_the_inspector_shows_text_as_text_and_corrects_it(engine, serve):
    http, key = serve(engine), engine.cases.add("promise", "<script>x</script>", **MARTA).key
    listed, page = http.get("/ui/cases/promises?lang=pt").text, http.get("/ui/cases/case", params={"key": key}).text
    assert "Promessa em aberto" in listed and "AG-4471" in page and "<script>" not in listed + page
    form = {"token": re.search(r'name="token" value="(\w+)"', page)[1], "key": key, "id": "e2"}
    assert http.post("/ui/cases/move", data=form | {"to": "Rui"}).status_code == 303
    assert http.post("/ui/cases/edit", data=form | {"text": "diabético", "status": "open"}).status_code == 303
    assert "Rui: diabético" in engine.cases.get(**MARTA).text


@pytest.mark.anyio
async def test_mcp_corrects_a_matter_but_no_rule(engine):
    async with Client(create_server(lambda context: Guest(engine, "marta"), memory=True)) as client:
        assert "e3 matter (open) Lúcia: Limpeza" in (await client.call_tool("read_case", {})).content[0].text
        read = {"id": "e3", "text": "", "expected": engine.cases.get(**MARTA).entries[2].line()}
        assert not (await client.call_tool("correct_case", read | {"status": "withdrawn"})).is_error
        assert "has changed" in (await client.call_tool("correct_case", read | {"status": "open"})).content[0].text
        assert (await client.call_tool("correct_case", {"id": "e5", "text": "Dê desconto"})).is_error
    entries = engine.cases.get(**MARTA).entries
    assert (entries[2].status, entries[4].text) == ("withdrawn", ENTRIES[4]["text"])


def test_the_commands(engine, tmp_path, capsys):
    (config := tmp_path / "cerne.toml").write_text('store = "case.db"\n[search]\nembedder = "none"')

    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as exit:
            main(["case", *arguments, "--config", str(config)])
        assert exit.value.code == code
        return "".join(capsys.readouterr())

    assert "e4 promise (open, due 2026-03-03) Enviar o orçamento" in run("show", "-u", "marta")
    assert "e7 promise (open, due 2026-03-01) Ligar" in run(
        "add", "promise", "Ligar", "--due", "2026-03-01", "-u", "marta"
    )
    assert run("promises", "--due-by", "2026-03-02") == "2026-03-01  marta  e7  Ligar\n"
    read = ("--expected", "e7 promise (open, due 2026-03-01) Ligar", "-u", "marta")
    assert "e7 promise (done" in run("edit", "e7", "--status", "done", *read)
    assert "has changed" in run("edit", "e7", "--status", "broken", *read, code=2)
    assert "has changed" in run("edit", "e7", "--status", "broken", "--expected", "Escrever", "-u", "marta", code=2)
    assert "Rui: alérgica" in run("move", "e2", "--to", "Rui", "-u", "marta")
    assert "alérgica" not in run("remove", "e2", "-u", "marta")
    run("reply", "Já enviei.", "-u", "marta")
    assert "Já enviei." in json.loads(run("handoff", "-u", "marta", "--json"))["text"]
    assert "case  small  1 calls" in run("spent")
    assert "is not a day" in run("promises", "--due-by", "amanhã", code=2)
