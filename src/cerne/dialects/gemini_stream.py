"""Gemini's replies on their way to the client. Each chunk is a small response, in which a call comes whole."""

from collections.abc import Iterable

from cerne.dialects.base import number
from cerne.dialects.gemini import CALL, SIGNATURE
from cerne.dialects.splicing import BETWEEN_ROUNDS, Collector, Event, Splicer, as_object
from cerne.text import wire
from cerne.text.wire import Json

_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    409: "ABORTED",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    504: "DEADLINE_EXCEEDED",
}


class _Generation(Collector):
    """Only the first candidate is collected."""

    def __init__(self) -> None:
        self._head: Json = {}
        self._candidate: Json = {}
        self._parts: list[Json] = []

    def add(self, event: Event) -> None:
        self._head |= event.data
        self._candidate |= _candidate(event.data)
        for part in _parts(event.data):
            if self._parts and _goes_on(self._parts[-1], part):
                part = {**part, "text": self._parts.pop()["text"] + part["text"]}
            if part != {"text": ""}:
                self._parts.append(part)
        is_blocked = (self._head.get("promptFeedback") or {}).get("blockReason")
        self.complete = bool(is_blocked or self._candidate.get("finishReason"))

    def response(self) -> Json:
        candidate = {**self._candidate, "content": {"role": "model", "parts": list(self._parts)}}
        return {**self._head, "candidates": [candidate]}


class GeminiSplicer(Splicer):
    collector = _Generation
    takes_comments = False  # Google's SDKs read one as a broken chunk
    _has_text = False
    _is_list = False

    def begin(self, hidden: frozenset[str], *, changed: bool) -> None:
        super().begin(hidden, changed=changed)
        self._gap = BETWEEN_ROUNDS if self._has_text else ""
        self._signature: str | None = None

    def decoded(self, data: bytes) -> Json:
        """Without `alt=sse`, the chunks of a stream come as one list."""
        self._is_list = data.lstrip().startswith(b"[")
        if not self._is_list:
            return as_object(data)
        chunks = as_object(b'{"chunks":%s}' % data).get("chunks", [])
        for chunk in (each for each in chunks if isinstance(each, dict)):
            self.round.add(Event.of("", chunk))
        return self.round.response() if self.round.complete else {}

    def encoded(self, response: Json) -> bytes:
        return wire.dump([response] if self._is_list else response).lstrip()

    def without_hidden(self, response: Json) -> Json:
        """A reply's signature is on its first call, so it passes to the first that the client sees."""
        kept = []
        for part in _parts(response):
            if CALL in part and part[CALL].get("name") in self.hidden:
                self._signature, self.edited = self._signature or part.get(SIGNATURE), True
                continue
            if CALL in part and self._signature:
                part, self._signature = {SIGNATURE: self._signature, **part}, None
            kept.append(part)
        return _with_parts(response, kept)

    def relay(self, event: Event) -> Iterable[Event]:
        data = self.without_hidden(event.data)
        parts = list(_parts(data))
        if (at := next((at for at, p in enumerate(parts) if p.get("text") and not p.get("thought")), None)) is not None:
            parts[at] = {**parts[at], "text": self._gap + parts[at]["text"]}
            data, self._gap, self._has_text = _with_parts(data, parts), "", True
        if self.round.complete:
            # The SDK's chats forget an exchange in which a chunk has no parts.
            self.ending.append(event.with_data(data if parts or data == event.data else _with_parts(data, _NOTHING)))
        elif parts or data == event.data:
            yield event.with_data(data)

    def salvage(self) -> Iterable[Event]:
        for event in self.ending:
            if parts := [part for part in _parts(event.data) if part != {"text": ""}]:
                yield Event.of("", {"candidates": [{"content": {"role": "model", "parts": parts}, "index": 0}]})

    def close(self) -> Iterable[Event]:
        return [event.with_data(self.with_usage(event.data)) for event in self.ending]

    def output_of(self, response: Json) -> int:
        return sum(number(response, "usageMetadata", key) for key in ("candidatesTokenCount", "thoughtsTokenCount"))

    def with_usage(self, holder: Json) -> Json:
        if not isinstance(usage := holder.get("usageMetadata"), dict):
            return holder
        more = {
            "promptTokenCount": self.unsent,
            "cachedContentTokenCount": self.unsent,
            "candidatesTokenCount": self.earlier_output,
            "totalTokenCount": self.unsent + self.earlier_output,
        }
        return {**holder, "usageMetadata": usage | {key: number(usage, key) + n for key, n in more.items() if n}}

    @classmethod
    def error_body(cls, status: int, message: str) -> Json:
        name = _STATUSES.get(status, "INVALID_ARGUMENT" if status < 500 else "UNAVAILABLE")
        return {"error": {"code": status, "message": message, "status": name}}

    def error_event(self, status: int, message: str) -> bytes:
        """Bare, as Google sends it. Its JavaScript SDKs would take an event for a chunk with nothing in it."""
        return wire.dump(self.error_body(status, message)).lstrip() + b"\n\n"


_NOTHING: list[Json] = [{"text": ""}]


def _goes_on(last: Json, part: Json) -> bool:
    """A signature stays on the part that it came on."""
    is_text = "text" in last and "text" in part and {*last, *part} <= {"text", "thought"}
    return is_text and last.get("thought") == part.get("thought")


def _candidate(response: Json) -> Json:
    return next((each for each in response.get("candidates") or [] if not each.get("index")), {})


def _parts(response: Json) -> list[Json]:
    return (_candidate(response).get("content") or {}).get("parts") or []


def _with_parts(response: Json, parts: list[Json]) -> Json:
    if parts == _parts(response):
        return response
    first = _candidate(response)
    changed = {**first, "content": {**first["content"], "parts": parts}}
    return {**response, "candidates": [changed if each is first else each for each in response["candidates"]]}
