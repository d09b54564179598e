"""What an orchestrator and a scraper ask for."""

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from cerne.server.access import tenant_of


async def health(request: Request) -> Response:
    return JSONResponse({"status": "ok"})


async def prometheus_metrics(request: Request) -> Response:
    await tenant_of(request)  # any tenant's key will do
    return Response(generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_LATEST)
