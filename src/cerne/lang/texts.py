"""The one catalogue of what Cerne says to people: each language's `texts.toml`.

A text keeps its key and its values, and is worded when it is shown. Most keys are the English sentence itself.
"""

import re
from collections.abc import Mapping
from functools import cache
from string import Formatter
from typing import Any

from cerne.lang import FALLBACK, file_of


class Text(str):
    """As a string it is the English wording, which is what the library and the HTTP API give."""

    section: str
    code: str
    values: Mapping[str, object]

    def stored(self) -> dict[str, Any]:
        return {"type": self.section, "key": self.code, "values": dict(self.values)}


def say(english: str, /, **values: object) -> Text:
    """A sentence with named blanks, as in `say("There is no page {n}.", n=3)`. Without values, it is taken as it is."""
    if isinstance(english, Text) and not values:
        return english
    return keyed("text", english, values)


def keyed(section: str, code: str, values: Mapping[str, object]) -> Text:
    template = code if section == "text" else catalogue(FALLBACK, section)[code]
    values = {name: _storable(value) for name, value in values.items()}
    made = Text(template.format_map(values) if values else template)
    made.section, made.code, made.values = section, code, values
    return made


def restored(stored: Any) -> Any:
    """The inverse of `Text.stored`. Older stores hold plain English, and a code that is not known reads as its name."""
    if not isinstance(stored, dict):
        return stored
    try:
        values = {name: restored(value) for name, value in stored["values"].items()}
        return keyed(stored["type"], stored["key"], values)
    except KeyError:
        return str(stored.get("key", "")).replace("_", " ")


def worded(text: str, language: str) -> str:
    """A plain string may be a user's, so it stays as it is. A text with no entry still has its values worded."""
    if not isinstance(text, Text):
        return str(text)
    return filled(catalogue(language, text.section).get(text.code, text.code), text.values, language)


def filled(template: str, values: Mapping[str, object], language: str) -> str:
    """Numbers take the language's marks. A blank such as `{names:scope}` has its words looked up under `[scope]`."""

    def shown(value: Any, spec: str) -> str:
        if isinstance(value, int | float):
            return number(value, language, spec)
        return scope_names(value, language) if spec == "scope" else worded(value, language)

    pieces = Formatter().parse(template) if values else [(template, None, None, None)]
    return "".join(text + (shown(values[name], spec or "") if name else "") for text, name, spec, _ in pieces)


def number(value: float, language: str, spec: str = ",") -> str:
    return format(value, spec).translate(str.maketrans(",.", catalogue(language, "style")["number_marks"]))


def scope_names(names: str, language: str) -> str:
    """Such as "channel". A name of the team's own stays as it is."""
    return re.sub(r"\w+", lambda word: catalogue(language, "scope").get(word[0], word[0]), names)


@cache
def catalogue(language: str, section: str) -> dict[str, str]:
    """English stands in for what the language lacks."""
    return {**file_of(FALLBACK, "texts").get(section, {}), **file_of(language, "texts").get(section, {})}


def _storable(value: object) -> object:
    if isinstance(value, Exception) and value.args and isinstance(value.args[0], Text):
        return value.args[0]
    return value if isinstance(value, str | int | float) else str(value)
