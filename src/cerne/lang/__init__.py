"""What depends on a language: a folder of TOML files for each, named by its code. See docs/architecture.md."""

import tomllib
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any

FALLBACK = "en"
"""Whose strings stand in for those that a language lacks."""

_FOLDER = Path(__file__).parent


@cache
def languages() -> tuple[str, ...]:
    return tuple(sorted(path.parent.name for path in _FOLDER.glob("*/language.toml")))


@cache
def file_of(language: str, topic: str) -> dict[str, Any]:
    """Empty where the language has no such file."""
    path = _FOLDER / language / f"{topic}.toml"
    return tomllib.loads(path.read_text("utf-8")) if language in languages() and path.is_file() else {}


@cache
def merged(topic: str, section: str) -> dict[str, str]:
    """One section of every language's file, with the texts under each key joined. Messages often mix languages."""
    joined: dict[str, str] = {}
    for language in languages():
        for key, text in file_of(language, topic).get(section, {}).items():
            joined[key] = f"{joined[key]}\n{text}" if key in joined else text
    return joined


@cache
def meanings(topic: str, section: str) -> dict[str, str]:
    """For a section of `meaning = "the words for it"`, what each of those words means."""
    return {word: meaning for meaning, listing in merged(topic, section).items() for word in listing.split()}


@dataclass(frozen=True, slots=True)
class Grammar:
    """What sets one language apart from the others: the top of its language.toml."""

    letters: str = ""
    """Letters that mark a text as this language's."""
    day_first: bool = False
    """Whether 03/04 is surely the third of April."""


@cache
def grammar_of(language: str | None) -> Grammar:
    given = file_of(language or "", "language")
    return Grammar(**{field.name: given[field.name] for field in fields(Grammar) if field.name in given})
