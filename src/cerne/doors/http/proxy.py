"""The proxy, as plain ASGI: model calls go through the loop and are counted, and other routes pass through."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import aclosing
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import anyio
import httpx2
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
)
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from cerne.background.loan import Loan, loan_of
from cerne.dialects import RESPONSES
from cerne.dialects.base import Dialect
from cerne.doors.http.access import Access, HeaderMap, header_map, identify
from cerne.doors.http.errors import Refusal, error_response, explain
from cerne.doors.http.guard import decompressed
from cerne.doors.http.upstream import HOP_BY_HOP, Upstream
from cerne.errors import CerneError, InputError
from cerne.loop.drivers import AsyncDriver
from cerne.loop.exchange import UpstreamExchange
from cerne.loop.steps import Caller, Head, Headers, Policy, dialect_at, read_body
from cerne.text import wire
from cerne.text.wire import Json

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10)


class Metrics:
    """What a Prometheus scraper asks for. No label names a tenant, a user or a model."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"cerne_{name}", text, labels, registry=registry)

        self.requests = counter("requests", "Requests proxied. Status 499 is a hang-up.", "dialect", "status")
        self.model_calls = 0
        self.open = Gauge("cerne_open_requests", "Requests being proxied.", registry=registry)
        self.broken_streams = counter("broken_streams", "Streams that ended in an error.")
        self._context = counter("context_tokens", "Tokens of requests, before and after Cerne.", "stage")
        self._usage = counter("usage_tokens", "Tokens that the upstream reported, hidden rounds included.", "kind")
        self._hidden_rounds = counter("hidden_rounds", "Rounds that answered Cerne's own tools.")
        self._fallbacks = counter("fallbacks", "Calls that went on without Cerne.", "cause")
        self._recoveries = counter("thinking_recoveries", "Calls sent again without their thinking.")
        self._over_budget = counter("over_budget", "Requests that could not fit their budget.")
        self._preparing = Histogram(
            "cerne_prepare_seconds", "Time to prepare a request.", buckets=_SECONDS, registry=registry
        )

    def count(self, exchange: UpstreamExchange) -> None:
        rounds = exchange.rounds
        self.model_calls += 1
        for report in [each for each in rounds.reports if each.is_billed][:1]:
            self._context.labels("before").inc(report.tokens_before)
            self._context.labels("after").inc(report.tokens_after)
            self._over_budget.inc(report.over_budget)
            self._preparing.observe(rounds.prepare_seconds)
        for kind, tokens in asdict(exchange.stats.usage).items():
            self._usage.labels(kind).inc(max(tokens, 0))
        self._hidden_rounds.inc(exchange.stats.hidden_rounds)
        self._recoveries.inc("thinking-dropped" in rounds.remedies)
        if rounds.fallback:
            self._fallbacks.labels(rounds.fallback).inc()


if TYPE_CHECKING:
    from cerne.engine import Engine

logger = logging.getLogger("cerne")

HUNG_UP = 499
THREADS = 32
_PROVIDER_PATHS = ("/v1/", "/api/hello", "/chat/", "/responses", "/conversations", "/models", "/embeddings", "/openai/")
_ENCODINGS = (b"accept-encoding", b"content-encoding")
_SET_BY_THIS_SERVER = {b"date", b"server", b"alt-svc", *HOP_BY_HOP}


