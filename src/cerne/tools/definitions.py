"""A tool's definition, in any provider's shape, reduced to the words that it is found by."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from cerne.errors import InputError
from cerne.lang import meanings
from cerne.lang.phrases import TOOLS
from cerne.search.analyser import terms
from cerne.text.folding import fold

MAX_TEXT = 4_000
MAX_SCHEMAS = 200

_WRAPPERS = ("function", "custom")
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


@dataclass(frozen=True)
class Definition:
    name: str
    description: str
    parameters: str
    """Their names, descriptions and allowed values, as running text."""

    @property
    def title(self) -> str:
        """The name as words. Clients put "mcp__" before every tool of every server, so it says nothing."""
        return as_words(self.name.removeprefix("mcp__"))


def as_words(name: str) -> str:
    return " ".join(_WORD_BREAK.sub(" ", name).split())


def read_definitions(definitions: Any) -> list[Definition]:
    """From a list of tools, one tool, or an MCP `tools/list` result, as dicts or as the SDKs' own objects."""
    definitions = _plain(definitions)
    if isinstance(definitions, Mapping):
        definitions = definitions.get("tools", [definitions])
    if isinstance(definitions, str | bytes | Mapping) or not hasattr(definitions, "__iter__"):
        raise InputError(f"Tools must be a list of definitions, not {type(definitions).__name__}.")
    return [found for number, tool in enumerate(definitions) for found in _read(_plain(tool), f"tools[{number}]")]


def _plain(value: Any) -> Any:
    return value.model_dump(by_alias=True) if hasattr(value, "model_dump") else value


def _read(tool: Any, where: str) -> Iterator[Definition]:
    if isinstance(tool, Mapping) and tool.get("type") == "namespace" and isinstance(tool.get("tools"), list):
        for number, member in enumerate(tool["tools"]):
            yield _read_one(member, f"{where}.tools[{number}]")
    else:
        yield _read_one(tool, where)


def _read_one(tool: Any, where: str) -> Definition:
    if not isinstance(tool, Mapping):
        raise InputError(f"{where} must be an object, not {type(tool).__name__}.")
    fields = next((tool[key] for key in _WRAPPERS if isinstance(tool.get(key), Mapping)), tool)
    hosted = None if tool.get("type") in _WRAPPERS else tool.get("server_label") or tool.get("type")
    name = fields.get("name") or hosted
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"{where} has no name.")
    schema = next((fields[key] for key in _SCHEMA_KEYS if key in fields), None)
    description = _text(fields.get("description")) or _text(fields.get("title"))
    return Definition(name, description.strip(), " ".join(_schema_words(schema))[:MAX_TEXT])


def _text(value: Any) -> str:
    return value[:MAX_TEXT] if isinstance(value, str) else ""


def _schema_words(schema: Any) -> Iterator[str]:
    """Breadth first and bounded, since a schema may be huge, deep or circular."""
    pending = deque([schema])
    for _ in range(MAX_SCHEMAS):
        if not pending:
            return
        node = pending.popleft()
        if isinstance(node, list):
            pending.extend(node[:MAX_SCHEMAS])
        elif isinstance(node, Mapping):
            properties, choices = node.get("properties"), node.get("enum")
            properties = properties if isinstance(properties, Mapping) else {}
            names = [*properties, *(choices if isinstance(choices, list) else ())][:MAX_SCHEMAS]
            yield from filter(None, (_text(node.get("description")), *(as_words(_text(name)) for name in names)))
            pending.extend(properties.values())
            pending.extend(node[key] for key in ("items", "anyOf", "oneOf", "allOf") if key in node)


MAX_QUERY = 2_000

_URL = re.compile(r"https?://(?:www\.)?([^/\s]+)\S*")
_PATH = re.compile(r"(?<![\w/.~:])(?:~|\.\.?|[A-Z]:)?[/\\](?:[\w.-]++[/\\])++(?:[\w-]++(?:\.(\w{1,5}))?)?")
_SHORT_WORD = re.compile(r"(?<![\w./-])\w{2,5}(?![\w/-])")
_WORD = re.compile(r"[^\W\d_]{3,30}")


def plain(message: str) -> str:
    """Paths and addresses become what they are, since their own letters mislead. Of a long message, the two ends."""
    if len(message) > MAX_QUERY:
        message = f"{message[: MAX_QUERY // 4]} {message[-MAX_QUERY // 2 :]}"
    message = _URL.sub(r"the URL \1", message)
    message = _PATH.sub(lambda path: f"the {path[1]} file" if path[1] else "the directory", message)
    in_full = meanings("tools", "short_forms")
    return _SHORT_WORD.sub(lambda short: in_full.get(short[0].lower(), short[0]), message)


def actions(message: str) -> list[str]:
    """What tools call the actions that the message asks for."""
    return _looked_up(message, meanings("tools", "actions"))


def translations(message: str) -> list[str]:
    return _looked_up(message, meanings("tools", "translations"))


def _looked_up(message: str, table: dict[str, str]) -> list[str]:
    singulars = (word.replace("oes", "ao").removesuffix("s") for word in _WORD.findall(fold(message)))
    return list(dict.fromkeys(meant for word in singulars for meant in table.get(word, "").split()))


def subject_of(title: str) -> list[str]:
    """What a tool acts on: "pull request", for "create pull request"."""
    named = title.lower().split()
    return [word for word in named if word not in TOOLS.words.common_verbs and len(word) > 1 and terms(word)] or named


def content_words(text: str, limit: int) -> list[str]:
    return [word for word in dict.fromkeys(_WORD.findall(text.lower())) if terms(word)][:limit]
