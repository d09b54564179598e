import csv
import gzip
import io
import json
import zipfile
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cerne.diagnose import readers
from cerne.diagnose.doctor import examine
from cerne.diagnose.readers import read
from cerne.errors import InputError
from tests.diagnose.talks import agent, body, said, used, user, write_lines


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file.txt", encoding="utf-8"):
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=2)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
        return tmp_path / name

    return save


def lines(transcript):
    return [(message.role, message.full_text) for message in transcript.messages]


CHAT = [user("Cadê?"), *used("find", "enviado", id=7), agent("Saiu.")]
ANTHROPIC = [
    user("Cadê?"),
    agent([{"type": "tool_use", "id": "t", "name": "find", "input": {"id": 7}}]),
    user([{"type": "tool_result", "tool_use_id": "t", "content": "enviado"}]),
    agent("Saiu."),
]
RESPONSES = [
    user("Cadê?"),
    {"type": "function_call", "call_id": "t", "name": "find", "arguments": '{"id":7}'},
    {"type": "function_call_output", "call_id": "t", "output": "enviado"},
    agent("Saiu."),
]
BODIES = {
    "chat": body(CHAT, temperature=0),
    "anthropic": {"model": "claude-x", "system": "Be brief.", "max_tokens": 9, "messages": ANTHROPIC},
    "responses": {"model": "gpt-5", "instructions": "Be brief.", "input": RESPONSES},
}


@pytest.mark.parametrize("dialect", BODIES)
def test_a_request_body_comes_back_as_it_is_and_gives_valid_calls(saved, provider, dialect):
    (transcript,) = read(saved(BODIES[dialect]))
    assert transcript.request() == BODIES[dialect]
    calls = list(transcript.calls())
    assert [(call.position, call.reply.text) for call in calls] == [(1, ""), (3, "Saiu.")]
    provider.respond(dialect, {**calls[1].request, "model": "plain"})
    assert provider.requests[-1].last_text == "enviado"


@pytest.mark.parametrize(("dialect", "items"), [("chat", CHAT), ("anthropic", ANTHROPIC), ("responses", RESPONSES)])
def test_bare_messages_as_a_list_or_one_a_line(saved, tmp_path, dialect, items):
    for path in (saved(items), write_lines(tmp_path / "lines.jsonl", items)):
        (transcript,) = read(path)
        assert transcript.whole.dialect.name == dialect
        assert [message.role for message in transcript.messages] == ["user", "assistant", "tool", "assistant"]


def test_messages_keep_their_times_and_sessions_out_of_the_body(tmp_path):
    rows = [{**user(name), "session_id": name, "timestamp": 1773482400} for name in "ab"]
    first, second = read(write_lines(tmp_path / "m.jsonl", rows))
    assert (first.name, second.request()) == ("m.jsonl#a", {"messages": [user("b")]})
    assert first.times == [datetime(2026, 3, 14, 10, tzinfo=UTC)]


def test_each_line_may_be_a_conversation_of_its_own(tmp_path):
    path = write_lines(tmp_path / "c.jsonl", [said("Oi", "Olá", "Troca", "Ok"), body(said("Oi", "Olá", "Pix", "Sim"))])
    assert [transcript.messages[2].text for transcript in read(path)] == ["Troca", "Pix"]