class Reply:
    """The response to one client."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self.status: int | None = None
        self.error_event: Callable[[int, str], bytes] | None = None

    async def relay(self, output: AsyncGenerator[Head | bytes, None]) -> None:
        async with aclosing(output):
            async for piece in output:
                if isinstance(piece, Head):
                    self.status = piece.status
                    headers = [header for header in piece.headers if header[0] not in _SET_BY_THIS_SERVER]
                    await self._send({"type": "http.response.start", "status": piece.status, "headers": headers})
                elif piece:
                    await self._send({"type": "http.response.body", "body": piece, "more_body": True})

    async def end(self, last: bytes = b"") -> None:
        await self._send({"type": "http.response.body", "body": last})


class Proxy:
    def __init__(
        self,
        app: ASGIApp,
        access: Access,
        upstream: Upstream | None,
        policy: Policy,
        defaults: Caller,
        metrics: Metrics,
    ) -> None:
        self._app, self._access, self._upstream = app, access, upstream
        self._policy, self._defaults, self._metrics = policy, defaults, metrics
        self._threads = anyio.CapacityLimiter(THREADS)  # its own, so that slow API calls cannot take them all

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith(_PROVIDER_PATHS):
            return await self._app(scope, receive, send)
        dialect, reply = dialect_at(scope["method"], scope["path"]), Reply(send)
        self._metrics.open.inc()
        try:
            await self._serve(scope, receive, dialect, reply)
        except ClientDisconnect:
            reply.status = HUNG_UP
        except Exception as error:  # noqa: BLE001 - the client gets every error in its provider's shape
            _log(error)
            await self._fail(error, scope, receive, send, reply)
        finally:
            self._metrics.open.dec()
            self._metrics.requests.labels(dialect.name if dialect else "other", reply.status or HUNG_UP).inc()

    async def _serve(self, scope: Scope, receive: Receive, dialect: Dialect | None, reply: Reply) -> None:
        headers = header_map(scope["headers"])
        engine = self._access.engine_for(headers)
        if not (upstream := self._upstream):
            raise Refusal(404, "This server has no upstream. Start it with --upstream URL to proxy model calls.")
        url, raw = upstream.url_for(scope), await Request(scope, receive).body()
        if dialect is None:
            sent = upstream.headers_for(scope)
            if scope["path"].endswith("/responses/compact"):
                raw = await self._fitted(engine, raw, headers)
                sent = [header for header in sent if header[0] != b"content-encoding"]
            await _unless_hung_up(reply.relay(_passed_through(upstream, scope["method"], url, sent, raw)), receive)
            return await reply.end()
        raw = await self._plain(raw, headers, engine.settings.server.max_body_bytes)
        sent = [header for header in upstream.headers_for(scope) if header[0] not in _ENCODINGS]
        sent.append((b"accept-encoding", b"identity"))  # a compressor upstream would hold deltas back
        loan = loan_of(url, sent, dialect.name)
        exchange = UpstreamExchange(engine, dialect, partial(self._identify, headers, loan), self._policy)
        driver = AsyncDriver(lambda step: upstream.send("POST", url, step.headers(sent), step.body), self._threads)
        reply.error_event = lambda status, message: exchange.splicer.error_event(status, message)
        try:
            await _unless_hung_up(reply.relay(driver.run(exchange.run(raw))), receive)
            return await reply.end()
        finally:
            self._metrics.count(exchange)

    async def _plain(self, raw: bytes, headers: HeaderMap, limit: int) -> bytes:
        encoding = headers.get("content-encoding", "").lower()
        if encoding in ("", "identity"):
            return raw
        return await anyio.to_thread.run_sync(decompressed, raw, encoding, limit, limiter=self._threads)

    def _identify(self, headers: HeaderMap, loan: Loan | None, body: Json) -> Caller:
        caller = identify(headers)
        is_coding = caller.coding_client or self._defaults.coding_client
        return replace(caller, budget=caller.budget or self._defaults.budget, coding_client=is_coding, loan=loan)

    async def _fitted(self, engine: "Engine", raw: bytes, headers: HeaderMap) -> bytes:
        """A request for the provider's own compaction holds a history that may have outgrown the window."""
        raw = await self._plain(raw, headers, engine.settings.server.max_body_bytes)

        def fit() -> bytes:
            body = read_body(raw)
            fitted = engine.fallback(
                body, user=identify(headers).user, dialect=RESPONSES.name, budget=self._defaults.budget
            )
            return raw if fitted is body else wire.dump(fitted)

        try:
            return raw if self._policy.shadow else await anyio.to_thread.run_sync(fit, limiter=self._threads)
        except InputError:
            return raw  # the provider will say what is wrong with it

    async def _fail(self, error: Exception, scope: Scope, receive: Receive, send: Send, reply: Reply) -> None:
        if reply.status is None:
            response = error_response(scope, error)
            reply.status = response.status_code
            return await response(scope, receive, send)
        self._metrics.broken_streams.inc()
        # Otherwise the response is left unfinished, so that the client sees the break as it would have upstream.
        if reply.error_event:
            await reply.end(reply.error_event(*explain(error)))
        return None


async def _passed_through(
    upstream: Upstream, method: str, url: httpx2.URL, headers: Headers, raw: bytes
) -> AsyncGenerator[Head | bytes, None]:
    response = await upstream.send(method, url, headers, raw)
    try:
        yield Head(response.status_code, [(name.lower(), value) for name, value in response.headers.raw])
        async for chunk in response.aiter_raw():
            yield chunk
    finally:
        await response.aclose()


async def _unless_hung_up(work: Coroutine[Any, Any, None], receive: Receive) -> None:
    """Once the body is read, the only message left to receive is that the client has gone."""
    working, leaving = asyncio.create_task(work), asyncio.ensure_future(receive())
    leaving.add_done_callback(lambda _: working.cancel())
    try:
        await working
    except asyncio.CancelledError:
        if leaving.done():
            raise ClientDisconnect from None
        raise
    finally:
        leaving.cancel()


def _log(error: Exception) -> None:
    status, message = explain(error)
    if status >= 500:
        is_expected = isinstance(error, CerneError | httpx2.RequestError | TimeoutError)
        logger.warning("%s", message, exc_info=None if is_expected else error)
