"""What a tool call or a script of calls does, judged by its name and arguments, and what came of it."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from cerne.config.sections import PruneRule
from cerne.errors import InputError
from cerne.lang.phrases import TOOLS
from cerne.log.clients import PLAN_TOOLS, QUESTION_TOOLS, SCRIPT_TOOLS
from cerne.log.messages import Call, Message, arguments_of, canonical_arguments
from cerne.text import wire
from cerne.text.folding import fold
from cerne.text.values import exact_values, is_file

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


NOTE_LENGTH = 600  # characters; an error or an "unchanged" note in JSON is no longer than this

_PATCHED = re.compile(r"^\*\*\* (?:(?:Update|Add|Delete) File|Move to): (.+)$", re.MULTILINE)
_PATCH_REMOVED = re.compile(r"^\*\*\* (?:Delete|Update(?=.*\n\*\*\* Move to)) File: (.+)$", re.MULTILINE)
_REMOVAL = re.compile(r"(?:^|&&|[;(])[ \t]*(?:git )?(rm|mv) ((?:(?!\d?>)[^|;&)#\n])*)", re.MULTILINE)
_PATH = re.compile(r"[\w./-]{1,200}\.[a-z]{1,8}")
_HEREDOC = re.compile(r"(<<-?\s*['\"]?(\w+)['\"]?[^\n]*)\n.*?(?:\n\2\b|\Z)", re.DOTALL)


def has_failed(result: Message) -> bool:
    """Only Anthropic's protocol has a flag for it, so the result's opening is read too."""
    if result.failed or TOOLS.error.any_case.match(result.text[:200]):
        return True
    note = _small_object(result.text)
    denied = note.get("ok") is False or note.get("success") is False or note.get("status") == "error"
    return denied or (len(note) <= 4 and any(note.get(key) for key in TOOLS.words.error_keys))


def is_unchanged(result: str) -> bool:
    """Some tools answer a repeated read with "same as before", which must not replace what came before."""
    if note := _small_object(result):
        return note.get("unchanged") is True or any(value in ("unchanged", "not_modified") for value in note.values())
    return len(result) < NOTE_LENGTH and TOOLS.unchanged.any_case.match(result) is not None


def files_written(call: Call) -> list[str]:
    """Those that the call itself names. What a script writes when it runs cannot be known."""
    if "*** " in call.arguments and (patched := _PATCHED.findall(call.arguments.replace("\\n", "\n"))):
        return [path.strip() for path in patched]
    if (command := command_of(call)) is None:
        return [path] if writes(call) and (path := path_of(call)) else []
    return _written_by(_bare(command))


def files_removed(call: Call) -> list[str]:
    """As the call names them, so one may be a folder or a pattern. A file that was moved is gone from its place."""
    if "*** " in call.arguments and _PATCHED.search(patch := call.arguments.replace("\\n", "\n")):
        return [path.strip() for path in _PATCH_REMOVED.findall(patch)]
    if (command := command_of(call)) is None:
        return files_written(call) if {"delete", "remove"} & {*name_words(call.name)} else []
    bare, removed = _bare(command), list[str]()
    for found in _REMOVAL.finditer(bare):
        paths = [word for word in found[2].split() if not word.startswith("-")] if "--cached" not in found[2] else []
        again = _written_by(bare[found.end() :])
        removed += [path for path in (paths if found[1] == "rm" else paths[:-1]) if path not in again]
    return removed


def _bare(command: str) -> str:
    """Without the text that it only passes on."""
    return _QUOTED.sub(
        lambda found: found[0][1:-1] * bool(_PATH.fullmatch(found[0][1:-1])), _HEREDOC.sub(r"\1", command)
    )


def _written_by(bare: str) -> list[str]:
    named = [
        *TOOLS.redirected.regex.findall(bare),
        *(word for rest in TOOLS.in_place.regex.findall(bare) for word in rest.split()),
        *(found[2].split()[-1] for found in _REMOVAL.finditer(bare) if found[1] == "mv" and found[2].strip()),
    ]
    return [path for path in named if is_file(path)]


def files_shown(call: Call) -> list[str]:
    if not shows_file(call):
        return []
    command = command_of(call)
    return sorted(filter(is_file, exact_values(command))) if command else list(filter(None, [path_of(call)]))


def is_same_file(one: str, other: str) -> bool:
    """One of the two may be relative."""
    short, long = sorted((one.removeprefix("./").lstrip("/"), other.removeprefix("./").lstrip("/")), key=len)
    return long == short or long.endswith(f"/{short}")


def runs_tests(call: Call) -> bool:
    command = command_of(call)
    return bool(command and "install" not in command and TOOLS.test_command.regex.search(_HEREDOC.sub(r"\1", command)))


def holds_plan(call: Call) -> bool:
    """A subscription's plan is a word or two. An agent's is a list, or a text of several lines."""
    if not PLAN_TOOLS.isdisjoint(tools_called(call)):
        return True
    if call.name not in PLAN_TOOLS and TOOLS.words.plan_words.isdisjoint(name_words(call.name)):
        return False
    given = (value for key, value in (arguments_of(call) or {}).items() if key in TOOLS.words.plan_keys)
    return any(isinstance(value, list) or len(str(value).split()) > 5 for value in given)


def asks_user(call: Call) -> bool:
    return call.name in QUESTION_TOOLS or TOOLS.question_tools.regex.search(" ".join(name_words(call.name))) is not None


def _small_object(text: str) -> dict[str, Any]:
    if len(text) > NOTE_LENGTH or not text.lstrip().startswith(("{", "[{")):
        return {}
    try:
        value = wire.parse(text)
    except InputError:
        return {}
    value = value[0] if isinstance(value, list) and len(value) == 1 else value  # n8n puts every result in a list
    return value if isinstance(value, dict) else {}
