"""Every item, block and tool that the installed SDKs can send is either handled, or shown to pass through."""

import json
from collections.abc import Iterable
from typing import Annotated, Literal, get_args, get_origin

import pytest
from anthropic import types as anthropic
from anthropic.types import beta
from openai.types import chat, responses
from typing_extensions import get_type_hints, is_typeddict

import cerne
from cerne.dialects import DIALECTS
from cerne.dialects.content import PLAIN_PARTS
from cerne.dialects.responses import PLAIN_ITEMS
from tests.dialects.shapes import body_of, has_digest, items_of, plain, said, talk, text, user


def members(hint):
    if is_typeddict(hint):
        return [hint]
    parts = get_args(hint)[:1] if get_origin(hint) is Annotated else get_args(hint)
    return [] if get_origin(hint) is Literal else [each for part in parts for each in members(part)]


def example(hint, word):
    """The smallest value of a type, with `word` in every string."""
    origin, parts = get_origin(hint), get_args(hint)
    if is_typeddict(hint):
        hints = get_type_hints(hint, include_extras=True)
        wanted = (key for key, each in hints.items() if "Required[" in str(each)[:40] or key in ("type", "call_id"))
        return {key: example(hints[key], word) for key in wanted}
    if origin is Literal:
        return parts[0]
    if origin is dict:
        return {"value": word}
    if isinstance(origin, type) and issubclass(origin, Iterable):
        return [example(parts[0], word)]
    return example(parts[0], word) if parts else {int: 1, float: 1.0, bool: True}.get(hint, word)


def as_items(item):
    """With the call or the output that it needs."""
    kind, id = item.get("type", ""), item.get("call_id")
    if id and kind.endswith("_call_output"):
        return [{"type": kind.removesuffix("_output"), "call_id": id, "name": "job", "arguments": "{}"}, item]
    if id and kind == "tool_search_output":
        return [{"type": "tool_search_call", "call_id": id, "arguments": {}}, item]
    if id and kind == "tool_search_call":
        return [item, {"type": "tool_search_output", "call_id": id, "tools": []}]
    if id and kind.endswith("_call"):
        return [item, {"type": f"{kind}_output", "call_id": id, "output": "done"}]
    return [item]


def as_chat(message):
    made = {"id": message.get("tool_call_id"), "type": "function", "function": {"name": "job", "arguments": "{}"}}
    asked = [{**said(None), "tool_calls": [made]}] if message["role"] == "tool" else []
    return [*asked, {"content": "Said." if message["role"] == "assistant" else "", **message}]


def as_blocks(block):
    if block["type"] == "tool_use":
        return [said([block]), user([{"type": "tool_result", "tool_use_id": block["id"], "content": "done"}])]
    if block["type"] == "tool_result":
        return [said([{"type": "tool_use", "id": block["tool_use_id"], "name": "job", "input": {}}]), user([block])]
    return [said([block, text("Said.")])]


UNIONS = [
    ("responses", responses.ResponseInputItemParam, as_items),
    ("responses", responses.ResponseInputContentParam, lambda part: [user([part])]),
    ("chat", chat.ChatCompletionMessageParam, as_chat),
    ("chat", chat.ChatCompletionContentPartParam, lambda part: [user([part])]),
    ("anthropic", beta.BetaMessageParam, lambda message: [{"content": "Said.", **message}]),
    ("anthropic", beta.BetaContentBlockParam, as_blocks),
    ("anthropic", anthropic.ContentBlockParam, as_blocks),
]
TYPES = [pytest.param(name, each, wrap, id=each.__name__) for name, union, wrap in UNIONS for each in members(union)]


def test_the_walk_finds_the_types():
    assert all(len(members(union)) >= 3 for _, union, _ in UNIONS) and len(TYPES) > 80


@pytest.fixture(scope="module")
def engine():
    with cerne.Engine(":memory:", settings={"search": {"embedder": "none"}}) as engine:
        yield engine


@pytest.mark.parametrize(("dialect", "kind", "wrap"), TYPES)
def test_an_item_is_plain_history_or_outlives_a_digest(engine, dialect, kind, wrap):
    options = {"dialect": dialect, "session": kind.__name__}
    for word in ("first", "second"):
        given = [user("Begin."), *wrap(example(kind, word)), said("Begun."), user("Go on.")]
        assert plain(items_of(engine.prepare(body_of(dialect, given), **options).request)) == plain(given)

    value = example(kind, "second")
    is_speech = value.get("role") in ("user", "assistant", "tool", "function")
    loads_tools = value.get("type") in ("tool_search_call", "tool_search_output")
    if is_speech or (value.get("type") in (*PLAIN_ITEMS, *PLAIN_PARTS) and not loads_tools):
        assert not any(DIALECTS[dialect].message([item]).is_lasting for item in wrap(value))
        return
    turn = engine.prepare(body_of(dialect, [*given, said("Well."), *talk(8), user("So?")]), budget=700, **options)
    assert has_digest(turn)
    assert all(item in plain(items_of(turn.request)) for item in plain(wrap(value)))


@pytest.mark.parametrize(
    ("dialect", "union"),
    [
        ("responses", responses.ToolParam),
        ("chat", chat.ChatCompletionToolUnionParam),
        ("anthropic", beta.BetaToolUnionParam),
    ],
)
def test_every_tool_passes_through_beside_cernes_own(engine, dialect, union):
    tools = [example(kind, f"tool{number}") for number, kind in enumerate(members(union))]
    engine.memory.remember("I live in Leeds.", user="u")  # so that Cerne's tools have something to find
    turn = engine.prepare(body_of(dialect, [user("Hi")], tools=tools), dialect=dialect, user="u", serve_tools=True)
    assert turn.own_tools and json.dumps(turn.request["tools"][: len(tools)]) == json.dumps(tools)
