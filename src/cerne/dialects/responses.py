"""OpenAI Responses. The items of a reply (reasoning, text, calls) are one message, so they go or stay together.

A stream cannot change its id, and a client may continue from that id. So a round is held back until it has something
to show. Most hidden rounds never do, and the client then gets the id of the response that really holds the answer.
"""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any

from cerne.dialects.base import SEARCH_TOOL, Dialect, openai_usage, role_of
from cerne.dialects.content import Content, as_text, content_hash, objects, parts_of, string
from cerne.dialects.splicing import Collector, Event, Splicer, error_type
from cerne.log.messages import Call, Message, Usage
from cerne.text import wire
from cerne.text.wire import Json

ENCRYPTED_BYTES_PER_TOKEN = 6
_TEXT_RESULTS = ("function_call_output", "custom_tool_call_output")
_TOOLS = """
    function custom_tool file_search web_search computer image_generation code_interpreter local_shell shell
    apply_patch mcp clock video_metadata video_read
"""
PLAIN_ITEMS = (
    *(f"{tool}_call{end}" for tool in _TOOLS.split() for end in ("", "_output")),
    *("reasoning", "tool_search_call", "tool_search_output", "program", "program_output"),
    *("mcp_approval_request", "mcp_approval_response", "current_time_reminder", "reasoning_deadline"),
)
"""What happened at one point. An item of any other type may set something for the rest of the conversation."""


class Responses(Dialect):
    name = "responses"
    route = "/responses"
    history_key = "input"
    system_key = "instructions"
    text_type = "input_text"
    defers_natively = True
    results_follow_calls = False

    def history(self, body: Json) -> Any:
        items = body.get("input", [])
        return [{"role": "user", "content": items}] if isinstance(items, str) else items

    def is_remote(self, body: Json) -> bool:
        return bool(body.get("previous_response_id") or body.get("conversation"))

    def continued_id(self, body: Json) -> Any:
        return body.get("previous_response_id")

    def continuing(self, body: Json, id: str) -> Json:
        return {**body, "previous_response_id": id}

    def tools_in(self, message: Message) -> list[Json]:
        item = message.items[0] if message.state else {}
        return objects(item.get("tools"), "tools") if item.get("type") == "additional_tools" else []

    def needs_call(self, result: Message) -> bool:
        (item,) = result.items
        return not _is_state(item) and item["type"] != "program_output"

    def hides_calls(self, message: Message) -> bool:
        is_unread = bool(message.state) and message.role == "assistant"
        return is_unread and any(_is_state(item) and not _stands_alone(item) for item in message.items)

    def groups(self, items: Any) -> list[list[Json]]:
        groups: list[list[Json]] = []
        for item in objects(items, "input"):
            if groups and _are_one_reply(groups[-1][-1], item):
                groups[-1].append(item)
            else:
                groups.append([item])
        return groups

    def message(self, items: list[Json]) -> Message:
        if not items or _is_reply(items[0]):
            return self._reply(items)
        item, parts, body = items[0], Content(), wire.dump(items)
        if "role" in item:
            parts.add(item.get("content"))
            if (role := role_of(item)) == "system" or _is_state(item):
                parts.add_settings(item)
            parts.state += [content_hash(item)] if _is_state(item) else []
            return Message(role, dialect=self.name, body=body, **parts.fields())
        answers = None if item.get("call_id") is None else string(item, "call_id")
        if item["type"] in _TEXT_RESULTS:
            parts.add(item.get("output"), is_output=True)
            parts.state += [content_hash(item)] if answers is None else []  # an event, which no call explains
        else:
            parts.add_opaque(item, is_plain=not _is_state(item) and item["type"] != "tool_search_output")
        return Message("tool", answers=answers, dialect=self.name, body=body, **parts.fields())

    def _reply(self, items: list[Json]) -> Message:
        parts, calls, thinking = Content(), [], 0
        for item in items:
            if "role" in item and not _is_state(item):
                parts.add(item.get("content"))
            elif (kind := _type_of(item)) == "reasoning":
                thinking += 1 + len(wire.dump(item)) // ENCRYPTED_BYTES_PER_TOKEN
            elif kind == "function_call" or (kind.endswith("_call") and _is_for_client(item)):
                calls.append(_call(item))
                parts.state += [content_hash(item)] if _is_state(item) else []
            else:
                parts.add_opaque(item, is_plain=not _is_state(item))
        fields = parts.fields()
        return Message(
            "assistant", calls=tuple(calls), thinking=thinking, dialect=self.name, body=wire.dump(items), **fields
        )

    def reply_items(self, response: Json) -> list[Json]:
        return [{key: value for key, value in item.items() if value is not None} for item in response["output"]]

    def stopped_early(self, response: Json) -> str:
        parts = (part for item in response["output"] for part in item.get("content") or ())
        if any(part.get("type") == "refusal" for part in parts):
            return "refusal"
        return str((response.get("incomplete_details") or {}).get("reason") or "")

    def asking(self, system: str, prompt: str, schema: Json | None) -> Json:
        body: Json = {"instructions": system, "input": [{"role": "user", "content": prompt}], "store": False}
        if schema:
            body["text"] = {"format": {"type": "json_schema", "name": "answer", "schema": schema, "strict": False}}
        return body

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
        return self.message(
            [item if _is_state(item) else {k: v for k, v in item.items() if k != "id"} for item in items]
        )

    def continues(self, message: Message) -> bool:
        if message.role != "assistant":
            return False
        if message.state and not (message.text or message.calls):
            return True
        body = message.body
        is_of_program = b'"caller_id":' in body
        is_of_approval = b'"approval_request_id":"' in body and b'"mcp_approval_request"' not in body
        return is_of_approval or (is_of_program and b'"fingerprint":' not in body)

    def with_text(self, message: Message, text: str) -> Message:
        if self.holds_text(message):
            return super().with_text(message, text)
        return self.loaded(Call(message.answers or "", "", ""), [])

    def content_slot(self, item: Json) -> tuple[Json, str]:
        return item, "content" if "role" in item else "output"

    def holds_text(self, message: Message) -> bool:
        return message.role != "tool" or message.items[0]["type"] in _TEXT_RESULTS

    def with_tools(self, body: Json, definitions: list[Json]) -> Json:
        """A client that gives its tools in an item may be using a model that takes them nowhere else."""
        items = body["input"]
        leading = takewhile(lambda item: item.get("role") in ("system", "developer"), items)
        at = next((at for at, item in enumerate(leading, 1) if item.get("type") == "additional_tools"), None)
        if at is None or body.get("tools"):
            return super().with_tools(body, definitions)
        # They come with the first digest. Put beside it, they leave the client's opening in the provider's cache.
        at = next((index for index, item in enumerate(items) if _is_digest(item)), at)
        added = {"type": "additional_tools", "role": "developer", "tools": definitions}
        return {**body, "input": [*items[:at], added, *items[at:]]}

    def native_search(self, description: str, parameters: Json) -> Json:
        return {"type": "tool_search", "execution": "client", "description": description, "parameters": parameters}

    def loaded(self, call: Call, definitions: Sequence[Json]) -> Message:
        tools = [{**definition, "defer_loading": True} for definition in definitions]
        found = {"type": "tool_search_output", "call_id": call.id, "execution": "client", "status": "completed"}
        return self.message([{**found, "tools": tools}])


