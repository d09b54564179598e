"""Turns that were answered while the store was away. They wait in memory, since the job queue is in the store."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from cerne.errors import StoreError
from cerne.log.entries import ConversationOwner
from cerne.log.tombstones import LoadedMarks
from cerne.store.backends import DamageError

logger = logging.getLogger("cerne")

MAX_BYTES = 64_000_000
RETRY_SECONDS = 2


@dataclass(frozen=True, slots=True)
class _Waiting:
    write: Callable[[], object]
    size: int
    marks: int
    """How many erasure marks its user had. With more, it might bring back what was erased since."""


@dataclass(slots=True)
class _Line:
    turns: deque[_Waiting] = field(default_factory=deque)
    writing: threading.Lock = field(default_factory=threading.Lock)


class Backlog:
    def __init__(self, marks: LoadedMarks) -> None:
        self._marks = marks
        self._lines: dict[ConversationOwner, _Line] = {}
        self._size = 0
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None

    def add(self, owner: ConversationOwner, size: int, write: Callable[[], object]) -> None:
        with self._lock:
            if self._size + size > MAX_BYTES:
                logger.warning("A turn was not logged: %d bytes of others are waiting for the store.", self._size)
                return
            self._size += size
            self._lines.setdefault(owner, _Line()).turns.append(_Waiting(write, size, self._marks.count(owner)))
            if self._thread is None:
                self._thread = threading.Thread(target=self._retry, name="cerne-backlog", daemon=True)
                self._thread.start()

    def catch_up(self, owner: ConversationOwner) -> None:
        """Log this conversation's waiting turns, in order. A StoreError leaves the rest waiting."""
        if (line := self._lines.get(owner)) is None:
            return
        with line.writing:
            while line.turns:
                self._write(owner, line.turns[0])
                with self._lock:
                    self._size -= line.turns.popleft().size
                    if not line.turns:
                        del self._lines[owner]

    def close(self) -> None:
        self._closed.set()
        self._catch_up_all()
        if self._lines:
            logger.warning("The store is still away, so %d conversations lack their last turns.", len(self._lines))

    def _write(self, owner: ConversationOwner, turn: _Waiting) -> None:
        self._marks.refresh(owner)
        try:
            if self._marks.count(owner) == turn.marks:
                turn.write()
        except Exception as error:
            if isinstance(error, StoreError) and not isinstance(error, DamageError) and error.__cause__:
                raise  # the database itself failed, which may pass
            logger.warning("A turn that waited for the store could not be logged. %s", error)

    def _catch_up_all(self) -> None:
        with suppress(StoreError):
            for owner in list(self._lines):
                self.catch_up(owner)

    def _retry(self) -> None:
        while not self._closed.wait(RETRY_SECONDS):
            self._catch_up_all()
            with self._lock:
                if not self._lines:
                    self._thread = None
                    return
