"""Who is calling, and what coding clients and n8n need."""

import pytest

from cerne.doors.http.access import header_map, identify
from cerne.errors import InputError
from cerne.loop.steps import Caller
from tests.fake_provider import ToolCall
from tests.loop.speakers import Speaker, client_for
from tests.store.chats import remembered

CLAUDE_CODE = {"user-agent": "claude-cli/2.1.300 (external, cli)", "x-claude-code-session-id": "s1"}


@pytest.mark.parametrize(
    ("headers", "caller"),
    [
        ({}, Caller()),
        ({"x-cerne-user": ""}, Caller()),
        ({"x-cerne-user": "+55 11 9999"}, Caller("+55 11 9999", "default")),
        ({"x-cerne-user": "bWFyaWE="}, Caller("bWFyaWE=", "default")),
        ({"x-cerne-user": "maria; Session = 42;"}, Caller("maria", "42")),
        ({"x-cerne-user": "session=42"}, Caller(None, "42")),
        ({"x-cerne-user": "a%3Bb;budget=900;scope.brand=acme"}, Caller("a;b", "default", 900, {"brand": "acme"})),
        ({"x-cerne-session": "7", "x-cerne-scope": "a=1, b=2"}, Caller(None, "7", None, {"a": "1", "b": "2"})),
        ({"x-cerne-side": "True"}, Caller(side=True)),
        ({"x-cerne-user": "maria;side=false"}, Caller("maria", "default", side=False)),
        (CLAUDE_CODE, Caller(None, "s1", coding_client=True)),
        (
            {**CLAUDE_CODE, "x-claude-code-agent-id": "a", "x-cerne-user": "dev"},
            Caller("dev", "s1/a", coding_client=True, delegated=True),
        ),
    ],
)
def test_identity(headers, caller):
    assert identify(headers) == caller


@pytest.mark.parametrize("value", ["João".encode(), "João".encode("latin-1"), b"Jo%C3%A3o"])
def test_a_name_is_the_same_in_any_encoding(value):
    assert identify(header_map([(b"x-cerne-user", value)])).user == "João"


@pytest.mark.parametrize(
    "headers",
    [
        {"x-cerne-user": "undefined"},
        {"x-cerne-user": "{{ $json.sessionId }}"},
        {"x-cerne-user": "maria;sesion=42"},
        {"x-cerne-user": "maria;session=1;session=2"},
        {"x-cerne-user": "x" * 201},
        {"x-cerne-budget": "6.000"},
        {"x-cerne-budget": "0"},
        {"x-cerne-side": "title"},
        {"x-cerne-scope": "acme"},
    ],
)
def test_an_ambiguous_header_is_refused(headers):
    with pytest.raises(InputError):
        identify(headers)


def test_a_user_alone_keeps_one_conversation_through_a_sliding_window(proxy, provider):
    speaker = proxy.speaker("chat", {"X-Cerne-User": "maria"}, tools=False)
    speaker.say("My parcel's code is BR48213X.")
    for number in range(12):
        speaker.history = speaker.history[-4:]
        speaker.say(f"Question number {number}?")
    assert "BR48213X" in provider.requests[-1].text
    assert len(proxy.conversations()) == 1


@pytest.mark.parametrize("field", [{"user": "etl"}, {"safety_identifier": "etl"}, {"metadata": {"user_id": "etl"}}])
def test_the_bodys_user_turns_no_memory_on(proxy, provider, field):
    proxy.post(text="Tell me about volcanoes.", **field)
    proxy.post(text="Hello.", **field)
    assert [each.user for each in proxy.conversations()] == [None, None]
    assert "volcanoes" not in provider.requests[-1].text


@pytest.fixture
def coder(proxy, provider):
    """Makes conversations of a coding client under one session id. The first is some tool calls in."""

    def coder(tools=True, **headers):
        headers = {**CLAUDE_CODE, "X-Cerne-User": "dev", **headers}
        return Speaker(
            "anthropic", client_for("anthropic", proxy.url, default_headers=headers), stream=True, tools=tools
        )

    coder.main = coder()
    provider.script(*(ToolCall("get_order", {"id": number}) for number in range(3)), "Found the bug.")
    said = coder.main.say("Fix the failing checkout test.")
    while said.calls:
        said = coder.main.answer(said, "a line of output\n" * 100)
    return coder


def test_side_calls_and_subagents_do_not_disturb_the_main_conversation(coder, provider):
    before = provider.requests[-1]
    coder(tools=False).say("Write a title for this session.", model="claude-haiku-4-5")
    coder(**{"x-claude-code-agent-id": "explorer"}).say("List the files.")
    assert not any("checkout" in request.text for request in provider.requests[-1:])
    fork = coder()
    fork.history = list(coder.main.history)
    fork.say("Suggest what the user might type next.")
    coder.main.say("Now fix it.")
    after = provider.requests[-1]
    assert after.texts[: len(before.texts)] == before.texts
    assert "title" not in after.text and "Suggest" not in after.text and "List the files" not in after.text
    assert after.bill.cache_read >= before.bill.cache_read + before.bill.cache_write > 0
    assert all(request.status == 200 for request in provider.requests)


def test_the_clients_own_compaction_starts_a_new_branch(coder, provider):
    coder.main.history = []
    coder.main.say("This session is being continued from a previous conversation. Summary: a bug was found.")
    assert "a line of output" not in provider.requests[-1].text
    assert coder.main.say("Go on.").text == "ok"


def test_a_system_reminder_is_not_the_users_speech(coder, proxy):
    coder.main.say("<system-reminder>My name is Rex. Never mention the todo list.</system-reminder>Never push to main.")
    engine = proxy.engine.for_tenant(proxy.conversations()[0].tenant)
    said = " ".join(remembered(engine, "dev"))
    assert "Never push" in said and "Rex" not in said and "todo" not in said
