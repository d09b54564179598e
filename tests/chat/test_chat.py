import json
import os
import signal
import subprocess
import sys
import time

import pytest
import sqlalchemy as sa

import cerne
from cerne.dialects import DIALECTS
from cerne.doors.mcp.tools import Guest
from cerne.doors.mcp.transports import create_app
from cerne.errors import ConfigError, NotFoundError
from cerne.store.tables import entries
from tests.fake_provider import Reply, ToolCall
from tests.server.conftest import listening
from tests.store.chats import noting

ORDER = ToolCall("shop__get_order", {"id": 7})
REMEMBER = ToolCall("cerne_remember", {"text": "Use tabs in this project."})


def was_refused(provider):
    return [request.response for request in provider.requests if request.status == 400]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_tool_runs_once_allowed_and_the_session_resumes(chat, shop, folder, provider, dialect):
    provider.script(Reply("Looking.", [ORDER, REMEMBER]), "It \x1b[2Jshipped.", "Still shipped.")
    shown = chat("y", "Where is order 7?", "y", dialect=dialect)
    assert "Order 7 shipped by Correios." in provider.requests[1].text
    assert "Looking." in shown and "shipped by Correios" in shown and "\x1b" not in shown and "\x07" not in shown
    assert "${SHOP_CARRIER}" in shown and "cerne_remember" not in shown
    with pytest.raises(ProcessLookupError):
        os.kill(int((folder / "pid").read_text()), 0)

    assert "resumed with 4 messages" in chat("n", "And now?", dialect=dialect, options="--resume")
    assert "Order 7 shipped" in provider.requests[-1].text and not was_refused(provider)
    with cerne.Engine.from_config() as engine, engine.store.read() as connection:
        assert connection.scalar(sa.select(sa.func.count()).select_from(entries)) == 7  # with Cerne's own answer


def test_nothing_starts_without_a_yes(chat, shop, folder, provider):
    chat("yesterday", "Hello.")
    assert not (folder / "pid").exists() and "shop__fail" not in provider.requests[-1].tools


def test_tools_that_are_refused_fail_hang_or_die(chat, shop, provider):
    outcomes = [
        (ORDER, "did not allow"),
        (ORDER, "shipped"),
        (ToolCall("shop__fail"), "warehouse is closed"),
        (ToolCall("shop__hang"), "no answer in 2 s"),
        (ToolCall("shop__nothing"), "no such tool"),
        (ToolCall(ORDER.name, "{broken"), "not a JSON object"),
        (ToolCall(ORDER.name, {"id": 8}), "Order 8"),
        (ToolCall("shop__crash"), "The tool failed"),
        (ToolCall(ORDER.name, {"id": 9}), "The tool failed"),
    ]
    provider.script(*(call for call, _ in outcomes), "Done.")
    shown = chat(
        "Try them all.",
        "no",
        "always",
        options="--mcp-config .mcp.json --allow shop__?a* --allow *crash --tool-timeout 2",
    )
    for request, (_, outcome) in zip(provider.requests[1:], outcomes, strict=True):
        assert outcome in request.last_text and outcome in shown
    assert "Done." in shown


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_failure_of_the_model_leaves_the_conversation_intact(chat, provider, dialect):
    failures = [
        ([Reply("Slow down.", status=429)], "status 429: Slow down."),
        ([Reply("a long reply", error_after=2)], "broke off: Overloaded"),
        ([Reply("a long reply", die_after=2)], "The connection to"),
        ([Reply(thinking="")], "answered with nothing"),
        ([REMEMBER] * 5, "kept calling Cerne's tools"),
        ([ToolCall("missing")] * 2, "after 2 steps"),
    ]
    provider.script("Noted.", *(reply for replies, _ in failures for reply in replies), "It is 48213.")
    tries = [f"Attempt {number}." for number in range(len(failures))]
    shown = chat("My order is 48213.", *tries, "Which order?", dialect=dialect, options="--max-steps 2")
    assert [message for _, message in failures if message not in shown] == []
    assert shown.count("The conversation is intact.") == len(failures) and "It is 48213." in shown
    assert "My order is 48213." in provider.requests[-1].text and not was_refused(provider)


def test_ctrl_c_stops_a_stream_or_a_tool_and_the_chat_goes_on(shop, folder, provider):
    provider.script(Reply("word " * 50, pause_after=4), Reply(calls=[ToolCall("shop__hang"), ORDER]), "Back again.")
    command = f"-m cerne chat --model gpt-4o --url {provider.openai_url} --mcp-config .mcp.json --allow *"
    screen = folder / "screen"
    # A background job ignores SIGINT, and so would its child. A handled signal starts at its default there.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    with screen.open("w") as output:
        process = subprocess.Popen([sys.executable, *command.split()], stdin=subprocess.PIPE, stdout=output, text=True)
    signal.signal(signal.SIGINT, inherited)
    try:
        print("First.", "Second.", "Third.", sep="\n", file=process.stdin, flush=True)
        for is_waiting in (lambda: "word" in screen.read_text(), (folder / "hanging").exists):
            wait_for(is_waiting)
            process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
    finally:
        process.kill()
    assert process.returncode == 0 and provider.requests[0].hung_up.wait(5)
    assert screen.read_text().count("Interrupted.") == 2 and "Back again." in screen.read_text()
    assert "may or may not have run" in provider.requests[-1].text and not was_refused(provider)


