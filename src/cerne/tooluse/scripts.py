"""A script that calls tools, as Codex's default model writes: `await tools.exec_command({cmd: "ls"})`."""

import re

from cerne import wire
from cerne.errors import InputError
from cerne.log.clients import SCRIPT_TOOLS
from cerne.log.messages import Call

_CALLED = re.compile(r"\btools\.(\w+)\(")
_STRING = re.compile(r""" "(?:[^"\\]|\\.)*+" | '[^'\\]*+' | `(?:[^`\\$]|\$(?!\{))*+` """, re.VERBOSE)
_COMMAND = re.compile(rf"""[{{,] \s* ["']?cmd["']? \s*:\s* ({_STRING.pattern}) \s*[,}}]""", re.VERBOSE)


def tools_called(call: Call) -> list[str]:
    """Empty for any call that is not such a script."""
    return _CALLED.findall(call.arguments) if call.kind == "custom_tool" and call.name in SCRIPT_TOOLS else []


def only_command(call: Call) -> str | None:
    """The command line of a script that makes one call, and spells its command out. No script is evaluated."""
    literals = _COMMAND.findall(call.arguments) if len(tools_called(call)) == 1 else []
    return _value(literals[0]) if len(literals) == 1 else None


def strings_in(script: str) -> list[str]:
    return list(filter(None, map(_value, _STRING.findall(script))))


def _value(literal: str) -> str | None:
    try:
        return str(wire.parse(literal) if literal.startswith('"') else literal[1:-1])
    except InputError:  # an escape that only JavaScript has
        return None
