"""The one worker, which drains the queue in threads of this process or as a process of its own."""

import atexit
import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from cerne.background import jobs
from cerne.background.jobs import Job, Kind, Queue
from cerne.background.models import PausedError
from cerne.config import Settings
from cerne.config.tenants import Tenants
from cerne.errors import CerneError, StoreError
from cerne.store import Store
from cerne.store.tables import jobs as table

Handler = Callable[[Job], bool]
"""Does one batch, outside any transaction, and returns whether more is left."""

DEBOUNCE_SECONDS = 0.25
"""The wait after a write, which gathers a batch and keeps out of the way of the turn that made it."""
POLL_SECONDS, DRAIN_POLL_SECONDS = 2.0, 0.02
STOP_SECONDS = 5.0
EMBEDDING: tuple[Kind, ...] = ("embed", "chunks")
ASKING: tuple[Kind, ...] = ("case", "phrasings")
TELLING: tuple[Kind, ...] = ("webhook",)
LANES = (EMBEDDING, ASKING, ASKING, ASKING, TELLING)
"""A thread for each. Vectors and webhooks never wait behind a slow model."""

logger = logging.getLogger("cerne")


def _has_model(settings: Settings) -> bool:
    return settings.model is not None and settings.case.enabled is not False


class Worker:
    def __init__(self, store: Store, tenants: Tenants) -> None:
        self.queue = Queue(store)
        self.handlers: dict[Kind, Handler] = {}
        self._store, self._settings, self._tenants = store, tenants.top, tenants
        self._threads: dict[int, threading.Thread] = {}
        self._woken = [threading.Event() for _ in LANES]
        self._stopping, self._starting = threading.Event(), threading.Lock()

    def put(self, kind: Kind, subject: str, tenant: str, *, wait: float = 0) -> None:
        """Queue a job, inside the caller's transaction if there is one."""
        only_here = kind in ASKING and not _has_model(self._tenants.of(tenant))
        self.queue.put(kind, subject, tenant, wait=wait, only_here=only_here)
        if self._settings.memory.worker or only_here:  # no worker apart could use what was lent to this process
            self.wake([kind])

    def start(self) -> None:
        """Resume what a crash left, unless workers run apart."""
        if self._settings.memory.worker:
            self.wake(self.handlers)

    def wake(self, kinds: Collection[Kind]) -> None:
        """Starts the threads that are not running, as after a fork."""
        with self._starting:
            for lane in (lane for lane, its_kinds in enumerate(LANES) if set(its_kinds) & set(kinds)):
                thread = self._threads.get(lane)
                if not (self._stopping.is_set() or (thread and thread.is_alive())):
                    self._threads[lane] = threading.Thread(
                        target=self._run, args=[lane], name="cerne-jobs", daemon=True
                    )
                    self._threads[lane].start()
                    atexit.register(self.stop)  # an interpreter that exits under a running embedder can crash
                self._woken[lane].set()

    def wait_for_stop(self, seconds: float) -> bool:
        return self._stopping.wait(seconds)

    def stop(self) -> None:
        """A model's answer is not waited for: its job is left to its lease."""
        self._stopping.set()
        for woken in self._woken:
            woken.set()
        atexit.unregister(self.stop)
        if embedding := self._threads.get(LANES.index(EMBEDDING)):
            embedding.join(STOP_SECONDS)

    def drain(self, kinds: Collection[Kind], *which: sa.ColumnElement[bool], timeout: float | None = None) -> bool:
        """Do and await the jobs that are due. False if time ran out. One that fails waits for its retry."""
        deadline = None if timeout is None else time.monotonic() + timeout
        if deadline is not None:  # other threads do the work, so that a slow model cannot hold this one
            self.wake(kinds)
        while self.queue.is_busy(kinds, self._is_possible, *which):
            if deadline is not None and time.monotonic() >= deadline:
                return False
            if deadline is not None or not self.step(kinds, *which):
                time.sleep(DRAIN_POLL_SECONDS)
        return True

    def step(self, kinds: Collection[Kind], *which: sa.ColumnElement[bool]) -> bool:
        """Run one batch. False when none is due."""
        if (job := self.queue.take(kinds, self._is_possible, *which)) is None:
            return False
        try:
            with self._renewing(job):
                has_more = self.handlers[job.kind](job)
        except PausedError as error:
            self.queue.postpone(job, error.until, error.text)
        except Exception as error:  # noqa: BLE001 - whatever it was, the job keeps it and is tried again
            if self._store.closed:
                raise StoreError("The store {name} is closed.", name=self._store.name) from None
            cause = error.text if isinstance(error, CerneError) else type(error).__name__  # others may quote the user
            logger.warning("A background job (%s) failed, attempt %d: %s", job.kind, job.attempts, cause)
            self.queue.fail(job, cause)
        else:
            self.queue.finish(job, has_more=has_more)
        return True

    @property
    def _is_possible(self) -> sa.ColumnElement[bool]:
        """A job that names no process was queued for a `[model]`, which this one may lack or be forbidden to use."""
        named = self._tenants.named
        with_one = [name for name, settings in named.items() if _has_model(settings)]
        has_model: sa.ColumnElement[bool] = table.c.tenant.in_(with_one)
        if _has_model(self._settings):
            has_model |= table.c.tenant.not_in(list(named))
        return has_model | table.c.kind.not_in(ASKING) | table.c.runner.is_not(None)

    @contextmanager
    def _renewing(self, job: Job) -> Iterator[None]:
        """Keeps the lease while this process lives, however long the model takes."""
        done = threading.Event()

        def renew() -> None:
            while not done.wait(jobs.LEASE_SECONDS / 3):
                with suppress(StoreError):
                    self.queue.renew([job.lease])

        threading.Thread(target=renew, name="cerne-lease", daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _run(self, lane: int) -> None:
        while not self._stopping.wait(DEBOUNCE_SECONDS):
            self._woken[lane].clear()
            try:
                while not self._stopping.is_set() and self.step(LANES[lane]):
                    pass
            except CerneError as error:
                if not self._stopping.is_set():
                    logger.warning("A background worker will try again: %s", error)
            if not self._stopping.is_set():
                self._woken[lane].wait(POLL_SECONDS)
