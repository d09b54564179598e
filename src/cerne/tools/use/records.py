"""A call and its result as one line of a transcript. A value is never shown without its key."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cached_property
from itertools import accumulate, islice, takewhile
from typing import Any

from cerne.lang.phrases import TOOLS
from cerne.log.messages import Call, Message, arguments_of, traces
from cerne.text import tokens
from cerne.text.sentences import sentences
from cerne.text.values import GAP, both_ends, exact_values, quieten
from cerne.tools.use.prune import pruned_value
from cerne.tools.use.reads import (
    Rules,
    asks_user,
    command_of,
    files_removed,
    files_written,
    has_failed,
    holds_plan,
    read_key,
    rule_for,
    runs_tests,
    shows_file,
    writes,
)

MAX_INLINE_ROWS, MAX_INLINE_COLUMNS, MAX_INLINE_LENGTH = 8, 6, 220


def fields_of(value: Any, name: str = "") -> Iterator[list[str]]:
    """First an object's own fields, then a row for each object or list that is nested in it."""
    label = f"{name}: " if name else ""
    if not _has_objects(value):
        yield [label + _bare(value)]
    elif isinstance(value, dict):
        label = "" if name in value.values() else label  # a record filed under its own id
        own = [f"{key}={_bare(each)}" for key, each in value.items() if not _has_objects(each)]
        yield from ([[label + own[0], *own[1:]]] if own else [])
        for key, each in value.items():
            yield from fields_of(each, key) if _has_objects(each) else ()
    elif _is_small_table(value):
        cells = "; ".join("|".join(map(_bare, row.values())) for row in value)
        yield [f"{name}({'|'.join(value[0])}): {cells}"]
    else:
        for item in value:
            rows = list(fields_of(item, name))
            # What is nested in one item of a list means nothing apart from it.
            yield from [[part for row in rows for part in row]] if isinstance(item, dict) else rows


def _is_small_table(items: list[Any]) -> bool:
    if not 1 < len(items) <= MAX_INLINE_ROWS or not all(isinstance(item, dict) for item in items):
        return False
    cells = [each for item in items for each in item.values()]
    is_flat = not any(map(_has_objects, cells)) and sum(len(str(each)) + 1 for each in cells) <= MAX_INLINE_LENGTH
    return is_flat and len(items[0]) <= MAX_INLINE_COLUMNS and all(list(item) == list(items[0]) for item in items)


def _has_objects(value: Any) -> bool:
    return bool(value) and (isinstance(value, dict) or (isinstance(value, list) and any(map(_is_container, value))))


def _is_container(value: Any) -> bool:
    return isinstance(value, dict | list)


def _bare(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_bare, value))}]"
    return value if isinstance(value, str) and value else json.dumps(value)


CALL_SHARE = 0.65  # of a line that cannot hold both the call and its outcome
MIN_PART = 12  # tokens
MAX_ROWS = 2000
OUTCOME_LENGTH = 700  # characters; a tool of unknown kind that returns more is taken for a lookup
CONTEXT_LENGTH = 30  # characters that stay around what an edit changed

_TAG = re.compile(r"^</?\w+>$|^<(\w+)>([^<]*)</\1>$")
_FENCED = re.compile(r"```.*?```", re.DOTALL)
_STEP_KEYS = ("content", "step")
_SUCCESS = {("status", "200"), ("status", "ok"), ("ok", "True"), ("success", "True"), ("error", "None")}