@pytest.mark.parametrize("with_ids", [True, False])
def test_a_log_of_sliding_windows_is_stitched_into_conversations(tmp_path, with_ids):
    talks = {name: said("Oi", "Olá", *(f"{name} {n}" for n in range(9))) for name in ("ana", "bob")}
    rows = [
        {"headers": {"X-Conversation-Id": name} if with_ids else {}, "body": body(messages[max(end - 4, 0) : end])}
        for end in range(1, 12, 2)
        for name, messages in talks.items()
    ]
    transcripts = sorted(read(write_lines(tmp_path / "log.jsonl", rows)), key=lambda each: each.messages[-1].text)
    assert [transcript.request() for transcript in transcripts] == [body(messages) for messages in talks.values()]
    calls = list(transcripts[0].calls())
    assert [call.request for call in calls] == [row["body"] for row in rows[::2]]
    assert [call.reply and call.reply.text for call in calls] == ["Olá", "ana 1", "ana 3", "ana 5", "ana 7", None]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"role":"user","content":"a"}\n\n{"role":"user","content":\n{"role":"user"}\n', "line 3: not valid JSON"),
        ('{\n "messages": [\n  {"role": user}\n ]\n}', "line 3: not valid JSON"),
        ('{"role":"user","content":"a"}\n{"role":"robot"}', "line 2: Unknown role 'robot'"),
        ('{"role":"user","content":"a"}\n7', "line 2: a message must be"),
        ('{"messages":[{"role":"user"}]}\n{"messages":"a"}', "line 2: 'messages' must be a list"),
        ('{"role":"user","content":"a","timestamp":"ontem"}\n{"role":"user"}', "line 1: 'ontem' is not a date"),
        ("[" * 30_000, "nested more than"),
        ('{"name": "package"}', "not a conversation"),
        ("Dear diary", "format is not recognised"),
        ("[]", "holds no conversation"),
        ("", "holds no conversation"),
        (b"\x1f\x8bbroken", "cannot be unpacked"),
        (b"\x89PNG\0\0\0\rIHDR" + bytes(range(256)), "file.txt"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_bad_file_is_refused_with_the_place_and_the_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(content))


def test_gzip_is_read_up_to_the_limit(saved, monkeypatch):
    path = saved(gzip.compress(json.dumps(said("a" * 5000)).encode()))
    assert len(read(path)[0].messages[0].text) == 5000
    monkeypatch.setattr(readers, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="once unpacked"):
        read(path)


def code_line(uuid, parent, kind, content, reply=None, **more):
    message = {"role": kind, "content": content} | ({"id": reply, "model": "claude-opus-4-7"} if reply else {})
    stamp = "2026-03-14T10:00:00Z"
    return {"uuid": uuid, "parentUuid": parent, "type": kind, "message": message, "timestamp": stamp, **more}


def test_claude_code_follows_the_newest_branch_with_its_parallel_calls(tmp_path):
    def call(name):
        return [{"type": "tool_use", "id": name, "name": "Read", "input": {}}]

    def result(name):
        return [{"type": "tool_result", "tool_use_id": name, "content": f"text of {name}"}]

    rows = [
        {"type": "permission-mode"},
        code_line("1", None, "user", "Read both."),
        code_line("2", "1", "assistant", "An answer that was rewound.", "m0"),
        code_line("3", "1", "assistant", call("a"), "m1"),
        code_line("4", "3", "assistant", call("b"), "m1"),
        code_line("5", "4", "user", result("b")),
        code_line("6", "3", "user", result("a")),
        {"uuid": "7", "parentUuid": "6", "type": "attachment"},
        code_line("8", "7", "assistant", "Done.", "m2"),
        {"uuid": "9", "parentUuid": None, "logicalParentUuid": "8", "type": "system"},
        code_line("10", "9", "user", "The summary.", isCompactSummary=True),
        code_line("11", None, "user", "A subagent's task.", isSidechain=True),
    ]
    before, after = read(write_lines(tmp_path / "session.jsonl", rows))
    assert [text for _, text in lines(before)] == [
        "Read both.",
        "Read({})\nRead({})",
        "text of b",
        "text of a",
        "Done.",
    ]
    assert (before.model, lines(after)) == ("claude-opus-4-7", [("user", "The summary.")])


N8N = [
    (1, "wa-1", {"type": "human", "content": 'Olá; "cadê", o pedido?'}),
    (2, "wa-2", {"type": "human", "data": {"content": "Hi"}}),
    (3, "wa-1", {"type": "ai", "content": [], "tool_calls": [{"id": "c", "name": "find", "args": {"id": 7}}]}),
    (4, "wa-1", {"type": "tool", "content": "enviado", "tool_call_id": "c"}),
    (10, "wa-1", {"type": "ai", "content": "Saiu.\nAté já."}),
]


def n8n_table(delimiter=",", header=("id", "session_id", "message"), above=""):
    out = io.StringIO()
    rows = [(number, session, json.dumps(message, ensure_ascii=False)) for number, session, message in N8N[::-1]]
    csv.writer(out, delimiter=delimiter).writerows([*([header] if header else []), *rows, ("", "", "")])
    return above + out.getvalue()


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ([{"id": n, "session_id": session, "message": message} for n, session, message in N8N], "utf-8"),
        ({"n8n_chat_histories": [{"id": n, "session_id": s, "message": json.dumps(m)} for n, s, m in N8N]}, "utf-8"),
        (n8n_table(), "utf-8-sig"),
        (n8n_table(";", ("ID", "Session ID", "Message"), "Histórico;;\r\n\r\n"), "cp1252"),
        (n8n_table("\t"), "utf-16"),
        (n8n_table(header=None), "utf-8"),
    ],
    ids=["json", "table-json", "csv", "excel", "tabs", "headless"],
)
def test_n8n_exports_read_alike(saved, content, encoding):
    first, second = read(saved(content, "n8n", encoding))
    assert (first.name, lines(second)) == ("n8n#wa-1", [("user", "Hi")])
    assert [text for _, text in lines(first)] == [
        'Olá; "cadê", o pedido?',
        'find({"id":7})',
        "enviado",
        "Saiu.\nAté já.",
    ]


