"""Write docs/settings.md and docs/cli.md from the settings' docstrings and the commands' help."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import SecretStr
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from scripts.surface import commands, sections

DOCS = Path(__file__).resolve().parent.parent / "docs"
GENERATED = "<!-- Written by `make reference`. Change the source, not this page. -->"
TYPES = {str: "text", SecretStr: "text", int: "integer", float: "number", bool: "true or false", Path: "path"}
SHARED_OPTIONS = ("--store", "--config", "--tenant", "--json")

SETTINGS_OPENING = """\
# Settings

Settings live in one optional `cerne.toml`; `cerne init` writes a commented one. Commands read it from the current
folder or from `--config`. In Python, use `Engine.from_config(path)`, or pass the same keys as `Engine(settings={...})`.
A relative path starts from the file's folder. A mistyped key is an error that names its line and the nearest valid key.
In a heading, `NAME` is a name of your choice."""

CLI_OPENING = """\
# Command line

Every command has `--help`. Options go after the last word of the command's name.

| Exit code | Meaning |
|---|---|
| 0 | It worked. |
| 1 | A check ran and found something. |
| 2 | A mistake in the arguments, an input or the [settings](settings.md), or a missing extra. |
| 3 | Any other failure: the store, the upstream, or a budget that the required items exceed. |

These options mean the same wherever a command lists them as shared:"""


def pages() -> dict[Path, str]:
    blocks = {"settings.md": _settings(), "cli.md": _cli()}
    return {DOCS / name: "\n\n".join([GENERATED, *filter(None, page)]) + "\n" for name, page in blocks.items()}


def _settings() -> Iterator[str]:
    yield SETTINGS_OPENING
    for path, fields in sections():
        yield f"## `[{path}]`" if path else "## Top level"
        rows = [(f"`{key}`", _type(f.annotation), _default(f), f.description or "") for key, f in fields.items()]
        yield _table(("Key", "Type", "Default", "Meaning"), rows)


def _type(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _type(arguments[0])
    if origin is Literal:
        return ", ".join(f"`{each}`" for each in arguments)
    if origin in (Union, UnionType):
        return " or ".join(_type(each) for each in arguments if each is not NoneType)
    if origin in (tuple, list):
        return f"list of {_type(arguments[0])}"
    return "table" if origin is dict else TYPES.get(annotation, "text")


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = to_jsonable_python(field.get_default(call_default_factory=True))
    return "" if value in (None, [], {}) else f"`{json.dumps(value, ensure_ascii=False)}`"


def _cli() -> Iterator[str]:
    every = dict(commands())
    shared = [_row(each) for each in every["cerne knowledge list"].params if each.opts[0] in SHARED_OPTIONS]
    yield CLI_OPENING
    yield _table(("Option", "Meaning"), shared)
    for path, command in list(every.items())[1:]:
        text, _, example = command.help.partition("Example:")
        rows = [_row(each) for each in command.params if not each.hidden]
        yield f"{'#' * len(path.split())} `{path}`"
        yield text.strip()
        yield f"```sh\n{example.strip()}\n```"
        yield _table(("Argument", "Meaning"), [row for row in rows if row not in shared])
        if names := [f"`{each.opts[0]}`" for each in command.params if _row(each) in shared]:
            yield f"Shared: {', '.join(names)}."


def _row(parameter: Any) -> tuple[str, str]:
    notes = [parameter.help or ""]
    if parameter.param_type_name == "argument":
        name = parameter.name.upper() + ("..." if parameter.nargs == -1 else "")
        name = name if parameter.required else f"[{name}]"
    else:
        name = ", ".join(parameter.opts + parameter.secondary_opts) + _value(parameter)
        notes += ["Required."] * parameter.required + ["May be repeated."] * parameter.multiple
    if parameter.show_default and parameter.default is not None and parameter.default is not False:
        notes.append(f"Default: `{parameter.default}`.")
    if parameter.envvar:
        notes.append(f"Or set `{parameter.envvar}`.")
    return f"`{name}`", " ".join(notes)


def _value(option: Any) -> str:
    if option.is_flag:
        return ""
    annotation = option.type_descriptor.annotation
    choices = get_args(annotation) if get_origin(annotation) is Literal else ()
    return " " + (option.metavar or "|".join(choices) or TYPES.get(annotation, "text").upper())


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join([f"| {' | '.join(header)} |", "|---" * len(header) + "|", *lines]) if lines else ""


if __name__ == "__main__":
    for file, content in pages().items():
        file.write_text(content, encoding="utf-8")
