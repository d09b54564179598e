"""The HTTP API, its OpenAPI document and the inspector, as one FastAPI application."""

from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Response
from starlette.datastructures import State

from cerne.server import api, operations, ui
from cerne.server.errors import HANDLERS

# The outer application answers these two. They are here for the OpenAPI document.
_operations = APIRouter(tags=["operations"])
_operations.get("/healthz", summary="Whether the server is up", response_model=dict[str, str])(operations.health)
_operations.get("/metrics", summary="Prometheus metrics", response_class=Response)(operations.prometheus_metrics)


def create_routes(state: State) -> FastAPI:
    app = FastAPI(
        title="Cerne",
        version=version("cerne"),
        docs_url=None,
        redoc_url=None,
        exception_handlers=HANDLERS,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state = state
    for router in (_operations, api.router, ui.router):
        app.include_router(router)
    return app
