"""What a test tells the provider, and what it reads back."""

import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass
class ToolCall:
    name: str
    arguments: dict | str = field(default_factory=dict)
    id: str | None = None
    namespace: str | None = None
    custom: bool = False
    """On Responses, a call whose input is free text."""

    @property
    def json(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments, ensure_ascii=False)


@dataclass
class Reply:
    text: str = ""
    calls: Sequence[ToolCall] = ()
    thinking: str | None = None
    """None leaves it to the model's default, and "" turns it off."""
    truncated: bool = False
    """The reply hit its token limit."""
    status: int = 200
    """Any other status is sent as an error, with `text` as its message."""
    headers: dict = field(default_factory=dict)
    delay: float = 0
    """Seconds before each event of a stream, or before a whole reply."""
    hang: bool = False
    """Say nothing until the client hangs up."""
    pause_after: int | None = None
    """Stop after this many events, until `resume` is set or the client hangs up."""
    resume: threading.Event = field(default_factory=threading.Event)
    die_after: int | None = None
    """Drop the connection after this many events, or at once if the reply is not a stream."""
    error_after: int | None = None
    """End the stream with an error event after this many events."""


@dataclass(frozen=True)
class Bill:
    input: int = 0
    """Every input token, cached or not."""
    cache_read: int = 0
    cache_write: int = 0
    seconds: int = field(default=0, compare=False)
    """How long what was written lives."""


@dataclass
class Received:
    dialect: str | None
    """None for the routes that call no model."""
    body: dict | None
    raw: bytes = b""
    method: str = "POST"
    path: str = ""
    headers: dict = field(default_factory=dict)
    """With names in lower case."""
    texts: list = field(default_factory=list)
    """What the model can read, in order, without the tool definitions."""
    last_text: str = ""
    """The text of the last message or tool result."""
    tools: list = field(default_factory=list)
    """The names that the model can call now. A deferred tool is here only once it is loaded."""
    bill: Bill = Bill()
    status: int | None = None
    response: dict | None = None
    hung_up: threading.Event = field(default_factory=threading.Event)
    """Set when the client leaves before the reply is complete."""

    @property
    def text(self):
        return "\n".join(self.texts)


_TYPES = {401: "authentication_error", 404: "not_found_error", 413: "request_too_large", 429: "rate_limit_error"}


class Refusal(Exception):
    def __init__(self, message, status=400, headers=None):
        super().__init__(message)
        self.status = status
        self.headers = {**({"retry-after": "7"} if status == 429 else {}), **(headers or {})}

    def body(self, dialect):
        kind = "overloaded_error" if self.status == 529 else "api_error"
        kind = _TYPES.get(self.status, "invalid_request_error" if self.status < 500 else kind)
        if dialect == "anthropic":
            return {"type": "error", "error": {"type": kind, "message": str(self)}, "request_id": "req_fake"}
        if dialect == "gemini":
            name = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}.get(
                self.status, "UNAVAILABLE"
            )
            return {"error": {"code": self.status, "message": str(self), "status": name}}
        return {"error": {"message": str(self), "type": kind, "param": None, "code": None}}


def require(condition, message):
    if not condition:
        raise Refusal(message)


def objects(value, name):
    require(isinstance(value, list) and all(isinstance(x, dict) for x in value), f"{name}: expected a list of objects")
    return value
