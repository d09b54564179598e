"""What a good reply must and must not do, as a team writes it down."""

import tomllib
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError, field_validator

from cerne.errors import InputError
from cerne.log.messages import Message
from cerne.text import files, wire
from cerne.text.folding import mentions

MAX_BYTES = 1_000_000


class Expectation(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True)

    conversation: str | None = None
    """The conversation's name, its file's, or its session id. By default, every conversation."""
    turn: PositiveInt | None = None
    """The user's message to be answered, counted from 1. By default, the last."""
    must_say: tuple[str, ...] = ()
    must_not_say: tuple[str, ...] = ()
    tool: str | None = None
    """A tool that the reply must call. With it, the turn's first reply is examined; otherwise, its last."""
    rule: str | None = None
    """A sentence to be tried at the start, in the middle and at the end of the full context."""

    @field_validator("must_say", "must_not_say", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | int | float) else value

    @property
    def has_checks(self) -> bool:
        return bool(self.must_say or self.must_not_say or self.tool)

    def applies_to(self, name: str) -> bool:
        return self.conversation in (None, name, *name.split("#", 1))

    def failures(self, reply: Message) -> list[str]:
        failures = [f"does not say “{text}”" for text in self.must_say if not mentions(reply.text, text)]
        failures += [f"says “{text}”" for text in self.must_not_say if mentions(reply.text, text)]
        if self.tool and all(call.name != self.tool for call in reply.calls):
            failures.append(f"does not call {self.tool}")
        return failures


def read_expectations(path: str | Path) -> list[Expectation]:
    """From TOML, as `[[expect]]` tables, or from JSON or YAML, as a list."""
    path = Path(path)
    document = _parsed(files.read_text(path, MAX_BYTES), path)
    items = document.get("expect") if isinstance(document, dict) else document
    if not isinstance(items, list) or not items:
        raise InputError(
            f"{path}: it holds no expectations. Write each as an [[expect]] table, or as an item of a list."
        )
    expectations = []
    for number, item in enumerate(items, 1):
        try:
            expectations.append(Expectation.model_validate(item))
        except ValidationError as error:
            problem, keys = error.errors()[0], ", ".join(Expectation.model_fields)
            why = f"unknown key. Use: {keys}" if problem["type"] == "extra_forbidden" else problem["msg"]
            raise InputError(f"{path}, expectation {number}: {'.'.join(map(str, problem['loc']))}: {why}.") from None
    return expectations


def _parsed(text: str, path: Path) -> Any:
    suffix = path.suffix.lower()
    try:
        if suffix in (".yaml", ".yml"):
            # Every value stays text: "no" and "09:30" are things to say.
            return yaml.load(text, yaml.BaseLoader)
        return wire.parse(text) if suffix == ".json" else tomllib.loads(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None
