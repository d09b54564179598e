"""The loop that drains the queue, in a thread or as a process of its own."""

import atexit
import logging
import threading
import time
from collections.abc import Callable

from cerne.errors import CerneError

DEBOUNCE_SECONDS = 0.25
"""The wait after a write, which gathers a batch and keeps out of the way of the turn that made it."""
POLL_SECONDS = 2.0
UPKEEP_SECONDS = 3600.0
STOP_SECONDS = 5.0

log = logging.getLogger(__name__)


class Worker:
    def __init__(
        self, step: Callable[[], bool], upkeep: Callable[[], object] = object, name: str = "cerne-memory"
    ) -> None:
        self._name = name
        self._step = step
        self._upkeep = upkeep
        self._woken = threading.Event()
        self._stopping = threading.Event()
        self._starting = threading.Lock()
        self._thread: threading.Thread | None = None

    @property
    def started(self) -> bool:
        return self._thread is not None

    @property
    def is_running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def wake(self) -> None:
        """Starts the thread if there is none, as after a fork."""
        with self._starting:
            if not self._stopping.is_set() and not self.is_running:
                self._thread = threading.Thread(target=self.run, name=self._name, daemon=True)
                self._thread.start()
                atexit.register(self.stop)  # an interpreter that exits under a running embedder can crash
        self._woken.set()

    def run(self) -> None:
        upkeep_at = time.monotonic()
        while not self._stopping.wait(DEBOUNCE_SECONDS):
            self._woken.clear()
            try:
                while not self._stopping.is_set() and self._step():
                    pass
                if time.monotonic() >= upkeep_at and not self._stopping.is_set():
                    upkeep_at = time.monotonic() + UPKEEP_SECONDS
                    self._upkeep()
            except CerneError as error:
                if not self._stopping.is_set():
                    log.warning("A background worker will try again: %s", error)
            if not self._stopping.is_set():
                self._woken.wait(POLL_SECONDS)

    def stop(self, *, wait: bool = True) -> None:
        """A batch that takes longer to end is left to its lease."""
        self._stopping.set()
        self._woken.set()
        atexit.unregister(self.stop)
        if self._thread and wait:
            self._thread.join(STOP_SECONDS)
