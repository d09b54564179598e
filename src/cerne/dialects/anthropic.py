"""Anthropic Messages. In a stream, the blocks of the one message are numbered across the rounds.

A user message that carries tool results is read as one message for each result and one for the rest. Every piece
after the first has no "role", which is how `join` knows to put it back.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from cerne.dialects.base import LEFT_OUT, Dialect, number, role_of
from cerne.dialects.content import Content, as_text, call_input, controls_in, parts_of, string, takes_mark
from cerne.dialects.splicing import Collector, Event, Splicer, as_object, error_type, joined, merge
from cerne.log.messages import Call, Message, Usage
from cerne.text import tokens, wire
from cerne.text.wire import Json

MAX_BREAKPOINTS = 4
_THINKING = ("thinking", "redacted_thinking")


class Anthropic(Dialect):
    name = "anthropic"
    takes_marks = True
    route = "/v1/messages"
    system_key = "system"
    defers_natively = True
    max_tools = None

    def url(self, base: str) -> str:
        return base.rstrip("/").removesuffix("/v1") + self.route

    def key_headers(self, key: bytes) -> tuple[tuple[bytes, bytes], ...]:
        return (b"x-api-key", key), (b"anthropic-version", b"2023-06-01")

    def read(self, group: list[Json]) -> list[Message]:
        (item,) = group
        role_of(item)
        if not isinstance(item.get("content"), list):
            return [self.unmarked(group)]
        blocks = parts_of(item["content"])
        results = [[block] for block in blocks if block.get("type") == "tool_result"]
        rest = [block for block in blocks if block.get("type") != "tool_result"]
        first, *others = [*results, rest] if rest or not results else results
        return [self.unmarked([{**item, "content": first}]), *(self.unmarked([{"content": p}]) for p in others)]

    def message(self, items: list[Json]) -> Message:
        (item,) = items
        message = Message(role_of({"role": "user", **item}), dialect=self.name, body=wire.dump(items))
        parts = Content()
        for block in parts_of(item.get("content")):
            _read_block(block, message, parts)
        if message.role == "system":
            parts.add_settings(item)
            message.expires = _expires(item) and not item.get("output_config")
        vars(message).update(parts.fields())
        return message

    def is_remote(self, body: Json) -> bool:
        """A thread's first request too: what Cerne added to it could not be changed or taken back."""
        return bool(body.get("thread"))

    def continued_id(self, body: Json) -> Any:
        return body["thread"].get("previous_message_id") if isinstance(body.get("thread"), dict) else None

    def continuing(self, body: Json, id: str) -> Json:
        return {**body, "thread": {**body["thread"], "previous_message_id": id}}

    def reply_items(self, response: Json) -> list[Json]:
        blocks = [{key: value for key, value in block.items() if value is not None} for block in response["content"]]
        return [{"role": "assistant", "content": blocks}]

    def stopped_early(self, response: Json) -> str:
        cause = response.get("stop_reason")
        return str(cause) if cause in ("refusal", "max_tokens", "model_context_window_exceeded") else ""

    def asking(self, system: str, prompt: str, schema: Json | None) -> Json:
        body: Json = {"system": system, "messages": [{"role": "user", "content": prompt}], "max_tokens": 8000}
        if schema:
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return body

    def usage(self, response: Json) -> Usage:
        usage = response.get("usage")
        read, written = number(usage, "cache_read_input_tokens"), number(usage, "cache_creation_input_tokens")
        return Usage(number(usage, "input_tokens") + read + written, number(usage, "output_tokens"), read, written)

    def assistant(self, text: str, calls: Sequence[Call] = ()) -> Message:
        made = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call_input(call)} for call in calls]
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

    def separated(self, messages: list[Message]) -> list[Message]:
        """A system message must follow a user's turn and precede the model's."""
        spaced: list[Message] = []
        for message in messages:
            before = spaced[-1].role if spaced else None
            if message.role == "system" and before in (None, "assistant"):
                spaced.append(self.user(LEFT_OUT))
            elif message.role == "user" and before == "system":
                spaced.append(self.assistant(LEFT_OUT))
            spaced.append(message)
        return spaced

    def lacks_breakpoints(self, body: Json) -> bool:
        return not body.get("cache_control")

    def with_breakpoints(self, body: Json, mark: Json | None) -> Json:
        """Mark the end, where the last call ended, and the fixed layer, unless the client's own marks are there."""
        system, messages = parts_of(body.get("system")), list(body["messages"])
        if controls_in(messages):
            return body
        taken = controls_in([*(body.get("tools") or []), *system])
        automatic = body.get("cache_control")
        mark = mark or automatic or {"type": "ephemeral"}
        free = MAX_BREAKPOINTS - len(taken) - bool(automatic)
        # A breakpoint looks back only 20 blocks, and one round of parallel calls can add more.
        replies = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
        wanted = ([] if automatic else [len(messages)]) + replies[-1:]
        ends = list(dict.fromkeys(end for before in wanted if (end := _last_markable(messages, before)) is not None))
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
        body = message.body
        is_called_by_code = bool(message.calls) and b'"tool_id":"srvtoolu' in body and b'"server_tool_use"' not in body
        return is_called_by_code or (bool(message.opaque) and body.count(b'_tool_result"') > body.count(b'_tool_use"'))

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
        message.failed = bool(block.get("is_error")) or block.get("status") == "failed"
        message.running = block.get("status") == "running"
        parts.add(block.get("content"), is_output=True)
    elif kind == "tool_use":
        message.calls += (Call(string(block, "id"), string(block, "name"), as_text(block.get("input"))),)
    elif kind in _THINKING:
        message.thinking += 1 + tokens.count(as_text(block.get("thinking"))) + len(as_text(block.get("data"))) // 6
    else:
        parts.add([block])


