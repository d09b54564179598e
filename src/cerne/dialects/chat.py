"""OpenAI Chat Completions, which most compatible servers speak too."""

from collections.abc import Sequence

from cerne.dialects import content
from cerne.dialects.base import Dialect, openai_usage, role_of
from cerne.dialects.content import Content, as_text, objects, string
from cerne.log.messages import Call, Message, Usage
from cerne.text import tokens, wire
from cerne.text.wire import Json

_OUTPUT_ONLY = ("annotations", "parsed", "channel")  # Groq sends `channel`, and refuses it in a request


class Chat(Dialect):
    name = "chat"

    def message(self, items: list[Json]) -> Message:
        (item,) = items
        is_result = item.get("role") in ("tool", "function")
        parts = Content().add(item.get("content"), is_output=is_result)
        for key in filter(item.get, ("function_call", "refusal")):
            parts.add_opaque({key: item[key]})
        if item.get("role") in ("system", "developer"):
            parts.add_settings(item)
        # Reasoning here is not tied to the prefix, and DeepSeek refuses a request without it, so it is never removed.
        parts.opaque_tokens += tokens.count(as_text(item["reasoning_content"])) if "reasoning_content" in item else 0
        return Message(
            role="tool" if is_result else role_of(item),
            calls=tuple(map(_call, objects(item.get("tool_calls") or [], "tool_calls"))),
            answers=string(item, "tool_call_id") if item.get("role") == "tool" else None,
            name=as_text(item.get("name")) or None,
            dialect=self.name,
            body=wire.dump(items),
            **parts.fields(),
        )

    def reply_items(self, response: Json) -> list[Json]:
        message = response["choices"][0]["message"]
        said = {key: value for key, value in message.items() if value not in (None, []) and key not in _OUTPUT_ONLY}
        return [{"role": "assistant", "content": None if said.get("tool_calls") else "", **said}]

    def stopped_early(self, response: Json) -> str:
        choice = response["choices"][0]
        cause = "refusal" if choice["message"].get("refusal") else choice.get("finish_reason")
        return cause if cause in ("refusal", "length", "content_filter") else ""

    def asking(self, system: str, prompt: str, schema: Json | None) -> Json:
        body: Json = {"messages": [{"role": "system", "content": system}, {"role": "user", "content": prompt}]}
        if schema:
            body["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        return body

    def usage(self, response: Json) -> Usage:
        return openai_usage(response, "prompt_tokens", "completion_tokens")

    def assistant(self, text: str, calls: Sequence[Call] = ()) -> Message:
        if not calls:
            return self.message([{"role": "assistant", "content": text}])
        made = [{"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}} for c in calls]
        return self.message([{"role": "assistant", "content": text or None, "tool_calls": made}])

    def result(self, call: Call, text: str, failed: bool = False) -> Message:
        return self.message([{"role": "tool", "tool_call_id": call.id, "content": text}])

    def define(self, name: str, description: str, parameters: Json) -> Json:
        return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}

    def with_instructions(self, body: Json, text: str) -> Json:
        # Many chat templates allow one system message only.
        messages = body["messages"]
        has_system = bool(messages) and messages[0].get("role") in ("system", "developer")
        first = messages[0] if has_system else {"role": "system"}
        first = {**first, "content": content.surrounded(first.get("content"), "", text, self.text_type)}
        return {**body, "messages": [first, *messages[has_system:]]}

    def without_thinking(self, message: Message) -> Message:
        return message


def _call(call: Json) -> Call:
    kind = "custom" if "custom" in call else "function"
    target = call.get(kind)
    name = string(target, "name")
    return Call(string(call, "id"), name, as_text(call[kind].get("arguments", call[kind].get("input"))), kind)
