"""Calls and results as lines for the digest. A value always comes with its key or its line."""

import re
from itertools import islice

from cerne.conversation.identity import arguments_of
from cerne.conversation.messages import Call, Message
from cerne.digest.fields import fields_of
from cerne.digest.prune import pruned_value
from cerne.digest.reads import Rules, command_of, read_key, rule_for, shows_file
from cerne.digest.shorten import without_colours
from cerne.digest.values import clip, sentences, terms_of

COMMAND_LENGTH, ARGUMENTS_LENGTH, GIST_LENGTH = 140, 90, 70
LINE_LENGTH, FIELDS_LENGTH = 300, 170
OUTCOME_LENGTH = 240  # a result this short is told whole
MAX_LINES = 300

_MARKUP = re.compile(r"^</?\w+>$|^```\w*$")
_EMPHASIS = re.compile(r"\*\*|^#+ ")
_FIELD = re.compile(r"[^:(=]+=")
_STATUS = re.compile(r"(?:\w*_)?(?:status|state|result|error|id|situacao|resultado|erro)=", re.IGNORECASE)
_TAGGED = re.compile(r"^<(\w+)>([^<]*)</\1>$")
_LINE_NUMBER = re.compile(r"^\d+(?:[\t→:]|$)\s*")  # the next edit makes it wrong
_EXIT_ZERO = re.compile(r"(?:return|exit)[ _]?(?:code|status)\W{1,3}0", re.IGNORECASE)
_SUCCESS = {("status", "200"), ("status", "ok"), ("ok", "True"), ("success", "True"), ("error", "None")}


def call_lines(call: Call) -> list[str]:
    """First the call in one line, then the arguments that did not fit there."""
    if (command := command_of(call)) is not None:
        first, *rest = command.strip().splitlines() or [""]
        head = clip(first, COMMAND_LENGTH)
        return [f"`{head}{' …' if rest else ''}`", *useful([first[len(head) - 1 :] if "…" in head else "", *rest])]
    arguments = arguments_of(call)
    own, *nested = [[call.arguments]] if arguments is None else list(fields_of(arguments)) if arguments else [[]]
    short = [part for part in own if len(part) <= ARGUMENTS_LENGTH and "\n" not in part]
    long = [line for part in own if part not in short for line in sentences(part)]
    first, *rest = _wrapped(short, ARGUMENTS_LENGTH, named=False) or [""]
    more = [*rest, *(line for row in nested for line in _wrapped(row, FIELDS_LENGTH))]
    shown = ", ".join(filter(None, (first, "…" if more or long else "")))
    return [f"{call.name}({shown})", *useful(more, plain=True), *useful(long)][:MAX_LINES]


def result_lines(call: Call, result: Message, rules: Rules) -> tuple[str, list[str]]:
    """The whole outcome if it is short, or else its gist; and the lines that say more."""
    value = None if shows_file(call) else pruned_value(result.text, rule_for(call, rules), call.name)
    return _text_lines(call, result.text) if value is None else _json_lines(call, _payload(value))


def _json_lines(call: Call, value: object) -> tuple[str, list[str]]:
    """An object's own fields are a line each: under the call, any one of them makes sense alone."""
    rows = list(islice(fields_of(value), MAX_LINES))
    given = {f"{key}={each}" for key, each in (arguments_of(call) or {}).items()}
    if sum(len(part) + 2 for row in rows for part in row) <= OUTCOME_LENGTH:
        if len(rows) == 1:
            rows = [[part for part in rows[0] if part not in given] or ["ok"]]
        return "; ".join(", ".join(row) for row in rows), []
    has_own = isinstance(value, dict) and _FIELD.match(rows[0][0])
    own = [part for part in rows.pop(0) if part not in given] if has_own else []
    gist = [part for part in own if _STATUS.match(part) and len(part) < GIST_LENGTH][:2]
    lines = [*(part for part in own if part not in gist), *(x for row in rows for x in _wrapped(row, FIELDS_LENGTH))]
    return ", ".join([*gist, "…"]), useful(_short(lines), plain=True)


def _text_lines(call: Call, text: str) -> tuple[str, list[str]]:
    is_file, is_shell = shows_file(call), command_of(call) is not None
    lines = [_LINE_NUMBER.sub("", line) if is_file else line for line in map(tidy, text.splitlines())]
    lines = [line for line in lines if line and not _EXIT_ZERO.fullmatch(line)] or ["ok"] * bool(lines)
    if sum(map(len, lines)) <= (GIST_LENGTH if is_shell else OUTCOME_LENGTH):
        return "; ".join(lines), []
    is_listing = is_file or (is_shell and read_key(call) is not None)  # no line of it sums up the rest
    gist = "" if is_listing else clip(lines[-1 if is_shell else 0], FIELDS_LENGTH)
    return f"{gist} …".lstrip(), useful(_short([line for line in lines if line != gist]), plain=len(lines) < 12)


def _short(lines: list[str]) -> list[str]:
    return [part for line in lines for part in (sentences(line) if len(line) > LINE_LENGTH or "\n" in line else [line])]


def useful(lines: list[str], plain: bool = False) -> list[str]:
    """The distinct lines that carry an exact value or, with `plain`, anything at all."""
    kept, previous = dict[str, None](), ""
    for line in filter(None, (clip(line, LINE_LENGTH) for line in lines[: 10 * MAX_LINES])):
        values, words = terms_of(line)
        if plain or values:
            # Values alone mean nothing: the line before comes along to say what they are.
            kept[line if words or plain or not previous else f"{previous} ⏎ {line}"] = None
        previous = line if words else previous
    return list(kept)[:MAX_LINES]


def prose(text: str) -> list[str]:
    """What someone said, as sentences without Markdown's marks."""
    return [line for sentence in sentences(text) if (line := _EMPHASIS.sub("", tidy(sentence)))]


def tidy(line: str) -> str:
    return _TAGGED.sub(r"\1=\2", _MARKUP.sub("", without_colours(line).strip()))


def _payload(value: object) -> object:
    """An envelope that only says "it worked" adds nothing to the data inside it."""
    if not isinstance(value, dict):
        return value
    rest = {key: each for key, each in value.items() if (key, str(each)) not in _SUCCESS}
    return rest["data"] if list(rest) == ["data"] else rest or value


def _wrapped(parts: list[str], length: int, named: bool = True) -> list[str]:
    """Each further line starts with the first field again, which says whose the rest is."""
    lines = parts[:1]
    for part in parts[1:]:
        if len(lines[-1]) + len(part) < length:
            lines[-1] += f", {part}"
        else:
            lines.append(f"{parts[0]}, {part}" if len(parts[0]) < length / 2 and named else part)
    return lines