def _is_digest(item: Json) -> bool:
    opening = parts_of(item.get("content"))[:1] if item.get("role") == "user" else []
    return any(as_text(part.get("text")).startswith("<cerne-digest") for part in opening)


def _is_for_client(item: Json) -> bool:
    return bool(item.get("call_id")) and item.get("execution") != "server"


def _is_reply(item: Json) -> bool:
    if "role" in item:
        return bool(item["role"] == "assistant")
    kind = item.get("type")
    return not (kind in _TEXT_RESULTS or (str(kind).endswith("_output") and _is_for_client(item)))


def _type_of(item: Json) -> str:
    return "item_reference" if item.get("type") is None and "id" in item else string(item, "type")


def _is_state(item: Json) -> bool:
    """A reference can stand for anything, unless its id shows it to be reasoning."""
    if "role" in item:
        return item.get("type") not in (None, "message")
    if (kind := item.get("type")) in (None, "item_reference"):
        return not str(item.get("id")).startswith("rs_")
    return kind not in PLAIN_ITEMS


def _stands_alone(item: Json) -> bool:
    return _is_state(item) and "call_id" not in item and item.get("type") not in (None, "item_reference")


def _are_one_reply(one: Json, other: Json) -> bool:
    """Reasoning needs the item that followed it, whatever that is."""
    is_apart = one.get("type") != "reasoning" and (_stands_alone(one) or _stands_alone(other))
    return _is_reply(one) and _is_reply(other) and not is_apart


def _call(item: Json) -> Call:
    kind = item["type"].removesuffix("_call")
    unnamed = SEARCH_TOOL if kind == "tool_search" else kind
    name = string(item, "name") if kind == "function" else as_text(item.get("name")) or unnamed
    given = next((item[key] for key in ("arguments", "input", "action", "operation") if key in item), None)
    return Call(string(item, "call_id"), name, as_text(given), kind, bool(item.get("async")))


_OPENING = ("response.created", "response.queued", "response.in_progress")
_ENDING = ("response.completed", "response.incomplete")


