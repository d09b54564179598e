import asyncio
import socket
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import httpx2
import pytest
import uvicorn

from cerne.server.app import create_app
from tests.loop import conftest as loop
from tests.loop.speakers import Speaker, body_for, client_for, new_engine, post_for

dialect, stream = loop.dialect, loop.stream


@dataclass
class Served:
    url: str
    engine: object
    http: httpx2.Client

    def speaker(self, dialect, headers=None, **options):
        client = client_for(dialect, self.url, default_headers=headers, http_client=self.http)
        return Speaker(dialect, client, **options)

    def post(self, dialect="chat", text="Hello.", headers=None, stream=False, **fields):
        return self.http.post(
            **post_for(dialect, body_for(dialect, text, tools=False) | fields, stream), headers=headers
        )

    def conversations(self):
        return self.engine.log.conversations(limit=1000)


class Server(uvicorn.Server):
    async def main_loop(self):
        while not self.should_exit:
            await asyncio.sleep(0.01)  # uvicorn looks only ten times a second


@contextmanager
def listening(app):
    server = Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def serve(provider, tmp_path):
    """Starts the proxy on a socket, in front of the fake provider. Other keywords are the `[server]` settings."""
    with ExitStack() as stack:

        def serve(*, upstream=provider.openai_url, shadow=False, budget=None, profiles=None, **settings):
            engine = stack.enter_context(new_engine(tmp_path, server=settings, profiles=profiles or {}))
            url = stack.enter_context(listening(create_app(engine, upstream=upstream, shadow=shadow, budget=budget)))
            return Served(url, engine, stack.enter_context(httpx2.Client(base_url=url, timeout=30, trust_env=False)))

        yield serve


@pytest.fixture
def proxy(serve):
    return serve()
