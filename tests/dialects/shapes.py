"""Small wire items, and what tests ask of them."""

import json

from tests.context.client import filler

MARK = {"cache_control": {"type": "ephemeral"}}
BASES = {
    "chat": {"model": "gpt-4.1"},
    "responses": {"model": "gpt-5"},
    "anthropic": {"model": "claude-opus-5-5", "max_tokens": 100},
}


def user(content):
    return {"role": "user", "content": content}


def said(content):
    return {"role": "assistant", "content": content}


def text(words, **rest):
    return {"type": "text", "text": words, **rest}


def call(id, **rest):
    return {"type": "function_call", "call_id": id, "name": "job", "arguments": "{}", **rest}


def output(id, words="done", **rest):
    return {"type": "function_call_output", "call_id": id, "output": words, **rest}


def task(words):
    return {"type": "agent_message", "author": "/lead", "content": [{"type": "input_text", "text": words}]}


def talk(turns, first=0):
    return [each for n in range(first, first + turns) for each in (user(f"And {filler(n, 20)}?"), said(filler(n, 80)))]


def body_of(dialect, items, **rest):
    return {**BASES[dialect], "input" if dialect == "responses" else "messages": list(items), **rest}


def items_of(body):
    return body.get("input") or body["messages"]


def plain(items):
    """Without cache marks, and with a string and one text block as the same."""
    bare = json.loads(json.dumps(items), object_hook=lambda d: {k: v for k, v in d.items() if k not in MARK})
    return [{**each, "content": [text(c)]} if isinstance(c := each.get("content"), str) else each for each in bare]


def has_digest(turn):
    return any(item.fate == "digested" for item in turn.report.items)
