"""What a newcomer runs first: `cerne init`, `cerne context` and `cerne demo`."""

import json
import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from cerne.config import Settings, load_settings
from cerne.doors.cli.common import spending

TOML = Path("cerne.toml")
MODEL = {"name": "small", "url": "http://127.0.0.1/v1"}
QUESTION = {"role": "user", "content": "Can products be returned after delivery?"}


def switch_on(pattern):
    TOML.write_text(re.sub(f"(?m)^#(?={pattern})", "", TOML.read_text("utf-8")), "utf-8")


def write_body(turns=0):
    said = [{"role": "system", "content": "You are a shop's agent."}]
    for n in range(turns):
        said.append({"role": "user", "content": f"Tell me about shelf {n}."})
        said.append({"role": "assistant", "content": f"Shelf {n} is " + "made of oak and pine, " * 40})
    body = {"model": "gpt-4o", "messages": [*said, QUESTION]}
    Path("body.json").write_text(json.dumps(body))
    return body


@pytest.fixture
def lexical(cerne):
    TOML.write_text('[search]\nembedder = "none"')


def test_the_version_is_the_installed_one(cerne):
    assert cerne("--version").out == f"cerne {version('cerne')}\n"


def test_redirected_output_is_utf8_whatever_the_code_page(tmp_path):
    command, windows = [sys.executable, "-m", "cerne", "init", "loja 👍"], {"PYTHONIOENCODING": "cp1252"}
    ran = subprocess.run(command, cwd=tmp_path, env=os.environ | windows, capture_output=True, check=True)
    assert "loja 👍" in ran.stdout.decode()


def test_the_starter_settings_change_no_default(cerne):
    assert cerne("init", "shop").code == 0
    assert load_settings(Path("shop") / TOML) == Settings(store=str(Path("shop/cerne.db").resolve()))


def test_every_starter_setting_can_be_switched_on(cerne):
    cerne("init")
    switch_on(r"\S")
    settings = load_settings(TOML)
    assert (settings.context.budget, settings.search.embedder, settings.model.key_env) == (
        8000,
        "none",
        "OPENAI_API_KEY",
    )
    assert settings.knowledge.intents["delivery"].tools == ("get_order",)


def test_the_starter_knowledge_syncs_and_reaches_a_request(cerne):
    cerne("init")
    switch_on("embedder")
    assert cerne("knowledge", "sync", "knowledge").code == 0
    assert "Pix" in cerne("knowledge", "search", "formas de pagamento").out
    write_body()
    shown = json.loads(cerne("context", "body.json", "--store", "cerne.db", "--json").out)
    assert "30 days" in json.dumps(shown["request"])


def test_init_keeps_what_is_there(cerne):
    TOML.write_text("# mine")
    shown = json.loads(cerne("init", "--json").out)
    assert shown == {"written": ["knowledge/returns.md", "knowledge/faq.csv"], "kept": ["cerne.toml"]}
    assert TOML.read_text() == "# mine"
    assert cerne("init").out.count("Kept") == 3


def test_init_into_a_file_is_a_mistake(cerne):
    Path("shop").touch()
    done = cerne("init", "shop")
    assert done.code == 2 and "shop" in done.err


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# budgte = 1\n[context]\n\nbudgte = 9", "line 4: unknown setting 'context.budgte'. Did you mean 'budget'?"),
        ("\n[memroy]\nenabled = false", "line 2: unknown setting 'memroy'. Did you mean 'memory'?"),
        ("budget = 9", "line 1: unknown setting 'budget'. Did you mean 'context.budget'?"),
        (
            "[context.prune.get_order]\ndorp = []",
            "line 2: unknown setting 'context.prune.get_order.dorp'. Did you mean 'drop'?",
        ),
        ("[memory]\nthreshold = 0.4\n[knowledge]\nthreshold = 4", "line 4: knowledge.threshold"),
    ],
)
def test_a_mistyped_setting_names_its_line_and_the_nearest_key(cerne, text, expected):
    TOML.write_text(text)
    done = cerne("knowledge", "list")
    assert done.code == 2 and f"cerne.toml, {expected}" in done.err


