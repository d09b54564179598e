"""Which tool definitions a call carries."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import takewhile

from cerne.dialects.base import Dialect
from cerne.dialects.request import Toolset, read_tool
from cerne.log.epoch import ToolSelection
from cerne.log.messages import Tool
from cerne.lru import Lru
from cerne.plan import own_tools as own
from cerne.plan.input import CallInput
from cerne.search.embeddings import Embeddings
from cerne.toolbox import ToolHit, ToolIndex
from cerne.wire import Json

WINDOW_SHARE, BUDGET_SHARE = 0.1, 1 / 3
MIN_DEFERRED_TOKENS = 1000  # below this, the search tool would cost about what it saves
LOADED_SHARE = 0.5
KEPT_PRELOADS = 3
HEADROOM = 300
QUERY_LENGTH = 2000
INDEXED_TOOLS = 10_000


class ToolIndexes:
    """An index for each list of tools that clients send."""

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


@dataclass(frozen=True)
class ToolChoice:
    frame: CallInput
    index: Callable[[], ToolIndex]
    """Called only if some tools have to be left out."""

    def loadout(self, asked_for: tuple[str, ...]) -> ToolSelection:
        """For a new epoch, with the tools that the intent `asked_for`. Those with a call in view are added later."""
        frame, mine = self.frame, self._own()
        if self._defers:
            relevant = [*self._best, *(hit.name for hit in self._hits if hit.relevant)]
            likely = list(dict.fromkeys(relevant))[: frame.settings.tools.preload]
            if not frame.is_cold:  # or a user who goes back and forth between two subjects loses the cache each time
                likely = [*likely, *(frame.previous.tools.loaded or ())][: KEPT_PRELOADS * frame.settings.tools.preload]
            native = frame.profile.native_deferral and frame.request.dialect.defers_natively
            return ToolSelection(self._filled([*asked_for, *likely]), (*mine, own.SEARCH), native, self.index().kinds())
        if self._must_drop:
            names = [
                *self._best,
                *(hit.name for hit in self._hits),
                *(tool.name for tool in frame.request.toolset.tools),
            ]
            return ToolSelection(self._filled([*asked_for, *names], at_least_one=True), mine)
        return ToolSelection(own=mine)

    def outgrows(self, current: ToolSelection, asked_for: tuple[str, ...], is_new_question: bool) -> bool:
        """Whether this call needs something that the epoch's tools lack."""
        if (own.SEARCH in current.own) != self._defers or bool(current.own) > self.frame.serves_tools:
            return True
        if not set(self._own()) <= set(current.own):
            return True
        if current.loaded is None:
            return False
        needed = self.frame.request.forced_tools
        if not current.native:  # a provider that defers loads what a search finds, and keeps its cache
            best = self._best if is_new_question else []
            answers = takewhile(lambda entry: entry.message.role != "assistant", reversed(self.frame.path))
            needed = needed.union(asked_for, *(e.form.tools for e in answers), best if self._preloads else ())
        return any(name in self.frame.request.toolset.by_name and not current.has(name) for name in needed)

    def _own(self) -> tuple[str, ...]:
        """A tool that could only answer "there is nothing" is not offered."""
        frame = self.frame
        if not frame.serves_tools:
            return ()
        wanted = {
            own.RECALL: frame.remembers or any(entry.form.cut for entry in frame.path[frame.previous.cut :]),
            own.REMEMBER: frame.remembers or frame.takes_notes,
            own.SKILL: bool(frame.fixed.skills),
        }
        return tuple(name for name, is_wanted in wanted.items() if is_wanted)

    @property
    def _preloads(self) -> bool:
        return self.frame.settings.tools.preload > 0 or not self._defers

    @cached_property
    def _may_leave_out(self) -> bool:
        request = self.frame.request
        is_allowed = self.frame.settings.tools.defer != "never" and not request.remote
        return is_allowed and bool(request.toolset.deferrable) and not request.toolset.client_defers

    @cached_property
    def _defers(self) -> bool:
        frame, size = self.frame, self.frame.request.toolset.tokens
        if not (frame.serves_tools and self._may_leave_out):
            return False
        limit = min(WINDOW_SHARE * frame.profile.window / frame.ratio, BUDGET_SHARE * frame.budget)
        return frame.settings.tools.defer == "always" or size > max(limit, min(MIN_DEFERRED_TOKENS, frame.room / 2))

    @cached_property
    def _must_drop(self) -> bool:
        headroom = min(HEADROOM, sum(entry.message.tokens for entry in self.frame.path[-20:]) - self._required)
        return self._may_leave_out and self.frame.request.toolset.tokens + self._required + headroom > self.frame.room

    @cached_property
    def _required(self) -> int:
        return sum(self.frame.path[position].message.tokens for position in self.frame.required)

    @cached_property
    def _best(self) -> list[str]:
        """The one tool that the message clearly needs, if any. This is asked for every message, so it is quick."""
        return [hit.name for hit in self.index().search(self._query, limit=1, quick=True)[:1] if hit.relevant]

    @cached_property
    def _hits(self) -> list[ToolHit]:
        limit = self.frame.settings.tools.preload if self._defers else len(self.frame.request.toolset.tools)
        return self.index().search(self._query, limit=limit)

    @property
    def _query(self) -> str:
        entry = self.frame.task or self.frame.question
        return entry.message.speech[:QUERY_LENGTH] if entry else ""

    def _filled(self, likely: Iterable[str], at_least_one: bool = False) -> tuple[str, ...]:
        """What must be loaded, then what this turn asked for, then the likeliest, while there is room."""
        frame, toolset = self.frame, self.frame.request.toolset
        must = {*frame.settings.tools.core, *frame.request.forced_tools}
        chosen = {tool.name for tool in toolset.tools if tool.name in must or not tool.deferrable}
        turn = frame.path[frame.question.position if frame.question else 0 :]
        found = [name for entry in reversed(turn) for name in entry.form.tools]
        room = LOADED_SHARE * (frame.room - self._required) - sum(toolset.by_name[name].tokens for name in chosen)
        for name in (*found, *likely):
            tool = toolset.by_name.get(name)
            is_essential = name in found[:1] or (at_least_one and not chosen)
            if tool and name not in chosen and (tool.tokens <= room or is_essential):
                chosen.add(name)
                room -= tool.tokens
        return tuple(sorted(chosen))


