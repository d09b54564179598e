"""Telling a model call from other requests, and reading its body within limits."""

from cerne import wire
from cerne.dialects import ANTHROPIC, CHAT, RESPONSES
from cerne.dialects.base import Dialect
from cerne.errors import InputError
from cerne.wire import Json

MAX_VALUES = 4_000_000
_ENDINGS = {"/chat/completions": CHAT, "/responses": RESPONSES, "/v1/messages": ANTHROPIC}


def dialect_at(method: str, path: str) -> Dialect | None:
    """None for a request that calls no model."""
    path = path.removesuffix("/")
    return next((d for ending, d in _ENDINGS.items() if path.endswith(ending)), None) if method == "POST" else None


def read_body(raw: bytes) -> Json:
    # A parser holds the interpreter's lock until it is done, and its time goes with the number of values.
    if len(raw) > MAX_VALUES and sum(raw.count(mark) for mark in (b",", b"[", b"{")) > MAX_VALUES:
        raise InputError(f"The body has more than {MAX_VALUES:,} commas and brackets.")
    body = wire.parse(raw)
    if not isinstance(body, dict):
        raise InputError("The body must be a JSON object.")
    # Writing is the quickest way to refuse deep nesting. The engine does the same as it reads the history.
    wire.dump({key: value for key, value in body.items() if key not in ("messages", "input")})
    return body
