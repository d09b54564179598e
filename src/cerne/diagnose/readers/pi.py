"""pi's session files: a tree of entries, whose messages have one form for every provider."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from cerne.diagnose.readers.records import Record, read_times
from cerne.diagnose.transcript import TimedMessage, Transcript
from cerne.dialects import ANTHROPIC, CHAT
from cerne.dialects.base import Dialect
from cerne.dialects.content import as_text, parts_of
from cerne.log.messages import Call, Message, Usage

_UNFINISHED = ("error", "aborted")  # replies that pi does not send again


def is_header(value: Any) -> bool:
    return isinstance(value, dict) and value.get("type") == "session" and "cwd" in value


def read(records: list[Record]) -> list[Transcript]:
    """The newest branch. A compaction starts the context anew, so it starts a transcript."""
    branch = _branch(records[1:])
    times = read_times([line.field("timestamp") for line in branch], [line.place for line in branch], None)
    last = next((line for line in reversed(branch) if line.field("message", "model")), Record("", {}))
    dialect = ANTHROPIC if last.field("message", "api") == "anthropic-messages" else CHAT
    fields = {"model": as_text(model)} if (model := last.field("message", "model")) else {}
    windows: list[tuple[list[TimedMessage], list[TimedMessage]]] = [([], [])]
    for number, (line, at) in enumerate(zip(branch, times, strict=True)):
        if line.field("type") == "compaction":
            summary = dialect.user(as_text(line.field("summary")) or "…")
            kept = [entry for each in _kept(line, branch[:number]) for entry in _entries(each, dialect, None)]
            windows.append(([TimedMessage(summary), *kept], []))
        else:
            windows[-1][1].extend(_entries(line, dialect, at))
    notices = ["pi's reasoning and images are left out."]
    return [
        replace(Transcript.of_window(str(number), dialect, carried, entries, fields), notices=notices)
        for number, (carried, entries) in enumerate(filter(lambda window: window[1], windows), 1)
    ]


def _branch(lines: list[Record]) -> list[Record]:
    """From the root to the last line. The first version of the format has no tree."""
    if not any(line.field("parentId") for line in lines):
        return lines
    unseen, branch = {as_text(line.field("id")): line for line in lines[:-1]}, lines[-1:]
    while parent := branch[-1].field("parentId"):
        if as_text(parent) not in unseen:
            raise branch[-1].error("the entry that it follows is not in the file.")
        branch.append(unseen.pop(as_text(parent)))
    return branch[::-1]


def _kept(compaction: Record, before: list[Record]) -> list[Record]:
    if isinstance(tail := compaction.field("retainedTail"), list):
        return [Record(compaction.place, {"type": "message", "message": message}) for message in tail]
    ids, first = [line.field("id") for line in before], compaction.field("firstKeptEntryId")
    if first and first in ids:
        return before[ids.index(first) :]
    index = compaction.count("firstKeptEntryIndex")  # the first version counts lines, with the header
    return before[index - 1 :] if index else []


def _entries(line: Record, dialect: Dialect, at: datetime | None) -> Iterator[TimedMessage]:
    is_message = line.field("type") == "message" or line.field("message", "role")
    if not is_message and line.field("type") not in ("custom_message", "branch_summary"):
        return
    said = line.object("message") if is_message else line.value
    with line.blamed():
        message = _message(said, dialect)
    if message:
        yield TimedMessage(message, at, _usage(line) if message.role == "assistant" else None)


def _message(said: dict[str, Any], dialect: Dialect) -> Message | None:
    if said.get("stopReason") in _UNFINISHED or said.get("excludeFromContext"):
        return None
    parts = parts_of(said.get("content") or said.get("summary"))
    text = "\n".join(as_text(part.get("text")) for part in parts if part.get("type") == "text")
    if said.get("role") == "assistant":
        made = [part for part in parts if part.get("type") == "toolCall"]
        calls = [Call(as_text(c.get("id")), as_text(c.get("name")), as_text(c.get("arguments"))) for c in made]
        return dialect.assistant(text, calls) if text or calls else None
    if said.get("role") == "toolResult":
        return dialect.result(Call(as_text(said.get("toolCallId")), "", ""), text, bool(said.get("isError")))
    if said.get("role") == "bashExecution":
        text = f"$ {as_text(said.get('command'))}\n{as_text(said.get('output'))}"
    return dialect.user(text or "…")


def _usage(line: Record) -> Usage | None:
    """pi counts the input apart from what the cache read and wrote."""
    names = ("input", "output", "cacheRead", "cacheWrite")
    fresh, output, cached, written = (line.count("message", "usage", name) for name in names)
    return Usage(fresh + cached + written, output, cached, written) if fresh or cached or written else None
