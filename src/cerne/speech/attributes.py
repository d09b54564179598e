"""The built-in attributes. The ways in which people state each are in every language's attributes.toml."""

import tomllib
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from cerne.lang import FALLBACK, file_of, languages
from cerne.lang.phrases import Phrase
from cerne.speech import values
from cerne.speech.values import Reader, one_of


@dataclass(frozen=True)
class Trait:
    name: str
    read: Reader
    single: bool = True
    presupposed: bool = False
    """Whether its noun and value together state it even inside a question: "where is order 48213?"."""
    chosen: bool = False
    """Whether it is a choice, so that "I think I'll take" settles it."""
    negative: bool = False
    """Whether it is stated in the negative: "I don't eat pork"."""
    is_named: bool = False
    """Whether its label is the word that the pattern captured, as in "my (dog) is called"."""
    own_label: str = ""
    # Patterns. docs/languages.md says what each is for.
    nouns: str = ""
    said: str = ""
    said_if: dict[Reader, str] = field(default_factory=dict)
    ended: dict[Reader | None, str] = field(default_factory=dict)
    denied: str = ""
    changed: str = ""
    asked: str = ""

    def label(self, language: str) -> str:
        return self.own_label or label_of(self.name, language)


def label_of(name: str, language: str) -> str:
    label: str | None = file_of(language, "attributes").get("labels", {}).get(name)
    return label or file_of(FALLBACK, "attributes")["labels"][name]


@cache
def built_in_traits() -> list[Trait]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return [_with_patterns(Trait(name, _reader(row.pop("read")), **row)) for name, row in table.items()]


def _with_patterns(trait: Trait) -> Trait:
    lines: dict[tuple[str, str], str] = defaultdict(str)
    for language in languages():
        for kind, given in file_of(language, "attributes").get("attribute", {}).get(trait.name, {}).items():
            for reader, pattern in (given if isinstance(given, dict) else {"": given}).items():
                lines[kind, reader] += f"{pattern}\n"
    found = defaultdict(str, {key: Phrase(text, "attributes").source for key, text in lines.items()})
    said_if = {_reader(name): pattern for (kind, name), pattern in found.items() if kind == "said_if"}
    ended = {None if name == "any" else _reader(name): each for (kind, name), each in found.items() if kind == "ended"}
    nouns, said, denied, changed, asked = (found[kind, ""] for kind in ("nouns", "said", "denied", "changed", "asked"))
    trait = replace(trait, nouns=nouns and f"(?:{nouns})", said=said, said_if=said_if)
    return replace(trait, ended=ended, denied=denied, changed=changed, asked=asked)


def _reader(name: str) -> Reader:
    """One of those in values.py, or else a pattern in attributes.toml."""
    return getattr(values, name, None) or one_of(name)
