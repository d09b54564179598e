"""Reading `.mcp.json`."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from cerne import files, wire
from cerne.errors import InputError

MAX_BYTES = 1_000_000
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^{}]*))?\}")
# A string is matched too, so that the slashes and commas inside one are left alone.
_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*+[}}\]])")


class ServerEntry(BaseModel, coerce_numbers_to_str=True):
    type: Literal["stdio", "http", "streamable-http"] | None = None
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}
    disabled: bool = False

    def expanded(self) -> Self:
        texts = {name: _expanded(getattr(self, name)) for name in ("command", "url")}
        tables = {
            name: {key: _expanded(text) for key, text in getattr(self, name).items()} for name in ("env", "headers")
        }
        return self.model_copy(update={**texts, **tables, "args": list(map(_expanded, self.args))})


@dataclass(frozen=True, slots=True)
class Server:
    name: str
    launch: ServerEntry
    shown: str
    """All that decides what runs, with its variables unexpanded, since they hold secrets."""


def read_servers(path: Path) -> tuple[list[Server], list[str]]:
    """The servers, and a message for each one that is skipped."""
    text = files.read_text(path, MAX_BYTES)
    for noise in (_COMMENT, _TRAILING_COMMA):
        text = noise.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    try:
        document = wire.parse(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    listed = document.get("mcpServers") if isinstance(document, dict) else None
    if not isinstance(listed, dict):
        raise InputError(f'{path}: it must hold an object named "mcpServers".')
    servers, problems = [], []
    for name, entry in listed.items():
        try:
            servers.append(_server(name, entry))
        except InputError as error:
            problems.append(f"{path}: the server '{name}' is skipped. {error}")
    return [server for server in servers if not server.launch.disabled], problems


def _server(name: str, entry: object) -> Server:
    try:
        launch = ServerEntry.model_validate(entry)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, problem['loc'])) or 'Its entry'}: {problem['msg']}.") from None
    if bool(launch.command) == bool(launch.url):
        raise InputError("It needs a command or a url, and not both.")
    shown = wire.text(launch.model_dump(exclude_defaults=True))
    return Server(name, launch if launch.disabled else launch.expanded(), shown)


def _expanded(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        name, default = found.groups()
        if name not in os.environ and default is None:
            raise InputError(f"The environment variable {name} is not set.")
        return os.environ.get(name) or default or ""

    return _VARIABLE.sub(value, text)
