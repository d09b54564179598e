"""Serving an application on a socket, until a signal says to stop."""

import math
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pydantic import SecretStr

from cerne.config import Settings
from cerne.errors import ConfigError

if TYPE_CHECKING:
    import uvicorn
    from starlette.types import ASGIApp

    from cerne.engine import Engine

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8686
MIN_KEY_LENGTH = 16
BACKLOG = 2048
KEEP_ALIVE_SECONDS = 75
"""Longer than clients and load balancers keep an idle connection, so that they are the ones to close it."""


def serve_app(
    app: "ASGIApp",
    engine: "Engine",
    *,
    host: str,
    port: int,
    drain_seconds: float,
    on_ready: Callable[[str], object] | None = None,
) -> None:
    """Serve until SIGTERM or Ctrl-C, then let open requests finish. `on_ready` is given the server's URL."""
    _check_exposure(engine, host)
    server = _server(app, drain_seconds)
    with _listener(host, port) as listener, _on_signals(lambda: setattr(server, "should_exit", True)):
        if on_ready:
            on_ready(_url(host, listener))
        server.run([listener])


@contextmanager
def in_background(app: "ASGIApp") -> Iterator[str]:
    """Serve on a free port of loopback, in a thread, for as long as the block runs. Gives the server's URL."""
    server = _server(app, drain_seconds=1)
    with _listener(DEFAULT_HOST, 0) as listener:
        url, thread = _url(DEFAULT_HOST, listener), threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def _url(host: str, listener: socket.socket) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def _server(app: "ASGIApp", drain_seconds: float) -> "uvicorn.Server":
    import uvicorn

    config = uvicorn.Config(
        app,
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,  # a query string can hold a key or a user's id
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=math.ceil(drain_seconds),
    )
    return uvicorn.Server(config)


def with_environment_keys(settings: Settings) -> Settings:
    """The settings, with the keys in CERNE_KEYS added to their own."""
    keys = {name: [*held] if isinstance(held, list) else [held] for name, held in settings.server.keys.items()}
    for entry in filter(str.strip, os.environ.get("CERNE_KEYS", "").split(",")):
        tenant, _, key = entry.partition("=")
        if not key.strip("= "):
            raise ConfigError("CERNE_KEYS must be written like acme=KEY,globex=KEY.")
        keys.setdefault(tenant.strip(), []).append(SecretStr(key))
    return settings.model_copy(update={"server": settings.server.model_copy(update={"keys": keys})})


def _check_exposure(engine: "Engine", host: str) -> None:
    from cerne.doors.http.guard import is_loopback
    from cerne.doors.http.keys import read_keys
    from cerne.store.keys import stored

    if is_loopback(host):
        return
    keys = read_keys(engine.settings.server.keys)
    if not (keys or stored(engine.store)):
        raise ConfigError(
            f"Without keys, the server listens on loopback only, not on {host!r}. "
            "Make one with `cerne keys add`, or set CERNE_KEYS=TENANT=KEY, or [server.keys] in cerne.toml."
        )
    if weak := [tenant for key, tenant in keys.items() if len(key) < MIN_KEY_LENGTH]:
        raise ConfigError(f"To listen on {host!r}, the key of '{weak[0]}' needs at least {MIN_KEY_LENGTH} characters.")


def _listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except (OSError, OverflowError) as error:
        raise ConfigError(f"Cannot listen on {host}, port {port}: {error}") from None
    # Connections inherit this. asyncio does not set it for a socket that it did not make.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def _on_signals(stop: Callable[[], None]) -> Iterator[None]:
    """uvicorn raises the signal again once it has drained, which would end the process before the store is closed."""
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, lambda *_: stop()) for number in signals}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
