"""What is valid goes out as it came, and what the client resends wins over the log."""

import json

import pytest

import cerne
from cerne.dialects import RESPONSES
from cerne.dialects.chat import assembled
from cerne.doors.http.access import identify
from cerne.log import conversations, messages
from cerne.store.migrations.old_log import rewrite_log
from tests.context.client import calling, definition, result
from tests.dialects.shapes import MARK, body_of, call, has_digest, items_of, output, plain, said, talk, task, text, user
from tests.fake_provider import FakeProvider

USE = said([{"type": "tool_use", "id": "t", "name": "job", "input": {}}])
PROGRAM = [
    {"type": "program", "id": "p", "call_id": "p1", "code": "job()", "fingerprint": "f"},
    call("c", caller={"type": "program", "caller_id": "p1"}),
    output("c"),
    {"type": "program_output", "id": "o", "call_id": "p1", "result": "7", "status": "completed"},
]


def answer(content="done", **rest):
    return user([{"type": "tool_result", "tool_use_id": "t", "content": content, **rest}])


def accepted(engine, dialect, items, **options):
    turn = engine.prepare(body_of(dialect, items), **options)
    FakeProvider().respond(dialect, turn.request)
    return turn


@pytest.mark.parametrize(
    ("dialect", "items"),
    [
        ("responses", [call("c"), output("c"), output("c", "more")]),
        ("responses", [call("c"), user("Hurry."), output("c")]),
        ("responses", [{"type": "item_reference", "id": "fc_1"}, output("c")]),
        ("responses", [call("c", **{"async": True}), said("Started."), user("And?")]),
        ("responses", [{"type": "function_call_output", "name": "notify", "output": "ready"}]),
        ("responses", PROGRAM),
        ("anthropic", [USE, answer(status="running"), said("It runs."), answer(status="completed")]),
    ],
)
def test_valid_results_are_not_repaired(engine, dialect, items):
    assert not accepted(engine, dialect, [user("Go."), *items]).changed


@pytest.mark.parametrize(
    ("dialect", "begun", "late"),
    [
        ("responses", [call("c", **{"async": True}), said("Started.")], output("c", "ORYX")),
        ("anthropic", [USE, answer(status="running"), said("Started.")], answer("ORYX", status="completed")),
    ],
)
def test_a_result_that_comes_after_its_call_was_digested_is_still_read(engine, dialect, begun, late):
    turn = accepted(engine, dialect, [user("Go."), *begun, *talk(10), late], budget=900)
    assert has_digest(turn) and "ORYX" in json.dumps(items_of(turn.request)[-1])


def test_a_digest_never_splits_a_program(engine):
    steps = [each for n in range(9) for each in (call(f"c{n}", caller=PROGRAM[1]["caller"]), output(f"c{n}"))]
    turn = accepted(engine, "responses", [*talk(10), user("Go."), PROGRAM[0], *steps, PROGRAM[-1]], budget=900)
    assert has_digest(turn) and items_of(turn.request)[-20:] == [PROGRAM[0], *steps, PROGRAM[-1]]


def test_a_system_message_is_not_quoted_and_its_newest_copy_is_enough(engine):
    rule = {"role": "system", "content": "Plan only: edit nothing."}
    items = [user("Look."), rule, said("Yes."), user("More."), rule, said("Yes."), *talk(10), user("So?")]
    turn = accepted(engine, "anthropic", items, budget=900)
    assert has_digest(turn) and json.dumps(turn.request).count("edit nothing") == 1
    assert plain([rule])[0] in plain(items_of(turn.request))


def test_tools_that_the_clients_own_search_loaded_outlive_a_digest(engine):
    found = [USE, answer([{"type": "tool_reference", "tool_name": "later"}])]
    tools = [definition("anthropic", "job"), {**definition("anthropic", "later"), "defer_loading": True}]
    body = body_of("anthropic", [user("Go."), *found, said("Found."), *talk(10), user("So?")], tools=tools)
    provider, turn = FakeProvider(), engine.prepare(body, budget=900)
    provider.respond("anthropic", turn.request)
    assert has_digest(turn) and provider.requests[-1].tools == ["job", "later"]


