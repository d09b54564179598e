"""The loop around a model call: prepare it, answer Cerne's own tools in hidden rounds, and record the reply.

`exchange` holds the logic and does no I/O, and `drivers` run it, sync or async. The proxy puts it behind a socket, and
`wrap`, here, puts it inside an official OpenAI, Anthropic or Google client.

The wrapped client gets a copy of the original's HTTP client, with the loop in place of `send`. Every method of the SDK
ends there, and each round goes out through the original, with its connections, proxies, hooks and timeouts.
"""

import copy
import inspect
import re
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, TypeVar, cast
from urllib.request import getproxies

from cerne.background.loan import Loan, loan_of
from cerne.errors import CerneError, ConfigError, InputError
from cerne.loop.drivers import AsyncDriver, Driver
from cerne.loop.exchange import UpstreamExchange
from cerne.loop.steps import Caller, Head, Policy, Send, Stats, Steps, dialect_at

if TYPE_CHECKING:
    from cerne.engine import Engine

Client = TypeVar("Client")
_NO_CLOUD = "Bedrock and Vertex clients cannot be wrapped. Call `engine.prepare` before them instead."
_CLOUD_ROUTE = re.compile(r"(/invoke|/invoke-with-response-stream|[rR]awPredict)$")


def wrap(
    engine: "Engine",
    client: Client,
    *,
    user: str | None = None,
    session: str | None = None,
    budget: int | None = None,
    scope: Mapping[str, Any] | None = None,
    case: bool | str | None = None,
    side: bool | None = None,
) -> Client:
    """A copy of `client` with Cerne inside. Closing it leaves the original open."""
    sdk: Any = client
    with_door = partial(_with_door, engine, Caller(user, session, budget, scope, case=case, side=side), Stats())
    if _is_googles(sdk):
        return cast(Client, _wrap_googles(sdk, with_door))
    inside, options = with_door(_http_client_of(sdk)), {}
    if hasattr(sdk, "middleware"):
        unmask = _aunmask if isinstance(inside.send, _AsyncDoor) else _unmask
        options["middleware"] = [*(each for each in sdk.middleware if each is not unmask), unmask]
    wrapped: Client = sdk.copy(http_client=inside, **options)
    return wrapped


def _with_door(engine: "Engine", caller: Caller, totals: Stats, http: Any) -> Any:
    http = http.send.http if isinstance(http.send, _Door) else http
    inside = copy.copy(http)
    inside.send = (_AsyncDoor if inspect.iscoroutinefunction(http.send) else _SyncDoor)(http, engine, caller, totals)
    inside.close, inside.aclose = _leave_open, _aleave_open
    return inside


def _is_googles(sdk: Any) -> bool:
    return hasattr(sdk, "_api_client") and hasattr(sdk, "_models")


def _wrap_googles(sdk: Any, with_door: Callable[[Any], Any]) -> Any:
    """`google-genai` has no `copy`, and one client holds both a sync and an async HTTP client."""
    if sdk._api_client.vertexai:
        raise ConfigError(_NO_CLOUD)
    api, wrapped = copy.copy(sdk._api_client), copy.copy(sdk)
    api._httpx_client, api._async_httpx_client = with_door(api._httpx_client), with_door(api._async_httpx_client)
    # The SDK never closes HTTP clients that it was given, and does not turn to aiohttp in their place.
    given = {"httpx_client": api._httpx_client, "httpx_async_client": api._async_httpx_client}
    api._http_options, api._aiohttp_sessions = api._http_options.model_copy(update=given), {}
    api._original = sdk  # which closes its connections once nothing refers to it
    wrapped._api_client = api
    for name in {"_models", "_aio"}.intersection(vars(sdk)):
        setattr(wrapped, name, type(getattr(sdk, name))(api))
    return wrapped


def stats(client: object) -> Stats:
    """The last report and the total usage of a wrapped client, with the copies made by its `with_options`."""
    door = _http_client_of(client).send
    if not isinstance(door, _Door):
        raise InputError("This client has no Cerne inside. Pass the one that `engine.wrap` returned.")
    return door.stats


def _http_client_of(client: Any) -> Any:
    if _is_googles(client):
        return client._api_client._httpx_client
    http = getattr(client, "_client", None)
    if not (hasattr(http, "send") and hasattr(client, "copy")):
        raise InputError(f"Expected an official OpenAI, Anthropic or Google client, not {type(client).__name__}.")
    return http


