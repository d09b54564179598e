"""The provider on a loopback socket, with its faults."""

import base64
import json
import math
import re
import select
import socket
import struct
import sys
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from . import gemini_api, streams
from .script import Received, Refusal

DIALECTS = {"/v1/chat/completions": "chat", "/v1/responses": "responses", "/v1/messages": "anthropic"}
MODELS = ("gpt-4o", "gpt-5", "claude-opus-5-5")


class Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, provider, port):
        super().__init__(("127.0.0.1", port), Handler)
        self.provider = provider
        self.stopping = threading.Event()

    def stop(self):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        route = re.sub(r"^/openai(/v1|/deployments/[^/]+)?", "/v1", self.path.partition("?")[0])  # Azure's
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        dialect = DIALECTS.get(route) if self.command == "POST" else None
        request = Received(dialect, _parsed(raw), raw, self.command, self.path, headers)
        if (found := gemini_api.ROUTE.fullmatch(route)) and isinstance(request.body, dict):
            request.dialect = dialect = "gemini"
            request.body["model"] = found[1]
        self.server.provider.requests.append(request)
        try:
            if dialect:
                self._reply(request, self.server.provider.answer(request))
            else:
                self._send(200, _side_route(self.server.provider, route, request))
        except Refusal as refusal:
            shape = (
                "anthropic"
                if route.startswith("/v1/messages")
                else "gemini"
                if dialect == "gemini" or route.startswith("/v1beta")
                else "chat"
            )
            self._send(refusal.status, refusal.body(shape), refusal.headers)
        except ConnectionError:
            request.hung_up.set()
            self.close_connection = True

    do_GET = do_DELETE = do_HEAD = do_POST

    def log_message(self, *args):
        pass

    def _reply(self, request, reply):
        if reply.hang:
            self._wait(math.inf, reply.resume)
        is_chunked = ":streamGenerateContent" in request.path
        if request.body.get("stream") or (is_chunked and "alt=sse" in request.path):
            self._stream(request, reply)
        elif is_chunked:
            self._send(200, list(gemini_api.chunks(request.response, lambda text: [text] if text else [])))
        elif reply.die_after is not None:
            self.close_connection = True
        else:
            self._wait(reply.delay)
            self._send(200, request.response, reply.headers)

    def _stream(self, request, reply):
        events = streams.events(request.dialect, request.body, request.response)
        if reply.error_after is not None:
            error = streams.error_event(request.dialect, Refusal("Overloaded", 529), reply.error_after)
            events[reply.error_after :] = [error]
        self._head(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked", **reply.headers})
        for sent, event in enumerate(events):
            if sent == reply.die_after:
                self.close_connection = True
                return
            if sent == reply.pause_after:
                self._wait(math.inf, reply.resume)
            self._wait(reply.delay)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))
        self.wfile.write(b"0\r\n\r\n")

    def _send(self, status, value, headers=None):
        data = json.dumps(value).encode()
        self._head(status, {"content-type": "application/json", "content-length": len(data), **(headers or {})})
        if self.command != "HEAD":
            self.wfile.write(data)

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in {"x-request-id": "req_fake", **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _wait(self, seconds, until=None):
        """Sleep, but notice a client that hangs up."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0 and not (until and until.is_set()):
            readable = select.select([self.connection], [], [], min(left, 0.05))[0]
            if self.server.stopping.is_set() or (readable and not self.connection.recv(1, socket.MSG_PEEK)):
                raise ConnectionError


def _parsed(raw):
    try:
        return json.loads(raw)
    except ValueError:
        return None


def _side_route(provider, route, request):
    if route in ("/v1beta/models", "/v1/models") and "x-goog-api-key" in request.headers:
        return {"models": [{"name": "models/gemini-3.8-flash"}]}
    if route == "/v1/models":
        return {"object": "list", "data": [{"id": name, "object": "model", "type": "model"} for name in MODELS]}
    if route == "/v1/messages/count_tokens":
        prompt = provider.read("anthropic", {"max_tokens": 1, **(request.body or {})}, request.headers)
        return {"input_tokens": sum(prompt.sizes)}
    if route == "/v1/embeddings":
        return _embeddings(request.body)
    if stored := provider.apis["responses"].responses.get(route.removeprefix("/v1/responses/")):
        return stored
    raise Refusal(f"No route for {request.method} {route}", 404)


def _embeddings(body):
    """Hashed words, so that texts which share words are close."""
    size, data = body.get("dimensions") or 64, []
    for index, text in enumerate([body["input"]] if isinstance(body["input"], str) else body["input"]):
        vector = [0.0] * size
        for word in re.findall(r"\w+", text.lower()) or [""]:
            vector[zlib.crc32(word.encode()) % size] += 1
        length = math.hypot(*vector)
        vector = [value / length for value in vector]
        if body.get("encoding_format") == "base64":
            vector = base64.b64encode(struct.pack(f"<{size}f", *vector)).decode()
        data.append({"object": "embedding", "index": index, "embedding": vector})
    usage = {"prompt_tokens": len(data), "total_tokens": len(data)}
    return {"object": "list", "model": body.get("model"), "data": data, "usage": usage}