@pytest.mark.parametrize(
    ("headers", "session"),
    [
        ({"user-agent": "codex_exec/1", "session-id": "a", "thread-id": "a"}, "a"),
        ({"user-agent": "codex_exec/1", "session-id": "a", "thread-id": "b"}, "a/b"),
        ({"user-agent": "opencode/1", "x-session-id": "a"}, "a"),
        ({"x-opencode-session-id": "a"}, "a"),
        ({"user-agent": "curl/8", "x-session-id": "a"}, None),
    ],
)
def test_each_clients_session_is_read_from_its_headers(headers, session):
    caller = identify(headers)
    assert (caller.session, caller.coding_client) == (session, session is not None)


def test_the_clients_newer_copy_wins(engine):
    engine.prepare(body_of("chat", [user("Hi"), said("Hello."), user("And?")]), session="s")
    again = [{**user("Hi"), "name": "ana"}, {**said("Hello."), "phase": "final"}, user("And?"), said("So."), user("Ok")]
    assert not engine.prepare(body_of("chat", again), session="s").changed


def test_a_chat_clients_marks_move_and_do_not_pile_up(engine):
    options = {"user": "u", "session": "s", "serve_tools": True, "budget": 50_000}
    history, fields = (
        [user("Read them.")],
        {"model": "anthropic/claude-sonnet-4.6", "tools": [definition("chat", "job")]},
    )
    for n in range(6):
        history += [calling(f"c{n}", "job", id=n), result(f"c{n}", f"x = {n}")]
        given = [{"role": "system", "content": [text("Rules.", **MARK)]}, *history[:-1], {**history[-1], **MARK}]
        turn = engine.prepare(body_of("chat", given, **fields), **options)
        assert turn.changed and turn.request["messages"] == given


def test_anthropic_marks_stay_on_their_blocks(engine):
    shared = text("Policy text. " * 400, **MARK)
    given = [user([shared, text("Question?")]), USE, answer([text("Found.", **MARK)])]
    turn = engine.prepare(
        body_of("anthropic", given, tools=[definition("anthropic", "job")]), user="u", serve_tools=True, budget=50_000
    )
    assert turn.changed and turn.request["messages"] == given


def test_no_mark_goes_on_a_message_that_is_cleared(engine):
    brief = {"role": "system", "content": "Be brief.", "clear_at": "next_user_message"}
    turn = engine.prepare(body_of("anthropic", [user("Policy text. " * 400), brief]), budget=50_000)
    FakeProvider().respond("anthropic", turn.request)
    assert turn.request["messages"][1] == brief and "cache_control" in turn.request["messages"][0]["content"][0]


def test_a_thread_that_anthropic_holds_is_not_sent_again(engine):
    provider, thread = FakeProvider(), {"type": "create"}
    for words in ("One.", "Two.", "Three."):
        body = body_of("anthropic", [user(words)], thread=thread, tools=[definition("anthropic", "job")])
        turn = engine.prepare(body, session="s", user="u", serve_tools=True)
        assert turn.request == body
        turn.record(reply := provider.respond("anthropic", turn.request))
        thread = {"type": "continue", "previous_message_id": reply["id"]}
    assert provider.requests[-1].text.count("One.") == 1


@pytest.mark.parametrize(("count", "has_own"), [(124, True), (125, False), (128, False)])
def test_own_tools_never_pass_the_limit(engine, count, has_own):
    tools = [definition("chat", f"job{n}") for n in range(count)]
    turn = engine.prepare(body_of("chat", [user("Hi")], tools=tools), user="u", serve_tools=True)
    FakeProvider().respond("chat", turn.request)
    assert turn.request["tools"][:count] == tools and bool(turn.own_tools) == has_own
    assert any("limit of tools" in notice for notice in turn.report.notices) != has_own


def test_tools_outside_the_tools_field_are_counted(engine):
    tool = definition("responses", "job", "Runs a command. " * 200)
    item = {"type": "additional_tools", "role": "developer", "tools": [tool]}
    codex = engine.prepare(body_of("responses", [item, user("Hi")]), user="u", serve_tools=True, coding_client=True)
    first, added, _ = codex.request["input"]
    assert first == item and "tools" not in codex.request and {t["name"] for t in added["tools"]} == codex.own_tools
    older = engine.prepare(body_of("chat", [user("Hi")], functions=[tool]), user="u", serve_tools=True)
    assert not older.changed and codex.own_tools
    assert all(t.report.before["tools"] > 800 and t.report.before["system"] < 10 for t in (codex, older))