def test_context_explains_a_fitted_request_as_text_and_as_json(cerne, lexical):
    write_body(turns=20)
    text = cerne("context", "body.json", "--budget", "1500")
    shown = json.loads(cerne("context", "body.json", "--budget", "1500", "--json").out)
    report = shown["report"]
    assert report["tokens_after"] <= 1500 < report["tokens_before"]
    assert shown["request"]["messages"][-1]["content"].endswith(QUESTION["content"])
    assert all(item["reason"] for item in report["items"])
    assert text.code == 0 and "digested" in text.out
    assert f"{report['tokens_before']:,}" in text.out
    assert sorted(path.name for path in Path().iterdir()) == ["body.json", "cerne.toml"]


def test_context_leaves_a_small_request_alone(cerne, lexical):
    body = write_body()
    assert json.loads(cerne("context", "body.json", "--json").out)["request"] == body


@pytest.mark.parametrize("content", [None, b"", b'{"messages": [', b'{"messages": 7}', b"[1, 2]", b"\x00\xff\x89PNG"])
def test_context_names_a_file_that_it_cannot_read(cerne, lexical, content):
    if content is not None:
        Path("body.json").write_bytes(content)
    done = cerne("context", "body.json")
    assert (done.code, done.out) == (2, "")
    assert done.err.startswith("error: ") and "body.json" in done.err


def test_context_gives_both_numbers_for_a_budget_too_small(cerne, lexical):
    write_body()
    done = cerne("context", "body.json", "--budget", "5")
    needed, budget = map(int, re.findall(r"\d+", done.err)[:2])
    assert (done.code, done.out, budget) == (3, "", 5)
    assert cerne("context", "body.json", "--budget", str(needed)).code == 0
    assert cerne("context", "body.json", "--budget", "0").code == 2


def test_the_demo_keeps_its_promises(cerne):
    done = cerne("demo", "--json")
    shown = json.loads(done.out)
    assert done.code == 0 and not list(Path().iterdir())

    def sent(call):
        return "\n".join(item["sent"] for item in shown[call]["items"])

    last, later = sent("last_turn"), sent("month_later")
    assert "30 dias" in last and "15 dias" not in last
    assert last.index("cidade: Joinville") < last.index("Usa o maria@atelie.example")
    assert "Londrina" not in last
    for holds in ("plano: Profissional", "e-mail: maria@atelie.example", "nunca me ligue", "R$ 100", "látex"):
        assert holds in later

    case, tokens = shown["case"], shown["tokens"]
    assert (case["maker"], case["notices"], case["error"]) == ("scripted replies", [], None)
    assert not any(old in case["text"] for old in ("Básico", "Londrina", "correio"))
    assert tokens["updates"] > 0 and tokens["calls"] + tokens["updates"] < tokens["everything"] / 2


def test_the_case_commands_take_what_lapses_breaks_and_is_forgotten(cerne, lexical):
    def run(*arguments):
        return cerne(*arguments, "--user", "maria")

    run("case", "add", "promise", "Ligar de volta", "--due", "2026-03-03")
    assert "e1 promise (broken) Ligar" in run("case", "edit", "e1", "--status", "broken", "--clear-due").out
    assert "Lapsed:\ne2 detail" in run("case", "add", "detail", "entrega: portaria", "--until", "2020-01-31").out
    assert "lapsed" in run("memory", "history").out
    stale = run("memory", "edit", "e2", "vizinho", "--expected", "entrega: garagem")
    assert stale.code == 2 and "has changed" in stale.err
    run("case", "add", "detail", "alergia: látex", "--about", "Lúcia")
    assert run("memory", "forget", "--person", "Lúcia").code == 0
    assert "látex" not in run("case", "show").out


@pytest.mark.parametrize(
    ("settings", "borrows", "expected"),
    [
        ({}, True, "each call's own model and key.*2,000,000 tokens a day.*--no-case"),
        ({}, False, "^nothing"),
        ({"model": MODEL}, False, "^small updates.*--no-case"),
        ({"model": MODEL, "case": {"enabled": False}}, True, "^nothing"),
    ],
)
def test_what_a_command_says_it_spends(settings, borrows, expected):
    assert re.search(expected, spending(Settings(**settings), borrows=borrows))
