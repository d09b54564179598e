"""Calls and results as lines for the digest. A value always comes with its key or its line."""

import re

from cerne.conversation.identity import arguments_of
from cerne.conversation.messages import Call, Message
from cerne.digest.compact import fields_of
from cerne.digest.prune import pruned_value
from cerne.digest.reads import Rules, command_of, rule_for, shows_file
from cerne.digest.values import clip, exact_values, sentences

HEAD_LENGTH, LINE_LENGTH, OUTCOME_LENGTH = 200, 220, 240
MAX_LINES = 300

_MARKUP = re.compile(r"^</?\w+>$|\*\*|^#+ ")


def call_lines(call: Call) -> list[str]:
    """First the call in one line, then the arguments that did not fit there."""
    if (command := command_of(call)) is not None:
        first, *rest = command.strip().splitlines() or [""]
        return [f"`{clip(first, HEAD_LENGTH)}{' …' if rest else ''}`", *useful(rest)]
    arguments = arguments_of(call)
    rows = [[call.arguments]] if arguments is None else list(fields_of(arguments))
    own, *nested = rows or [[]]
    short = [part for part in own if len(part) <= HEAD_LENGTH / 2 and "\n" not in part]
    long = [line for part in own if part not in short for line in sentences(part)]
    first, *rest = _wrapped(short) or [""]
    more = [*rest, *(line for row in nested for line in _wrapped(row)), *useful(long)]
    return [f"{call.name}({first}{', …' if rest or nested or long else ''})", *more[:MAX_LINES]]


def result_lines(call: Call, result: Message, rules: Rules) -> tuple[str, list[str]]:
    """The whole outcome if it is short, or else its gist; and the lines that say more."""
    value = None if shows_file(call) else pruned_value(result.text, rule_for(call, rules), call.name)
    if value is None:
        lines = [line for line in map(tidy, result.text.splitlines()) if line]
        gist = [] if shows_file(call) else lines[-1:] if command_of(call) else lines[:1]
    else:
        lines = [line for row in fields_of(_payload(value)) for line in _wrapped(row)]
        gist = lines[:1]
    if sum(map(len, lines)) <= OUTCOME_LENGTH:
        return "; ".join(lines), []
    rest = [line for line in lines if line not in gist]
    prose = [part for line in rest for part in (sentences(line) if len(line) > LINE_LENGTH else [line])]
    return f"{clip(' '.join(gist), OUTCOME_LENGTH)} …".lstrip(), useful(prose, plain=len(lines) < 12)


def useful(lines: list[str], plain: bool = False) -> list[str]:
    """The distinct lines that carry an exact value or, with `plain`, anything at all."""
    clipped = dict.fromkeys(clip(line, LINE_LENGTH) for line in lines[: 10 * MAX_LINES])
    return [line for line in clipped if line and (plain or exact_values(line))][:MAX_LINES]


def tidy(line: str) -> str:
    return _MARKUP.sub("", line.strip())


def _payload(value: object) -> object:
    """An envelope that only says "it worked" adds nothing to the data inside it."""
    if not isinstance(value, dict):
        return value
    rest = {key: each for key, each in value.items() if (key, str(each)) not in _SUCCESS}
    return rest["data"] if list(rest) == ["data"] else rest or value


_SUCCESS = {("status", "200"), ("status", "ok"), ("ok", "True"), ("success", "True"), ("error", "None")}


def _wrapped(parts: list[str]) -> list[str]:
    lines: list[str] = []
    for part in parts:
        if lines and len(lines[-1]) + len(part) < LINE_LENGTH and "\n" not in part:
            lines[-1] += f", {part}"
        else:
            lines += part.splitlines()
    return lines
