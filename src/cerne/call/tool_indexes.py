"""An index for each list of tools that clients send."""

from cerne.dialects.request import Toolset
from cerne.lru import Lru
from cerne.search.embeddings import Embeddings
from cerne.toolbox import ToolIndex

INDEXED_TOOLS = 10_000


class ToolIndexes:
    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        self._indexes: Lru[tuple[str, bool], ToolIndex] = Lru(INDEXED_TOOLS)

    def index(self, toolset: Toolset, *, semantic: bool) -> ToolIndex:
        if (index := self._indexes.get((toolset.id, semantic))) is None:
            index = ToolIndex(self._embeddings if semantic else None)
            index.add(
                [
                    {"name": t.name, "description": t.description, "input_schema": t.parameters}
                    for t in toolset.deferrable
                ]
            )
            self._indexes.put((toolset.id, semantic), index, len(toolset.tools))
        return index
