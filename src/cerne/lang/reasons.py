"""Reasons, labels and notices: a code with values, which is stored as such and worded when it is shown."""

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib import resources
from string import Formatter
from typing import Annotated, Any

from pydantic import PlainValidator

NUMBER_MARKS = "number_marks"
"""The entry of a catalogue that gives its thousands separator and decimal point."""


class Reason(str):
    """As a string it is the English wording, which is what the library and the HTTP API give."""

    code: str
    values: Mapping[str, object]

    def stored(self) -> dict[str, Any]:
        return {"type": "reason", "key": self.code, "values": dict(self.values)}


def reason(code: str, /, **values: object) -> Reason:
    made = Reason(_filled(catalogue("en")[code], values, "en"))
    made.code, made.values = code, values
    return made


def worded(text: Reason, language: str) -> str:
    """In English where the language lacks it."""
    template = catalogue(language).get(text.code)
    return _filled(template, text.values, language) if template else str(text)


@cache
def catalogue(language: str) -> dict[str, str]:
    folder = resources.files("cerne.lang") / language / "reasons"
    files = sorted(folder.iterdir(), key=lambda file: file.name) if folder.is_dir() else []
    return {code: text for file in files for code, text in tomllib.loads(file.read_text("utf-8")).items()}


def _filled(template: str, values: Mapping[str, object], language: str) -> str:
    marks = str.maketrans(",.", catalogue(language).get(NUMBER_MARKS, ",."))

    def shown(value: object, spec: str) -> str:
        if isinstance(value, int | float):
            return format(value, spec).translate(marks)
        return worded(value, language) if isinstance(value, Reason) else str(value)

    pieces = Formatter().parse(template)
    return "".join(text + (shown(values[name], spec or "") if name else "") for text, name, spec, _ in pieces)


def _restored(stored: Any) -> Any:
    """Older stores hold the English sentence itself. A code that is no longer known reads as its name."""
    if not isinstance(stored, dict):
        return stored
    try:
        return reason(stored["key"], **{name: _restored(value) for name, value in stored["values"].items()})
    except KeyError:
        return str(stored.get("key", "")).replace("_", " ")


Worded = Annotated[str, PlainValidator(_restored)]
"""For a stored field that may hold a `Reason`."""
