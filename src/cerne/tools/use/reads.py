"""What a tool call or a script of calls does, judged by its name and arguments."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from cerne.config.sections import PruneRule
from cerne.errors import InputError
from cerne.lang.phrases import TOOLS
from cerne.log.clients import SCRIPT_TOOLS
from cerne.log.fingerprint import arguments_of, canonical_arguments
from cerne.log.messages import Call
from cerne.text import wire
from cerne.text.folding import fold
from cerne.text.values import is_file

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


Rules = Mapping[str, PruneRule]
DEFAULT_RULE = PruneRule()

_COMMAND_KEYS = ("command", "cmd")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")


def rule_for(call: Call, rules: Rules) -> PruneRule:
    return rules.get(call.name) or next((r for name, r in rules.items() if fnmatchcase(call.name, name)), DEFAULT_RULE)


def read_key(call: Call, rules: Rules | None = None) -> str | None:
    """The same for two calls that make the same read. None for anything that might change something."""
    declared = rule_for(call, rules or {}).read
    is_read = _only_reads(call) if declared is None else declared
    if not is_read:
        return None
    command = None if tools_called(call) else command_of(call)  # two scripts may print different parts of one read
    return f"{call.name} {command or canonical_arguments(call)}"


def command_of(call: Call) -> str | None:
    """The command line, if this is a shell."""
    if tools_called(call):
        return only_command(call)
    arguments = arguments_of(call) or {}
    command = next((arguments[key] for key in _COMMAND_KEYS if key in arguments), None)
    if isinstance(command, list):
        return " ".join(map(str, command))
    return command if isinstance(command, str) and "path" not in arguments else None


def shows_file(call: Call) -> bool:
    """Whether the result is text that the agent may go on to edit."""
    if (command := command_of(call)) is not None:
        return TOOLS.file_command.regex.search(command) is not None
    arguments, words = arguments_of(call) or {}, name_words(call.name)
    names_file = not TOOLS.words.path_keys.isdisjoint(arguments) or re.search(
        r"\.\w{1,8}$", str(arguments.get("path", ""))
    )
    return bool(names_file) or words == ["read"] or not TOOLS.words.file_tools.isdisjoint(words)


def path_of(call: Call) -> str | None:
    arguments = arguments_of(call) or {}
    paths = (arguments.get(key) for key in (*sorted(TOOLS.words.path_keys), "notebook_path", "path"))
    return next((path for path in paths if isinstance(path, str) and is_file(path)), None)


def writes(call: Call) -> bool:
    """Whether its name says that it changes something."""
    return any(
        TOOLS.writes.regex.fullmatch(word) or TOOLS.other_verb.regex.fullmatch(word) for word in name_words(call.name)
    )


def name_words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def _only_reads(call: Call) -> bool:
    if (command := command_of(call)) is not None:
        bare = _QUOTED.sub("", command)
        return not TOOLS.side_effect.regex.search(bare) and all(
            map(TOOLS.read_command.regex.match, re.split(r"&&|\|\|?|[;\n]", bare.strip()))
        )
    words = name_words(call.name)
    if (arguments_of(call) or {}).get("command") == "view":
        return True
    if "query" in words and TOOLS.writing_statement.any_case.search(call.arguments):
        return False
    # In "agendar_consulta" the verb is the first word, and "consulta" only what it acts on.
    verb = next(
        (word for word in words if TOOLS.reads.regex.fullmatch(word) or TOOLS.other_verb.regex.fullmatch(word)), ""
    )
    return TOOLS.reads.regex.fullmatch(verb) is not None and not any(map(TOOLS.writes.regex.fullmatch, words))
