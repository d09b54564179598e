"""What is fuzzed. An input's first byte chooses a variant. Any exception but a CerneError is a finding."""

import itertools
import json
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from cerne import CerneError, Engine
from cerne.diagnose import readers
from cerne.dialects import DIALECTS
from cerne.dialects.splicing import Parser
from cerne.loop.exchange import UpstreamExchange
from cerne.loop.steps import Caller, Head, Policy, Read, Send, Work, read_body
from cerne.text import frontmatter as front_matter
from cerne.text import tokens, wire
from cerne.text.values import quieten, shorten
from cerne.tools.use.prune import prune
from fuzz.seeds import NAMES, opening, plain_reply

BUDGETS = (None, 1200, 400)
_sessions = map(str, itertools.count())


def attempt(name: str, data: bytes) -> None:
    with suppress(CerneError):
        TARGETS[name](data[0] if data else 0, data[1:])


def streams(choice: int, data: bytes) -> None:
    """The upstream's bytes, streamed or whole, through the loop. How they are cut into chunks must not matter."""
    dialect, size = NAMES[choice % 3], 1 + choice
    chunks = [data[start : start + size] for start in range(0, len(data), size)]
    assert _payloads(chunks) == _payloads([data] if data else [])
    body = wire.dump({**opening(dialect), "stream": not data.startswith(b"{")})
    steps = UpstreamExchange(_engine(), DIALECTS[dialect], lambda _: Caller(session=next(_sessions)), Policy()).run(
        body
    )
    result, unread, last = None, iter(()), plain_reply(dialect, streamed=not data.startswith(b"{"))
    with suppress(StopIteration):
        while True:
            step = steps.send(result)
            if isinstance(step, Send):
                result, unread = Head(200, []), iter([last] if step.round else chunks)
            else:
                result = step.job() if isinstance(step, Work) else next(unread, b"") if isinstance(step, Read) else None


def transcripts(choice: int, data: bytes) -> None:
    path = Path(_folder().name, "transcript")
    path.write_bytes(data)
    for transcript in readers.read(path, agent="Loja" if choice & 1 else None, dates="dmy" if choice & 2 else None):
        assert transcript.messages


def frontmatter(choice: int, data: bytes) -> None:
    text = data.decode(errors="replace")
    fields, body = front_matter.split(text, "file.md")
    assert text.endswith(body)
    json.dumps(fields)


def pruning(choice: int, data: bytes) -> None:
    text, limit = data.decode(errors="replace"), 60 + 4 * choice
    for result in (text, prune(text, each_item=bool(choice & 1)), quieten(text)):
        assert tokens.count(shorten(result, limit, "handle 0123456789")) <= 1.25 * limit


def requests(choice: int, data: bytes) -> None:
    """Half of a history and then all of it, so that the second call is matched to the log."""
    dialect, budget = NAMES[choice % 3], BUDGETS[choice // 3 % 3]
    body, key, session = read_body(data), DIALECTS[dialect].history_key, next(_sessions)
    history, before = body.get(key), wire.dump(body)
    halves = [{**body, key: history[: len(history) // 2]}] if isinstance(history, list) and len(history) > 1 else []
    for request in (*halves, body):
        _engine().fallback(request, session=session, dialect=dialect)
        options = {"dialect": dialect, "budget": budget, "serve_tools": choice % 2 == 0, "strict": False}
        turn = _engine().prepare(request, user=session, session=session, **options)
        wire.dump([turn.request, turn.report.to_dict(texts=True)])
    assert wire.dump(body) == before, "the caller's request was changed"


def _payloads(chunks: list[bytes]) -> list[bytes]:
    parser = Parser()
    return [event.payload for chunk in (*chunks, b"") for event in parser.feed(chunk) if event.payload]


@cache
def _engine() -> Engine:
    tools = {"defer": "always", "core": ["get_order"], "preload": 0}
    settings = {"search": {"embedder": "none"}, "memory": {"worker": False}, "tools": tools}
    return Engine(Path(_folder().name, "cerne.db"), settings=settings)


@cache
def _folder() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="cerne-fuzz-")


TARGETS = {target.__name__: target for target in (streams, transcripts, frontmatter, pruning, requests)}
