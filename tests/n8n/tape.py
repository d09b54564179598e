"""n8n's requests in a small file: a value that recurs is written once, and each request lists its values by number."""

import json
from pathlib import Path

FOLDER = Path(__file__).parent / "recorded"
_PACKED = ("messages", "input", "contents", "tools")


def save(name, requests):
    """Each request has a path, headers and a body."""
    values = {}

    def number(value):
        return values.setdefault(_line(value), len(values))

    def packed(request):
        body = {key: list(map(number, held)) if key in _PACKED else held for key, held in request["body"].items()}
        return _line({**request, "headers": number(request["headers"]), "body": body})

    calls = ",\n".join(map(packed, requests))
    listed = ",\n".join(values)
    (FOLDER / f"{name}.json").write_text(f'{{"values":[\n{listed}\n],"requests":[\n{calls}\n]}}\n', encoding="utf-8")


def load(name):
    tape = json.loads((FOLDER / f"{name}.json").read_bytes())
    values = tape["values"]
    for request in tape["requests"]:
        request["headers"] = values[request["headers"]]
        request["body"] |= {key: [values[n] for n in held] for key, held in request["body"].items() if key in _PACKED}
    return tape["requests"]


def _line(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
