"""What sets one language apart from the others: the top of its language.toml."""

from dataclasses import dataclass, fields
from functools import cache

from cerne.lang import file_of


@dataclass(frozen=True, slots=True)
class Grammar:
    letters: str = ""
    """Letters that mark a text as this language's."""
    day_first: bool = False
    """Whether 03/04 is surely the third of April."""


@cache
def grammar_of(language: str | None) -> Grammar:
    given = file_of(language or "", "language")
    return Grammar(**{field.name: given[field.name] for field in fields(Grammar) if field.name in given})
