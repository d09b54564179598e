import json
from pathlib import Path

import pytest

from cerne import Engine
from cerne.diagnose.doctor import examine
from cerne.diagnose.readers import read_log
from cerne.doors.demo import play
from tests.diagnose.talks import LEXICAL, body, filler, looping, said
from tests.fake_provider import Reply

SICK = said("Meu nome é Maria.", "Olá, Maria!", "Cadê?", "Saiu, João.")
STUCK = [*SICK[:3], *looping()]


def saved(messages, name="chat.json"):
    Path(name).write_text(json.dumps(body(messages)))
    return name


def test_doctor_exits_with_1_only_when_it_finds_something(cerne):
    code, out, _ = cerne("doctor", saved(SICK[:2]))
    assert (code, "Nothing found" in out) == (0, True)
    code, out, _ = cerne("doctor", saved(STUCK))
    assert code == 1
    assert all(text in out for text in ("round in a loop", "turn 2", "Remedy:", "only counted"))


def test_doctor_prints_json_in_portuguese(cerne):
    (conversation,) = json.loads(cerne("doctor", saved(STUCK), "--json", "--lang", "pt")[1])["conversations"]
    (finding,) = conversation["findings"]
    assert (finding["code"], finding["title"], finding["turns"]) == ("tool_loop", "O agente entrou em laço", [2])


@pytest.mark.parametrize("command", ["doctor", "compare"])
def test_users_text_cannot_act_on_the_terminal(cerne, command):
    messages = [*said("Cadê?"), *looping("[red]\x1b[2J")]
    Path("chat.json").write_text(json.dumps(body(messages, model="[red]\x1b[2J")))
    out = cerne(command, "chat.json")[1]
    assert "[red]" in out and "\x1b" not in out


def test_a_store_is_read_with_the_store_option(cerne, location):
    with Engine(location, settings=LEXICAL) as engine:
        engine.prepare(body(STUCK), session="wa-1")
    assert "tool_loop" in cerne("doctor", "--store", location, "--json")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["doctor"], "at least one FILE"),
        (["doctor", "missing.json"], "missing.json: No such file"),
        (["doctor", "--store", "missing.db"], "missing.db: No such file"),
        (["compare", "chat.json", "--min-pass", "90"], "need --model"),
        (["compare", "chat.json", "--model", "gpt-4o", "--judge", "gpt-4o"], "Say where gpt-4o is served"),
        (["compare", "chat.json", "--html", "no/such.html"], "folder does not exist"),
    ],
)
def test_a_mistake_gets_a_message(cerne, arguments, message):
    saved(SICK)
    code, _, errors = cerne(*arguments)
    assert (code, message in errors) == (2, True)


def test_compare_writes_its_page_and_fails_on_a_threshold(cerne):
    code, out, errors = cerne("compare", saved(filler(3)), "--json", "--html", "out.html", "--max-billed", "80")
    assert (code, json.loads(out)["helps"]) == (1, False)
    assert "above --max-billed 80" in errors
    assert "would not help" in Path("out.html").read_text()
    assert not Path("cerne.db").exists()


def test_compare_with_a_model_estimates_resumes_and_gates(cerne, provider):
    Path("expect.toml").write_text('[[expect]]\nmust_say = "Maria"')
    command = ["compare", saved(SICK), "--model", "gpt-4o", "--url", provider.openai_url, "--expect", "expect.toml"]
    code, _, errors = cerne(*command, "--max-cost", "0.0001")
    assert (code, "12 calls to make" in errors, provider.requests) == (2, True, [])

    provider.script("Maria", Reply(status=500))
    code, _, errors = cerne(*command)
    assert (code, "Run the same command to go on" in errors) == (3, True)

    code, out, errors = cerne(*command, "--min-pass", "90", "--html", "out.html")
    assert (code, len(provider.requests), "Fresh conversation" in out) == (1, 13, True)
    assert all(text in errors for text in ("1 more", "Asking the model: 12 of 12", "below --min-pass 90"))
    assert "does not say “Maria”" in Path("out.html").read_text()
    assert not list(Path().glob("*.jsonl"))


def test_the_doctor_counts_nothing_against_the_demo():
    with Engine(":memory:", settings=LEXICAL) as engine:
        play(engine)
        assert [finding.code for each in read_log(engine) for finding in examine(each)] == []
