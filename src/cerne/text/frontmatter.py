"""The YAML block that may open a Markdown file."""

import json
import re
from typing import Any

import yaml

from cerne.errors import InputError

MAX_CHARACTERS = 32_768
MAX_DEPTH = 20
MAX_VALUES = 5_000

_OPENING = re.compile(r"[\s\ufeff]*+---[^\S\n]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[^\S\n]*$\n?", re.MULTILINE)
_FIRST_KEY = re.compile(r"""(?:[^\S\n]*+(?:#.*)?\n)*+[^\S\n]*["']?[\w-]+["']?[^\S\n]*:""")
_PLAIN_ENTRY = re.compile(r"""^([\w-]+)[^\S\n]*:(?!//)[^\S\n]*+([^\s"'|>\[{&#].*(?:\n[ \t]++\S.*)*)""", re.MULTILINE)
_HINT_ENTRY = re.compile(r"^([\w-]+): *+(\[[^\]\n]*\] +[^\s#].*)", re.MULTILINE)


def split(text: str, name: str) -> tuple[dict[str, Any], str]:
    """The front matter and the body. Every scalar stays a string, so that `version: 1.10` is not read as 1.1."""
    opening = _OPENING.match(text)
    if not opening:
        return {}, text
    closing = _CLOSING.search(text, opening.end())
    if closing and not text[opening.end() : closing.start()].strip():
        return {}, text[closing.end() :]
    if not _FIRST_KEY.match(text, opening.end()):
        return {}, text  # a horizontal rule
    if not closing:
        raise InputError(f"{name}: its front matter is never closed. End it with a line of three hyphens.")
    source = text[opening.end() : closing.start()].replace("\r\n", "\n")
    if len(source) > MAX_CHARACTERS:
        raise InputError(f"{name}: its front matter is longer than the limit of {MAX_CHARACTERS:,} characters.")
    return _fields(source, name, first_line=opening[0].count("\n") + 1), text[closing.end() :]


def _fields(source: str, name: str, first_line: int) -> dict[str, Any]:
    try:
        fields = _load(source, name)
    except yaml.YAMLError as error:
        fields = _load_as_typed(source, name)
        if fields is None:
            mark = getattr(error, "problem_mark", None)
            where = f", line {first_line + mark.line}" if mark else ""
            cause = getattr(error, "problem", None) or "it holds a control character"
            raise InputError(f"{name}{where}: its front matter is not valid YAML: {cause}.") from None
    if not isinstance(fields, dict):
        fields = _load_as_typed(source, name)
    if not isinstance(fields, dict):
        raise InputError(f"{name}: its front matter must be lines of 'key: value'.")
    return fields


def _load_as_typed(source: str, name: str) -> Any:
    """People leave out the quotes in `description: Use when: ...` and `hint: [a] [b]`, and other readers accept it."""

    def quoted(entry: re.Match[str]) -> str:
        return f"{entry[1]}: {json.dumps(' '.join(entry[2].split()), ensure_ascii=False)}"

    spaced = source.replace("\xa0", " ").expandtabs(2)
    try:
        return _load(_HINT_ENTRY.sub(quoted, _PLAIN_ENTRY.sub(quoted, spaced)), name)
    except yaml.YAMLError:
        return None


def _load(source: str, name: str) -> Any:
    _check_size(source, name)
    return yaml.load(source, _Loader)


class _Loader(yaml.BaseLoader):
    def fetch_double(self) -> None:
        try:
            super().fetch_double()
        except (ValueError, OverflowError):
            raise yaml.MarkedYAMLError(problem="an escape names no character", problem_mark=self.get_mark()) from None

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _check_size(source: str, name: str) -> None:
    """Measures the document as its aliases would expand it, from the flat stream of events, before any is built."""
    values = 0
    sizes: dict[str | None, int] = {}
    unclosed: list[tuple[str | None, int]] = []
    for event in yaml.parse(source, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, values))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = unclosed.pop()
            sizes[anchor] = values - before
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 100
            values += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            values += sizes.get(event.anchor, 1)
        if len(unclosed) > MAX_DEPTH:
            raise InputError(f"{name}: its front matter is nested deeper than the limit of {MAX_DEPTH} levels.")
        if values > MAX_VALUES:
            raise InputError(f"{name}: its front matter expands past the limit of {MAX_VALUES:,} values.")
