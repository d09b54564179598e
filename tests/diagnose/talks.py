"""Conversations for the tests, written compactly."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count

from cerne.diagnose.transcript import Transcript

START = datetime(2026, 3, 14, 10, tzinfo=UTC)
_ids = count(1)


def user(text):
    return {"role": "user", "content": text}


def agent(text):
    return {"role": "assistant", "content": text}


def said(*texts):
    """The user and the agent, in turns."""
    return [(agent if index % 2 else user)(text) for index, text in enumerate(texts)]


def used(name, result, **arguments):
    call = {
        "id": f"call_{next(_ids)}",
        "type": "function",
        "function": {"name": name, "arguments": json.dumps(arguments)},
    }
    content = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": content},
    ]


def looping(name="rastrear"):
    """Four calls that get the same result, which the doctor finds without a model."""
    return [message for _ in range(4) for message in used(name, "nada")]


def tool(name, description="Does what its name says."):
    parameters = {"type": "object", "properties": {"id": {"type": "string"}}}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def prose(words, seed=0):
    """Text that shares no phrase with that of another seed."""
    syllables = ["ba", "ce", "di", "fo", "gu", "la", "me", "ni", "po", "ru", "sa", "te", "vi"]
    numbers = (seed * 1009 + index * 37 for index in range(words))
    return " ".join("".join(syllables[number // 13**place % 13] for place in range(4)) for number in numbers)


def filler(turns, words=40, seed=0):
    return [each for turn in range(seed, seed + turns) for each in said(prose(6, 2 * turn), prose(words, 2 * turn + 1))]


def body(messages, system="Você é a Bia, da Loja Aurora.", model="gpt-4o", **fields):
    return {"model": model, "messages": [{"role": "system", "content": system}, *messages], **fields}


def talk(messages, *, seconds=(), name="talk", **fields):
    times = [START + timedelta(seconds=each) for each in seconds]
    return Transcript.of_request(name, body(messages, **fields), times=times)


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


LEXICAL = {"search": {"embedder": "none"}}
TOOLS = [tool(f"tool_{n}", prose(30, n)) for n in range(15)]


def shopping(turns):
    """Each turn looks up an order, gets it wrapped in metadata, and quotes its tracking code."""
    messages = []
    for n in range(turns):
        result = {"data": {"rastreio": f"QX{n:04}BR", "nota": prose(40, n)}, "trace_id": prose(30, 500 + n)}
        messages += [
            user(f"Cadê o pedido AB-{n:04}?"),
            *used("tool_0", result, id=f"AB-{n:04}"),
            agent(f"É o QX{n:04}BR."),
        ]
    return messages
