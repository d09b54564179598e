"""The fields that programs read from a case, and the values that each may take, whoever proposes them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from typing import Any

from cerne.config.sections import FieldSettings
from cerne.errors import InputError
from cerne.speech import mask_secrets
from cerne.text.folding import fold

MAX_VALUE = 200  # characters
BUILT_IN = {
    "intent": FieldSettings(description="what the user wants, in two or three words"),
    "product": FieldSettings(description="of interest"),
    "objections": FieldSettings(),
    "decision": FieldSettings(),
    "pending": FieldSettings(description="data that the user still owes"),
    "stage": FieldSettings(values=("asking", "quoted", "agreed", "in_progress", "closed")),
}
FORMS = {"number": "a number like 1250.5", "date": "YYYY-MM-DD", "boolean": "true or false"}
_NUMBER = re.compile(r"-?\d{1,15}(\.\d\d?)?")  # with three decimals, 1.250 could as well be a thousand and more


def of_matters(declared: Mapping[str, FieldSettings]) -> dict[str, FieldSettings]:
    return {name: each for name, each in {**BUILT_IN, **declared}.items() if each.of == "matter"}


def form_of(field: FieldSettings) -> str:
    """How a value is written, for a model or a person. Empty for any text."""
    return " | ".join(field.values) or FORMS.get(field.type, "")


def normal(field: FieldSettings, value: str) -> str | None:
    """The one spelling of a value. None if the field cannot take it."""
    value = " ".join(value.split())
    if field.pattern and not re.search(field.pattern, value, re.IGNORECASE):
        return None
    if choices := field.values or (("true", "false") if field.type == "boolean" else ()):
        return next((each for each in choices if fold(each) == fold(value)), None)
    if field.type == "number":
        return f"{float(value):.2f}".rstrip("0").rstrip(".") if _NUMBER.fullmatch(value) else None
    if field.type == "date":
        with suppress(ValueError):
            return date.fromisoformat(value).isoformat()
        return None
    return mask_secrets(value) if len(value) <= MAX_VALUE or field.of == "user" else None


def checked(known: Mapping[str, FieldSettings], given: Any) -> dict[str, str]:
    """What a caller gave. An empty value stays empty."""
    if not isinstance(given, Mapping) or not all(isinstance(each, str) for each in given.values()):
        raise InputError("Give the fields as names, each with a text.")
    found = {}
    for name, value in given.items():
        if name not in known:
            raise InputError("There is no field {name}. Use: {names}.", name=repr(name)[:40], names=", ".join(known))
        if (spelled := value.strip() and normal(known[name], value)) is None:
            form = form_of(known[name]) or known[name].pattern or f"≤ {MAX_VALUE}"
            raise InputError("The field {name} cannot take that value. It takes: {form}.", name=name, form=form)
        found[name] = spelled
    return found


def merged(old: Mapping[str, str], changes: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in {**old, **changes}.items() if value}
