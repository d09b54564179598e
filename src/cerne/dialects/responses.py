"""OpenAI Responses. A reply's items (reasoning, text, calls) are one message, so they go or stay together."""

from collections.abc import Sequence
from typing import Any

from cerne import wire
from cerne.dialects.base import SEARCH_TOOL, Dialect, openai_usage, role_of
from cerne.dialects.content import Content, as_text, objects, string
from cerne.log.messages import Call, Message, Usage
from cerne.wire import Json

ENCRYPTED_BYTES_PER_TOKEN = 6
_TEXT_RESULTS = ("function_call_output", "custom_tool_call_output")


class Responses(Dialect):
    name = "responses"
    history_key = "input"
    system_key = "instructions"
    text_type = "input_text"
    defers_natively = True

    def history(self, body: Json) -> Any:
        items = body.get("input", [])
        return [{"role": "user", "content": items}] if isinstance(items, str) else items

    def is_remote(self, body: Json) -> bool:
        return bool(body.get("previous_response_id") or body.get("conversation"))

    def groups(self, items: Any) -> list[list[Json]]:
        groups: list[list[Json]] = []
        replying = False
        for item in objects(items, "input"):
            was_replying, replying = replying, _is_reply(item)
            if replying and was_replying:
                groups[-1].append(item)
            else:
                groups.append([item])
        return groups

    def message(self, items: list[Json]) -> Message:
        if not items or _is_reply(items[0]):
            return self._reply(items)
        item, parts, body = items[0], Content(), wire.dump(items)
        if "role" in item:
            return Message(role_of(item), dialect=self.name, body=body, **parts.add(item.get("content")).fields())
        if item["type"] in _TEXT_RESULTS:
            parts.add(item.get("output"))
        else:
            parts.add_opaque(item)
        return Message("tool", answers=string(item, "call_id"), dialect=self.name, body=body, **parts.fields())

    def _reply(self, items: list[Json]) -> Message:
        parts, calls, thinking = Content(), [], 0
        for item in items:
            if "role" in item:
                parts.add(item.get("content"))
            elif string(item, "type") == "reasoning":
                thinking += 1 + len(wire.dump(item)) // ENCRYPTED_BYTES_PER_TOKEN
            elif item["type"] == "function_call" or (item["type"].endswith("_call") and _is_for_client(item)):
                calls.append(_call(item))
            else:
                parts.add_opaque(item)
        fields = parts.fields()
        return Message(
            "assistant", calls=tuple(calls), thinking=thinking, dialect=self.name, body=wire.dump(items), **fields
        )

    def reply_items(self, response: Json) -> list[Json]:
        return [{key: value for key, value in item.items() if value is not None} for item in response["output"]]

    def usage(self, response: Json) -> Usage:
        return openai_usage(response, "input_tokens", "output_tokens")

    def assistant(self, text: str, calls: Sequence[Call] = ()) -> Message:
        said = [{"role": "assistant", "content": text}] if text or not calls else []
        made = [{"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments} for c in calls]
        return self.message([*said, *made])

    def result(self, call: Call, text: str, failed: bool = False) -> Message:
        if call.kind == "tool_search":
            return self.loaded(call, [])
        return self.message([{"type": f"{call.kind}_call_output", "call_id": call.id, "output": text}])

    def define(self, name: str, description: str, parameters: Json) -> Json:
        return {"type": "function", "name": name, "description": description, "parameters": parameters, "strict": False}

    def without_thinking(self, message: Message) -> Message:
        # An item that keeps its id is looked up by the provider, which then asks for its reasoning.
        items = [item for item in message.items if item.get("type") != "reasoning"]
        return self.message([{key: value for key, value in item.items() if key != "id"} for item in items])

    def with_text(self, message: Message, text: str) -> Message:
        if self.holds_text(message):
            return super().with_text(message, text)
        return self.loaded(Call(message.answers or "", "", ""), [])

    def content_slot(self, item: Json) -> tuple[Json, str]:
        return item, "content" if "role" in item else "output"

    def holds_text(self, message: Message) -> bool:
        return message.role != "tool" or message.items[0]["type"] in _TEXT_RESULTS

    def native_search(self, description: str, parameters: Json) -> Json:
        return {"type": "tool_search", "execution": "client", "description": description, "parameters": parameters}

    def loaded(self, call: Call, definitions: Sequence[Json]) -> Message:
        tools = [{**definition, "defer_loading": True} for definition in definitions]
        found = {"type": "tool_search_output", "call_id": call.id, "execution": "client", "status": "completed"}
        return self.message([{**found, "tools": tools}])


def _is_for_client(item: Json) -> bool:
    return bool(item.get("call_id")) and item.get("execution") != "server"


def _is_reply(item: Json) -> bool:
    if "role" in item:
        return bool(item["role"] == "assistant")
    kind = item.get("type")
    return not (kind in _TEXT_RESULTS or (str(kind).endswith("_output") and _is_for_client(item)))


def _call(item: Json) -> Call:
    kind = item["type"].removesuffix("_call")
    unnamed = SEARCH_TOOL if kind == "tool_search" else kind
    name = string(item, "name") if kind == "function" else as_text(item.get("name")) or unnamed
    given = next((item[key] for key in ("arguments", "input", "action", "operation") if key in item), None)
    return Call(string(item, "call_id"), name, as_text(given), kind)