def _unmarked(block: Json) -> Json:
    return {key: value for key, value in block.items() if key != "cache_control"}


def _expires(item: Json) -> bool:
    return item.get("clear_at") not in (None, "never")


def _last_markable(messages: list[Json], before: int) -> int | None:
    earlier = range(before - 1, -1, -1)
    return next((at for at in earlier if messages[at].get("content") and not _expires(messages[at])), None)


def _marked(content: Any, mark: Json) -> Any:
    blocks = list(parts_of(content))
    for index, block in reversed(list(enumerate(blocks))):
        if takes_mark(block):
            blocks[index] = {**block, "cache_control": dict(mark)}
            return blocks
    return content


_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class _Message(Collector):
    def __init__(self) -> None:
        self._message: Json = {}
        self._blocks: dict[int, Json] = {}

    def add(self, event: Event) -> None:
        data = event.data
        if event.type == "message_start":
            self._message = dict(data["message"])
        elif event.type == "content_block_start":
            merge(self._blocks.setdefault(data["index"], {}), data["content_block"])
        elif event.type == "content_block_delta":
            delta = {key: value for key, value in data["delta"].items() if key != "type"}
            merge(self._blocks[data["index"]], {"citations": [delta["citation"]]} if "citation" in delta else delta)
        elif event.type == "message_delta":
            counts = {key: value for key, value in (data.get("usage") or {}).items() if value is not None}
            self._message |= {**data["delta"], "usage": {**(self._message.get("usage") or {}), **counts}}
        elif event.type == "message_stop":
            self.complete = True

    def response(self) -> Json:
        content = [joined(block) for block in self._blocks.values()]
        for block in content:
            if arguments := block.pop("partial_json", None):
                block["input"] = as_object(arguments.encode(errors="surrogatepass"))
        return {**self._message, "content": content}


def _is_reply(iteration: object) -> bool:
    return isinstance(iteration, dict) and iteration.get("type") in ("message", "fallback_message")


class AnthropicSplicer(Splicer):
    collector = _Message
    _started = False
    _blocks = 0

    def begin(self, hidden: frozenset[str], *, changed: bool) -> None:
        super().begin(hidden, changed=changed)
        self._places: dict[int, int] = {}

    def without_hidden(self, response: Json) -> Json:
        return {**response, "content": [block for block in response["content"] if not self._hides(block)]}

    def relay(self, event: Event) -> Iterable[Event]:
        if event.type in ("message_delta", "message_stop"):
            self.ending.append(event)
        elif event.type.startswith("content_block_"):
            yield from self._block_event(event)
        elif event.type != "message_start":
            yield event
        elif not self._started:
            self._started = True
            yield event.with_data({**event.data, "message": self.with_usage(event.data["message"])})

    def with_unsent(self, usage: Json) -> Json:
        """Claude Code sizes its history by the last of the iterations that is the reply's own."""
        counted = {**usage, "cache_read_input_tokens": number(usage, "cache_read_input_tokens") + self.unsent}
        if isinstance(iterations := usage.get("iterations"), list):
            counted["iterations"] = [self.with_unsent(each) if _is_reply(each) else each for each in iterations]
        return counted

    def close(self) -> Iterable[Event]:
        for event in self.ending:
            if event.type == "message_delta" and (self.earlier_output or self.unsent):
                # `message_start` gave the first round's input, and these counts replace it.
                last = self.round.response().get("usage") or {}
                usage = {**last, **{key: last.get(key) or 0 for key in _INPUT_COUNTS}}
                event = event.with_data(self.with_usage({**event.data, "usage": usage}))
            yield event

    def _block_event(self, event: Event) -> Iterable[Event]:
        index = event.data["index"]
        if event.type == "content_block_start" and not self._hides(event.data["content_block"]):
            self._places[index] = self._blocks
            self._blocks += 1
        if index in self._places:
            yield event.with_data({**event.data, "index": self._places[index]})
        else:
            self.edited = True

    def _hides(self, block: Json) -> bool:
        return block.get("type") == "tool_use" and block.get("name") in self.hidden

    @classmethod
    def error_body(cls, status: int, message: str) -> Json:
        return {"type": "error", "error": {"type": error_type(status), "message": message}}

    def error_event(self, status: int, message: str) -> bytes:
        return Event.of("error", self.error_body(status, message)).raw
