"""Server-sent events, and what the splicers share. An event that is not edited goes out with the bytes it came in."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from cerne.dialects.base import number
from cerne.errors import InputError, UpstreamError
from cerne.text import wire
from cerne.text.wire import Json

MAX_EVENT_BYTES = 128_000_000
BETWEEN_ROUNDS = "\n\n"
_BLANK_LINE = re.compile(rb"\r\n\r\n|\n\r?\n|\r\r")


@dataclass(frozen=True, slots=True)
class Event:
    raw: bytes
    name: str
    payload: bytes
    data: Json
    """Empty for a comment, for `[DONE]`, and for anything else that is not a JSON object."""

    @classmethod
    def of(cls, name: str, data: Json) -> "Event":
        payload = wire.dump(data).lstrip()
        head = f"event: {name}\n".encode() if name else b""
        return cls(b"%sdata: %s\n\n" % (head, payload), name, payload, data)

    @property
    def type(self) -> str:
        return str(self.data.get("type") or self.name)

    def with_data(self, data: Json) -> "Event":
        return self if data == self.data else Event.of(self.name, data)


class Parser:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, chunk: bytes) -> list[Event]:
        """The events that this chunk completes. An empty chunk ends the stream."""
        buffer, events, start = self._buffer, [], 0
        unseen = max(len(buffer) - 3, 0)
        buffer += chunk or (b"\n\n" if buffer.strip() else b"")
        for end in [found.end() for found in _BLANK_LINE.finditer(buffer, unseen)]:
            events.append(_read(bytes(buffer[start:end])))
            start = end
        del buffer[:start]
        if len(buffer) > MAX_EVENT_BYTES:
            raise UpstreamError(f"The upstream sent an event of more than {MAX_EVENT_BYTES:,} bytes.")
        return events


def _read(raw: bytes) -> Event:
    name, lines = "", []
    for line in raw.removeprefix(b"\xef\xbb\xbf").splitlines():
        field, _, value = line.partition(b":")
        if field == b"data":
            lines.append(value.removeprefix(b" "))
        elif field == b"event":
            name = value.strip().decode(errors="replace")
    payload = raw.strip() if raw.startswith(b"{") else b"\n".join(lines)  # Gemini's errors come bare
    return Event(raw, name, payload, as_object(payload))


def as_object(payload: bytes) -> Json:
    """The JSON object in these bytes, or an empty one."""
    try:
        data = wire.parse(payload)
    except InputError:
        return {}
    return data if isinstance(data, dict) else {}


def error_in(body: Json) -> str:
    """The provider's own sentence in the body of an error, or nothing."""
    match body:
        case {"error": {"message": str(text)}} | {"error": str(text)} | {"message": str(text)}:
            return text
    return ""


_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Collector(ABC):
    """Builds, from a stream's events, the response that the same call would have returned whole."""

    complete = False

    @abstractmethod
    def add(self, event: Event) -> None: ...

    @abstractmethod
    def response(self) -> Json: ...


