"""Walking the commands and the settings, for the reference pages."""

from collections.abc import Iterator
from typing import Any, get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from cerne.config import Settings
from cerne.doors.cli import app


def commands(path: str = "cerne", command: Any = None) -> Iterator[tuple[str, Any]]:
    """Each command under the words that run it, with a group before its members."""
    command = command or typer.main.get_command(app)
    yield path, command
    if hasattr(command, "list_commands"):
        for name in command.list_commands(None):
            yield from commands(f"{path} {name}", command.get_command(None, name))


def sections(path: str = "", section: type[BaseModel] = Settings) -> Iterator[tuple[str, dict[str, FieldInfo]]]:
    """Each table of cerne.toml with its own keys. NAME stands for a name of the user's choice."""
    fields = section.model_fields
    inner = {key: found for key, field in fields.items() if (found := _section_in(field.annotation))}
    inner.pop("tenants", None)  # its tables repeat the others
    yield path, {key: field for key, field in fields.items() if key not in inner}
    for key, found in inner.items():
        name = f"{key}.NAME" if get_origin(fields[key].annotation) is dict else key
        yield from sections(f"{path}.{name}".lstrip("."), found)


def _section_in(annotation: Any) -> type[BaseModel] | None:
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None)