class _Response(Collector):
    def __init__(self) -> None:
        self._response: Json = {}
        self._items: list[Json] = []

    def add(self, event: Event) -> None:
        if event.type == "response.output_item.done":
            self._items.append(event.data["item"])
        elif event.type in _ENDING:
            self._response, self.complete = event.data["response"], True

    def response(self) -> Json:
        return {**self._response, "output": self._response.get("output") or self._items}


class ResponsesSplicer(Splicer):
    collector = _Response

    def __init__(self, request: Json) -> None:
        super().__init__(request)
        self._id: str | None = None
        self._sequence = 0
        self._earlier: list[Json] = []
        self._places: dict[int, int] = {}

    def begin(self, hidden: frozenset[str], *, changed: bool) -> None:
        super().begin(hidden, changed=changed)
        self._held: list[Event] = []
        self._live = not hidden
        self._opens = not self.edited or self._id is None
        self._places = {}
        self._hidden_items: set[int] = set()
        self._current = -1

    def without_hidden(self, response: Json) -> Json:
        return self._as_asked({**response, "output": self._visible(response)})

    def relay(self, event: Event) -> Iterable[Event]:
        if event.type in _ENDING or self.ending:
            self.ending.append(event)
        elif event.type == "response.failed":
            self.failed = True
            yield from self.abort(event)
        elif self._belongs_to_hidden(event):
            self.edited = True
        elif event.type in _OPENING and not self._opens:
            pass
        elif self._live or _is_worth_showing(event):
            yield from self._release(event)
        elif event.type.startswith("response."):
            self._held.append(event)
        else:
            yield event

    def salvage(self) -> Iterable[Event]:
        if self._live:
            self._earlier += self._visible(self.round.response())
        return ()

    def close(self) -> Iterable[Event]:
        for event in self.ending:
            if event.type in _ENDING and self.edited:
                response = self.round.response()
                response = self.with_usage({**response, "output": [*self._earlier, *self._visible(response)]})
                event = event.with_data({**event.data, "response": response})
            elif event.type in _ENDING:
                event = event.with_data({**event.data, "response": self.with_usage(event.data["response"])})
            yield from self._release(event)

    def abort(self, error: Event) -> Iterable[Event]:
        return self._release(error)

    def error_event(self, status: int, message: str) -> bytes:
        # The event is flat by specification, but the SDKs raise only for a nested `error`.
        flat = {"type": "error", "code": error_type(status), "message": message, "param": None}
        return Event.of("error", {**flat, "sequence_number": self._sequence, **self.error_body(status, message)}).raw

    def _belongs_to_hidden(self, event: Event) -> bool:
        # llama.cpp leaves `output_index` out.
        if event.type == "response.output_item.added":
            self._current = event.data.get("output_index", self._current + 1)
            if self._hides(event.data.get("item") or {}):
                self._hidden_items.add(self._current)
        is_of_item = "output_index" in event.data or "item" in event.data or "item_id" in event.data
        return is_of_item and event.data.get("output_index", self._current) in self._hidden_items

    def _release(self, event: Event) -> list[Event]:
        held, self._held, self._live = [*self._held, event], [], True
        return [self._renumbered(each) for each in held]

    def _renumbered(self, event: Event) -> Event:
        data = dict(event.data)
        if "output_index" in data:
            data["output_index"] = self._places.setdefault(data["output_index"], len(self._earlier) + len(self._places))
        if isinstance(data.get("sequence_number"), int):
            data["sequence_number"] = self._sequence if self.edited else data["sequence_number"]
            self._sequence = data["sequence_number"] + 1
        if isinstance(data.get("response"), dict):
            self._id = self._id or data["response"].get("id")
            data["response"] = self._as_asked({**data["response"], "id": self._id})
        return event.with_data(data)

    def _as_asked(self, response: Json) -> Json:
        """A response repeats parts of its request, and the client should find its own there."""
        if not self.changed:
            return response
        asked = {key: self.request.get(key) for key in ("instructions", "previous_response_id")}
        asked["tools"] = self.request.get("tools") or []
        # A stored prompt has instructions and tools that the request does not show.
        return response if self.request.get("prompt") else response | {k: v for k, v in asked.items() if k in response}

    def _visible(self, response: Json) -> list[Json]:
        return [item for item in response["output"] if not self._hides(item)]

    def _hides(self, item: Json) -> bool:
        if item.get("type") == "tool_search_call":
            return item.get("execution") != "server" and SEARCH_TOOL in self.hidden
        return item.get("type") == "function_call" and item.get("name") in self.hidden


def _is_worth_showing(event: Event) -> bool:
    item = event.data.get("item")
    return item.get("type") != "reasoning" if item else event.type.endswith(".delta")
