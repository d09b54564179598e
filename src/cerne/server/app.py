"""The ASGI application: the guard, then the proxy, then Cerne's own routes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import TYPE_CHECKING

import anyio.to_thread
from fastapi import APIRouter, FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from cerne.errors import CerneError
from cerne.loop.parties import Policy
from cerne.server import api, ui
from cerne.server.access import Access, Tenant
from cerne.server.errors import Refusal, error_response
from cerne.server.guard import Guard
from cerne.server.metrics import Metrics
from cerne.server.proxy import Proxy
from cerne.server.upstream import Upstream

if TYPE_CHECKING:
    from cerne.engine import Engine

_operations = APIRouter(tags=["operations"])


def create_app(
    engine: "Engine", *, upstream: str | None = None, shadow: bool = False, budget: int | None = None
) -> FastAPI:
    """`upstream` and `budget` replace those of the engine's settings. The caller closes the engine."""
    settings = engine.settings.server
    access, metrics = Access(engine), Metrics()
    base_url = upstream or settings.upstream
    provider = Upstream(base_url, settings.upstream_timeout, access.is_cerne_key) if base_url else None
    forward = settings.on_error == "forward"
    policy = Policy(strict=False, forward=forward, deadline=settings.deadline, shadow=shadow, local=False)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        engine.embeddings.hold_downloads()
        await anyio.to_thread.run_sync(engine.start)
        yield
        if provider:
            await provider.aclose()

    app = FastAPI(
        title="Cerne",
        version=version("cerne"),
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.access, app.state.metrics, app.state.budget = access, metrics, budget
    app.add_exception_handler(CerneError, _on_error)
    app.add_exception_handler(Refusal, _on_error)
    app.include_router(_operations)
    app.include_router(api.router)
    app.include_router(ui.router)
    app.add_middleware(Proxy, access=access, upstream=provider, policy=policy, budget=budget, metrics=metrics)
    app.add_middleware(Guard, settings=settings, has_keys=access.has_keys)
    return app


async def _on_error(request: Request, error: Exception) -> Response:
    return error_response(request.scope, error)


@_operations.get("/healthz", summary="Whether the server is up")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@_operations.get("/metrics", summary="Prometheus metrics", response_class=Response)
async def prometheus_metrics(request: Request, engine: Tenant) -> Response:
    return Response(generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_LATEST)