class _Door:
    def __init__(self, http: Any, engine: "Engine", caller: Caller, totals: Stats) -> None:
        self.http, self.stats = http, totals
        self._engine, self._caller = engine, caller

    def steps(self, request: Any) -> Steps[None] | None:
        dialect = dialect_at(request.method, request.url.path)
        is_signed = request.headers.get("authorization", "").startswith("AWS4-")
        if _CLOUD_ROUTE.search(request.url.path) or (dialect and is_signed):
            raise ConfigError(_NO_CLOUD)
        if dialect is None:
            return None
        caller = replace(self._caller, loan=self._loan(request, dialect.name))
        exchange = UpstreamExchange(self._engine, dialect, lambda body: caller, Policy(), self.stats)
        return exchange.run(request.content, request.url.path)

    def _loan(self, request: Any, dialect: str) -> Loan | None:
        """Background work takes a client's own proxy too. No thread can use an async client, so that lends nothing."""
        loan = loan_of(request.url, request.headers.raw, dialect)
        if loan is None or not any(self.http._mounts.values()):
            return loan
        if isinstance(self, _SyncDoor):
            return replace(loan, post=self.http.post)
        return loan if getproxies() else None

    def send(self, request: Any, options: dict[str, Any], step: Send) -> Any:
        headers = step.headers(request.headers.raw)
        outgoing = type(request)(request.method, request.url, headers=headers, content=step.body)
        outgoing.extensions = request.extensions
        return self.http.send(outgoing, stream=True, **options)


class _SyncDoor(_Door):
    def __call__(self, request: Any, *, stream: bool = False, **options: Any) -> Any:
        if (steps := self.steps(request)) is None:
            return self.http.send(request, stream=stream, **options)
        driver = Driver(partial(self.send, request, options))
        output = driver.run(steps)
        response = _response(request, next(output), _SyncBody, driver, output)
        if not stream:
            response.read()
        return response


class _AsyncDoor(_Door):
    async def __call__(self, request: Any, *, stream: bool = False, **options: Any) -> Any:
        if (steps := self.steps(request)) is None:
            return await self.http.send(request, stream=stream, **options)
        driver = AsyncDriver(partial(self.send, request, options))
        output = driver.run(steps)
        response = _response(request, await anext(output), _AsyncBody, driver, output)
        if not stream:
            await response.aread()
        return response


class _SyncBody:
    base = "SyncByteStream"

    def __init__(self, driver: Driver, output: Iterator[bytes]) -> None:
        self._driver, self._output = driver, output

    def __iter__(self) -> Iterator[bytes]:
        return self._output

    def close(self) -> None:
        self._driver.hang_up()


class _AsyncBody:
    base = "AsyncByteStream"

    def __init__(self, driver: AsyncDriver, output: AsyncIterator[bytes]) -> None:
        self._driver, self._output = driver, output

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._output

    async def aclose(self) -> None:
        await self._driver.hang_up()


def _response(request: Any, head: Head | bytes, body: Any, *arguments: object) -> Any:
    """Made with the request's own library: the OpenAI SDK takes clients of both httpx2 and httpx."""
    assert isinstance(head, Head)
    library = sys.modules[type(request).__module__.partition(".")[0]]
    stream = _subclass(body, getattr(library, body.base))(*arguments)
    return library.Response(head.status, headers=head.headers, stream=stream, request=request)


@cache
def _subclass(*bases: type) -> type:
    return type("Body", bases, {})


def _leave_open() -> None:
    """The connections belong to the original client."""


async def _aleave_open() -> None:
    """The connections belong to the original client."""


def _unmask(request: Any, call_next: Callable[[Any], Any]) -> Any:
    try:
        return call_next(request)
    except Exception as error:  # noqa: BLE001 - raised again
        raise (found := _unmasked(error)) from found.__cause__


async def _aunmask(request: Any, call_next: Callable[[Any], Any]) -> Any:
    try:
        return await call_next(request)
    except Exception as error:  # noqa: BLE001 - raised again
        raise (found := _unmasked(error)) from found.__cause__


def _unmasked(error: Exception) -> Exception:
    """Anthropic's SDK takes whatever `send` raises for a lost connection, and would retry it."""
    return error.__cause__ if isinstance(error.__cause__, CerneError) else error


__all__ = ["Stats", "stats", "wrap"]
