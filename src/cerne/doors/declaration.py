"""What a door needs to know about an operation. Nearly all of it is read from the function that does the work."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, get_type_hints

from cerne.store.keys import Role

if TYPE_CHECKING:
    from cerne.engine import Engine

_PARTS = {"Cases": "cases", "Desk": "cases", "Memory": "memory", "Knowledge": "knowledge", "Archive": "log"}
_LIBRARY_ONLY = ("key", "by", "timeout", "progress")
"""No door offers these. With `by`, for one, a caller could pass for an operator."""

# A parameter's name means the same in every operation, unless its `notes` say otherwise.
MEANINGS = {
    "about": "Whom it concerns, if not the user.",
    "as_of": "Use what was in force on this date.",
    "attribute": 'Take the text as the value of this attribute, such as "plan".',
    "authority": 'Use "inferred" for what a model wrote: it replaces nothing that a person said, and is no order.',
    "budget": "In tokens.",
    "clear_due": "Take its due date away.",
    "collections": "Search only here.",
    "columns": "For a column's name, what it is: question, answer, code, name, content, a field or scope_NAME.",
    "condition": "When it applies, in plain words. It makes the document a rule.",
    "days": "The last UTC days.",
    "dry_run": "Change nothing, and tell what would happen.",
    "due": "A day, like 2026-03-01.",
    "due_by": "A day, like 2026-03-01.",
    "exclude": "Columns that are never stored or sent.",
    "expected": "Its text as you read it. The edit is refused if it has changed since.",
    "fields": "Fields by name, each with a value.",
    "header_row": "The row that names the columns, or 0 if none does.",
    "limit": "The most to give.",
    "minutes": "It lapses when the person has not written for this long.",
    "now": 'Anchors "last week", and never filters.',
    "person": "The name of someone whom the user spoke of.",
    "priority": "Between conflicting rules, the higher wins.",
    "query": "A message, as a user would write it.",
    "role": 'Whose side said it: "assistant" for the business, or "user".',
    "scope": "Where it applies, such as the channel whatsapp.",
    "session": "The conversation. It names a case that has no user.",
    "speaker": "Who said it.",
    "status": 'Close it, or open it again. Only a promise can be "broken".',
    "threshold": "0 shows the irrelevant too.",
    "to": 'A name, or "" for the user.',
    "until": "The last day on which it holds.",
    "user": "The user's id.",
    "valid_from": "Its first day in force.",
    "valid_until": "Its last day in force.",
    "version": "By default, the next number.",
}
RANGES = {
    "budget": (0, 999_999_999),
    "days": (1, 3660),
    "header_row": (0, 1_000_000),
    "limit": (1, 1_000_000),
    "offset": (0, 1_000_000_000),
    "passage": (0, 1_000_000),
    "threshold": (0, 1),
}


@dataclass(frozen=True)
class Operation:
    function: Callable[..., Any]
    """A method of the engine or of one of its parts, or a function that takes the engine first."""
    role: Role
    route: str = ""
    """Like "POST /case/entries". What is not in the path is in the body, or in the query after GET, DELETE or a "?"."""
    command: str = ""
    """An example without `cerne`. Its first two words are the command's name."""
    key: str = ""
    """Over HTTP, the result comes in an object under this key."""
    page: int = 0
    """Over HTTP, the list takes `offset`, and `limit` with this default."""
    searches: bool = False
    """Its answer says when the search fell back to words alone."""
    without: tuple[str, ...] = ()
    """Parameters that no door offers."""
    notes: Mapping[str, str] = field(default_factory=dict)

    @property
    def part(self) -> str | None:
        return _PARTS.get(self.function.__qualname__.partition(".")[0])

    @property
    def name(self) -> str:
        return "_".join(filter(None, [self.part, self.function.__name__]))

    @property
    def summary(self) -> str:
        """The docstring's first paragraph. The rest is for the library's users."""
        return (inspect.getdoc(self.function) or "").partition("\n\n")[0]

    @property
    def parameters(self) -> list[inspect.Parameter]:
        hints = get_type_hints(self.function, include_extras=True)
        _, *given = inspect.signature(self.function).parameters.values()
        offered = [each for each in given if each.name not in (*_LIBRARY_ONLY, *self.without)]
        return [each.replace(annotation=hints[each.name]) for each in offered]

    @property
    def result(self) -> Any:
        return inspect.signature(self.function).return_annotation

    def meaning(self, name: str) -> str | None:
        return self.notes.get(name) or MEANINGS.get(name)

    def run(self, engine: "Engine", **arguments: Any) -> Any:
        return self.function(getattr(engine, self.part) if self.part else engine, **arguments)

    def notices(self, engine: "Engine") -> list[str]:
        notice = engine._embeddings.notice if self.searches else None
        return [notice] if notice else []


def signed(function: Callable[..., Any], parameters: list[inspect.Parameter]) -> Callable[..., Any]:
    """Give a function of `**arguments` the signature that FastAPI, Typer and the MCP SDK read."""
    named = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in parameters]
    function.__signature__ = inspect.Signature(named)  # type: ignore[attr-defined]
    function.__annotations__ = {each.name: each.annotation for each in named}
    return function


def parameter(name: str, annotation: Any, default: Any = inspect.Parameter.empty) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
