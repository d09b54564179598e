"""What came of a tool call: whether it failed, which files it wrote, and what part it plays in an agent's work."""

import re
from typing import Any

from cerne import wire
from cerne.errors import InputError
from cerne.log.clients import PLAN_TOOLS, QUESTION_TOOLS
from cerne.log.fingerprint import arguments_of
from cerne.log.messages import Call, Message
from cerne.text.values import exact_values, is_file
from cerne.tooluse.reads import command_of, name_words, path_of, shows_file, writes

NOTE_LENGTH = 600  # characters; an error or an "unchanged" note in JSON is no longer than this

_ERROR = re.compile(
    r"\W{0,3}(?:tool_use_error|(?:erro|\w*error|\w*exception|fatal|failed|falha)(?: \w+){0,6}(?::|\W*$)|traceback \("
    r"|(?:failed|falha|erro) (?:to|ao|n[oa]) |there was an error|(?:\w+ ){0,2}timed? ?out(?: after [^\n]*)?\W*$"
    r"|(?:http )?[45]\d\d (?-i:[A-Z][a-z]+)(?: [a-z]+){0,3}\W*$"
    r"|[^\n]{0,80}(?:exit|return)(?:ed)?(?: with)?[ _]?(?:code|status)\W{1,3}[1-9])",
    re.IGNORECASE,
)
_ERROR_KEYS = ("error", "errors", "erro", "erros", "exception")
_UNCHANGED = re.compile(r"[\w ./—-]{0,80}\b(?:unchanged since|not modified|unchanged\W*$)", re.IGNORECASE)
_PATCHED = re.compile(r"^\*\*\* (?:Update|Add|Delete) File: (.+)$", re.MULTILINE)
_HEREDOC = re.compile(r"(<<-?\s*['\"]?(\w+)['\"]?[^\n]*)\n.*?(?:\n\2\b|\Z)", re.DOTALL)
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_REDIRECTED = re.compile(r"(?:(?<![\d&=-])>>?|\btee(?: -a)? )\s*([\w./-]+)")
_IN_PLACE = re.compile(r"\b(?:sed|perl) -\w*i\b([^|;&\n]*)")
_TEST = re.compile(
    r"\b(?:pytest|unittest|tox|jest|vitest|rspec|phpunit|ctest|runtests\.py|bin/test"
    r"|(?:npm|pnpm|yarn|bun|go|cargo|make|mvn|gradlew?|dotnet|mix|manage\.py)(?: run)? test)\b"
)
_PLAN_WORDS = frozenset({"plan", "todo", "todos"})
_PLAN_KEYS = frozenset({"plan", "todos", "steps"})
_ASKS = re.compile(r"ask (?:user|human|question)|^questions$")


def has_failed(result: Message) -> bool:
    """Only Anthropic's protocol has a flag for it, so the result's opening is read too."""
    if result.failed or _ERROR.match(result.text[:200]):
        return True
    note = _small_object(result.text)
    denied = note.get("ok") is False or note.get("success") is False or note.get("status") == "error"
    return denied or (len(note) <= 4 and any(note.get(key) for key in _ERROR_KEYS))


def is_unchanged(result: str) -> bool:
    """Some tools answer a repeated read with "same as before", which must not replace what came before."""
    if note := _small_object(result):
        return note.get("unchanged") is True or any(value in ("unchanged", "not_modified") for value in note.values())
    return len(result) < NOTE_LENGTH and _UNCHANGED.match(result) is not None


def files_written(call: Call) -> list[str]:
    """Those that the call itself names. What a script writes when it runs cannot be known."""
    if "*** " in call.arguments and (patched := _PATCHED.findall(call.arguments.replace("\\n", "\n"))):
        return [path.strip() for path in patched]
    if (command := command_of(call)) is None:
        return [path] if writes(call) and (path := path_of(call)) else []
    bare = _QUOTED.sub("", _HEREDOC.sub(r"\1", command))
    named = [*_REDIRECTED.findall(bare), *(word for rest in _IN_PLACE.findall(bare) for word in rest.split())]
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
    return bool(command and "install" not in command and _TEST.search(_HEREDOC.sub(r"\1", command)))


def holds_plan(call: Call) -> bool:
    """A subscription's plan is a word or two. An agent's is a list, or a text of several lines."""
    if call.name not in PLAN_TOOLS and _PLAN_WORDS.isdisjoint(name_words(call.name)):
        return False
    given = (value for key, value in (arguments_of(call) or {}).items() if key in _PLAN_KEYS)
    return any(isinstance(value, list) or len(str(value).split()) > 5 for value in given)


def asks_user(call: Call) -> bool:
    return call.name in QUESTION_TOOLS or _ASKS.search(" ".join(name_words(call.name))) is not None


def _small_object(text: str) -> dict[str, Any]:
    if len(text) > NOTE_LENGTH or not text.lstrip().startswith(("{", "[{")):
        return {}
    try:
        value = wire.parse(text)
    except InputError:
        return {}
    value = value[0] if isinstance(value, list) and len(value) == 1 else value  # n8n puts every result in a list
    return value if isinstance(value, dict) else {}