class ToolUse:
    """Nothing is parsed until it is asked for: most old calls are never shown."""

    def __init__(self, call: Call, result: Message, rules: Rules) -> None:
        self.call, self.result, self._rules = call, result, rules

    @cached_property
    def read(self) -> str | None:
        """The same for calls that make the same read."""
        return read_key(self.call, self._rules)

    @cached_property
    def failed(self) -> bool:
        return has_failed(self.result)

    @cached_property
    def written(self) -> list[str]:
        if self.read or not (files := files_written(self.call)) or self.failed:
            return []
        is_refused = command_of(self.call) is None and TOOLS.refusal.any_case.search(self._headline)
        return [] if is_refused else files

    @cached_property
    def removed(self) -> list[str]:
        worked = self.written or (command_of(self.call) and not self.read and not self.failed)
        return files_removed(self.call) if worked else []

    @cached_property
    def _headline(self) -> str:
        """The first sentence of the result."""
        return next(iter(sentences(self.result.text[:OUTCOME_LENGTH].strip().partition("\n")[0])), "")

    @cached_property
    def is_action(self) -> bool:
        """Whether it changed something outside the conversation, such as a booking. Files are counted apart."""
        call = self.call
        if self.read or command_of(call) is not None or shows_file(call) or holds_plan(call) or self.written:
            return False
        if asks_user(call):
            return True
        declared = rule_for(call, self._rules).read is False
        return declared or writes(call) or 0 < len(self.result.text.strip()) <= OUTCOME_LENGTH

    @cached_property
    def rows(self) -> list[str]:
        """The result in pieces that each make sense alone. What only echoes the arguments is left out."""
        call, text = self.call, self.result.text
        value = None if shows_file(call) else pruned_value(text, rule_for(call, self._rules), call.name)
        if value is None:
            lines = (_TAG.sub(_untagged, line.rstrip()) for line in quieten(text).splitlines())
            return [*filter(str.strip, lines), *traces(self.result)]
        given = {part for row in fields_of(arguments_of(call) or {}) for part in row}
        rows = list(islice(fields_of(_payload(value)), MAX_ROWS))
        own = [part for part in rows[0] if part not in given] if rows else []
        return [", ".join(row) for row in (own, *rows[1:]) if not given.issuperset(row)] or ["ok"]

    def line(self, limit: int, *, used: Set[str] = frozenset(), handle: str | None = None) -> str:
        """In about `limit` tokens. Of a listing that is too long, the rows with a value in `used` stay."""
        called = self.called(limit // 2 if asks_user(self.call) else limit)  # the answer is the user's own words
        outcome = self._outcome(max(limit - tokens.count(called), int(limit * (1 - CALL_SHARE))), used, handle)
        return f"{called} → {'✗ ' if self.result.failed else ''}{outcome or '∅'}"

    def called(self, limit: int) -> str:
        share = max(int(limit * CALL_SHARE), MIN_PART)
        if (command := command_of(self.call)) is not None:
            return f"`{both_ends(command.strip(), share)}`{_settings_of(self.call)}"
        arguments = arguments_of(self.call)
        arguments = _as_plan(arguments, share) if holds_plan(self.call) else arguments
        rows = [[self.call.arguments]] if arguments is None else list(fields_of(_changes_only(arguments)))
        parts = [part for row in rows for part in row if arguments != {}]
        return f"{self.call.name}({both_ends(', '.join(_fitted(parts, share)), 2 * share)})"

    def _outcome(self, limit: int, used: Set[str], handle: str | None) -> str:
        rest = f"[… handle {handle}]" if handle else GAP
        if (self.written and command_of(self.call) is None) or holds_plan(self.call):  # the rest repeats the call
            return both_ends(self._headline.replace(self.written[0], "…") if self.written else self._headline, limit)
        if self.read and shows_file(self.call) and not self.failed:  # lines of code out of their file are noise
            return rest
        whole = "\n".join(self.rows)
        if len(whole) < 8 * limit and tokens.count(whole) <= limit:
            return whole
        if runs_tests(self.call) and not self.read and (end := _last_rows(self.rows[1:], limit - MIN_PART)):
            return "\n".join([f"{both_ends(self.rows[0].strip('= '), MIN_PART)} {GAP}", *end])  # the verdict is last
        if self.is_action and len(self.rows) > 1 and self.result.text.lstrip().startswith(("{", "[")):
            first = both_ends(self.rows[0], limit)  # a cut across rows would put values under the wrong keys
            return "\n".join([first, *self.used_rows(used, limit - tokens.count(first), skip=1), rest])
        if self.is_action or self.failed or (not self.read and (command_of(self.call) or shows_file(self.call))):
            return both_ends(whole, limit)
        return "\n".join([*self.used_rows(used, limit), rest])

    def used_rows(self, used: Set[str], limit: int, skip: int = 0) -> list[str]:
        """A value that most rows share, such as the day asked for, picks none of them."""
        wanted = used - exact_values(self.call.arguments)
        if not wanted or command_of(self.call) is not None:
            return []
        found = [{value for value in exact_values(row) if value in wanted} for row in self.rows[skip:MAX_ROWS]]
        counts, kept = Counter(value for values in found for value in values), []
        for row, values in zip(self.rows[skip:], found, strict=False):
            is_picked = any(counts[value] <= max(1, len(found) // 3) for value in values)
            if is_picked and (size := tokens.count(row)) <= limit:
                kept.append(row)
                limit -= size
        return kept


def with_calls(messages: Iterable[Message], rules: Rules) -> Iterator[Message | ToolUse]:
    """The messages, with each result that has its call as a record."""
    calls: dict[str | None, Call] = {}
    for message in messages:
        calls |= {call.id: call for call in message.calls}
        call = calls.pop(message.answers, None)
        yield ToolUse(call, message, rules) if call else message


def _last_rows(rows: list[str], limit: int) -> list[str]:
    totals = accumulate(tokens.count(row) + 1 for row in reversed(rows))
    return rows[len(rows) - sum(1 for _ in takewhile(lambda total: total <= limit, totals)) :]


def _as_plan(value: Any, limit: int) -> Any:
    """Of a finished step, only its words. A text that is too long loses its longest code before any step."""
    if isinstance(value, dict) and value.get("status") == "completed":
        return {"completed": next((value[key] for key in _STEP_KEYS if key in value), value)}
    if isinstance(value, dict):
        return {key: _as_plan(each, limit) for key, each in value.items()}
    if isinstance(value, list):
        return [_as_plan(each, limit) for each in value]
    if isinstance(value, str) and (excess := tokens.count(value) + MIN_PART - limit) > 0:
        for code in sorted(_FENCED.findall(value), key=len, reverse=True):
            if excess > 0:
                value, excess = value.replace(code, GAP), excess - tokens.count(code) + tokens.count(GAP)
    return value


def _settings_of(call: Call) -> str:
    """How a command was run, such as in the background or with a longer timeout."""
    given = (arguments_of(call) or {}).items()
    return "".join(f" {key}={_bare(value)}" for key, value in given if value and isinstance(value, int))


def _untagged(found: re.Match[str]) -> str:
    return f"{found[1]}={found[2]}" if found[1] else ""


def _fitted(parts: list[str], limit: int) -> list[str]:
    """The short arguments stay whole, and the long ones share what is left."""
    sizes = tokens.count_each(parts)
    share = limit
    for left, size in zip(range(len(sizes), 0, -1), sorted(sizes), strict=True):
        share = max(limit // left, 2 * MIN_PART)
        limit -= min(size, share)
    return [part if size <= share else both_ends(part, share) for part, size in zip(parts, sizes, strict=True)]


def _changes_only(value: Any) -> Any:
    """An edit's old and new text without most of what they share, so that a cut cannot hide what changed."""
    if isinstance(value, list):
        return [_changes_only(each) for each in value]
    if not isinstance(value, dict):
        return value
    value = {key: _changes_only(each) for key, each in value.items()}
    for old in [key for key in value if key.startswith("old")]:
        new = f"new{old[3:]}"
        if isinstance(value[old], str) and isinstance(value.get(new), str):
            value[old], value[new] = _trimmed(value[old], value[new])
    return value


def _trimmed(*texts: str) -> list[str]:
    start = max(0, _shared(texts) - CONTEXT_LENGTH)
    end = max(0, _shared([text[start:][::-1] for text in texts]) - CONTEXT_LENGTH)
    return [f"{'…' if start else ''}{text[start : len(text) - end]}{'…' if end else ''}" for text in texts]


def _shared(texts: Sequence[str]) -> int:
    """The length of their common start."""
    return sum(1 for _ in takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False)))


def _payload(value: object) -> object:
    """An envelope that only says "it worked" adds nothing to the data inside it."""
    if not isinstance(value, dict):
        return value
    rest = {key: each for key, each in value.items() if (key, str(each)) not in _SUCCESS}
    return rest["data"] if list(rest) == ["data"] else rest or value
