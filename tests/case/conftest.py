"""A clinic's thread, stand-ins for the model that keeps its case, and an embedder on loopback."""

import json
import re
import threading
import time
import zlib
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import cerne
from cerne.search.analyser import terms
from cerne.store.tables import metadata

MONDAY = datetime(2026, 3, 2, 12, 0, tzinfo=UTC)
MARCH, APRIL, JUNE = (datetime(2026, month, 10, 15, tzinfo=UTC) for month in (3, 4, 6))
SYSTEM = {"role": "system", "content": "Você atende a Clínica Aurora."}
THREAD = [
    ("Oi, sou a Marta. Minha mãe, Lúcia, é alérgica a dipirona.", "Anotado, Marta. Como posso ajudar?"),
    ("Quero marcar uma limpeza pra ela. qui 14h dá?", "Marcado, protocolo AG-4471. Fica R$ 1.250,00 com o raio-x."),
    ("Me manda o orçamento? E nunca me ligue, só mensagem.", "Envio o orçamento até amanhã."),
]
# Model-written for the thread above. They become e1 to e6.
ENTRIES = [
    {"kind": "person", "about": "Lúcia", "text": "mãe da Marta", "turns": [1]},
    {"kind": "detail", "about": "Lúcia", "text": "alérgica a dipirona", "turns": [1]},
    {"kind": "matter", "about": "Lúcia", "text": "Limpeza quinta 05/03 às 14:00, AG-4471, R$ 1250", "turns": [3, 4]},
    {"kind": "promise", "text": "Enviar o orçamento", "due": "2026-03-03", "turns": [6]},
    {"kind": "rule", "text": "nunca me ligue, só mensagem", "turns": [5]},
    {"kind": "detail", "attribute": "name", "text": "nome: Marta", "turns": [1]},
]
# What the stand-in `reader` makes of a user's sentence.
READINGS = {
    r"(?:[Mm]oro em|mudei para|morar em) ([A-Z]\w+)": ("city", "cidade"),
    r"nome é ([\w ]+?)(?: e |\.|$)": ("name", "nome"),
    r"plano (\w+)": ("plan", "plano"),
    r"alergia a (\w+)": ("allergy", "alergia"),
    r"pedido é o (\d+)": ("order", "pedido"),
}


def update(*entries):
    return json.dumps({"entries": entries}, ensure_ascii=False)


def is_update(request):
    return "<cerne-new>" in request.last_text


def updates(provider):
    return [request for request in provider.requests if is_update(request)]


def new_turns(request):
    """The number, role and text of each turn that an update asks the model to read."""
    found = re.findall(r"^\[(\d+)\] (\w+)[^:\n]*: (.*)", request.last_text.partition("<cerne-new>")[2], re.MULTILINE)
    return [(int(number), role, text) for number, role, text in found]


def reader(request):
    """A model that knows a few plain sentences. To the conversation's own calls it only agrees."""
    if not is_update(request):
        return "Certo."
    entries = []
    for number, text in ((number, text) for number, role, text in new_turns(request) if role == "user"):
        for pattern, (attribute, label) in READINGS.items():
            detail = {"kind": "detail", "attribute": attribute, "turns": [number]}
            entries += [detail | {"text": f"{label}: {value}"} for value in re.findall(pattern, text)]
        entries += [{"kind": "rule", "text": rule, "turns": [number]} for rule in re.findall(r"Nunca [^.]+", text)]
    return update(*entries)


class Thread:
    """A client that sends its whole history."""

    def __init__(self, engine, user="marta", session="s", now=MONDAY, **options):
        self.engine, self.options = engine, {"user": user, "session": session, **options}
        self.messages, self.now = [SYSTEM], now

    def say(self, text, answer="Certo."):
        """Returns what the model would read."""
        self.messages.append(user(text))
        self.now += timedelta(minutes=1)
        self.turn = self.engine.prepare({"model": "gpt-5.6", "messages": self.messages}, now=self.now, **self.options)
        self.messages.append(assistant(answer))
        self.turn.record({"choices": [{"message": self.messages[-1]}]})
        return "\n".join(message["content"] for message in self.turn.request["messages"])

    def play(self, exchanges=THREAD):
        for said, answer in exchanges:
            self.say(said, answer)
        return self

    def chatter(self, count):
        for number in range(count):
            self.say(f"E o estacionamento, bloco {len(self.messages)}?", f"Fica na rua de trás, vaga {number}. " * 12)
        return self


def kept(engine, provider, **options):
    """The thread, with its case."""
    thread = Thread(engine, **options).play()
    provider.script(update(*ENTRIES))
    engine.flush()
    return thread


def on_return(engine, text="Oi", user="marta", days=30):
    """What the model would read when the user comes back in a new conversation."""
    return Thread(engine, user=user, session=f"after {days} days", now=MONDAY + timedelta(days)).say(text)


def user(text, **more):
    return {"role": "user", "content": text, **more}


def assistant(text):
    return {"role": "assistant", "content": text}


def tell(memory, *said, at=MARCH, who="maria", session="s"):
    memory.add([user(each) if isinstance(each, str) else each for each in said], user=who, session=session, at=at)
    assert memory.flush()


def values(memory, who="maria", **options):
    return [fact.value for fact in memory.facts(user=who, **options)]


def texts(engine, **whose):
    return [entry.text for entry in engine.cases.get(**whose or {"user": "marta"}).entries]


def eventually(check):
    deadline = time.monotonic() + 30
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def everything_in(store):
    """Every row of every table and, on SQLite, the files' bytes."""
    with store.read() as connection:
        rows = [tuple(row) for table in metadata.sorted_tables for row in connection.execute(table.select())]
    held = repr(rows).encode()
    if path := getattr(store.backend, "path", None):
        held += b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))
    return held.lower()


@pytest.fixture
def open_engine(provider, tmp_path):
    """Each is as another process would be. Unless told otherwise it has a `[model]`, and works only when flushed."""
    opened = []

    def open_(store=None, timeout=60, memory=(), **settings):
        model = {"name": "small", "url": provider.openai_url, "timeout": timeout}
        defaults = {"search": {"embedder": "none"}, "memory": {"worker": False, **dict(memory)}, "model": model}
        opened.append(cerne.Engine(store or tmp_path / "case.db", settings=defaults | settings))
        return opened[-1]

    provider.model = reader
    yield open_
    for engine in opened:
        engine.close()


@pytest.fixture
def engine(open_engine):
    """On SQLite alone, for what is decided in Python."""
    return open_engine()


@pytest.fixture
def memory(engine):
    return engine.memory


@pytest.fixture
def on_both(location, open_engine):
    """An engine on each database."""
    return open_engine(location)


class Embedder(ThreadingHTTPServer):
    """It hashes words."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.refused = "\0"
        self.embedded = []
        self.search = {"embedder": "openai", "url": f"http://127.0.0.1:{self.server_port}/v1", "model": "hashing"}

    def reply(self, body):
        if any(self.refused in text for text in body["input"]):
            return 400, {}
        self.embedded += body["input"]
        return 200, {"data": [{"embedding": _hashed(text, body["model"])} for text in body["input"]]}


def _hashed(text, model):
    vector = [0.001] * 64
    for term in terms(text):
        vector[zlib.crc32(f"{model}{term}".encode()) % 64] += 1
    return vector


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        status, reply = self.server.reply(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def embedder():
    with Embedder() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
