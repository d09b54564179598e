"""Operations as MCP tools. No tool takes a user: a model can be talked into naming anyone.

A tool's arguments are its operation's. Here is only what the model reads: each docstring, and each result in words.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from inspect import Parameter, getdoc
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from cerne.case import audit
from cerne.case.api import Cases
from cerne.case.memory import Memory
from cerne.case.results import Case, Erasure, Fact, Recall
from cerne.doors.declaration import Operation, parameter, signed
from cerne.doors.http.errors import Refusal
from cerne.doors.http.keys import require
from cerne.doors.operations import OPERATIONS
from cerne.engine import Engine
from cerne.errors import CerneError, InputError
from cerne.knowledge.api import Knowledge
from cerne.knowledge.records import Hit
from cerne.store.keys import Key
from cerne.text.blocks import block

MAX_LISTED = 50
_Text = Annotated[str, Field(max_length=10_000)]
_TYPES = {"id": Annotated[str, Field(pattern=r"^[\w-]{1,64}$")], "limit": Annotated[int, Field(ge=1, le=20)]}
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ADDS = ToolAnnotations(destructive_hint=False, idempotent_hint=True, open_world_hint=False)
_ERASES = ToolAnnotations(destructive_hint=True, open_world_hint=False)


@dataclass(frozen=True, slots=True)
class Guest:
    """Whom a call speaks for."""

    engine: Engine
    named_user: str | None = None
    scope: dict[str, str] | None = None
    key: Key | None = None

    @property
    def user(self) -> str:
        if not self.named_user:
            raise InputError("Memory needs a user. Start the server with --user, or have the client send X-Cerne-User.")
        return self.named_user


@dataclass(frozen=True, slots=True)
class _Tool:
    operation: Operation
    say: Callable[[Any], str]
    """Puts the result in words. Its name and docstring are the tool's."""
    hints: ToolAnnotations
    takes: tuple[str, ...] = ()
    """The only parameters that the model may set."""
    fixed: dict[str, Any] = field(default_factory=dict)

    def has(self, name: str) -> bool:
        return any(each.name == name for each in self.operation.parameters)


def create_server(identify: Callable[[Context], Guest], *, memory: bool) -> MCPServer:
    server = MCPServer("cerne", version=version("cerne"), log_level="WARNING")
    for tool in _TOOLS:
        if memory or not tool.has("user"):
            name, description = tool.say.__name__, getdoc(tool.say)
            function = _function(tool, identify)
            server.add_tool(function, name, description=description, annotations=tool.hints, structured_output=False)
    return server


def _function(tool: _Tool, identify: Callable[[Context], Guest]) -> Callable[..., str]:
    def call(context: Context, **given: Any) -> str:
        # Models send an empty text for an option that they do not mean.
        arguments = {name: None if value == "" and name in optional else value for name, value in given.items()}
        try:
            guest = identify(context)
            require(guest.key, tool.operation.role)
            audit.act_as(guest.key.name if guest.key else None)
            whose = {name: getattr(guest, name) for name in ("user", "scope") if tool.has(name)}
            result = tool.operation.run(guest.engine, **arguments, **tool.fixed, **whose)
        except Refusal as refusal:
            raise ToolError(refusal.detail) from None
        except CerneError as error:  # the SDK hides the message of any error but its own
            raise ToolError(str(error)) from None
        return _answer(tool.say(result), tool.operation.notices(guest.engine))

    offered = [each for each in tool.operation.parameters if each.name in tool.takes]
    optional = [each.name for each in offered if each.default is None]
    return signed(call, [parameter("context", Context), *map(_bounded, offered)])


def _bounded(given: Parameter) -> Parameter:
    if given.name in _TYPES:
        return given.replace(annotation=_TYPES[given.name])
    if given.annotation is str or str in getattr(given.annotation, "__args__", ()):
        return given.replace(annotation=_Text, default="" if given.default is None else given.default)
    return given


def search_knowledge(hits: list[Hit]) -> str:
    """Search the policies, catalogues and manuals that are in force. Finds nothing when nothing is relevant."""
    found = [
        block(
            "knowledge",
            hit.text,
            id=hit.id,
            version=hit.version,
            source=hit.source,
            priority=hit.priority or None,
            specific_to=", ".join(hit.specific_to),
        )
        for hit in hits
    ]
    return "\n".join(found) or "Nothing relevant."


