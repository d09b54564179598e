"""Giving vectors to chunks that were stored while the embedder was away, or by another embedder."""

import logging
import threading
import time
from collections.abc import Mapping

from cerne.errors import StoreError
from cerne.knowledge.documents import DocumentStore
from cerne.knowledge.records import Progress
from cerne.knowledge.writer import EMBED_BATCH, Writer
from cerne.lang.reasons import reason

RETRY_SECONDS = 60
REINDEX = "Run `cerne knowledge reindex`."

log = logging.getLogger(__name__)


class Upkeep:
    def __init__(self, shelf: DocumentStore, writer: Writer, embedder: str | None) -> None:
        self._shelf = shelf
        self._writer = writer
        self._embedder = embedder
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()
        self._next_try = 0.0
        self._closed = False

    def notices(self, embedders: Mapping[str | None, int]) -> list[str]:
        """`embedders` counts the chunks by who embedded them."""
        if self._embedder is None:
            return []
        return [
            f"{count:,} chunks of knowledge were embedded by {name}, not {self._embedder}, "
            f"and are found by words alone. {REINDEX}"
            if name
            else reason("chunks_unembedded", n=count)
            for name, count in embedders.items()
            if count and name != self._embedder
        ]

    def embed(self, *, foreign: bool, everything: bool = False, progress: Progress | None = None) -> tuple[int, int]:
        """How many chunks got a vector, and how many needed one."""
        rows = self._shelf.unembedded(self._embedder, foreign=foreign, everything=everything) if self._embedder else ()
        done = 0
        for batch, count in enumerate(self._writer.embed(rows), start=1):
            done += count
            if progress:
                progress("Embedding", min(batch * EMBED_BATCH, len(rows)), len(rows))
            if self._closed or (self._thread is threading.current_thread() and not threading.main_thread().is_alive()):
                break
        return done, len(rows)

    def catch_up_soon(self) -> None:
        """In the background, so that no message waits for it."""
        with self._starting:
            if self._closed or time.monotonic() < self._next_try or (self._thread and self._thread.is_alive()):
                return
            self._next_try = time.monotonic() + RETRY_SECONDS
            self._thread = threading.Thread(target=self._catch_up, name="cerne-knowledge")
            self._thread.start()

    def close(self) -> None:
        self._closed = True
        if self._thread:
            self._thread.join()

    def _catch_up(self) -> None:
        try:
            self.embed(foreign=False)
        except StoreError as error:
            if not self._shelf.store.closed:
                log.warning("Knowledge is still without some vectors: %s", error)
