"""What came of a tool call: whether it failed, which files it wrote, and what part it plays in an agent's work."""

import re
from typing import Any

from cerne.errors import InputError
from cerne.lang.phrases import TOOLS
from cerne.log.clients import PLAN_TOOLS, QUESTION_TOOLS
from cerne.log.fingerprint import arguments_of
from cerne.log.messages import Call, Message
from cerne.text import wire
from cerne.text.values import exact_values, is_file
from cerne.tools.use.reads import command_of, name_words, path_of, shows_file, tools_called, writes

NOTE_LENGTH = 600  # characters; an error or an "unchanged" note in JSON is no longer than this

_PATCHED = re.compile(r"^\*\*\* (?:Update|Add|Delete) File: (.+)$", re.MULTILINE)
_HEREDOC = re.compile(r"(<<-?\s*['\"]?(\w+)['\"]?[^\n]*)\n.*?(?:\n\2\b|\Z)", re.DOTALL)
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")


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
    bare = _QUOTED.sub("", _HEREDOC.sub(r"\1", command))
    named = [
        *TOOLS.redirected.regex.findall(bare),
        *(word for rest in TOOLS.in_place.regex.findall(bare) for word in rest.split()),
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