def test_a_bad_n8n_row_is_named_by_its_line(saved):
    with pytest.raises(InputError, match="line 9: the column 'message'"):
        read(saved(n8n_table(above="Title\n") + "11,wa-1,{broken\n"))


ANDROID_PT = """\
03/04/2026 14:05 - As mensagens e as chamadas são protegidas com a criptografia de ponta a ponta.
03/04/2026 14:05 - Maria: Oi
03/04/2026 14:05 - Maria: meu pedido: 48213
não chegou
03/04/2026 14:06 - Bia: Seu pedido saiu. <Mensagem editada>
"""
ANDROID_EN = """\
4/3/26, 2:05\u202fPM - Maria: Oi
4/3/26, 2:05\u202fPM - Maria: meu pedido: 48213
não chegou
4/3/26, 2:06\u202fPM - Bia: Seu pedido saiu.
"""
IOS_PT = """\
[03/04/2026, 14:05:00] Bia: \u200eAs mensagens e ligações são protegidas com a criptografia de ponta a ponta.
[03/04/2026, 14:05:00] Maria: Oi
\u200e[03/04/2026, 14:05:00] Maria: meu pedido: 48213
não chegou
[03/04/2026, 14:06:00] Bia: Seu pedido saiu.
"""
IOS_EN = "[4/3/26, 2:05:00 PM] Maria: Oi\nmeu pedido: 48213\nnão chegou\n[4/3/26, 2:06:00 PM] Bia: Seu pedido saiu."


@pytest.mark.parametrize(("text", "dates"), [(ANDROID_PT, None), (ANDROID_EN, "mdy"), (IOS_PT, None), (IOS_EN, "mdy")])
def test_whatsapp_exports_read_alike(saved, text, dates):
    (transcript,) = read(saved(text), dates=dates)
    assert lines(transcript) == [("user", "Oi\nmeu pedido: 48213\nnão chegou"), ("assistant", "Seu pedido saiu.")]
    assert transcript.times == [datetime(2026, 4, 3, 14, minute, tzinfo=UTC) for minute in (5, 6)]
    assert "Bia was taken to be the agent" in transcript.notices[0]


