"""One call to the endpoint, through the loop, with its text shown as it comes."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

import httpx2

from cerne.dialects import ANTHROPIC, CHAT, SPLICERS
from cerne.dialects.base import Dialect
from cerne.dialects.splicing import Event, Parser, as_object, error_in
from cerne.engine import Engine
from cerne.errors import UpstreamError
from cerne.log.messages import Message
from cerne.loop.drivers import Driver
from cerne.loop.exchange import UpstreamExchange
from cerne.loop.steps import Caller, Head, Headers, Policy, Send, Stats
from cerne.text import wire
from cerne.text.wire import Json

CONNECT_SECONDS, SILENT_SECONDS = 15, 600
ANTHROPIC_REPLY_TOKENS = 16_000
MESSAGE_SHOWN = 500


@dataclass(frozen=True, slots=True)
class Endpoint:
    model: str
    base_url: str
    dialect: Dialect
    key: str = field(default="", repr=False)

    @property
    def url(self) -> str:
        return self.dialect.url(self.base_url)

    @property
    def headers(self) -> Headers:
        keyed = self.dialect.key_headers(self.key.encode())
        return [(b"content-type", b"application/json"), (b"accept-encoding", b"identity"), *keyed]

    def body(self, system: str, history: Sequence[Message], tools: list[Json]) -> Json:
        dialect = self.dialect
        body = {"model": self.model, "stream": True, dialect.history_key: dialect.join(history)}
        body = dialect.with_tools(body, tools) if tools else body
        body |= {"max_tokens": ANTHROPIC_REPLY_TOKENS} if dialect is ANTHROPIC else {}
        body |= {"stream_options": {"include_usage": True}} if dialect is CHAT else {}
        return dialect.with_instructions(body, system) if system else body


class AgentModel:
    def __init__(self, engine: Engine, endpoint: Endpoint, caller: Caller) -> None:
        self._engine, self._caller = engine, caller
        self._http = httpx2.Client(timeout=httpx2.Timeout(SILENT_SECONDS, connect=CONNECT_SECONDS))
        self.endpoint, self.stats = endpoint, Stats()

    def ask(self, body: Json, show: Callable[[str], None]) -> Message:
        exchange = UpstreamExchange(self._engine, self.endpoint.dialect, lambda _: self._caller, Policy(), self.stats)
        url, body = self.endpoint.dialect.addressed(self.endpoint.url, body)
        try:
            with closing(Driver(partial(self._send, url)).run(exchange.run(wire.dump(body), url))) as output:
                head, chunks = next(output), (piece for piece in output if isinstance(piece, bytes))
                assert isinstance(head, Head)
                return self._streamed(chunks, show) if exchange.streaming else self._whole(head, b"".join(chunks), show)
        except httpx2.HTTPError as error:
            raise UpstreamError(
                f"The connection to {self.endpoint.base_url} failed ({type(error).__name__})."
            ) from None

    def close(self) -> None:
        self._http.close()

    def _send(self, url: str, step: Send) -> httpx2.Response:
        request = self._http.build_request("POST", url, content=step.body, headers=self.endpoint.headers)
        return self._http.send(request, stream=True)

    def _streamed(self, chunks: Iterable[bytes], show: Callable[[str], None]) -> Message:
        dialect = self.endpoint.dialect
        parser, collector = Parser(), SPLICERS[dialect.name].collector()
        for event in (event for chunk in chunks for event in parser.feed(chunk) if event.payload):
            if event.type in ("error", "response.failed") or event.data.get("error"):
                raise UpstreamError(f"The endpoint broke off: {_cause(event.data.get('response') or event.data)}")
            collector.add(event)
            show(_text_in(event))
        return dialect.reply(collector.response())

    def _whole(self, head: Head, data: bytes, show: Callable[[str], None]) -> Message:
        """An error, or the reply of a server that does not stream."""
        if head.status != 200:
            raise UpstreamError(f"The endpoint answered with status {head.status}: {_cause(as_object(data))}")
        reply = self.endpoint.dialect.reply(as_object(data))
        show(reply.text)
        return reply


def _text_in(event: Event) -> str:
    match event.data:
        case (
            {"choices": [{"delta": {"content": str(text)}}, *_]}
            | {"choices": [{"delta": {"refusal": str(text)}}, *_]}
            | {"type": "response.output_text.delta" | "response.refusal.delta", "delta": str(text)}
            | {"type": "content_block_delta", "delta": {"text": str(text)}}
        ):
            return text
        case {"candidates": [{"content": {"parts": list(parts)}}, *_]}:
            return "".join(part.get("text", "") for part in parts if not part.get("thought"))
    return ""


def _cause(body: Json) -> str:
    return error_in(body)[:MESSAGE_SHOWN] or "no reason was given."
