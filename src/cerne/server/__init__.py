"""One server for the HTTP doors: the proxy, the API and the inspector."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from cerne.doors.http.running import DEFAULT_HOST, DEFAULT_PORT, serve_app

if TYPE_CHECKING:
    from cerne.engine import Engine


def run(
    engine: "Engine",
    *,
    upstream: str | None = None,
    host: str = DEFAULT_HOST,
    port: int = DEFAULT_PORT,
    shadow: bool = False,
    budget: int | None = None,
    on_ready: Callable[[str], object] | None = None,
) -> None:
    """Serve the proxy, the HTTP API and the inspector, as `serve_app` does."""
    from cerne.server.app import create_app

    app = create_app(engine, upstream=upstream, shadow=shadow, budget=budget)
    serve_app(app, engine, host=host, port=port, drain_seconds=engine.settings.server.drain_seconds, on_ready=on_ready)
