"""The built-in attributes. The ways in which people state each are in every language's attributes.toml."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache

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


_BUILT_IN = (
    Trait("name", values.name),
    Trait("nickname", values.name),
    Trait("email", values.email),
    Trait("phone", values.phone),
    Trait("cpf", values.document),
    Trait("cnpj", values.document),
    Trait("rg", values.document),
    Trait("passport", values.document),
    Trait("tax_id", values.document),
    Trait("customer_id", values.code),
    Trait("username", one_of("username_value")),
    Trait("birthday", values.date),
    Trait("age", one_of("age_value")),
    Trait("city", values.place),
    Trait("country", values.country),
    Trait("hometown", values.origin),
    Trait("address", values.address),
    Trait("postal_code", values.postal_code),
    Trait("time_zone", one_of("time_zone_value")),
    Trait("employer", values.named_company),
    Trait("job", values.words_of),
    Trait("plan", values.plan_name, chosen=True),
    Trait("payment", one_of("payment"), chosen=True),
    Trait("order", values.code, single=False, presupposed=True),
    Trait("protocol", values.code, single=False, presupposed=True),
    Trait("booking", values.code, single=False, presupposed=True),
    Trait("tracking", values.code, single=False, presupposed=True),
    Trait("shoe_size", one_of("size")),
    Trait("size", one_of("size")),
    Trait("diet", one_of("diet")),
    Trait("avoids", values.thing, single=False, negative=True),
    Trait("allergy", values.allergen, single=False),
    Trait("intolerance", values.thing, single=False),
    Trait("condition", one_of("condition"), single=False),
    Trait("partner", values.name, is_named=True),
    Trait("child", values.name, single=False, is_named=True),
    Trait("relative", values.name, single=False, is_named=True),
    Trait("pet", values.name, single=False, is_named=True),
    Trait("animal", one_of("animal_value"), single=False),
    Trait("children", one_of("children_value")),
    Trait("marital_status", one_of("marital_status_value")),
    Trait("car", values.named_company),
    Trait("team", values.words_of),
    Trait("favorite", values.words_of),
    Trait("like", values.thing, single=False),
    Trait("dislike", values.thing, single=False),
    Trait("editor", one_of("editor")),
    Trait("system", one_of("operating_system")),
    Trait("shell", one_of("shell_value")),
    Trait("stack", one_of("stack_value"), single=False),
)


def label_of(name: str, language: str) -> str:
    label: str | None = file_of(language, "attributes").get("labels", {}).get(name)
    return label or file_of(FALLBACK, "attributes")["labels"][name]


@cache
def built_in_traits() -> list[Trait]:
    return [_with_patterns(trait) for trait in _BUILT_IN]


def _with_patterns(trait: Trait) -> Trait:
    lines: dict[tuple[str, str], str] = defaultdict(str)
    for language in languages():
        for kind, given in file_of(language, "attributes").get("attribute", {}).get(trait.name, {}).items():
            for reader, pattern in (given if isinstance(given, dict) else {"": given}).items():
                lines[kind, reader] += f"{pattern}\n"
    found = defaultdict(str, {key: Phrase(text, "attributes").source for key, text in lines.items()})
    return replace(
        trait,
        said_if={_reader(name): pattern for (kind, name), pattern in found.items() if kind == "said_if"},
        ended={
            None if name == "any" else _reader(name): each for (kind, name), each in found.items() if kind == "ended"
        },
        nouns=found["nouns", ""] and f"(?:{found['nouns', '']})",
        said=found["said", ""],
        denied=found["denied", ""],
        changed=found["changed", ""],
        asked=found["asked", ""],
    )


def _reader(name: str) -> Reader:
    """One of those in values.py, or else a pattern in attributes.toml."""
    return getattr(values, name, None) or one_of(name)
