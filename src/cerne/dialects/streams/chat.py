"""OpenAI Chat: one message, whose text runs on and whose calls are numbered across the rounds."""

from collections.abc import Iterable

from cerne.dialects.streams.base import Collector, Splicer, joined, merge
from cerne.dialects.streams.deltas import assembled
from cerne.dialects.streams.sse import Event
from cerne.wire import Json

_DONE = b"[DONE]"
_BETWEEN_ROUNDS = "\n\n"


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
        self._gap = _BETWEEN_ROUNDS if self._has_text else ""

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
