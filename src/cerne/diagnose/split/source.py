"""The prompt in a text file or an n8n workflow, as numbered lines."""

from collections.abc import Iterator
from typing import Any

from cerne.errors import InputError
from cerne.knowledge.readers.file import tidy
from cerne.text import files, wire

MAX_BYTES, MAX_CHARACTERS = 20_000_000, 200_000


def prompt_in(name: str, data: bytes, node: str | None = None) -> str:
    """`node` names one of a workflow's nodes, where several have a prompt."""
    text = files.decode(data, name)
    if not (name.lower().endswith(".json") or (text.lstrip()[:1] in ("{", "[") and '"nodes"' in text)):
        return checked(text)
    try:
        found = dict(_prompts(wire.parse(text)))
    except InputError as error:
        raise InputError("{path}: {error}", path=name, error=error) from None
    if not found:
        raise InputError("{name}: no node of this n8n workflow has a system message.", name=name)
    if node not in found and (node or len(found) > 1):
        raise InputError("{name}: name the node to split, one of: {nodes}.", name=name, nodes=", ".join(found))
    return checked(found[node or next(iter(found))].removeprefix("="))  # n8n marks an expression with that sign


def checked(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise InputError("The prompt is longer than the limit of {limit:,} characters.", limit=MAX_CHARACTERS)
    if not text.strip():
        raise InputError("The prompt is empty.")
    return tidy(text).replace("\r\n", "\n").replace("\r", "\n")


def _prompts(export: Any) -> Iterator[tuple[str, str]]:
    for workflow in export if isinstance(export, list) else [export]:
        for node in _listed(workflow, "nodes"):
            given = _at(node, "parameters")
            texts = [_at(given, "options", "systemMessage"), _at(given, "systemMessage")]
            texts += [_at(each, "content") for each in _listed(given, "messages", "values") if _is(each, "role")]
            texts += [_at(each, "message") for each in _listed(given, "messages", "messageValues") if _is(each, "type")]
            if text := next((each for each in texts if isinstance(each, str) and each.strip("= \n")), None):
                yield str(_at(node, "name")), text


def _is(message: Any, key: str) -> bool:
    """Whether it is a system message. An export leaves out a default, which in a chain is the system's role."""
    return str(_at(message, key) or ("system" if key == "type" else "")).lower().startswith("system")


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _listed(value: Any, *keys: str) -> list[Any]:
    return found if isinstance(found := _at(value, *keys), list) else []


def lines_of(prompt: str) -> dict[int, str]:
    """Those that are not blank, by their numbers. An expression over several lines counts as its first."""
    lines, rows, at = {}, prompt.split("\n"), 0
    last_closing = max((number for number, row in enumerate(rows) if "}}" in row), default=0)
    while at < len(rows):
        end = at + 1
        is_open = rows[at].rfind("{{") > rows[at].rfind("}}")
        while is_open and end <= last_closing:
            is_open = "}}" not in rows[end] or rows[end].rfind("{{") > rows[end].rfind("}}")
            end += 1
        if rows[at].strip():
            lines[at + 1] = "\n".join(rows[at:end]).rstrip()
        at = end
    return lines
