"""Valid inputs for each target to start from. This imports nothing of Cerne's, which must load under atheris."""

import json
from functools import cache
from itertools import product

from tests.fake_provider import FakeProvider, Reply, ToolCall
from tests.fake_provider.streams import events

NAMES = ("chat", "responses", "anthropic")
MODELS = {"chat": "gpt-4o", "responses": "gpt-5", "anthropic": "claude-opus-5-5"}
ORDER, SEARCH = ToolCall("get_order", {"id": 7}), ToolCall("cerne_search_tools", {"query": "export"})
ROWS = [{"id": 48100 + number, "total": 49.9, "to": {"city": "Recife"}, "tags": ["a|b"]} for number in range(4)]
RESULT = json.dumps({"data": ROWS, "meta": {"trace_id": "ab12", "took": 3}, "_links": {"self": "/"}, "legs": [ROWS]})


def opening(dialect):
    schema = {"type": "object", "properties": {"id": {"type": "integer"}}}
    tools = [{"name": name, "description": f"Use it to {name}."} for name in ("get_order", "export")]
    body = {"model": MODELS[dialect], _key(dialect): [{"role": "user", "content": "Nunca me ligue. E o pedido 7?"}]}
    if dialect == "anthropic":
        return body | {"system": "Be brief.", "max_tokens": 99, "tools": [t | {"input_schema": schema} for t in tools]}
    tools = [tool | {"parameters": schema} for tool in tools]
    return body | {"tools": [{"type": "function", **({"function": t} if dialect == "chat" else t)} for t in tools]}


def conversation(dialect):
    body, provider = opening(dialect), FakeProvider(lambda request: Reply("Vou ver.", calls=[ORDER]))
    history = body[_key(dialect)]
    for question in ("Moro em Curitiba. E agora?", "Obrigada."):
        response = provider.respond(dialect, body)
        if dialect == "chat":
            message = response["choices"][0]["message"]
            history += [message, {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": RESULT}]
        elif dialect == "responses":
            call = response["output"][-1]["call_id"]
            history += [*response["output"], {"type": "function_call_output", "call_id": call, "output": RESULT}]
        else:
            result = {"type": "tool_result", "tool_use_id": response["content"][-1]["id"], "content": RESULT}
            history += [{"role": "assistant", "content": response["content"]}, {"role": "user", "content": [result]}]
        text = {"type": "input_text" if dialect == "responses" else "text", "text": question}
        history += [{"role": "assistant", "content": "Foi enviado."}, {"role": "user", "content": [text]}]
    return body


def on_the_wire(dialect, reply, streamed):
    body = opening(dialect)
    response = FakeProvider().script(reply).respond(dialect, body)
    if not streamed:
        return json.dumps(response).encode()
    return b"".join(events(dialect, body | {"stream_options": {"include_usage": True}}, response))


@cache
def plain_reply(dialect, streamed):
    """What the upstream says after a hidden round."""
    return on_the_wire(dialect, Reply("Pronto."), streamed)


def streams():
    replies = (Reply("Olá!"), Reply("Hm", calls=[SEARCH]), Reply(calls=[SEARCH, ORDER], thinking="Hm."))
    for (choice, dialect), reply, streamed in product(enumerate(NAMES), replies, (True, False)):
        yield bytes([90 + choice]) + on_the_wire(dialect, reply, streamed)


def transcripts():
    at = "2026-03-02T12:00:00Z"
    call = {"type": "tool_use", "id": "t", "name": "Read", "input": {"file_path": "a.py"}}
    said = [("user", "Fix it."), ("assistant", [call]), ("user", [{"type": "tool_result", "tool_use_id": "t"}])]
    lines = [
        {"uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None, "type": role, "timestamp": at}
        | {
            "message": {
                "id": f"m{n}",
                "model": "claude",
                "role": role,
                "content": content,
                "usage": {"input_tokens": 9},
            }
        }
        for n, (role, content) in enumerate(said)
    ]
    stored = [
        {"type": "human", "content": "Oi"},
        {"type": "ai", "content": "", "tool_calls": [{"id": "c", "name": "get_order", "args": {"id": 7}}]},
        {"type": "tool", "content": "[]", "tool_call_id": "c"},
    ]
    rows = [{"id": n, "session_id": "a", "created_at": at, "message": message} for n, message in enumerate(stored)]
    texts = [
        *(json.dumps(conversation(dialect)) for dialect in NAMES),
        json.dumps(
            [{"role": "user", "content": "Oi", "timestamp": 1772452800}, {"role": "assistant", "content": "Olá"}]
        ),
        json.dumps({"timestamp": at, "session": "a", "request": opening("chat"), "response": {"choices": []}}),
        "\n".join(map(json.dumps, lines)),
        "\n".join(map(json.dumps, rows)),
        'id;session_id;message\n1;a;"{""type"":""human"",""content"":""Oi""}"\n',
        "13/03/2026 12:00 - Maria: Oi\ntudo bem?\n13/03/2026 12:01 - Loja: <Mídia oculta>\n",
        "[3/13/26, 1:00:05 PM] Maria: Hi\n[3/13/26, 1:01:00 PM] Loja: Hello\n",
    ]
    return [b"\x01" + text.encode() for text in texts]


def frontmatter():
    yield b"\0---\nname: a\ndescription: 'Use when: x'\nhint: [a, b]\n---\nBody"
    yield b'\0---\nscope: {brand: &b [x, "\\u00e9\\U0001F600"], c: d}\nwhen:\n  - ? k\n    : !!str >-\n      v\n...\n'


def pruning():
    yield b"\x10" + RESULT.encode()
    yield (
        b"\x11" + json.dumps([{"headers": {"server": "x"}, "request_id": "req_1", "out": "a\nb\nc\nd\n" * 60}]).encode()
    )
    yield b"\x02" + b"\x1b[31m10%\r100%\x1b[0m\n" + b"ok\n" * 9 + b"".join(b"%d: error here\n" % n for n in range(80))


def requests():
    return [bytes([choice]) + json.dumps(conversation(NAMES[choice % 3])).encode() for choice in range(9)]


def _key(dialect):
    return "input" if dialect == "responses" else "messages"


SEEDS = {seeds.__name__: seeds for seeds in (streams, transcripts, frontmatter, pruning, requests)}
