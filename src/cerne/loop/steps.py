"""What the loop is given, and what it asks of its driver. A step's result or error is sent back in."""

import threading
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from cerne.background.loan import Loan
from cerne.dialects import DIALECTS
from cerne.dialects.base import Dialect
from cerne.errors import InputError
from cerne.log.messages import Usage
from cerne.log.report import Report
from cerne.text import wire
from cerne.text.wire import Json

T = TypeVar("T")
Headers = list[tuple[bytes, bytes]]


@dataclass(frozen=True, slots=True)
class Head:
    """A response's status and headers. The loop yields one, and then the body as bytes."""

    status: int
    headers: Headers
    """With names in lower case."""

    def get(self, name: bytes) -> bytes:
        return next((value for key, value in self.headers if key == name), b"")


@dataclass(frozen=True, slots=True)
class Send:
    """Send this body upstream. The result is a Head."""

    body: bytes
    round: int

    def headers(self, given: Headers) -> Headers:
        """The client's headers, for this body. A provider refuses a second body under one idempotency key."""
        suffix = b"-%d" % self.round if self.round else b""
        kept = ((name, value) for name, value in given if name.lower() != b"content-length")
        return [(name, value + suffix if name.lower() == b"idempotency-key" else value) for name, value in kept]


class Read:
    """The result is the next bytes of the upstream's body, and empty at its end."""


@dataclass(slots=True)
class Work:
    """Call something that blocks. Past its deadline, the loop gets a TimeoutError."""

    job: Callable[[], Any]
    deadline: float | None = None
    undo: Callable[[Any], object] | None = None
    """Called with the result, if the client left before it came."""
    outcome: Future[Any] = field(default_factory=Future, init=False)

    def run(self) -> Any:
        if not self.outcome.set_running_or_notify_cancel():
            return None
        try:
            result = self.job()
        except Exception as error:
            self.outcome.set_exception(error)
            raise
        self.outcome.set_result(result)
        return result

    def abandon(self) -> None:
        def undo(done: Future[Any]) -> None:
            if not done.exception():
                threading.Thread(target=self.undo, args=[done.result()]).start()

        if self.undo and not self.outcome.cancel():
            self.outcome.add_done_callback(undo)


Steps: TypeAlias = Generator[Send | Read | Work | Head | bytes, Any, T]


@dataclass(frozen=True, slots=True)
class Caller:
    user: str | None = None
    session: str | None = None
    budget: int | None = None
    scope: Mapping[str, Any] | None = None
    coding_client: bool = False
    words: str | None = field(default=None, kw_only=True)
    speaker: str | None = field(default=None, kw_only=True)
    loan: Loan | None = None
    case: bool | str | None = None
    side: bool | None = None
    delegated: bool = False


@dataclass(frozen=True, slots=True)
class Policy:
    """The defaults are the library's: it waits, and it raises."""

    strict: bool = True
    """Whether a request that cannot fit its budget is an error."""
    forward: bool = False
    """When the engine fails or is late, go on without it."""
    deadline: float | None = None
    """Seconds allowed for each piece of the engine's work."""
    shadow: bool = False
    local: bool = True
    """Whether the caller is on this machine, and so may write to the project's files."""
    shows_history: bool = False
    """Whether the usage that a coding client is told counts its whole history."""


@dataclass
class Stats:
    """What a wrapped client has done so far."""

    report: Report | None = None
    """The report of the last request that went to the model."""
    usage: Usage = field(default_factory=Usage)
    """As the provider reported it, over every call and hidden round."""
    hidden_rounds: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False, repr=False, compare=False)

    def add(self, usage: Usage, *, hidden: bool) -> None:
        with self._lock:
            self.usage += usage
            self.hidden_rounds += hidden


MAX_VALUES = 4_000_000


def dialect_at(method: str, path: str) -> Dialect | None:
    """None for a request that calls no model."""
    found = (each for each in DIALECTS.values() if each.routed(path) is not None)
    return next(found, None) if method == "POST" else None


def read_body(raw: bytes) -> Json:
    # A parser holds the interpreter's lock until it is done, and its time goes with the number of values.
    if len(raw) > MAX_VALUES and sum(raw.count(mark) for mark in (b",", b"[", b"{")) > MAX_VALUES:
        raise InputError(f"The body has more than {MAX_VALUES:,} commas and brackets.")
    body = wire.parse(raw)
    if not isinstance(body, dict):
        raise InputError("The body must be a JSON object.")
    # Writing is the quickest way to refuse deep nesting. The engine does the same as it reads the history.
    wire.dump({key: value for key, value in body.items() if key not in ("messages", "input", "contents")})
    return body
