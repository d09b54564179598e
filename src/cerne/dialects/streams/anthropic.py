"""Anthropic Messages: one message, whose blocks are numbered across the rounds."""

from collections.abc import Iterable

from cerne.dialects.base import number
from cerne.dialects.streams.base import Collector, Event, Splicer, as_object, error_type, joined, merge
from cerne.text.wire import Json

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
        return {**usage, "cache_read_input_tokens": number(usage, "cache_read_input_tokens") + self.unsent}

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
