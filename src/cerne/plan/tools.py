"""Which tool definitions a call carries, and Cerne's own, whose every word is paid for on every call."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile

from cerne.dialects.base import Dialect
from cerne.dialects.request import read_tool
from cerne.log.epoch import ToolSelection
from cerne.log.messages import Tool
from cerne.plan.input import CallInput
from cerne.plan.requests import ListSubjects, Planning, RankTools, ToolRanking
from cerne.plan.sizes import MARGIN
from cerne.text.wire import Json

RECALL, SEARCH, SKILL, REMEMBER = "cerne_recall", "cerne_search_tools", "cerne_load_skill", "cerne_remember"
KNOWLEDGE = "cerne_search_knowledge"

_TOOLS: dict[str, tuple[str, dict[str, str], list[str]]] = {
    RECALL: (
        "Get back what was left out of this conversation, or said in earlier ones. Give a handle or a query.",
        {"handle": "string", "query": "string", "from_line": "integer"},
        [],
    ),
    KNOWLEDGE: (
        "Search the business's documents when the passages given do not answer. Use the words that a document would. "
        "Subjects: {subjects}",
        {"query": "string"},
        ["query"],
    ),
    SEARCH: (
        "Find and load more tools, by what you need to do or by name. Search before you say that you cannot. {kinds}",
        {"query": "string"},
        ["query"],
    ),
    SKILL: (
        "Load a skill's instructions by name before doing a task that it covers; add `file` to read one of its files. "
        "`query` searches the skills.\n{skills}",
        {"name": "string", "file": "string", "query": "string"},
        [],
    ),
    REMEMBER: (
        "Save a correction or lasting preference that the user stated, in their words, for all later conversations.",
        {"text": "string"},
        ["text"],
    ),
}
_REMEMBER_IN_REPOSITORY = (
    "Save a correction or lasting rule as soon as the user states it, in their words, for later sessions in this "
    "repository. Set `everywhere` only if they said that it holds in all their projects.",
    {"text": "string", "everywhere": "boolean"},
    ["text"],
)


def describe(
    name: str, *, kinds: str, skills: str, subjects: str = "", is_in_repository: bool = False
) -> tuple[str, Json]:
    """A tool's description and the schema of its arguments."""
    description, arguments, required = (
        _REMEMBER_IN_REPOSITORY if is_in_repository and name == REMEMBER else _TOOLS[name]
    )
    schema = {"type": "object", "properties": {argument: {"type": kind} for argument, kind in arguments.items()}}
    kinds = f"There are tools for: {kinds}" if kinds else ""
    text = description.format(kinds=kinds, skills=skills, subjects=subjects).strip()
    return text, schema | ({"required": required} if required else {})


LOADED_SHARE = 0.5
KEPT_PRELOADS = 3
HEADROOM = 300
QUERY_LENGTH = 2000


def select_tools(inputs: CallInput, asked_for: tuple[str, ...]) -> Planning[ToolSelection]:
    """For a new epoch, with the tools that the intent `asked_for`. Those with a call in view are added later."""
    selection, subjects = (yield from _select(inputs, asked_for)), (yield from _subjects(inputs))
    selection = replace(selection, is_in_repository=inputs.options.is_in_repository and REMEMBER in selection.own)
    return replace(selection, own=(*selection.own, KNOWLEDGE), subjects=subjects) if subjects else selection


def _subjects(inputs: CallInput) -> Planning[str]:
    if not (inputs.serves_tools and inputs.settings.knowledge.tool):
        return ""
    subjects: str = yield ListSubjects()
    return subjects


def _select(inputs: CallInput, asked_for: tuple[str, ...]) -> Planning[ToolSelection]:
    mine, tools, preload = (
        _own(inputs, _for_memory(inputs)),
        inputs.request.toolset.tools,
        inputs.settings.tools.preload,
    )
    if not (_defers(inputs) or _must_drop(inputs)):
        return ToolSelection(own=mine)
    best = yield from _best(inputs)
    ranking: ToolRanking = yield RankTools(_query(inputs), preload if _defers(inputs) else len(tools))
    if not _defers(inputs):
        names = [*asked_for, *best, *ranking.names, *(tool.name for tool in tools)]
        return ToolSelection(_filled(inputs, names, at_least_one=True), mine)
    likely = list(dict.fromkeys([*best, *ranking.relevant]))[:preload]
    if not inputs.is_cold:  # or a user who goes back and forth between two subjects loses the cache each time
        likely = [*likely, *(inputs.previous.tools.loaded or ())][: KEPT_PRELOADS * preload]
    native = inputs.profile.native_deferral and inputs.request.dialect.defers_natively
    return ToolSelection(_filled(inputs, [*asked_for, *likely]), (*mine, SEARCH), native, ranking.kinds)


def lacks_tools(inputs: CallInput, current: ToolSelection, asked_for: tuple[str, ...]) -> Planning[bool]:
    """Whether this call needs something that the epoch's tools lack."""
    if (SEARCH in current.own) != _defers(inputs) or bool(current.own) > inputs.serves_tools:
        return True
    if not set(_own(inputs)) <= set(current.own):
        return True
    if KNOWLEDGE not in current.own and inputs.is_cold and (yield from _subjects(inputs)):
        return True
    if current.loaded is None:
        return False
    needed = inputs.request.forced_tools
    if not current.native:  # a provider that defers loads what a search finds, and keeps its cache
        is_new_question = inputs.question is not None and not inputs.question.form.has_retrieved
        preloads = inputs.settings.tools.preload > 0 or not _defers(inputs)
        best = (yield from _best(inputs)) if is_new_question and preloads else ()
        answers = takewhile(lambda entry: entry.message.role != "assistant", reversed(inputs.path))
        needed = needed.union(asked_for, best, *(entry.form.tools for entry in answers))
    return any(name in inputs.request.toolset.by_name and not current.has(name) for name in needed)