class Splicer(ABC):
    """Shows the rounds of one call as a single reply, without the calls to Cerne's tools.

    For each streamed round: `begin`, then `feed` every event, then `skip` if another round follows, or `finish`.
    Events are relayed as they come, except those that end a reply: only then is it known whether they are true.
    """

    collector: ClassVar[type[Collector]]
    output_key: ClassVar[str] = "output_tokens"
    input_key: ClassVar[str] = "input_tokens"
    takes_comments: ClassVar[bool] = True

    def __init__(self, request: Json) -> None:
        self.request = request
        self.edited = False
        """Whether the client has seen something other than the last round as it came."""
        self.failed = False
        """Whether the upstream reported an error inside the stream."""
        self.earlier_output = 0
        self.unsent = 0
        """Tokens of the client's request that were not sent, and that its usage should count all the same."""
        self._shown = self.collector()
        self.begin(frozenset(), changed=False)

    def begin(self, hidden: frozenset[str], *, changed: bool) -> None:
        self.hidden, self.changed = hidden, changed
        self.round = self.collector()
        self.ending: list[Event] = []

    def feed(self, event: Event) -> bytes:
        if not event.payload:
            return event.raw
        if event.type == "error" or event.data.get("error"):
            self.failed = True
            return self._show(self.abort(event))
        self.round.add(event)
        return self._show(self.relay(event))

    def skip(self, response: Json) -> bytes:
        """End a round that called only Cerne's tools."""
        self.edited = True
        self.earlier_output += self.output_of(response)
        return self._show(self.salvage())

    def output_of(self, response: Json) -> int:
        return number(response, "usage", self.output_key)

    def finish(self) -> bytes:
        return self._show(self.close())

    def shown(self) -> Json:
        """The streamed reply, as the client has it after `finish`."""
        return self._shown.response()

    def decoded(self, data: bytes) -> Json:
        """The response in a body that is not a stream of events."""
        return as_object(data)

    def encoded(self, response: Json) -> bytes:
        return wire.dump(response).lstrip()

    def whole(self, response: Json) -> Json:
        """The last round of a call that is not streamed, as the client gets it."""
        return self.with_usage(self.without_hidden(response))

    def with_usage(self, holder: Json) -> Json:
        """Input stays that of the last round, since clients steer their compaction by it. Output adds up."""
        usage = holder.get("usage")
        if not (self.earlier_output or self.unsent) or not isinstance(usage, dict):
            return holder
        sums = {
            key: number(usage, key) + self.earlier_output for key in (self.output_key, "total_tokens") if key in usage
        }
        return {**holder, "usage": self.with_unsent(usage | sums) if self.unsent else usage | sums}

    def with_unsent(self, usage: Json) -> Json:
        """They count as read from the cache, as most would have been, which moves a client's sum of costs least."""
        key = f"{self.input_key}_details"
        details = usage[key] if isinstance(usage.get(key), dict) else {}
        sums = {name: number(usage, name) + self.unsent for name in (self.input_key, "total_tokens") if name in usage}
        return {**usage, **sums, key: {**details, "cached_tokens": number(details, "cached_tokens") + self.unsent}}

    def _show(self, events: Iterable[Event]) -> bytes:
        raw = []
        for event in events:
            raw.append(event.raw)
            if self.hidden or self.edited:
                self._shown.add(event)
        return b"".join(raw)

    @abstractmethod
    def without_hidden(self, response: Json) -> Json: ...

    @abstractmethod
    def relay(self, event: Event) -> Iterable[Event]:
        """What to send now for this event. One that ends the reply goes into `ending`."""

    @abstractmethod
    def close(self) -> Iterable[Event]:
        """The last round's `ending`, made true for the whole reply."""

    def salvage(self) -> Iterable[Event]:
        """What the client should still get from a hidden round's `ending`."""
        return ()

    def abort(self, error: Event) -> Iterable[Event]:
        return [error]

    # Errors, in the provider's own shape

    @classmethod
    def error_body(cls, status: int, message: str) -> Json:
        return {"error": {"message": message, "type": error_type(status), "param": None, "code": None}}

    def error_event(self, status: int, message: str) -> bytes:
        return Event.of("", self.error_body(status, message)).raw


def error_type(status: int) -> str:
    return _ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")


class StreamedText(list[str]):
    """A string that arrives in pieces."""


def merge(into: Json, delta: Json) -> None:
    """Add a delta: strings and lists grow, objects merge, and anything else is replaced."""
    for key, value in delta.items():
        known = into.get(key)
        if isinstance(value, str):
            into[key] = known if isinstance(known, StreamedText) else StreamedText()
            into[key].append(value)
        elif isinstance(value, dict):
            into[key] = known if isinstance(known, dict) else {}
            merge(into[key], value)
        elif isinstance(value, list):
            into[key] = known if type(known) is list else []
            into[key].extend(value)
        elif value is not None or key not in into:
            into[key] = value


def joined(value: Any) -> Any:
    """What `merge` built, as plain JSON values."""
    if isinstance(value, dict):
        return {key: joined(each) for key, each in value.items()}
    return "".join(value) if isinstance(value, StreamedText) else value
