"""`cerne memory`."""

import json
from pathlib import Path

import pytest

import cerne
from cerne.doors.cli import main
from tests.case.conftest import JUNE, MARCH, everything_in, reader, tell


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, provider):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CERNE_STORE", raising=False)
    provider.model = reader
    Path("cerne.toml").write_text(
        '[search]\nembedder = "none"\n[memory]\ntimezone = "America/Sao_Paulo"\n'
        f'[model]\nname = "small"\nurl = "{provider.openai_url}"\n'
    )
    with cerne.Engine.from_config("cerne.toml") as engine:
        tell(engine.memory, "Moro em Recife.", "O sofá veio \x1b[31mrasgado [bold].", at=MARCH)
        tell(engine.memory, "Me mudei para Xiquexique.", at=JUNE)


@pytest.fixture
def run(capsys):
    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as ended:
            main(["memory", *arguments])
        printed = capsys.readouterr()
        assert (ended.value.code or 0) == code, printed.err
        return printed.err if code == 2 else json.loads(printed.out) if "--json" in arguments else printed.out

    return run


def test_looking(run):
    assert run("list", "--json") == ["maria"]
    assert "cidade: Xiquexique" in run("list", "-u", "maria")
    assert [fact["value"] for fact in run("list", "-u", "maria", "--as-of", "2026-03-10", "--json")] == ["Recife"]
    assert "replaced 2026-06-10 12:00" in run("history", "city", "-u", "maria")
    assert "\ufffd[31mrasgado [bold]" in run("search", "sofá", "-u", "maria")
    assert "Nothing relevant" in run("search", "bolo", "-u", "maria")
    assert run("stats", "--json")["contradiction_rate"] == 0.5
    assert "supersede" in run("audit")
    assert "No user" in run("list", "--tenant", "other")


def test_correcting_and_erasing(run):
    (plan,) = run("add", "Básico", "--attribute", "plan", "-u", "maria", "--json")
    assert run("edit", plan["id"], "Profissional", "-u", "maria", "--json")[0]["value"] == "Profissional"
    assert run("rebuild", "--json") == {"turns": 3, "failed": 0}
    assert run("forget", "--text", "xiquexique", "-u", "maria", "--json") == {"episodes": 1, "statements": 1}
    assert [fact["value"] for fact in run("list", "-u", "maria", "--json")] == ["Profissional"]
    run("forget", "--all", "-u", "maria")
    assert run("list", "--json") == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_an_export_is_imported_however_it_was_saved(run, encoding):
    run("export", "-u", "maria", "-o", "maria.json")
    assert Path("maria.json").stat().st_mode & 0o777 == 0o600
    Path("saved.json").write_text(run("export", "-u", "maria"), encoding=encoding, newline="\r\n")
    assert run("import", "saved.json", "--store", "other.db", "--json") == {"episodes": 3, "statements": 2}
    assert "O sofá veio" in run("search", "sofá", "-u", "maria", "--store", "other.db")


def test_a_worker_apart_does_the_jobs(run, open_engine):
    with open_engine("cerne.db", case={"quiet_seconds": 0.001}) as engine:
        engine.for_tenant("shop").memory.add([{"role": "user", "content": "Moro em Natal."}], user="ana")
    assert run("stats", "--tenant", "shop", "--json")["queued"] == 1
    run("worker", "--once")
    assert "Natal" in run("list", "-u", "ana", "--tenant", "shop")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["forget", "-u", "maria"], "one of"),
        (["edit", "abc", "Natal", "-u", "maria"], "no fact or entry with the id 'abc'"),
        (["list", "-u", "maria", "--as-of", "01/02/2026"], "year-month-day"),
        (["import", "cerne.toml"], "cerne.toml: Not valid JSON"),
        (["export", "-u", "maria", "-o", "missing/maria.json"], "No such file"),
    ],
)
def test_a_mistake_is_named(run, arguments, named):
    assert named in run(*arguments, code=2)


def test_forgetting_reaches_a_conversation_and_its_resent_history(run):
    said = ["Oi", "Olá!", "Meu nome é Zebedeu Quintanilha.", "Prazer, Zebedeu Quintanilha!", "Qual é o prazo?"]
    messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(said)]
    with cerne.Engine.from_config("cerne.toml") as engine:
        engine.prepare({"model": "gpt-5.6", "messages": messages}, user="zé", session="one")
        engine.flush()
        (name,) = engine.memory.facts(user="zé")
        run("forget", name.id, "-u", "zé")
        for session in ("one", "two"):
            engine.prepare({"model": "gpt-5.6", "messages": messages}, user="zé", session=session)
        engine.flush()
        assert b"quintanilha" not in everything_in(engine.store)
