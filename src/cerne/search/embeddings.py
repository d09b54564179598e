"""The one embedder that knowledge, memory and tools share. When it fails, search is lexical and `notice` says why."""

import logging
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from cerne.config.sections import SearchSettings
from cerne.errors import UpstreamError
from cerne.lang.reasons import reason
from cerne.lru import Lru
from cerne.text.wire import well_formed

if TYPE_CHECKING:
    from cerne.search.index import Vector

MAX_CHARACTERS = 2000
RETRY_SECONDS = 30.0
CACHED_QUERIES = 512

log = logging.getLogger(__name__)


class Embedder(Protocol):
    def embed(self, texts: Sequence[str], *, urgent: bool) -> "list[Vector | None]":
        """None for a text that it refuses. An UpstreamError when it is out of order."""

    def close(self) -> None: ...


class Embeddings:
    """Nothing is imported, loaded or fetched until a vector is asked for."""

    def __init__(self, settings: SearchSettings) -> None:
        self._settings = settings
        self._embedder: Embedder | None = None
        self._queries: Lru[str, Vector] = Lru(CACHED_QUERIES)
        self._opening = threading.Lock()
        self._fetching = False
        self._held = self._waits_for_need = False
        self._problem: str | None = None
        self._retry_at = 0.0

    @property
    def identity(self) -> str | None:
        """Vectors compare only with others of the same identity. None when embeddings are off."""
        settings = self._settings
        if settings.embedder == "none":
            return None
        return f"{settings.embedder}:{settings.model}" + (f":{settings.dimensions}" if settings.dimensions else "")

    @property
    def notice(self) -> str | None:
        """Why search is lexical just now. None when the embedder works, or is off by choice."""
        return self._problem and reason("search_by_words", why=self._problem)

    def query(self, text: str) -> "Vector | None":
        """Remembered, so that one turn embeds its message once. It never downloads, nor waits for a download."""
        if self.identity is None:
            return None
        text = text[:MAX_CHARACTERS]
        if (vector := self._queries.get(text)) is not None:
            return vector
        from cerne.search.analyser import spelled_out

        (vector,) = self._embed([spelled_out(text)], urgent=True, download=False)
        return None if vector is None else self._queries.put(text, vector)

    def known(self, text: str) -> bytes | None:
        """As it is stored, the vector of a text that was just a query."""
        if (vector := self._queries.get(text[:MAX_CHARACTERS])) is None:
            return None
        from cerne.search.index import pack

        return pack(vector)

    def documents(self, texts: Sequence[str]) -> "list[Vector | None]":
        """None for each text that failed. The first call downloads the model, unless downloads are held."""
        if self._waits_for_need and texts:
            self._waits_for_need = False
            self.warm_soon()
        return self._embed(texts, urgent=False, download=not self._held)

    def hold_downloads(self, *, until_needed: bool = False) -> None:
        """From now on only `warm` downloads, so that no request waits for it. It may wait for the first documents."""
        self._held, self._waits_for_need = True, until_needed

    def warm_soon(self) -> None:
        if not self._waits_for_need:
            threading.Thread(target=self.warm, name="cerne-embedder", daemon=True).start()

    def warm(self) -> bool:
        """Download and load the model, if need be. Returns whether the embedder is ready."""
        return self._open(download=True) is not None

    def close(self) -> None:
        embedder, self._embedder = self._embedder, None
        if embedder:
            embedder.close()

    def _embed(self, texts: Sequence[str], *, urgent: bool, download: bool) -> "list[Vector | None]":
        vectors: list[Vector | None] = [None] * len(texts)
        wanted = {at: well_formed(text[:MAX_CHARACTERS]) for at, text in enumerate(texts) if text.strip()}
        embedder = self._open(download) if wanted else None
        if embedder is None:
            return vectors
        try:
            for at, vector in zip(wanted, embedder.embed(list(wanted.values()), urgent=urgent), strict=True):
                vectors[at] = vector
            refused = urgent and vectors[0] is None
            self._problem = reason("embedder_refused_message") if refused else None
        except UpstreamError as error:
            self._fail(error)
        return vectors

    def _open(self, download: bool) -> Embedder | None:
        if self.identity is None or time.monotonic() < self._retry_at:
            return None
        if self._embedder or (self._fetching and not download):
            return self._embedder
        with self._opening:
            try:
                if self._embedder is None and time.monotonic() >= self._retry_at:
                    self._embedder = self._create(download)
            except UpstreamError as error:
                self._fail(error)
        return self._embedder

    def _create(self, download: bool) -> Embedder | None:
        if self._settings.embedder == "openai":
            from cerne.search.endpoint import EndpointEmbedder

            return EndpointEmbedder(self._settings)
        from cerne.search.local import open_local

        embedder = open_local(self._settings, download=False)
        if embedder is None:
            self._problem = self._problem or reason("embedder_not_downloaded")
            if not download:
                return None
            self._fetching = True
            try:
                embedder = open_local(self._settings, download=True)
            finally:
                self._fetching = False
        self._problem = None
        return embedder

    def _fail(self, error: UpstreamError) -> None:
        """Leave a failing embedder alone for a while, so that every turn does not wait for its timeout."""
        if error.text != self._problem:
            log.warning("Search is by words alone: %s.", error)
        self._problem, self._retry_at = error.text, time.monotonic() + RETRY_SECONDS
