"""Small real HTTP servers: an embeddings endpoint, and whatever else a test needs."""

import json
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cerne.search.analyser import terms


@contextmanager
def serving(answer):
    """`answer(request, body)` returns a status and a JSON value. Yields the server's URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = self.rfile.read(int(self.headers.get("content-length", 0)))
            status, value = answer(self, json.loads(sent or "null"))
            body = json.dumps(value).encode()
            self.send_response(status)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self):
            self.do_POST()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Endpoint:
    """Embeds a text as a bag of its terms, and answers out of order, as the protocol allows."""

    def __init__(self):
        self.batches = []
        self.keys = []
        self.status = 200
        self.refused = "\0"
        self.size = 256

    def __call__(self, request, body):
        self.batches.append(body["input"])
        self.keys.append(request.headers.get("authorization"))
        if any(self.refused in text for text in body["input"]):
            return 400, {"error": {"message": "bad input"}}
        data = [{"index": at, "embedding": self.embed(text)} for at, text in enumerate(body["input"])]
        return self.status, {"data": data[::-1]}

    def embed(self, text):
        vector = [0.0] * self.size
        for term in terms(text) or ["-"]:
            vector[zlib.crc32(term.encode()) % self.size] += 1
        return vector

    @property
    def texts(self):
        return [text for batch in self.batches for text in batch]


@contextmanager
def running_endpoint():
    endpoint = Endpoint()
    with serving(endpoint) as url:
        endpoint.settings = {"embedder": "openai", "url": f"{url}/v1", "model": "bag"}
        yield endpoint