def _for_memory(inputs: CallInput) -> tuple[str, ...]:
    """The tools for a user's memory. They wait for a cold cache, since a new tool would cost all of a warm one."""
    if not inputs.remembers:
        return ()
    if not inputs.is_cold:
        return inputs.previous.tools.own
    if inputs.options.coding_client or not inputs.is_promised:
        return (RECALL,) if inputs.options.delegated else (RECALL, REMEMBER)
    if inputs.has_model:  # the case takes a correction from the dialogue, with no round of its own
        return (RECALL,) if inputs.knows_more else ()
    if inputs.knows_more:
        return RECALL, REMEMBER
    (remember,) = own_tools(inputs.request.dialect, ToolSelection(own=(REMEMBER,)), "")
    return (REMEMBER,) if remember.tokens <= (MARGIN - 1) * inputs.request.tokens else ()


def _own(inputs: CallInput, also: tuple[str, ...] = ()) -> tuple[str, ...]:
    """A tool that could only answer "there is nothing" is not offered."""
    if not inputs.serves_tools:
        return ()
    wanted = {
        RECALL: any(entry.form.cut or entry.form.is_summary for entry in inputs.path[inputs.previous.cut :]),
        REMEMBER: inputs.takes_notes,
        SKILL: bool(inputs.fixed.skills),
    }
    return tuple(name for name, is_wanted in wanted.items() if is_wanted or name in also)


def _defers(inputs: CallInput) -> bool:
    return inputs.serves_tools and inputs.needs_deferral


def _must_drop(inputs: CallInput) -> bool:
    required = _required_tokens(inputs)
    headroom = min(HEADROOM, sum(entry.message.tokens for entry in inputs.path[-20:]) - required)
    return inputs.may_leave_out_tools and inputs.request.toolset.tokens + required + headroom > inputs.room


def _required_tokens(inputs: CallInput) -> int:
    return sum(inputs.path[position].message.tokens for position in inputs.required)


def _best(inputs: CallInput) -> Planning[tuple[str, ...]]:
    """The one tool that the message clearly needs, if any. This is asked for every message, so it is quick."""
    ranking: ToolRanking = yield RankTools(_query(inputs), 1, quick=True)
    return tuple(name for name in ranking.names[:1] if name in ranking.relevant)


def _query(inputs: CallInput) -> str:
    entry = inputs.task or inputs.question
    return entry.message.speech[:QUERY_LENGTH] if entry else ""


def _filled(inputs: CallInput, likely: Iterable[str], at_least_one: bool = False) -> tuple[str, ...]:
    """What must be loaded, then what this turn asked for, then the likeliest, while there is room."""
    toolset = inputs.request.toolset
    chosen = toolset.by_name.keys() - (inputs.spare_tools - inputs.request.forced_tools)
    turn = inputs.path[inputs.question.position if inputs.question else 0 :]
    found = [name for entry in reversed(turn) for name in entry.form.tools]
    room = LOADED_SHARE * (inputs.room - _required_tokens(inputs)) - sum(toolset.by_name[n].tokens for n in chosen)
    for name in (*found, *likely):
        tool = toolset.by_name.get(name)
        is_essential = name in found[:1] or (at_least_one and not chosen)
        if tool and name not in chosen and (tool.tokens <= room or is_essential):
            chosen.add(name)
            room -= tool.tokens
    return tuple(sorted(chosen))


def definitions(inputs: CallInput, selection: ToolSelection) -> list[Json] | None:
    """The request's `tools` under this selection, or None if they stay as they came."""
    if selection == ToolSelection():
        return None
    dialect, tools = inputs.request.dialect, [tool for tool in inputs.request.toolset.tools if tool.listed]
    loaded = [tool.definition for tool in tools if selection.has(tool.name)]
    waiting = (
        dialect.deferred([tool.definition for tool in tools if not selection.has(tool.name)])
        if selection.native
        else []
    )
    return [*loaded, *(tool.definition for tool in own_tools(dialect, selection, inputs.fixed.skills)), *waiting]


def selection_tokens(inputs: CallInput, selection: ToolSelection) -> int:
    toolset = inputs.request.toolset
    theirs = (
        toolset.tokens if selection.loaded is None else sum(t.tokens for t in toolset.tools if selection.has(t.name))
    )
    return theirs + sum(tool.tokens for tool in own_tools(inputs.request.dialect, selection, inputs.fixed.skills))


@lru_cache(maxsize=256)
def own_tools(dialect: Dialect, selection: ToolSelection, skills: str) -> tuple[Tool, ...]:
    def tool(name: str) -> Tool:
        description, parameters = describe(
            name,
            kinds=selection.kinds,
            skills=skills,
            subjects=selection.subjects,
            is_in_repository=selection.is_in_repository,
        )
        if name == SEARCH and selection.native:
            return replace(read_tool(dialect.native_search(description, parameters)), name=name)
        return read_tool(dialect.define(name, description, parameters))

    return tuple(map(tool, selection.own))