def definitions(frame: CallInput, loadout: ToolSelection) -> list[Json] | None:
    """The request's `tools` under this loadout, or None if they stay as they came."""
    if loadout == ToolSelection():
        return None
    dialect, tools = frame.request.dialect, frame.request.toolset.tools
    loaded = [tool.definition for tool in tools if loadout.has(tool.name)]
    waiting = (
        dialect.deferred([tool.definition for tool in tools if not loadout.has(tool.name)]) if loadout.native else []
    )
    return [*loaded, *(tool.definition for tool in own_tools(dialect, loadout, frame.fixed.skills)), *waiting]


def loadout_tokens(frame: CallInput, loadout: ToolSelection) -> int:
    toolset = frame.request.toolset
    theirs = toolset.tokens if loadout.loaded is None else sum(t.tokens for t in toolset.tools if loadout.has(t.name))
    return theirs + sum(tool.tokens for tool in own_tools(frame.request.dialect, loadout, frame.fixed.skills))


@lru_cache(maxsize=256)
def own_tools(dialect: Dialect, loadout: ToolSelection, skills: str) -> tuple[Tool, ...]:
    def tool(name: str) -> Tool:
        description, parameters = own.describe(name, kinds=loadout.kinds, skills=skills)
        if name == own.SEARCH and loadout.native:
            return replace(read_tool(dialect.native_search(description, parameters)), name=name)
        return read_tool(dialect.define(name, description, parameters))

    return tuple(map(tool, loadout.own))
