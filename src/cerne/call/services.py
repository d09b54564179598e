"""What the calls of one tenant draw on."""

import re
from dataclasses import dataclass

from cerne.call.left_out import WarmConversations
from cerne.case.keeper import Keeper
from cerne.case.memory import Memory
from cerne.case.retention import Retention
from cerne.config import Settings
from cerne.dialects.decoder import Decoder
from cerne.dialects.request import Request, Toolset
from cerne.knowledge import Knowledge
from cerne.log.calls import CallStore
from cerne.log.conversations import Log
from cerne.log.epoch import Fixed, Part
from cerne.log.erasure import LogEraser
from cerne.log.offers import ListedRules
from cerne.lru import Lru
from cerne.plan.digest.maker import Digester
from cerne.search.embeddings import Embeddings
from cerne.store import Store
from cerne.text import tokens
from cerne.text.blocks import block
from cerne.tools.index import ToolIndex
from cerne.tools.project import Project
from cerne.tools.skills import list_skills

INDEXED_TOOLS = 10_000
REMEMBERED_BYTES = 4_000_000
# Claude Code's first block changes from call to call, and the provider discards it before caching.
_ATTRIBUTION = re.compile(r"\Ax-anthropic-billing-header:.*")
_NO_RULES = ListedRules()


class FixedLayers:
    def __init__(self, store: Store, project: Project) -> None:
        self._store, self._project = store, project
        self._known: Lru[tuple[object, ...], Fixed] = Lru(REMEMBERED_BYTES)

    def of(self, request: Request, serve_tools: bool, rules: ListedRules = _NO_RULES) -> Fixed:
        system = _ATTRIBUTION.sub("", request.system)
        files = tuple((file.name, file.text) for file in self._project.instructions() if file.text not in system)
        skills = list_skills(self._project.skills()) if serve_tools else ""
        skills = "\n".join(filter(None, [skills, rules.tool]))
        identity = (request.dialect.name, request.model, system, request.toolset.id, skills, *map("\n".join, files))
        identity += (rules.system,) if rules.system else ()
        key = (*identity, request.system_tokens, len(request.toolset.tools))
        if known := self._known.get(key):
            return known
        blocks = [(name, block("instructions", text, file=name)) for name, text in files]
        blocks += [("rules", rules.system)] if rules.system else []
        fixed = Fixed(
            self._store.keyed_hash(*identity),
            Part("system prompt", request.system_tokens, system),
            tuple(Part(name, tokens.count(text) + 4, text) for name, text in blocks),
            tuple(Part(tool.name, tool.tokens) for tool in request.toolset.tools),
            skills,
        )
        return self._known.put(key, fixed, sum(map(len, identity)) + 100 * len(fixed.tools))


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
    tenant: str
    knowledge: Knowledge
    memory: Memory
