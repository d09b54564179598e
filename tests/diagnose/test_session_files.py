"""The session files of Codex and pi, written here by hand in those clients' formats."""

import pytest

from cerne.diagnose.readers import read
from cerne.errors import InputError
from cerne.log.messages import Usage
from tests.diagnose.talks import write_lines


def stamped(lines):
    return [{"timestamp": f"2026-03-02T12:00:{second:02}.000Z", **line} for second, line in enumerate(lines)]


def texts(transcript):
    return [(message.role, message.text or message.calls[0].name) for message in transcript.messages]


def codex(kind, **payload):
    return {"type": kind, "payload": payload}


def spoke(role, text):
    part = {"type": "output_text" if role == "assistant" else "input_text", "text": text}
    return codex("response_item", type="message", role=role, content=[part])


def counted(tokens):
    usage = {"input_tokens": tokens, "cached_input_tokens": 100, "output_tokens": 9}
    return codex("event_msg", type="token_count", info={"last_token_usage": usage})


CODEX = [
    codex("session_meta", id="s", cwd="/app", base_instructions={"text": "You edit code."}),
    spoke("developer", "The sandbox is on."),
    codex("turn_context", model="gpt-5.6"),
    spoke("user", "Count the files."),
    codex("event_msg", type="user_message", message="Count the files."),
    codex("event_msg", type="token_count", info=None),
    codex("response_item", type="ghost_snapshot", ghost_commit={"id": "abc"}),
    codex("response_item", type="reasoning", summary=[], encrypted_content="AAAA"),
    codex("response_item", type="function_call", name="shell", arguments='{"cmd":"ls"}', call_id="c"),
    codex("response_item", type="function_call_output", call_id="c", output="a.py"),
    counted(500),
    spoke("assistant", "One."),
    counted(600),
]


@pytest.fixture
def session(tmp_path):
    return lambda *lines: read(write_lines(tmp_path / "session.jsonl", stamped(lines)))


def test_codex_gives_its_messages_once_with_their_times_and_usage(session):
    (found,) = session(*CODEX)
    assert texts(found) == [
        ("user", "Count the files."),
        ("assistant", "shell"),
        ("tool", "a.py"),
        ("assistant", "One."),
    ]
    assert found.usages == [None, Usage(500, 9, 100), None, Usage(600, 9, 100)]
    assert [at.second for at in found.times] == [3, 7, 9, 11]
    assert found.model == "gpt-5.6" and "You edit code." in found.whole.system and not found.is_complete


def test_instructions_that_codex_also_wrote_as_a_message_count_once(session):
    (found,) = session(CODEX[0], spoke("developer", "You edit code."), *CODEX[1:])
    assert found.whole.system.count("You edit code.") == 1


def test_turns_that_were_undone_in_codex_are_left_out(session):
    undone = [spoke("user", "Delete it."), spoke("assistant", "Gone."), counted(700)]
    undo = codex("event_msg", type="thread_rolled_back", num_turns=1)
    (found,) = session(*CODEX, *undone, undo, spoke("user", "Rename it."), spoke("assistant", "Renamed."))
    assert texts(found)[3:] == [("assistant", "One."), ("user", "Rename it."), ("assistant", "Renamed.")]
    assert found.usages[-1] is None


def test_a_compaction_in_codex_starts_a_transcript_with_what_replaced_the_history(session):
    history = [spoke("user", "Count the files.")["payload"], spoke("user", "There is one file.")["payload"]]
    compacted = codex("compacted", message="There is one file.", replacement_history=history)
    _, second = session(*CODEX, compacted, spoke("user", "Name it."), spoke("assistant", "a.py"))
    assert [text for _, text in texts(second)] == ["Count the files.", "There is one file.", "Name it.", "a.py"]
    assert second.call_positions == [3]


def test_a_reply_right_after_an_encrypted_summary_is_a_call(session):
    history = [spoke("user", "Count the files.")["payload"], {"type": "compaction", "encrypted_content": "AAAA"}]
    _, second = session(*CODEX, codex("compacted", message="", replacement_history=history), spoke("assistant", "One."))
    assert second.call_positions == [2]


def entry(id, parent, role, content, **more):
    return {"type": "message", "id": id, "parentId": parent, "message": {"role": role, "content": content, **more}}


def reply(id, parent, part, api="anthropic-messages", **more):
    usage = {"input": 5, "output": 9, "cacheRead": 100, "cacheWrite": 20}
    part = {"type": "text", "text": part} if isinstance(part, str) else part
    return entry(id, parent, "assistant", [part], api=api, model="some-model", usage=usage, **more)


def pi(api="anthropic-messages"):
    return [
        {"type": "session", "version": 3, "id": "s", "cwd": "/app"},
        {"type": "model_change", "id": "0", "parentId": None, "modelId": "some-model"},
        entry("1", "0", "user", "Count the files."),
        reply("2", "1", {"type": "toolCall", "id": "c", "name": "bash", "arguments": {"command": "ls"}}, api),
        entry("3", "2", "toolResult", [{"type": "text", "text": "a.py"}], toolCallId="c", isError=False),
        reply("4", "3", "One.", api),
    ]


@pytest.mark.parametrize(("api", "dialect"), [("anthropic-messages", "anthropic"), ("openai-completions", "chat")])
def test_pi_gives_its_messages_with_all_the_input_counted(session, api, dialect):
    (found,) = session(*pi(api))
    assert texts(found) == [
        ("user", "Count the files."),
        ("assistant", "bash"),
        ("tool", "a.py"),
        ("assistant", "One."),
    ]
    assert found.usages[1] == Usage(125, 9, 100, 20) and found.messages[2].answers == "c"
    assert (found.model, found.whole.dialect.name) == ("some-model", dialect)


def test_of_pi_only_the_newest_branch_is_read_and_only_what_it_would_send(session):
    private = entry("7", "4", "bashExecution", None, command="env", output="KEY=1", excludeFromContext=True)
    later = [entry("8", "7", "user", "Rename it."), reply("9", "8", "Ren", stopReason="aborted")]
    (found,) = session(*pi(), entry("5", "4", "user", "Delete it."), reply("6", "5", "Gone."), private, *later)
    assert texts(found)[3:] == [("assistant", "One."), ("user", "Rename it.")]


@pytest.mark.parametrize("kept", [{"firstKeptEntryId": "4"}, {"retainedTail": [pi()[-1]["message"]]}])
def test_replies_that_pi_kept_through_a_compaction_are_not_counted_as_calls_again(session, kept):
    compaction = {"type": "compaction", "id": "5", "parentId": "4", "summary": "We counted.", **kept}
    first, second = session(*pi(), compaction, entry("6", "5", "user", "Name it."), reply("7", "6", "a.py"))
    assert "We counted." in second.messages[0].text and [text for _, text in texts(second)[1:3]] == ["One.", "Name it."]
    assert (first.call_positions, second.call_positions) == ([1, 3], [3]) and second.usages[1] is None


@pytest.mark.parametrize(
    ("lines", "problem"),
    [
        ([*CODEX[:2], {"type": "response_item", "payload": "hi"}], "line 3: 'payload' must be an object"),
        ([*pi()[:2], {"type": "message", "id": "1", "parentId": "0", "message": 3}], "line 3: 'message' must be"),
        ([*pi()[:3], *pi()[4:]], "line 4: the entry that it follows is not in the file"),
        (CODEX[:1], "no conversation"),
        (pi()[:1], "no conversation"),
    ],
)
def test_a_damaged_session_file_is_refused_with_the_cause(session, lines, problem):
    with pytest.raises(InputError, match=problem):
        session(*lines)
