import json
import threading
import zlib
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from cerne.config import Settings
from cerne.memory import Memory, MemoryService
from cerne.search.analyser import terms
from cerne.search.embeddings import Embeddings
from cerne.store import Store
from cerne.store.tables import metadata

MARCH, APRIL, JUNE = (datetime(2026, month, 10, 15, tzinfo=UTC) for month in (3, 4, 6))


def user(text, **more):
    return {"role": "user", "content": text, **more}


def assistant(text):
    return {"role": "assistant", "content": text}


def tell(memory, *said, at=MARCH, who="maria", session="s"):
    memory.add([user(each) if isinstance(each, str) else each for each in said], user=who, session=session, at=at)
    assert memory.flush(timeout=20)


def values(memory, who="maria", **options):
    return [fact.value for fact in memory.facts(user=who, **options)]


def everything_in(store):
    """Every row of every table and, on SQLite, the files' bytes."""
    with store.read() as connection:
        held = repr(
            [tuple(row) for table in metadata.sorted_tables for row in connection.execute(table.select())]
        ).encode()
    if path := getattr(store.backend, "path", None):
        held += b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))
    return held.lower()


@pytest.fixture
def open_memory():
    """Opens a tenant's memory as a separate process would, with a cache and an embedder of its own."""
    opened = []

    def open_(store, tenant="default", *, log=None, search=None, **memory):
        values = {"search": search or {"embedder": "none"}, "memory": {"worker": False, **memory}}
        settings = Settings.model_validate(values)
        opened.append(MemoryService(store, Embeddings(settings.search), settings, log=log))
        return Memory(opened[-1], tenant)

    yield open_
    for service in opened:
        service.close()
        service.embeddings.close()


@pytest.fixture
def sqlite(tmp_path):
    store = Store(tmp_path / "only.db")
    yield store
    store.close()


@pytest.fixture
def memory(store, open_memory):
    """On both databases."""
    return open_memory(store)


@pytest.fixture
def light(sqlite, open_memory):
    """On SQLite alone, for what is decided in Python."""
    return open_memory(sqlite)


class Upstream(ThreadingHTTPServer):
    """An embedder that hashes words."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.refused = "\0"
        self.embedded = []
        url = f"http://127.0.0.1:{self.server_port}/v1"
        self.search = {"embedder": "openai", "url": url, "model": "hashing"}

    def reply(self, path, body):
        if any(self.refused in text for text in body["input"]):
            return 400, {}
        self.embedded += body["input"]
        return 200, {"data": [{"embedding": _hashed(text, body["model"])} for text in body["input"]]}

    def handle_error(self, request, client_address):
        """A test may kill its client in the middle of a request."""


def _hashed(text, model):
    vector = [0.001] * 64
    for term in terms(text):
        vector[zlib.crc32(f"{model}{term}".encode()) % 64] += 1
    return vector


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        status, reply = self.server.reply(self.path, json.loads(self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def upstream():
    with Upstream() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
