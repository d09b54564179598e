"""Reading the fixed layer from a request and from the project's files."""

import re

from cerne import tokens
from cerne.blocks import block
from cerne.dialects.request import Request
from cerne.log.fixed import Fixed, Part
from cerne.lru import Lru
from cerne.store import Store
from cerne.toolbox import Project
from cerne.toolbox.skills import list_skills

REMEMBERED_BYTES = 4_000_000
# Claude Code's first block changes from call to call, and the provider discards it before caching.
_ATTRIBUTION = re.compile(r"\Ax-anthropic-billing-header:.*")


class FixedLayers:
    def __init__(self, store: Store, project: Project) -> None:
        self._store, self._project = store, project
        self._known: Lru[tuple[object, ...], Fixed] = Lru(REMEMBERED_BYTES)

    def of(self, request: Request, serve_tools: bool) -> Fixed:
        system = _ATTRIBUTION.sub("", request.system)
        files = tuple((file.name, file.text) for file in self._project.instructions() if file.text not in system)
        skills = list_skills(self._project.skills()) if serve_tools else ""
        identity = (request.dialect.name, request.model, system, request.toolset.id, skills, *map("\n".join, files))
        key = (*identity, request.system_tokens, len(request.toolset.tools))
        if known := self._known.get(key):
            return known
        blocks = [(name, block("instructions", text, file=name)) for name, text in files]
        fixed = Fixed(
            self._store.keyed_hash(*identity),
            Part("system prompt", request.system_tokens, system),
            tuple(Part(name, tokens.count(text) + 4, text) for name, text in blocks),
            tuple(Part(tool.name, tool.tokens) for tool in request.toolset.tools),
            skills,
        )
        return self._known.put(key, fixed, sum(map(len, identity)) + 100 * len(fixed.tools))
