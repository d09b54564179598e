"""OpenAI Chat Completions, which most compatible servers speak too.

In a stream, the text runs on and the calls are numbered across the rounds.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from cerne.dialects import content
from cerne.dialects.base import Dialect, openai_usage, role_of
from cerne.dialects.content import Content, as_text, objects, string
from cerne.dialects.splicing import BETWEEN_ROUNDS, Collector, Event, Splicer, joined, merge
from cerne.log.messages import Call, Message, Usage
from cerne.text import tokens, wire
from cerne.text.wire import Json

_OUTPUT_ONLY = ("annotations", "parsed", "channel")  # Groq sends `channel`, and refuses it in a request


class Chat(Dialect):
    name = "chat"
    route = "/chat/completions"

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


_GROWING = ("content", "refusal", "reasoning", "reasoning_content", "reasoning_text")
_FRAGMENTED = ("content", "reasoning_details", "thinking")
_PART_TEXTS = ("text", "summary", "thinking")
_NAMES = ("type", "index", "id")


def assembled(deltas: list[Json]) -> Json:
    pieces: dict[str, list[Any]] = {}
    for delta in deltas:
        for key, value in delta.items():
            pieces.setdefault(key, []).extend([] if value is None else [value])
    return {key: _whole(key, values) for key, values in pieces.items()}


def _whole(key: str, values: list[Any]) -> Any:
    if key in _FRAGMENTED and any(isinstance(value, list) for value in values):
        # Mistral's content turns from a list into a string in mid-reply.
        lists = (value if isinstance(value, list) else [{"type": "text", "text": value}] for value in values if value)
        return _parts([part for parts in lists for part in parts])
    if key not in _GROWING and values and isinstance(values[0], str) and values.count(values[0]) == len(values):
        return values[0]  # a label that every delta repeats
    holder: Json = {key: None}
    for value in values:
        merge(holder, {key: value})
    return joined(holder)[key]


def _parts(fragments: list[Any]) -> list[Json]:
    runs: list[list[Json]] = []
    for fragment in fragments:
        if runs and _continues(runs[-1], fragment):
            runs[-1].append(fragment)
        else:
            runs.append([fragment])
    return [_part(run) for run in runs]


def _continues(run: list[Json], fragment: Json) -> bool:
    """A signature ends a part, and one without text, such as encrypted reasoning, comes whole."""
    first = run[0]
    is_same = all(first.get(key) == fragment.get(key) or None in (first.get(key), fragment.get(key)) for key in _NAMES)
    return is_same and any(key in first for key in _PART_TEXTS) and not run[-1].get("signature")


def _part(run: list[Json]) -> Json:
    part: Json = {}
    for fragment in run:
        part |= {key: value for key, value in fragment.items() if value or key not in part}
    for key in part.keys() & _PART_TEXTS:
        values = [fragment[key] for fragment in run if fragment.get(key) is not None]
        part[key] = "".join(values) if all(isinstance(value, str) for value in values) else _whole(key, values)
    return part


_DONE = b"[DONE]"


class _Completion(Collector):
    """Only the first choice is collected."""

    def __init__(self) -> None:
        self.calls: list[Json] = []
        self.touched: list[tuple[int, Json]] = []
        """The last event's fragments, each with the position of its call."""
        self._positions: dict[int | None, int] = {}
        self._head: Json = {}
        self._deltas: list[Json] = []
        self._finish: str | None = None

    def add(self, event: Event) -> None:
        self._head |= {key: value for key, value in event.data.items() if value and key != "choices"}
        choice = _first_choice(event)
        delta = choice.get("delta") or {}
        self._deltas.append({key: value for key, value in delta.items() if key not in ("role", "tool_calls")})
        self.touched = [(self._add_fragment(fragment), fragment) for fragment in delta.get("tool_calls") or []]
        self._finish = choice.get("finish_reason") or self._finish
        self.complete = self.complete or bool(self._finish) or event.payload.startswith(_DONE)

    def response(self) -> Json:
        message = {"role": "assistant", "content": None, **assembled(self._deltas)}
        if self.calls:
            message |= {"content": message["content"] or None, "tool_calls": [joined(call) for call in self.calls]}
        choice = {"index": 0, "message": message, "finish_reason": self._finish}
        return {**self._head, "object": "chat.completion", "choices": [choice]}

    def _add_fragment(self, fragment: Json) -> int:
        # Some servers give every call the same index, or none: a new id starts a new call.
        index, id = fragment.get("index"), fragment.get("id")
        position = self._positions.get(index)
        if position is None or (id and self.calls[position].get("id", id) != id):
            position = self._positions[index] = len(self.calls)
            self.calls.append({"type": "function"})
        call = self.calls[position]
        call |= {key: fragment[key] for key in ("id", "type") if fragment.get(key)}
        merge(call, {key: value for key, value in fragment.items() if key not in ("index", "id", "type")})
        return position