def recall(found: Recall | list[Fact]) -> str:
    """Recall what the user said in earlier conversations. With no query, list the facts known about them."""
    if isinstance(found, list):
        return _listed(found) or "Nothing is known about this user."
    lines = [f"[{item.id}] {item.at:%Y-%m-%d} {item.text}" for item in found.items]
    return _answer(block("memory", "\n".join(lines)) if lines else "Nothing relevant.", found.notices)


def remember(facts: list[Fact]) -> str:
    """Save one lasting fact or preference that the user stated, for later conversations.

    Write a name, city, address, email, phone or plan like "city: Recife", so that it takes the old value's place.
    """
    if held := [fact for fact in facts if fact.status == "current"]:
        return f"Saved:\n{_listed(held)}"
    return "Not in force: it conflicts with what the user or the operator stated, which only they can replace."


def forget(erasure: Erasure) -> str:
    """Erase one fact or turn for good, by the id that recall gave, with its mentions in every conversation.

    Use it only when the user asks. With dry_run, nothing changes and you get the list of what would go.
    """
    if not erasure.dry_run:
        return "Erased."
    lines = [f"{item.kind}, {item.fate}: {item.before}" for item in erasure.items[:MAX_LISTED]]
    more = len(erasure.items) - len(lines)
    listed = block("memory", "\n".join(lines))
    return _answer(f"Nothing was erased. It would be:\n{listed}", [f"And {more} more." if more else None])


def forget_person(erasure: Erasure) -> str:
    """As forget, for all that the case holds about someone whom the user spoke of. Only when the user asks."""
    return forget(erasure)


def withdraw(fact: Fact) -> str:
    """End a fact that is wrong or no longer holds, by the id that recall gave. Nothing that was said is erased."""
    return f"It is {fact.status}."


def read_case(case: Case) -> str:
    """Read the user's case: people, open matters, promises, what is awaited and what comes next."""
    return block("case", case.listing()) if case.entries else "The case is empty."


def correct_case(case: Case) -> str:
    """Reword or close one entry, by the id that read_case gave, when the user says that it is wrong.

    A promise that was not kept is "broken". Give the entry's line from read_case as expected, so that the edit is
    refused if someone has changed it since.
    """
    return read_case(case)


def _recall_or_list(engine: Engine, *, user: str, query: str = "") -> Recall | list[Fact]:
    return engine.memory.recall(query, user=user) if query.strip() else engine.memory.facts(user=user)


_CORRECTION = ("id", "text", "status", "clear_due", "expected")
_TOOLS = [
    _Tool(OPERATIONS[Knowledge.search], search_knowledge, _READS, ("query", "limit")),
    _Tool(replace(OPERATIONS[Memory.recall], function=_recall_or_list), recall, _READS, ("query",)),
    # What is only inferred replaces nothing, so an agent may save it, as it may through the proxy.
    _Tool(replace(OPERATIONS[Memory.remember], role="call"), remember, _ADDS, ("text",), {"authority": "inferred"}),
    _Tool(OPERATIONS[Memory.forget], forget, _ERASES, ("id", "dry_run")),
    _Tool(OPERATIONS[Memory.forget_person], forget_person, _ERASES, ("name", "dry_run")),
    _Tool(OPERATIONS[Memory.withdraw], withdraw, _ERASES, ("id",)),
    _Tool(OPERATIONS[Cases.get], read_case, _READS),
    _Tool(OPERATIONS[Cases.edit], correct_case, _ERASES, _CORRECTION, {"by": "model"}),
]


def _listed(facts: list[Fact]) -> str:
    return block("memory", "\n".join(map(_line, facts))) if facts else ""


def _line(fact: Fact) -> str:
    marks = [f"lapses on {fact.valid_until:%Y-%m-%d}", *fact.caveats] if fact.valid_until else fact.caveats
    return f"[{fact.id}] {fact.text}" + (f" ({', '.join(marks)})" if marks else "")


def _answer(text: str, notices: Iterable[str | None]) -> str:
    return "\n".join([text, *(f"Note: {notice}" for notice in notices if notice)])
