"""What a process holds of its tenants' knowledge."""

import threading
from typing import TYPE_CHECKING

from cerne.background.models import Models
from cerne.background.worker import Worker
from cerne.knowledge.documents import DocumentStore
from cerne.knowledge.live import LiveSource
from cerne.lru import Lru
from cerne.search.embeddings import Embeddings

if TYPE_CHECKING:
    from cerne.knowledge.finder import Finder

LOADED_TENANTS = 256


class Bases:
    """The least recently used tenant is dropped, and loads again when it is next searched."""

    def __init__(self, embeddings: Embeddings, models: Models, worker: Worker) -> None:
        self.registered: dict[str, dict[str, LiveSource]] = {}
        """By tenant. The caller's own functions are in no store, so they are never dropped."""
        self._embeddings, self.models, self._worker = embeddings, models, worker
        self._loaded: Lru[str, Finder] = Lru(LOADED_TENANTS)
        self._lock = threading.Lock()
        worker.handlers["phrasings"] = lambda job: self.of(job.subject).phraser.step()
        worker.handlers["chunks"] = lambda job: self.of(job.subject).catch_up()

    def of(self, tenant: str) -> "Finder":
        from cerne.knowledge.finder import Finder

        with self._lock:
            if (finder := self._loaded.get(tenant)) is None:
                shelf = DocumentStore(self.models.store, tenant)
                finder = self._loaded.put(tenant, Finder(shelf, self._embeddings, self.models, self._worker))
            return finder