class ChatSplicer(Splicer):
    collector = _Completion
    round: _Completion
    output_key = "completion_tokens"
    input_key = "prompt_tokens"
    _id: str | None = None
    _has_role = False
    _has_text = False

    def begin(self, hidden: frozenset[str], *, changed: bool) -> None:
        super().begin(hidden, changed=changed)
        self._places: dict[int, int] = {}
        self._gap = BETWEEN_ROUNDS if self._has_text else ""

    def without_hidden(self, response: Json) -> Json:
        choice, *others = response["choices"]
        calls = choice["message"].get("tool_calls") or []
        kept = [call for call in calls if _name(call) not in self.hidden]
        if len(kept) == len(calls):
            return response
        return {**response, "choices": [{**choice, "message": {**choice["message"], "tool_calls": kept}}, *others]}

    def relay(self, event: Event) -> Iterable[Event]:
        choice = _first_choice(event)
        if event.data and (self.hidden or self.edited):
            event = self._rewritten(event, choice)
        if self.round.complete and (choice or not event.data.get("choices")):
            self.ending.append(event)
        elif not self.edited or not choice or _first_choice(event).get("delta"):
            yield event

    def salvage(self) -> Iterable[Event]:
        for event in self.ending:
            if (choice := _first_choice(event)).get("delta"):
                unfinished = {key: value for key, value in event.data.items() if key != "usage"}
                yield event.with_data({**unfinished, "choices": [{**choice, "finish_reason": None}]})

    def close(self) -> Iterable[Event]:
        return [event.with_data(self.with_usage(event.data)) for event in self.ending]

    def _rewritten(self, event: Event, choice: Json) -> Event:
        self._id = self._id or event.data.get("id")
        data = {**event.data, "id": self._id} if self._id else event.data
        if choice:
            data = {**data, "choices": [{**choice, "delta": self._delta(choice.get("delta") or {})}]}
        return event.with_data(data)

    def _delta(self, given: Json) -> Json:
        delta = {key: value for key, value in given.items() if key != "tool_calls" or not value}
        if self._has_role and self.edited:
            delta.pop("role", None)  # clients would append it to the first
        self._has_role = self._has_role or "role" in delta
        if delta.get("content") and isinstance(delta["content"], str):
            delta["content"], self._gap, self._has_text = self._gap + delta["content"], "", True
        fragments = [
            shown for position, fragment in self.round.touched if (shown := self._shown_of(position, fragment))
        ]
        if self.round.complete:
            waiting = [position for position in range(len(self.round.calls)) if position not in self._places]
            fragments += [shown for position in waiting if (shown := self._shown_of(position, {}))]
        return {**delta, "tool_calls": fragments} if fragments else delta

    def _shown_of(self, position: int, fragment: Json) -> Json | None:
        if position in self._places:
            return {**fragment, "index": self._places[position]}
        call = self.round.calls[position]
        name = _name(call)
        if name in self.hidden:
            self.edited = True
            return None
        # A name can arrive in pieces too.
        if not self.round.complete and any(each.startswith(name) for each in self.hidden):
            return None
        self._places[position] = len(self._places)
        return {"index": self._places[position], **joined(call)}


def _first_choice(event: Event) -> Json:
    return next((choice for choice in event.data.get("choices") or [] if not choice.get("index")), {})


def _name(call: Json) -> str:
    return str(joined((call.get("function") or call.get("custom") or {}).get("name")) or "")
