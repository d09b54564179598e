"""Search over tool definitions."""

import threading
from dataclasses import dataclass
from typing import Any

from cerne.search.embeddings import Embeddings
from cerne.toolbox.definitions import Definition, read_definitions


@dataclass(frozen=True)
class ToolHit:
    name: str
    score: float
    relevant: bool


class ToolIndex:
    def __init__(self, embeddings: Embeddings | None = None) -> None:
        self._embeddings = embeddings
        self._tools: dict[str, Definition] = {}
        self._index: Any = None
        self._lock = threading.Lock()

    def add(self, definitions: Any) -> None:
        with self._lock:
            self._tools.update({tool.name: tool for tool in read_definitions(definitions)})
            self._index = None

    def kinds(self) -> str:
        return ", ".join(list(dict.fromkeys(tool.title.split()[-1] for tool in self._tools.values()))[:15])

    def search(self, query: str, *, limit: int = 5) -> list[ToolHit]:
        from cerne.search.index import Index, best

        with self._lock:
            tools = list(self._tools.values())
            if not tools:
                return []
            if self._index is None:
                self._index = Index()
                texts = [f"{tool.title}. {tool.description}" for tool in tools]
                self._index.add(texts, self._embeddings and self._embeddings.documents(texts))
            match = self._index.match(query, self._embeddings and self._embeddings.query(query))
        scores, relevance = match.blend(0.6), match.relevance()
        return [ToolHit(tools[at].name, float(scores[at]), bool(relevance[at] > 0.3)) for at in best(scores, limit)]
