"""The ASGI application: the guard, then the proxy, then Cerne's own routes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import anyio.to_thread
from starlette.applications import Starlette
from starlette.datastructures import State
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from cerne.loop.types import Caller, Policy
from cerne.server import operations
from cerne.server.access import Access
from cerne.server.errors import HANDLERS
from cerne.server.guard import Guard
from cerne.server.metrics import Metrics
from cerne.server.proxy import Proxy
from cerne.server.upstream import Upstream

if TYPE_CHECKING:
    from cerne.engine import Engine


def create_app(
    engine: "Engine",
    *,
    upstream: str | None = None,
    shadow: bool = False,
    budget: int | None = None,
    coding_client: bool = False,
) -> Starlette:
    """`upstream` and `budget` replace those of the engine's settings. The caller closes the engine.

    `coding_client` says that every caller is one, whatever its headers.
    """
    settings = engine.settings.server
    access, metrics = Access(engine), Metrics()
    base_url = upstream or settings.upstream
    provider = Upstream(base_url, settings.upstream_timeout, access.is_cerne_key) if base_url else None
    forward = settings.on_error == "forward"
    policy = Policy(strict=False, forward=forward, deadline=settings.deadline, shadow=shadow, local=False)
    policy = replace(policy, shows_history=settings.usage_shown == "history")
    defaults = Caller(budget=budget, coding_client=coding_client)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        engine.embeddings.hold_downloads()
        await anyio.to_thread.run_sync(engine.start)
        yield
        if provider:
            await provider.aclose()

    routes = [Route("/healthz", operations.health), Route("/metrics", operations.prometheus_metrics)]
    app = Starlette(routes=routes, exception_handlers=HANDLERS, lifespan=lifespan)
    app.state.access, app.state.metrics, app.state.budget = access, metrics, budget
    app.router.default = _OwnRoutes(app.state)
    app.add_middleware(Proxy, access=access, upstream=provider, policy=policy, defaults=defaults, metrics=metrics)
    app.add_middleware(Guard, settings=settings, has_keys=access.has_keys)
    return app


class _OwnRoutes:
    """The HTTP API and the inspector, loaded when first asked for. A server that only proxies is spared FastAPI."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._app: ASGIApp | None = None
        self._loading = anyio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._app is None:
            async with self._loading:
                self._app = self._app or await anyio.to_thread.run_sync(self._load)
        await self._app(scope, receive, send)

    def _load(self) -> ASGIApp:
        from cerne.server.routes import create_routes

        return create_routes(self._state)
