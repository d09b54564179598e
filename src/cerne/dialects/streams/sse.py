"""Server-sent events. One that is not edited goes out with the bytes that it came in with."""

import re
from dataclasses import dataclass

from cerne import wire
from cerne.errors import InputError, UpstreamError
from cerne.wire import Json

MAX_EVENT_BYTES = 128_000_000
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
    payload = b"\n".join(lines)
    return Event(raw, name, payload, as_object(payload))


def as_object(payload: bytes) -> Json:
    """The JSON object in these bytes, or an empty one."""
    try:
        data = wire.parse(payload)
    except InputError:
        return {}
    return data if isinstance(data, dict) else {}
