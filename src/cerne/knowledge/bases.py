"""What a process holds of its tenants' knowledge."""

import threading
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from cerne.background.jobs import Job
from cerne.background.models import Models
from cerne.background.worker import Worker
from cerne.config.sections import KnowledgeSettings
from cerne.knowledge.documents import DocumentStore
from cerne.knowledge.live import HttpSource, LiveSource
from cerne.lru import Lru
from cerne.search.embeddings import Embeddings

if TYPE_CHECKING:
    from cerne.knowledge.phraser import Phraser
    from cerne.knowledge.upkeep import Upkeep

LOADED_TENANTS = 256


class LoadedBase:
    def __init__(self, shelf: DocumentStore, embeddings: Embeddings, settings: KnowledgeSettings) -> None:
        from cerne.knowledge.finder import Finder

        self.finder = Finder(shelf, embeddings, settings)
        self.sources = {name: LiveSource(HttpSource(s), s.timeout, s.lifetime) for name, s in settings.live.items()}
        self.phraser: Phraser | None = None


class Bases:
    """The least recently used tenant is dropped, and loads again when it is next searched."""

    def __init__(self, embeddings: Embeddings, models: Models, worker: Worker) -> None:
        self.registered: dict[str, dict[str, LiveSource]] = {}
        """By tenant. The caller's own functions are in no store, so they are never dropped."""
        self._embeddings = embeddings
        self._models, self._worker = models, worker
        worker.handlers["phrasings"] = self._phrase
        self._loaded: Lru[str, LoadedBase] = Lru(LOADED_TENANTS)
        self._workers: WeakKeyDictionary[Upkeep, str] = WeakKeyDictionary()  # a dropped tenant's may still run
        self._lock = threading.RLock()

    def of(self, shelf: DocumentStore) -> LoadedBase:
        with self._lock:
            if (base := self._loaded.get(shelf.tenant)) is None:
                base = self._loaded.put(
                    shelf.tenant, LoadedBase(shelf, self._embeddings, self._models.settings.knowledge)
                )
                self._workers[base.finder.upkeep] = shelf.tenant
            return base

    def phraser_of(self, shelf: DocumentStore) -> "Phraser":
        from cerne.knowledge.phraser import Phraser

        with self._lock:
            if (base := self.of(shelf)).phraser is None:
                finder = base.finder
                base.phraser = Phraser(
                    shelf, self._embeddings, self._models, self._worker, lambda: finder.snapshot(shelf.state())
                )
            return base.phraser

    def _phrase(self, job: Job) -> bool:
        return self.phraser_of(DocumentStore(self._models.store, job.subject)).step(job)

    def has_phraser(self, tenant: str) -> bool:
        return bool((base := self._loaded.get(tenant)) and base.phraser)

    def close(self, tenant: str | None = None) -> None:
        """Stop one tenant's background work, or everyone's."""
        with self._lock:
            workers = [(worker, owner) for worker, owner in self._workers.items() if tenant in (None, owner)]
        for worker, owner in reversed(workers):
            worker.close()
            self._loaded.discard(owner)
