"""`cachetools.LRUCache` behind a lock, since that library leaves threads to its caller."""

import threading
from collections.abc import Hashable
from operator import itemgetter
from typing import Generic, TypeVar

from cachetools import LRUCache

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Lru(Generic[K, V]):
    def __init__(self, capacity: int) -> None:
        self._items: LRUCache[K, tuple[V, float]] = LRUCache(capacity, getsizeof=itemgetter(1))
        self._lock = threading.Lock()

    def get(self, key: K) -> V | None:
        with self._lock:
            return self._items.get(key, (None, 0))[0]

    def put(self, key: K, value: V, weight: int = 1) -> V:
        """The newest item always stays, even when it alone is past the capacity."""
        with self._lock:
            self._items[key] = value, min(weight, self._items.maxsize)
        return value

    def discard(self, key: K) -> None:
        with self._lock:
            self._items.pop(key, None)

    def clear(self) -> None:
        with self._lock:
            self._items.clear()
