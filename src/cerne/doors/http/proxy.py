"""The proxy, as plain ASGI: model calls go through the loop and are counted, and other routes pass through."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable, Coroutine, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import anyio
import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from cerne.background.loan import Loan, loan_of
from cerne.dialects import RESPONSES
from cerne.dialects.base import Dialect
from cerne.doors.http.access import HeaderMap, header_map, identify
from cerne.doors.http.errors import GEMINI_PATHS, Refusal, error_response, explain
from cerne.doors.http.guard import decompressed
from cerne.doors.http.keys import Access
from cerne.doors.http.metrics import NOBODY, Metrics
from cerne.doors.http.upstream import HOP_BY_HOP, Upstream
from cerne.errors import CerneError, InputError
from cerne.log.entries import RUNNING_SESSION
from cerne.log.report import Report
from cerne.loop.drivers import AsyncDriver
from cerne.loop.exchange import UpstreamExchange
from cerne.loop.steps import Caller, Head, Headers, Policy, dialect_at, read_body
from cerne.text import wire
from cerne.text.wire import Json

if TYPE_CHECKING:
    from cerne.engine import Engine

logger = logging.getLogger("cerne")

HUNG_UP = 499
THREADS = 32
_PROVIDER_PATHS = ("/v1/", "/api/hello", "/chat/", "/responses", "/conversations", "/models", "/embeddings", "/openai/")
_ENCODINGS = (b"accept-encoding", b"content-encoding")
_SET_BY_THIS_SERVER = {b"date", b"server", b"alt-svc", *HOP_BY_HOP}


@dataclass(frozen=True, slots=True)
class OneClient:
    """A proxy's only caller. It is a coding client, whatever its headers."""

    user: str | None = None
    """In place of any that it names, which would carry one repository's words into another."""
    chatgpt_upstream: str | None = None
    """For the calls that it makes on a ChatGPT login."""
    on_call: Callable[[Sequence[Report]], None] = lambda reports: None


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
        upstream_of: Callable[[str, HeaderMap], Upstream | None],
        policy: Policy,
        defaults: Caller,
        metrics: Metrics,
        only: OneClient | None,
    ) -> None:
        self._app, self._access, self._upstream_of = app, access, upstream_of
        self._policy, self._defaults, self._metrics, self._only = policy, defaults, metrics, only
        self._threads = anyio.CapacityLimiter(THREADS)  # its own, so that slow API calls cannot take them all

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith((*_PROVIDER_PATHS, *GEMINI_PATHS)):
            return await self._app(scope, receive, send)
        dialect, reply = dialect_at(scope["method"], scope["path"]), Reply(send)
        headers, tenant = header_map(scope["headers"]), NOBODY
        try:
            engine = self._access.admit(headers, "call").engine
            with self._metrics.open.labels(tenant := engine.tenant).track_inprogress():
                await self._serve(engine, headers, scope, receive, dialect, reply)
        except ClientDisconnect:
            reply.status = HUNG_UP
        except Exception as error:  # noqa: BLE001 - the client gets every error in its provider's shape
            _log(error)
            self._metrics.broken_streams.labels(tenant).inc(reply.status is not None)
            await self._fail(error, scope, receive, send, reply)
        finally:
            self._metrics.requests.labels(tenant, dialect.name if dialect else "other", reply.status or HUNG_UP).inc()

    async def _serve(
        self,
        engine: "Engine",
        headers: HeaderMap,
        scope: Scope,
        receive: Receive,
        dialect: Dialect | None,
        reply: Reply,
    ) -> None:
        if not (upstream := self._upstream_of(engine.tenant, headers)):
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
            await _unless_hung_up(reply.relay(driver.run(exchange.run(raw, scope["path"]))), receive)
            return await reply.end()
        finally:
            self._metrics.count(engine.tenant, exchange)
            if self._only:
                self._only.on_call(exchange.rounds.reports)

    async def _plain(self, raw: bytes, headers: HeaderMap, limit: int) -> bytes:
        encoding = headers.get("content-encoding", "").lower()
        if encoding in ("", "identity"):
            return raw
        return await anyio.to_thread.run_sync(decompressed, raw, encoding, limit, limiter=self._threads)

    def _identify(self, headers: HeaderMap, loan: Loan | None, body: Json) -> Caller:
        caller = identify(headers)
        if self._only:
            session = None if caller.session == RUNNING_SESSION else caller.session
            caller = replace(caller, user=self._only.user, session=session, coding_client=True)
        return replace(caller, budget=caller.budget or self._defaults.budget, loan=loan)

    async def _fitted(self, engine: "Engine", raw: bytes, headers: HeaderMap) -> bytes:
        """A request for the provider's own compaction holds a history that may have outgrown the window."""
        raw = await self._plain(raw, headers, engine.settings.server.max_body_bytes)

        def fit() -> bytes:
            body = read_body(raw)
            user = self._identify(headers, None, body).user
            if self._policy.shadow:
                fitted = engine._without_erased(body, user, RESPONSES.name, is_speech=True)
            else:
                fitted = engine._made_safe(body, user, None, RESPONSES.name, self._defaults.budget)
            return raw if fitted is body else wire.dump(fitted)

        try:
            return await anyio.to_thread.run_sync(fit, limiter=self._threads)
        except InputError:
            return raw  # the provider will say what is wrong with it

    async def _fail(self, error: Exception, scope: Scope, receive: Receive, send: Send, reply: Reply) -> None:
        if reply.status is None:
            response = error_response(scope, error)
            reply.status = response.status_code
            return await response(scope, receive, send)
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
