"""OpenAI Responses: one response, whose items and events are numbered across the rounds.

A stream cannot change its id, and a client may continue from that id. So a round is held back until it has something
to show. Most hidden rounds never do, and the client then gets the id of the response that really holds the answer.
"""

from collections.abc import Iterable

from cerne.dialects.base import SEARCH_TOOL
from cerne.dialects.streams.base import Collector, Event, Splicer, error_type
from cerne.text.wire import Json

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
