"""The YAML block that may open a Markdown file."""

import re
from collections.abc import Callable
from typing import Any

import yaml

from cerne.errors import InputError
from cerne.lang.texts import say

MAX_CHARACTERS = 32_768

# Three hyphens with no key after them are a horizontal rule.
_OPENING = re.compile(r"[\s\ufeff]*+---[^\S\n]*\n")
_KEY = re.compile(r"""(?:\s|#.*)*+(?:["']?[\w-]+["']?[^\S\n]*:|---)""")
_SPACED_KEY = re.compile(r"""^["']?([\w -]{1,60}+)["']? *:""", re.MULTILINE)
_CLOSING = re.compile(r"^(?:---|\.\.\.)[^\S\n]*$\n?", re.MULTILINE)


def split(text: str, name: str, is_field: Callable[[str], bool] = lambda _: False) -> tuple[dict[str, Any], str]:
    """The front matter and the body. Every scalar stays a string, so that `version: 1.10` is not read as 1.1.

    Prose has words before a colon too, so a block that opens with several counts only if some key `is_field`.
    """
    if not (opening := _OPENING.match(text)):
        return {}, text
    closing = _CLOSING.search(text, opening.end())
    block = text[opening.end() : closing.start()] if closing else text[opening.end() :].partition("\n\n")[0]
    if not (_KEY.match(text, opening.end()) or any(map(is_field, _SPACED_KEY.findall(block[:MAX_CHARACTERS])))):
        return {}, text
    if not closing:
        raise InputError("{name}: its front matter is never closed. End it with a line of three hyphens.", name=name)
    if closing.start() - opening.end() > MAX_CHARACTERS:
        raise InputError(
            "{name}: its front matter is longer than the limit of {limit:,} characters.",
            name=name,
            limit=MAX_CHARACTERS,
        )
    try:
        fields = yaml.load(text[opening.end() : closing.start()], _Loader) or {}
    except RecursionError:
        raise InputError("{name}: its front matter is nested too deeply.", name=name) from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        line = opening[0].count("\n") + 1 + mark.line if mark else None
        cause = getattr(error, "problem", None) or say("it holds a control character, or an escape that names none")
        raise InputError(
            "{name}{line}: its front matter is not valid YAML: {cause}. Write lines of 'key: value', with "
            "quotes around a value that holds a colon or brackets.",
            name=name,
            line=say(", line {n}", n=line) if line else "",
            cause=cause,
        ) from None
    if not isinstance(fields, dict):
        raise InputError("{name}: its front matter must be lines of 'key: value'.", name=name)
    return fields, text[closing.end() :]


class _Loader(yaml.BaseLoader):
    """Refuses a repeated key, whose first value would be lost, and an alias, which can expand without bound."""

    def fetch_alias(self) -> None:
        raise yaml.MarkedYAMLError(problem=say("an alias (*name) is not allowed here"), problem_mark=self.get_mark())

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=say("'{key}' is given twice", key=key.value), problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)
