"""What an application asks a model beside a conversation is forwarded as it is, changes nothing and teaches nothing."""

import json

import pytest
import sqlalchemy as sa

from cerne.store.tables import entries
from tests.store.chats import remembered
from tests.turns.test_overlaps import WHO, agent, user

SHOP = {"role": "system", "content": "You answer the customers of a bicycle shop."}
ROUTER = {"role": "system", "content": "Choose a queue for each ticket."}
TOOLS = [{"type": "function", "function": {"name": "delegate", "parameters": {"type": "object"}}}]
AS_JSON = {"response_format": {"type": "json_object"}}
ASKED, TOLD = "My rear brake squeaks.", "Bring it in on Monday."
TITLE = f"Name this chat. Never use emojis.\nUser: {ASKED}\nAssistant: {TOLD}"


def call(engine, *messages, reply="Certainly.", who=WHO, **fields):
    turn = engine.prepare({"model": "gpt-4o", "messages": list(messages), **fields}, **who)
    turn.record({"choices": [{"message": agent(reply) if isinstance(reply, str) else reply}]})
    return turn


def sent(turn):
    return [message["content"] for message in turn.request["messages"][1:]]


def learnt(engine):
    return " ".join(remembered(engine, "maria"))


@pytest.mark.parametrize(
    ("messages", "fields", "who"),
    [
        ([user("Name this chat. Never use emojis.")], {}, WHO),
        ([ROUTER, user(TITLE)], {}, WHO),
        ([ROUTER, user("Never use emojis.")], AS_JSON, WHO),
        ([ROUTER, user(ASKED), agent(TOLD), user("Never use emojis.")], AS_JSON, WHO),
        ([ROUTER, user(TITLE)], {}, {"user": "maria", "session": "titles"}),
        ([user(f"Never use emojis in a title for: {ASKED}")], {}, {"user": "maria"}),
        ([SHOP, user("Never use emojis.")], {}, {**WHO, "side": True}),
    ],
)
def test_a_side_call_goes_as_it_came_and_leaves_no_trace(engine, messages, fields, who):
    call(engine, SHOP, user(ASKED), reply=TOLD)
    side = call(engine, *messages, reply="Squeaking brake", who=who, **fields)
    assert (side.changed, side.request["messages"], side.report.fallback) == (False, messages, "side")
    assert sent(call(engine, SHOP, user("At what time?"))) == [ASKED, TOLD, "At what time?"]
    assert "emojis" not in learnt(engine) and "Squeaking" not in learnt(engine)


@pytest.mark.parametrize("fields", [{}, AS_JSON])
@pytest.mark.parametrize("keeps_history", [True, False])
def test_a_router_that_comes_first_is_found_out(engine, fields, keeps_history):
    history = []
    for text in (ASKED, "And the front one?", "How much is it?"):
        routed = call(engine, ROUTER, user(text), reply='{"queue": "WORKSHOP"}', **fields)
        answered = call(engine, SHOP, *history * keeps_history, user(text), reply=f"About “{text}”: yes.")
        assert sent(routed) == [text]
        assert sent(answered) == [*(each["content"] for each in history), text]
        history += [user(text), agent(f"About “{text}”: yes.")]
    assert "WORKSHOP" not in learnt(engine) and remembered(engine, "maria").count(ASKED) == 1


def test_a_title_for_an_agent_with_no_prompt_removes_no_turn(engine):
    call(engine, user(ASKED), reply=TOLD)
    call(engine, user(TITLE), reply="Squeaking brake")
    history = [user(ASKED), agent(TOLD), user("At what time?")]
    assert call(engine, *history).request["messages"] == history
    assert "emojis" not in learnt(engine)


@pytest.mark.parametrize("fields", [{}, AS_JSON, {"tools": TOOLS}])
def test_an_agent_whose_prompt_was_rewritten_is_still_heard(engine, fields):
    call(engine, SHOP, user(ASKED), reply=TOLD, **fields)
    rewritten = {"role": "system", "content": "Help with repairs, briefly."}
    assert call(engine, rewritten, user("I moved to Leeds."), **fields).report.fallback is None
    assert "Leeds" in learnt(engine) and ASKED in learnt(engine)


def test_the_caller_can_say_that_it_is_no_side_call(engine):
    call(engine, SHOP, user(ASKED), reply=TOLD, tools=TOOLS)
    call(engine, ROUTER, user("I moved to Leeds."), who={**WHO, "side": False})
    assert "Leeds" in learnt(engine)


