"""The ASGI application: the guard, then the proxy, then the HTTP API and the inspector."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from importlib.metadata import version

import anyio.to_thread
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.datastructures import State
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from cerne.config.tenants import Tenants
from cerne.doors.http.access import HeaderMap
from cerne.doors.http.address import Address
from cerne.doors.http.errors import HANDLERS
from cerne.doors.http.guard import Guard
from cerne.doors.http.keys import Access, admit
from cerne.doors.http.metrics import Metrics
from cerne.doors.http.proxy import OneClient, Proxy
from cerne.doors.http.upstream import Upstream
from cerne.engine import Engine
from cerne.loop.steps import Caller, Policy


def create_app(
    engine: Engine,
    *,
    upstream: str | None = None,
    shadow: bool = False,
    budget: int | None = None,
    only: OneClient | None = None,
) -> Starlette:
    """`upstream` and `budget` replace those of the settings' top level. The caller closes the engine.

    `only` is given where one coding client is the only caller.
    """
    settings = engine.settings.server
    access, metrics = Access(engine), Metrics()
    upstreams = _Upstreams(engine._tenants, upstream, only.chatgpt_upstream if only else None, access)
    forward = settings.on_error == "forward"
    policy = Policy(strict=False, forward=forward, deadline=settings.deadline, shadow=shadow, local=False)
    policy = replace(policy, shows_history=settings.usage_shown == "history")
    defaults = Caller(budget=budget)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        engine._embeddings.hold_downloads(until_needed=only is not None)
        await anyio.to_thread.run_sync(engine.start)
        yield
        await upstreams.aclose()

    routes = [Route("/healthz", health), Route("/metrics", prometheus_metrics)]
    app = Starlette(routes=routes, exception_handlers=HANDLERS, lifespan=lifespan)
    app.state.access, app.state.metrics, app.state.budget = access, metrics, budget
    app.router.default = _OwnRoutes(app.state)
    app.add_middleware(
        Proxy, access=access, upstream_of=upstreams.of, policy=policy, defaults=defaults, metrics=metrics, only=only
    )
    app.add_middleware(Guard, settings=settings, access=access)
    app.add_middleware(Address)
    return app


async def health(request: Request) -> Response:
    return JSONResponse({"status": "ok"})


async def prometheus_metrics(request: Request) -> Response:
    tenant = admit(request, "read").engine.tenant
    return Response(request.app.state.metrics.read_by(tenant), media_type=CONTENT_TYPE_LATEST)


class _Upstreams:
    """A tenant's own, or else the server's. Tenants that name the same one share its connections."""

    def __init__(self, tenants: Tenants, given: str | None, chatgpt: str | None, access: Access) -> None:
        top = tenants.top
        self._default, self._chatgpt = given or top.server.upstream, chatgpt
        self._own = {name: own.server.upstream for name, own in top.tenants.items()}
        urls = filter(None, {self._default, chatgpt, *self._own.values()})
        self._by_url = {url: Upstream(url, top.server.upstream_timeout, access.is_cerne_key) for url in urls}

    def of(self, tenant: str, headers: HeaderMap) -> Upstream | None:
        if self._chatgpt and "chatgpt-account-id" in headers:
            return self._by_url[self._chatgpt]
        return self._by_url.get(self._own.get(tenant) or self._default or "")

    async def aclose(self) -> None:
        for each in self._by_url.values():
            await each.aclose()


class _OwnRoutes:
    """The HTTP API and the inspector, loaded when first asked for. A server that only proxies is spared FastAPI."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._app: ASGIApp | None = None
        self._loading = anyio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._app is None:
            async with self._loading:
                self._app = self._app or await anyio.to_thread.run_sync(_create_routes, self._state)
        await self._app(scope, receive, send)


def _create_routes(state: State) -> ASGIApp:
    from fastapi import APIRouter, FastAPI

    from cerne.doors import api, ui

    # The outer application answers these two. They are here for the OpenAPI document.
    operations = APIRouter(tags=["operations"])
    operations.get("/healthz", summary="Whether the server is up", response_model=dict[str, str])(health)
    operations.get("/metrics", summary="Prometheus metrics", response_class=Response)(prometheus_metrics)
    app = FastAPI(
        title="Cerne",
        version=version("cerne"),
        docs_url=None,
        redoc_url=None,
        exception_handlers=HANDLERS,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state = state
    for router in (operations, api.router, ui.router):
        app.include_router(router)
    return app
