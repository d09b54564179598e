"""What the loop asks of its driver. A step's result, or its exception, is sent back into the loop."""

import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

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