@pytest.mark.parametrize(
    "stamp",
    [
        "[14:03, 25/12/2026]",
        "[2:03\u202fPM, 12/25/2026]",
        "[2:03 da tarde, 25/12/26]",
        "25/12/2026 14:03:00:",
        "12/25/26, 2:03:00 PM:",
        "25.12.26 14:03:",
    ],
)
def test_whatsapp_stamps_from_the_web_and_from_old_phones(saved, stamp):
    (transcript,) = read(saved(f"{stamp} Ana: oi: tudo bem?\n{stamp} Loja: olá"), agent="Loja")
    assert lines(transcript) == [("user", "oi: tudo bem?"), ("assistant", "olá")]
    assert transcript.times == [datetime(2026, 12, 25, 14, 3, tzinfo=UTC)] * 2


def test_a_stamp_of_another_kind_inside_a_message_stays_text(saved):
    pasted = "Veja:\n[09:00, 24/12/2026] Loja: sai hoje\n26/12/2026 10:00: entrega"
    (transcript,) = read(saved(f"25/12/2026 09:00 - Ana: {pasted}\n25/12/2026 09:01 - Loja: certo"), agent="Loja")
    assert lines(transcript) == [("user", pasted), ("assistant", "certo")]


def test_whatsapp_dates_are_settled_by_the_file_or_asked_for(saved):
    with pytest.raises(InputError, match=r"line 1: .*--dates dmy or --dates mdy"):
        read(saved(ANDROID_EN))
    assert read(saved(ANDROID_EN + "4/13/26, 12:10 AM - Maria: ok"))[0].times[-1] == datetime(
        2026, 4, 13, 0, 10, tzinfo=UTC
    )
    assert read(saved(ANDROID_EN + "1/4/26, 9:00 AM - Maria: ok"))[0].times[0].month == 3
    with pytest.raises(InputError, match=r"line 5: .* is not a date"):
        read(saved(ANDROID_EN + "31/31/26, 9:00 AM - Maria: ok"))


def test_the_whatsapp_agent_is_asked_for_when_nothing_shows_it(saved):
    path = saved("25/12/2026 09:00 - Ana: oi\n25/12/2026 09:01 - José: oi")
    with pytest.raises(InputError, match="--agent with one of: 'Ana', 'José'"):
        read(path)
    with pytest.raises(InputError, match="must name one of its speakers"):
        read(path, agent="Bia")
    assert [message.role for message in read(path, agent="jose")[0].messages] == ["user", "assistant"]


def test_a_zipped_whatsapp_export(tmp_path):
    with zipfile.ZipFile(tmp_path / "chat.zip", "w") as archive:
        archive.writestr("_chat.txt", IOS_PT)
        archive.writestr("nota.txt", "an attachment")
    assert len(read(tmp_path / "chat.zip")[0].messages) == 2


WELL_FORMED = [
    CHAT,
    ANTHROPIC,
    RESPONSES,
    [{"body": BODIES["responses"], "response": {"output": [agent("Sim.")]}, "timestamp": "2026-03-14 10:00"}] * 2,
    [{"headers": {"x-session-id": "s"}, "request": each} for each in BODIES.values()],
    [{"id": number, "session_id": session, "message": message} for number, session, message in N8N],
    [code_line("1", None, "user", "Oi"), code_line("2", "1", "assistant", ANTHROPIC[1]["content"], "m")],
]
STRAY = [None, 7, -1e308, True, "", "x", "\ud800", "1", [], [None], [[]], {}, {"type": []}, [{"type": "text"}]]


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


@settings(derandomize=True, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(WELL_FORMED), st.sampled_from(STRAY), st.data())
def test_a_stray_value_anywhere_is_read_or_refused_by_name(saved, rows, stray, data):
    rows = json.loads(json.dumps(rows))
    holder, key = data.draw(st.sampled_from(list(slots(rows))))
    holder[key] = stray
    try:
        transcripts = read(saved(rows))
    except InputError as error:
        assert "file.txt: " in str(error)
    else:
        assert all(examine(each) == [] and each.request() for each in transcripts)