@pytest.mark.parametrize(
    ("own", "prefix", "is_coding"),
    [
        (["bash", "read", "edit", "todowrite"], "github_", True),
        (["bash", "read", "edit", "write"], "github_", False),
        (["Bash", "Read", "Edit", "Write", "NextYearsTool"], "mcp__github__", True),
    ],
)
def test_a_clients_core_tools_are_never_deferred(engine, own, prefix, is_coding):
    tools = [definition("chat", name, "Does a thing. " * 40) for name in [*own, *(f"{prefix}{n}" for n in range(40))]]
    body = body_of("chat", [user("Hi")], tools=tools)
    turn = engine.prepare(body, serve_tools=True, coding_client=is_coding, budget=6000)
    assert [tool["function"]["name"] for tool in turn.request["tools"]] == [*own, "cerne_search_tools"]


DETAIL = {"type": "reasoning.text", "index": 0}
SEALED = {"type": "reasoning.encrypted", "index": 0, "data": "x"}


@pytest.mark.parametrize(
    ("key", "pieces", "whole"),
    [
        ("channel", ["analysis", "analysis"], "analysis"),
        ("content", [None, "ha", "ha"], "haha"),
        ("content", ["", [text("It")], " is", [text(".")]], [text("It is.")]),
        (
            "content",
            [*([{"type": "thinking", "thinking": [text(words)]}] for words in "ab"), "Yes"],
            [{"type": "thinking", "thinking": [text("ab")]}, text("Yes")],
        ),
        (
            "reasoning_details",
            [[{**DETAIL, "text": "a"}], [{**DETAIL, "text": "b"}], [{**DETAIL, "signature": "s"}], [SEALED], [SEALED]],
            [{**DETAIL, "text": "ab", "signature": "s"}, SEALED, SEALED],
        ),
    ],
)
def test_a_streamed_message_is_what_the_server_would_have_sent_whole(key, pieces, whole):
    assert assembled([{key: piece} for piece in pieces]) == {key: whole}


def test_a_reply_with_a_compaction_in_it_is_logged_once(engine):
    reply = [{"type": "compaction", "encrypted_content": "x"}, said("Hello.")]
    engine.prepare(body_of("responses", [user("Hi")]), session="s").record({"id": "r", "output": reply})
    given = [user("Hi"), *reply, task("Audit."), user("And?")]
    assert engine.prepare(body_of("responses", given), session="s").request["input"] == given
    assert len(engine.log.messages(engine.log.conversations()[0].id)) == 4


def test_what_the_first_release_stored_matches_once_migrated(tmp_path, monkeypatch):
    """It kept a run of items as one entry, and left the unknown ones out of its fingerprint."""
    given = [user("Hi"), task("Audit."), said("Yes."), user("Go."), task("Report."), user("More."), *talk(10)[1:]]
    given.append(user("So?"))
    store, settings, options = (
        tmp_path / "old.db",
        {"search": {"embedder": "none"}},
        {"session": "s", "budget": 900},
    )
    with monkeypatch.context() as patch, cerne.Engine(store, settings=settings) as engine:
        patch.setattr(conversations, "identity", messages._content)
        patch.setattr("cerne.dialects.responses._stands_alone", lambda item: False)
        assert len(RESPONSES.groups(given)) == len(given) - 1
        first = engine.prepare(body_of("responses", given), **options)
        with engine.store.write() as connection:
            rewrite_log(connection)
    with cerne.Engine(store, settings=settings) as engine:
        turn = engine.prepare(body_of("responses", [*given, said("So."), user("Ok")]), **options)
        assert (turn.report.conversation, turn.report.epoch) == (first.report.conversation, first.report.epoch)
        assert has_digest(turn) and turn.request["input"][:-2] == first.request["input"]
        other = engine.prepare(body_of("responses", [*given[:4], task("Another.")]), **options)
        assert other.request["input"][-1] == task("Another.")
