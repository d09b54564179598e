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
    """Called with the result, if nobody is waiting for it any more."""
    _outcome: Future[Any] = field(default_factory=Future, init=False)

    def run(self) -> Any:
        if self._outcome.set_running_or_notify_cancel():
            self._outcome.set_result(result := self.job())
            return result
        return None

    def abandon(self) -> None:
        undo = self.undo
        if undo and not self._outcome.cancel():
            self._outcome.add_done_callback(lambda done: threading.Thread(target=undo, args=[done.result()]).start())


Steps: TypeAlias = Generator[Send | Read | Work | Head | bytes, Any, T]
