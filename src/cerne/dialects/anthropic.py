"""Anthropic Messages.

A user message that carries tool results is read as one message for each result and one for the rest. Every piece
after the first has no "role", which is how `join` knows to put it back.
"""

from collections.abc import Sequence
from typing import Any

from cerne import tokens, wire
from cerne.dialects.base import Dialect, number, role_of
from cerne.dialects.content import Content, as_text, parts_of, string
from cerne.errors import InputError
from cerne.log.messages import Call, Message, Usage
from cerne.wire import Json

MAX_BREAKPOINTS = 4
_THINKING = ("thinking", "redacted_thinking")


class Anthropic(Dialect):
    name = "anthropic"
    system_key = "system"
    defers_natively = True

    def read(self, group: list[Json]) -> list[Message]:
        (item,) = group
        role_of(item)
        if not isinstance(item.get("content"), list):
            return [self.message(group)]
        marks = [part["cache_control"] for part in parts_of(item["content"]) if part.get("cache_control")]
        blocks = [_unmarked(part) for part in item["content"]]
        results = [[block] for block in blocks if block.get("type") == "tool_result"]
        rest = [block for block in blocks if block.get("type") != "tool_result"]
        first, *others = [*results, rest] if rest or not results else results
        messages = [self.message([{**item, "content": first}]), *(self.message([{"content": p}]) for p in others)]
        messages[-1].cache_mark = marks[-1] if marks and isinstance(marks[-1], dict) else None
        return messages

    def message(self, items: list[Json]) -> Message:
        (item,) = items
        message = Message(role_of({"role": "user", **item}), dialect=self.name, body=wire.dump(items))
        parts = Content()
        for block in parts_of(item.get("content")):
            _read_block(block, message, parts)
        vars(message).update(parts.fields())
        return message

    def reply_items(self, response: Json) -> list[Json]:
        blocks = [{key: value for key, value in block.items() if value is not None} for block in response["content"]]
        return [{"role": "assistant", "content": blocks}]

    def usage(self, response: Json) -> Usage:
        usage = response.get("usage")
        read, written = number(usage, "cache_read_input_tokens"), number(usage, "cache_creation_input_tokens")
        return Usage(number(usage, "input_tokens") + read + written, number(usage, "output_tokens"), read, written)

    def assistant(self, text: str, calls: Sequence[Call] = ()) -> Message:
        made = [{"type": "tool_use", "id": call.id, "name": call.name, "input": _input(call)} for call in calls]
        return self.message([{"role": "assistant", "content": [*parts_of(text), *made]}])

    def result(self, call: Call, text: str, failed: bool = False) -> Message:
        return self._result(call, {"content": text, "is_error": True} if failed else {"content": text})

    def define(self, name: str, description: str, parameters: Json) -> Json:
        return {"name": name, "description": description, "input_schema": parameters}

    def join(self, messages: Sequence[Message]) -> list[Json]:
        joined: list[Json] = []
        previous = ""
        for message in messages:
            (item,) = wire.load(message.body)
            if previous == "tool" and (message.role == "tool" or "role" not in item):
                joined[-1]["content"] += parts_of(item["content"])
            else:
                joined.append({"role": "user", **item})
            previous = message.role
        return joined

    def lacks_breakpoints(self, body: Json) -> bool:
        return not body.get("cache_control")

    def with_breakpoints(self, body: Json, mark: Json | None) -> Json:
        """Mark the end, where the last call ended, and the fixed layer, as far as the client's own marks allow."""
        system, messages = parts_of(body.get("system")), list(body["messages"])
        taken = [part["cache_control"] for part in (*(body.get("tools") or []), *system) if part.get("cache_control")]
        automatic = body.get("cache_control")
        mark = mark or automatic or {"type": "ephemeral"}
        free = MAX_BREAKPOINTS - len(taken) - bool(automatic)
        # A breakpoint looks back only 20 blocks, and one round of parallel calls can add more.
        replies = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
        ends = ([] if automatic else [len(messages) - 1]) + [index - 1 for index in replies[-1:] if index]
        ends = [index for index in ends if "content" in messages[index]]  # the provider will name what is missing
        for index in ends[: max(free, 0)]:
            messages[index] = {**messages[index], "content": _marked(messages[index]["content"], mark)}
        fixed = {"system": _marked(system, mark)} if system and not taken and free > len(ends) else {}
        return {**body, **fixed, "messages": messages}

    def without_thinking(self, message: Message) -> Message:
        (item,) = message.items
        return self.message([{**item, "content": [b for b in item["content"] if b.get("type") not in _THINKING]}])

    def with_text(self, message: Message, text: str) -> Message:
        if self.holds_text(message):
            return super().with_text(message, text)
        return self.result(Call(message.answers or "", "", ""), text)

    def continues(self, message: Message) -> bool:
        return bool(message.opaque) and message.body.count(b'_tool_result"') > message.body.count(b'_tool_use"')

    def content_slot(self, item: Json) -> tuple[Json, str]:
        blocks = parts_of(item.get("content"))
        return (blocks[0] if blocks and blocks[0].get("type") == "tool_result" else item), "content"

    def holds_text(self, message: Message) -> bool:
        return not (message.opaque and b'"type":"tool_reference"' in message.body)

    def deferred(self, definitions: Sequence[Json]) -> list[Json]:
        return [{**_unmarked(definition), "defer_loading": True} for definition in definitions]

    def loaded(self, call: Call, definitions: Sequence[Json]) -> Message:
        return self._result(
            call, {"content": [{"type": "tool_reference", "tool_name": d["name"]} for d in definitions]}
        )

    def _result(self, call: Call, fields: Json) -> Message:
        return self.message([{"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, **fields}]}])


def _read_block(block: Json, message: Message, parts: Content) -> None:
    kind = block.get("type")
    if kind == "tool_result":
        message.role, message.answers = "tool", string(block, "tool_use_id")
        message.failed = bool(block.get("is_error"))
        parts.add(block.get("content"))
    elif kind == "tool_use":
        message.calls += (Call(string(block, "id"), string(block, "name"), as_text(block.get("input"))),)
    elif kind in _THINKING:
        message.thinking += 1 + tokens.count(as_text(block.get("thinking"))) + len(as_text(block.get("data"))) // 6
    else:
        parts.add([block])


def _input(call: Call) -> Any:
    try:
        arguments = wire.parse(call.arguments)
    except InputError:
        arguments = None
    return arguments if isinstance(arguments, dict) else {"input": call.arguments}


def _unmarked(block: Json) -> Json:
    return {key: value for key, value in block.items() if key != "cache_control"}


def _marked(content: Any, mark: Json) -> Any:
    blocks = list(parts_of(content))
    for index, block in reversed(list(enumerate(blocks))):
        if block.get("type") not in _THINKING and block.get("text") != "":
            blocks[index] = {**block, "cache_control": dict(mark)}
            return blocks
    return content
