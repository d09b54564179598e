"""What the tenants of one engine share: the queue, its worker and the cache."""

import time
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

from cerne.clock import moment
from cerne.config import Settings
from cerne.errors import StoreError
from cerne.memory import retention
from cerne.memory.erasure import ErasableLog, MemoryEraser
from cerne.memory.extract import attributes_from
from cerne.memory.jobs import Queue, Stage
from cerne.memory.processing import Processor
from cerne.memory.reader import Reader
from cerne.memory.results import Counts
from cerne.memory.view import MemoryViews
from cerne.memory.worker import Worker
from cerne.search.embeddings import Embeddings
from cerne.store import Store

CLOSING_SECONDS = 2.0


class MemoryService:
    def __init__(
        self, store: Store, embeddings: Embeddings, settings: Settings, *, log: ErasableLog | None = None
    ) -> None:
        self.store = store
        self.embeddings = embeddings
        self.settings = settings.memory
        self.rules = settings.context.prune
        self.zone = ZoneInfo(settings.memory.timezone)
        self.attributes = attributes_from(settings)
        self.embeds = embeddings.identity is not None
        self.queue = Queue(store)
        self.processor = Processor(self.queue, embeddings, settings)
        self.views = MemoryViews(embeddings.identity)
        self.eraser = MemoryEraser(self.queue, log, embeds=self.embeds)
        self.reader: Reader | None = None
        self._worker = Worker(self.processor.step, self.expire)

    def start(self) -> None:
        """Start or wake the worker's thread, unless the settings turn it off. It resumes any jobs left by a crash."""
        if self.settings.worker:
            self._worker.wake()

    def work(self, *, once: bool = False) -> None:
        """Work in this thread until `close`, whatever the settings say. With `once`, until nothing is due."""
        if not once:
            if self.reader:
                self.reader.serve()
            self._worker.run()
            return
        while self.processor.step() or (self.reader and self.reader.step()):
            pass
        self.expire()

    def expire(self, now: datetime | None = None) -> Counts:
        """Apply the retention settings to every tenant. The worker does so every hour."""
        counts = retention.expire(self.store, self.settings, moment(now).timestamp())
        if self.reader and counts.episodes:
            self.reader.expire()
        return counts

    def close(self) -> None:
        """A short script's facts are extracted before it ends. Slower work stays in the queue for the next worker."""
        self._worker.stop()
        deadline = time.monotonic() + CLOSING_SECONDS
        with suppress(StoreError):  # the jobs are safe in the store, and closing must not hide an earlier error
            while self._worker.started and time.monotonic() < deadline and self.processor.step([Stage.EXTRACT]):
                pass
        self.views.clear()