@pytest.mark.parametrize("session", ["s", "helper", None])
def test_a_brief_from_one_agent_to_another_teaches_nothing(engine, session):
    brief = "List the brake pads in stock. Never mention prices."
    made = {"id": "c1", "type": "function", "function": {"name": "delegate", "arguments": json.dumps({"task": brief})}}
    call(engine, SHOP, user(ASKED), reply={"role": "assistant", "tool_calls": [made]}, tools=TOOLS)
    call(engine, ROUTER, user(brief), reply="Two kinds.", who={"user": "maria", "session": session}, tools=TOOLS)
    assert remembered(engine, "maria") == [ASKED]


@pytest.mark.parametrize(
    "headers",
    [
        {"x-claude-code-session-id": "s", "x-claude-code-agent-id": "a"},
        {"user-agent": "codex", "session-id": "s", "thread-id": "a"},
        {"user-agent": "opencode", "x-session-id": "a", "x-parent-session-id": "s"},
    ],
)
def test_a_coding_clients_subagent_teaches_nothing(proxy, headers):
    assert proxy.post(text="Never edit files.", headers={"X-Cerne-User": "maria", **headers}, tools=TOOLS).is_success
    assert remembered(proxy.engine.for_tenant(proxy.conversations()[0].tenant), "maria") == []


def test_every_door_takes_the_mark(proxy):
    assert proxy.post(headers={"X-Cerne-User": "maria", "X-Cerne-Side": "true"}).headers["x-cerne-side"] == "true"
    asked = {"request": {"model": "gpt-4o", "messages": [user("Hi")]}, "side": True, **WHO}
    report = proxy.http.post("/cerne/v1/prepare", json=asked, timeout=60).json()["report"]["id"]
    answered = {**asked, "report": report, "response": {"choices": [{"message": agent("Hello")}]}}
    assert proxy.http.post("/cerne/v1/record", json=answered).is_success
    assert proxy.conversations() == []


def test_a_side_call_does_not_carry_what_was_erased(engine):
    call(engine, SHOP, user("My card ends in 4417 2290."), reply=TOLD)
    engine.memory.forget_text("4417 2290", user="maria")
    side = call(engine, user("Name the chat about card 4417-2290"))
    assert side.request["messages"] == [user("Name the chat about card [erased]")]


def test_a_copy_that_the_client_replaced_or_dropped_does_not_return(engine):
    done = []
    for number, size in enumerate(["size = 4101", "size = 4102", "size = 4103", None]):
        pinned = [user(f"The file frame.py holds: {size}"), agent("Noted.")] if size else []
        messages = [SHOP, *done, *pinned, user(f"Change the size in frame.py, take {number}")]
        assert call(engine, *messages, reply=f"Done {number}.").request["messages"] == messages
        done += [messages[-1], agent(f"Done {number}.")]
    assert "410" not in learnt(engine) and learnt(engine).count("take 0") == 1


def test_a_lone_request_stays_whole_while_it_fits(engine):
    documents = [user(" ".join(f"Clause {seed}.{n} is binding." for n in range(1200))) for seed in range(8)]
    turn = call(engine, *documents, user("Translate all the documents above."), who={})
    assert turn.report.tokens_before > turn.report.window / 2 and not turn.changed


def test_strangers_who_share_a_preamble_share_no_case(engine):
    engine._models.stand_in = object()
    examples = [user("Example one"), agent("first"), user("Example two"), agent("second")]
    for name in ("Alice", "Bob"):
        assert not call(engine, *examples, user(f"I am {name}"), reply=f"Hello, {name}.", who={}).changed
    assert stored_turns(engine) == []
    for name in ("Alice", "Bob"):
        call(engine, *examples, user(f"I am {name}"), agent(f"Hello, {name}."), user(f"{name} moved"), who={})
    assert "Alice moved" in stored_turns(engine) and "Bob" not in " ".join(stored_turns(engine))


def stored_turns(engine):
    with engine.store.read() as connection:
        return list(connection.scalars(sa.select(entries.c.text).where(entries.c.case_id.is_not(None))))


def test_a_stream_that_forces_json_gets_no_hidden_rounds(engine):
    body = {"model": "gpt-4o", "messages": [user(ASKED)], "tools": TOOLS, "stream": True, **AS_JSON}
    assert not engine.prepare(body, serve_tools=True, **WHO).own_tools