def test_the_folder_is_the_project(chat, folder, provider):
    (folder / "AGENTS.md").write_text("Answer in haiku.")
    (skill := folder / ".agents/skills/release").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: release\ndescription: Cut a release.\n---\nTag it with a signed tag.")
    provider.script(REMEMBER, "Saved.")
    shown = chat("/help", "Use tabs.", "/memory", "/relaese", "/release 2.0")
    assert "Cut a release." in shown and "The closest: release" in shown
    assert "Use tabs in this project." in shown and "Use tabs" in (folder / "MEMORY.md").read_text()
    assert "Answer in haiku." in provider.requests[0].text and "signed tag" not in provider.requests[1].text
    assert "Tag it with a signed tag." in provider.requests[-1].text
    chat("/etc/hosts is \\", "a path.")
    assert "Use tabs in this project." in provider.requests[-1].text
    assert "/etc/hosts is \na path." in provider.requests[-1].last_text


def test_a_user_is_remembered_in_the_next_session(chat, provider):
    chat("My name is Ana.", options="--user ana")
    for user in ("ana", "bia"):
        chat("Who am I?", options=f"--user {user}")
    assert ["My name is Ana." in request.text for request in provider.requests[1:]] == [True, False]


def test_memory_lists_what_the_model_has_noted(chat, provider):
    read = noting(name=r"name is (\w+)")
    provider.model = lambda request: read(request) if "<cerne-new>" in request.last_text else "Hello."
    chat("My name is Ana.", options="--user ana --case")
    assert "name: Ana" in chat("/memory", options="--user ana")
    assert "Ana" not in chat("/memory", options="--user bia")


def test_context_compact_and_why(chat, provider):
    provider.model = lambda request: f"Reply {len(provider.requests)}. " + "There is a great deal to say here. " * 20
    shown = chat(
        "/why", *(f"Question {n}?" for n in range(12)), "/context", "/compact", "One more?", "/why", "/exit", "No"
    )
    before, after = shown.split("The next call will digest")
    assert "No call has been made yet." in before and "with a budget of" in before and "digested" not in before
    assert "digested" in after and len(provider.requests) == 13
    assert provider.requests[-1].bill.input < provider.requests[-2].bill.input


def test_a_session_resumes_with_another_provider(location, chat, provider):
    provider.script(ToolCall("missing"), "Hello, Ana.")
    chat("I am Ana.", dialect="anthropic", options=f"--session work --store {location}")
    chat("Who am I?", dialect="responses", options=f"--session work --store {location}")
    assert "Hello, Ana." in provider.requests[-1].text and not was_refused(provider)


def test_servers_over_http_and_servers_that_do_not_start(chat, folder, provider, monkeypatch):
    monkeypatch.setenv("WHO", "maria")
    with cerne.Engine(":memory:", settings={"search": {"embedder": "none"}}) as other:
        other.memory.remember("Recife", user="maria", attribute="city")
        with listening(create_app(Guest(other))) as url:
            servers = {
                "absent": {"command": "./not-there"},
                "broken": {"command": sys.executable, "args": ["-c", "raise SystemExit('no licence')"]},
                "crm": {"type": "http", "url": f"{url}/mcp", "headers": {"X-Cerne-User": "${WHO}"}},
            }
            (folder / "servers.json").write_text(json.dumps({"mcpServers": servers}))
            provider.script(ToolCall("crm__recall"))
            shown = chat("Where is she?", options="--mcp-config servers.json --allow crm__*")
    assert "'absent' did not start" in shown and "no licence" in shown
    assert "Recife" in provider.requests[-1].last_text


def test_a_vendors_key_goes_to_another_url_only_when_named(chat, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    chat("Hello.")
    chat("Hello.", options="--key-env OPENAI_API_KEY")
    assert [request.headers.get("authorization") for request in provider.requests] == [None, "Bearer secret"]
    with pytest.raises(ConfigError, match="NO_SUCH_KEY"):
        chat(options="--key-env NO_SUCH_KEY")


def test_there_is_nothing_to_resume_in_a_new_folder(chat):
    with pytest.raises(NotFoundError):
        chat(options="--resume")


def test_the_case_is_updated_before_the_lent_key_is_gone(chat, provider):
    provider.script("Noted.", '{"entries": [{"kind": "matter", "text": "Wants a refund", "turns": [1]}]}')
    assert "Updating the case" in chat("I want a refund.", options="--case-model small --user ana")
    with cerne.Engine.from_config() as engine:
        case = engine.cases.get(user="ana")
    assert "Wants a refund" in case.text and case.maker == "small"
