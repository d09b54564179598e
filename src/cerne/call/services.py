"""What the calls of one tenant draw on."""

from dataclasses import dataclass

from cerne.call.intake import FixedLayers
from cerne.call.left_out import WarmConversations
from cerne.case.keeper import Keeper
from cerne.case.memory import Memory
from cerne.case.retention import Retention
from cerne.config import Settings
from cerne.dialects.decoder import Decoder
from cerne.dialects.request import Toolset
from cerne.knowledge import Knowledge
from cerne.log.calls import CallStore
from cerne.log.conversations import Log
from cerne.log.erasure import LogEraser
from cerne.lru import Lru
from cerne.plan.digest.maker import Digester
from cerne.search.embeddings import Embeddings
from cerne.tools.index import ToolIndex
from cerne.tools.project import Project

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


@dataclass(frozen=True, slots=True)
class Services:
    settings: Settings
    decoder: Decoder
    log: Log
    calls: CallStore
    eraser: LogEraser
    fixed: FixedLayers
    digester: Digester
    keeper: Keeper
    retention: Retention
    warm: WarmConversations
    tool_indexes: ToolIndexes
    project: Project
    # The rest is the tenant's own.
    tenant: str
    knowledge: Knowledge
    memory: Memory
