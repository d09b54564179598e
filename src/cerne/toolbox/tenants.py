"""Each tenant's `engine.tools`."""

import threading
from typing import Any
from weakref import WeakValueDictionary

from cerne.search.embeddings import Embeddings
from cerne.toolbox.index import ToolIndex


class TenantTools:
    """An empty index lasts only while it is in use. What a caller adds is in no store, so that index stays."""

    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        self._in_use: WeakValueDictionary[str, ToolIndex] = WeakValueDictionary()
        self._filled: set[ToolIndex] = set()
        self._lock = threading.Lock()

    def of(self, tenant: str) -> ToolIndex:
        with self._lock:
            if (index := self._in_use.get(tenant)) is None:
                index = self._in_use[tenant] = _KeptOnceFilled(self._embeddings, self._filled)
            return index


class _KeptOnceFilled(ToolIndex):
    def __init__(self, embeddings: Embeddings, filled: set[ToolIndex]) -> None:
        super().__init__(embeddings)
        self._filled = filled

    def add(self, definitions: Any) -> None:
        super().add(definitions)
        self._filled.add(self)
