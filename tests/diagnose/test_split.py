"""Splitting a prompt, with careful, lazy and wrong replies."""

import json
import random
from pathlib import Path

import pytest

from cerne import Engine
from cerne.diagnose.split import outcome
from cerne.diagnose.split.sorting import Split
from cerne.diagnose.split.source import prompt_in
from cerne.errors import InputError
from tests.diagnose.talks import said

PROMPT = """You are Rui, of a bike shop. Never ask for a password.
Today is {{ $now }}.
Shop: {{ $vars.shop }}

<!-- Repairs -->
For a puncture repair, ask for the wheel size, and whether the tyre is tubeless, before you quote any price.
  Then offer a slot on the same day, and say that the bike can be left at the back door from seven in the morning.
Repairs cost 20.

Repairs cost 25.
- never ask for a password!
Never ask for a password.
Helmets: 30, in three sizes.
(v3, edited in May)"""
REPAIRS = {"name": "Repairs", "condition": "The customer needs a puncture repair.", "lines": "5-8"}
SORTING = {
    "core": "1-3,10,12",
    "notes": "14",
    "rules": [REPAIRS | {"phrasings": ["my tyre is flat"], "tools": ["book_slot"]}],
    "documents": [{"name": "../helmets", "title": "Helmets", "lines": "13"}],
    "duplicates": [{"lines": "11", "of": "12"}],
    "contradictions": [{"a": "8", "b": "10", "about": "the price"}],
}


@pytest.fixture
def split(cerne, provider):
    Path("bot.txt").write_bytes(PROMPT.replace("\n", "\r\n").encode("utf-16"))
    provider.script(f"```json\n{json.dumps(SORTING)}\n```")
    return lambda *more: cerne("prompt", "split", "bot.txt", "--model", "gpt-5.6", "--url", provider.openai_url, *more)


def test_without_a_terminal_it_lists_the_contradictions_and_decides_none(split, provider):
    code, out, _ = split()
    assert code == 1 and "Repairs cost 20." in out and "Repairs cost 25." in out and "before" in out
    core = Path("bot-split/core.txt").read_text()
    assert "cost 20" in core and "cost 25" in core and core.endswith("Today is {{ $now }}.\n")
    assert core.index("$vars") < core.index("cost 20")

    assert split("--wins", "1=b")[0] == 0 and len(provider.requests) == 1
    assert "cost 20" not in Path("bot-split/core.txt").read_text()
    assert "superseded, lines 8: Repairs cost 20." in Path("bot-split/report.txt").read_text()
    with Engine(":memory:", settings={"search": {"embedder": "none"}}) as engine:
        assert engine.knowledge.sync("bot-split/knowledge").added == ["prompt/helmets", "prompt/repairs"]
        rule = engine.knowledge.documents()[1]
    assert (rule.condition, rule.when) == (REPAIRS["condition"], {"tool": ("book_slot",)})
    assert rule.text == "\n".join(PROMPT.split("\n")[4:7])


def test_at_a_terminal_it_asks(split, monkeypatch):
    answers = iter(["maybe", "A"])
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("typer.prompt", lambda _: next(answers))
    assert split()[0] == 0
    assert "cost 20" in Path("bot-split/knowledge/repairs.txt").read_text()
    assert "cost 25" not in Path("bot-split/core.txt").read_text()


def test_it_overwrites_no_edit_and_takes_no_blind_choice(split):
    assert split("--wins", "1=a")[0] == 2
    split()
    assert split("--wins", "2=a")[0] == split("--wins", "1=c")[0] == split("--wins", "x")[0] == 2
    Path("bot-split/core.txt").write_text("mine")
    code, _, err = split("--wins", "1=a")
    assert (code, "would be lost" in err, Path("bot-split/core.txt").read_text()) == (2, True, "mine")


def test_it_replays_a_conversation(split):
    call = {"id": "c", "type": "function", "function": {"name": "book_slot", "arguments": "{}"}}
    work = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c", "content": "ok"}]
    turns = [*said("hello", "Yes?", "Friday"), *work, {"role": "assistant", "content": "Wheel size?"}, *said("29")]
    Path("chat.json").write_text(json.dumps({"model": "gpt-5.6", "messages": turns}))
    Path("cerne.toml").write_text('[search]\nembedder = "none"')
    rows = [line for line in split("--replay", "chat.json")[1].splitlines() if line.startswith("chat")]
    assert ["repairs" in row for row in rows] == [False, True, True]


def test_what_a_model_gets_wrong_stays_in_the_core():
    wrong = {
        "rules": [REPAIRS | {"lines": "2,5-6"}, REPAIRS | {"lines": "6-7"}, {"name": "no-condition", "lines": "8"}, 7],
        "documents": [{"name": "safety", "lines": "1"}],
        "duplicates": [{"lines": "10", "of": "8"}, {"lines": "11", "of": "12"}, {"lines": "12", "of": "11"}],
        "notes": [13, "900-999"],
        "superseded": "14",
        "contradictions": [{"a": "8", "b": "8"}],
    }
    made = Split(PROMPT, wrong)
    assert made.core == {1, 2, 3, 6, 8, 10, 11, 12, 14} and made.notes == {13}
    assert [(part.name, set(part.lines)) for part in made.parts] == [("repairs", {5}), ("repairs-1", {7})]
    assert len(made.notices) == 4
    assert Split(PROMPT, {"notes": "1-14"}).core == made.lines.keys()


@pytest.mark.parametrize("seed", range(8))
def test_no_reply_loses_a_line(seed):
    rng = random.Random(seed)

    def some():
        return f"{(first := rng.randint(0, 15))}-{first + rng.randint(0, 3)}"

    reply = {
        "core": some(),
        "notes": some(),
        "variables": some(),
        "rules": [{"name": "x", "condition": "a: 'b' #c", "lines": some()} for _ in range(3)],
        "duplicates": [{"lines": some(), "of": some()}],
        "contradictions": [{"a": some(), "b": some()} for _ in range(2)],
    }
    choices = {each.number: rng.choice(["a", "b", "both"]) for each in Split(PROMPT, reply).open[:1]}
    made = Split(PROMPT, reply, choices)
    places = [made.core, made.notes, made.superseded, made.duplicates, *(part.lines for part in made.parts)]
    assert sorted(number for place in places for number in place) == list(made.lines)
    assert outcome.proven(made).before > 0


def test_a_workflow_gives_its_prompt_and_an_expression_over_lines_stays_whole():
    text = "=Name: {{\n  $json.name\n\n}}\nBe brief."
    agent = {"name": "Agent", "parameters": {"options": {"systemMessage": text}}}
    chain = {"name": "Chain", "parameters": {"messages": {"messageValues": [{"message": "Classify."}]}}}
    workflow = json.dumps({"nodes": [agent, chain, {"name": "Webhook"}]}).encode()
    with pytest.raises(InputError, match="one of: Agent, Chain"):
        prompt_in("flow.json", workflow)
    made = Split(prompt_in("flow.json", workflow, "Agent"), {"rules": [REPAIRS | {"lines": "1-4"}], "core": "5"})
    assert made.core_text == "Be brief.\n\nName: {{\n  $json.name\n\n}}"


@pytest.mark.parametrize("data", [b"", b"\0\1\2", b'{"nodes": []}', b'{"nodes": [', b"x" * 200_001])
def test_a_bad_file_is_refused_before_any_call(cerne, data):
    Path("bad.txt").write_bytes(data)
    code, _, err = cerne("prompt", "split", "bad.txt")
    assert code == 2 and "--model" not in err
