"""Knowledge and memory as MCP tools. No tool takes a user: a model can be talked into naming anyone."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING, Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from cerne.case.results import Erasure, Fact
from cerne.doors.mcp.case import CaseTools
from cerne.errors import CerneError, InputError
from cerne.text.blocks import block

if TYPE_CHECKING:
    from cerne.engine import Engine

Text = Annotated[str, Field(max_length=10_000)]
Id = Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]
MAX_LISTED = 50
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ADDS = ToolAnnotations(destructive_hint=False, idempotent_hint=True, open_world_hint=False)
_ERASES = ToolAnnotations(destructive_hint=True, open_world_hint=False)


@dataclass(frozen=True, slots=True)
class Guest:
    """Whom a call speaks for."""

    engine: "Engine"
    named_user: str | None = None
    scope: dict[str, str] | None = None

    @property
    def user(self) -> str:
        if not self.named_user:
            raise InputError("Memory needs a user. Start the server with --user, or have the client send X-Cerne-User.")
        return self.named_user


def create_server(identify: Callable[[Context], Guest], *, memory: bool) -> MCPServer:
    server, tools = MCPServer("cerne", version=version("cerne"), log_level="WARNING"), _Tools(identify)
    server.add_tool(tools.search_knowledge, annotations=_READS, structured_output=False)
    if memory:
        server.add_tool(tools.recall, annotations=_READS, structured_output=False)
        server.add_tool(tools.remember, annotations=_ADDS, structured_output=False)
        server.add_tool(tools.forget, annotations=_ERASES, structured_output=False)
        server.add_tool(tools.forget_person, annotations=_ERASES, structured_output=False)
        server.add_tool(tools.withdraw, annotations=_ERASES, structured_output=False)
        case = CaseTools(tools._guest)
        server.add_tool(case.read_case, annotations=_READS, structured_output=False)
        server.add_tool(case.correct_case, annotations=_ERASES, structured_output=False)
    return server


class _Tools:
    """The model reads these docstrings."""

    def __init__(self, identify: Callable[[Context], Guest]) -> None:
        self._identify = identify

    def search_knowledge(self, query: Text, context: Context, limit: Annotated[int, Field(ge=1, le=20)] = 3) -> str:
        """Search the policies, catalogues and manuals that are in force. Finds nothing when nothing is relevant."""
        with self._guest(context) as guest:
            hits = guest.engine.knowledge.search(query, limit=limit, scope=guest.scope)
        found = [block("knowledge", hit.text, id=hit.id, version=hit.version, source=hit.source) for hit in hits]
        return _answer("\n".join(found) or "Nothing relevant.", [guest.engine.embeddings.notice])

    def recall(self, context: Context, query: Text = "") -> str:
        """Recall what the user said in earlier conversations. With no query, list the facts known about them."""
        with self._guest(context) as guest:
            if not query.strip():
                return _listed(guest.engine.memory.facts(user=guest.user)) or "Nothing is known about this user."
            recalled = guest.engine.memory.recall(query, user=guest.user)
        lines = [f"[{item.id}] {item.at:%Y-%m-%d} {item.text}" for item in recalled.items]
        return _answer(block("memory", "\n".join(lines)) if lines else "Nothing relevant.", recalled.notices)

    def remember(self, text: Text, context: Context) -> str:
        """Save one lasting fact or preference that the user stated, for later conversations.

        Write a name, city, address, email, phone or plan like "city: Recife", so that it takes the old value's place.
        """
        with self._guest(context) as guest:
            facts = guest.engine.memory.remember(text, user=guest.user, authority="inferred")
        if held := [fact for fact in facts if fact.status == "current"]:
            return f"Saved:\n{_listed(held)}"
        return "Not in force: it conflicts with what the user or the operator stated, which only they can replace."

    def forget(self, id: Id, context: Context, dry_run: bool = False) -> str:
        """Erase one fact or turn for good, by the id that recall gave, with its mentions in every conversation.

        Use it only when the user asks. With dry_run, nothing changes and you get the list of what would go.
        """
        with self._guest(context) as guest:
            return _erased(guest.engine.memory.forget(id, user=guest.user, dry_run=dry_run))

    def forget_person(self, name: Text, context: Context, dry_run: bool = False) -> str:
        """As forget, for all that the case holds about someone whom the user spoke of. Only when the user asks."""
        with self._guest(context) as guest:
            return _erased(guest.engine.memory.forget_person(name, user=guest.user, dry_run=dry_run))

    def withdraw(self, id: Id, context: Context) -> str:
        """End a fact that is wrong or no longer holds, by the id that recall gave. Nothing that was said is erased."""
        with self._guest(context) as guest:
            return f"It is {guest.engine.memory.withdraw(id, user=guest.user).status}."

    @contextmanager
    def _guest(self, context: Context) -> Iterator[Guest]:
        """The SDK hides the message of any error but its own."""
        try:
            yield self._identify(context)
        except CerneError as error:
            raise ToolError(str(error)) from None


def _listed(facts: list[Fact]) -> str:
    return block("memory", "\n".join(map(_line, facts))) if facts else ""


def _line(fact: Fact) -> str:
    marks = [f"lapses on {fact.valid_until:%Y-%m-%d}", *fact.caveats] if fact.valid_until else fact.caveats
    return f"[{fact.id}] {fact.text}" + (f" ({', '.join(marks)})" if marks else "")


def _erased(erasure: Erasure) -> str:
    if not erasure.dry_run:
        return "Erased."
    lines = [f"{item.kind}, {item.fate}: {item.before}" for item in erasure.items[:MAX_LISTED]]
    more = len(erasure.items) - len(lines)
    listed = block("memory", "\n".join(lines))
    return _answer(f"Nothing was erased. It would be:\n{listed}", [f"And {more} more." if more else None])


def _answer(text: str, notices: Iterable[str | None]) -> str:
    return "\n".join([text, *(f"Note: {notice}" for notice in notices if notice)])
