"""Claude Code's transcripts: a tree of lines, in which one reply and its results can lie on several branches."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from cerne.diagnose.readers.records import Record, read_times
from cerne.diagnose.transcript import TimedMessage, Transcript
from cerne.dialects import ANTHROPIC
from cerne.dialects.content import as_text, parts_of
from cerne.log.messages import Usage
from cerne.text.wire import Json

_NOT_A_MODEL = "<synthetic>"  # errors that the client shows as if they were replies


@dataclass
class _Reply:
    """The lines that share a message id, and the results of their calls."""

    lines: list[Record] = field(default_factory=list)
    results: list[Record] = field(default_factory=list)


def is_line(value: Any) -> bool:
    return isinstance(value, dict) and "uuid" in value and "parentUuid" in value


def read(records: list[Record]) -> list[Transcript]:
    """The newest branch of the main conversation. A compaction starts the context anew, so it starts a transcript."""
    nodes = {as_text(record.value["uuid"]): record for record in records if is_line(record.value)}
    spoken = [record for record in nodes.values() if _is_spoken(record)]
    main = [record for record in spoken if not record.value.get("isSidechain")] or spoken
    if not main:
        return []
    stamps = read_times([line.value.get("timestamp") for line in main], [line.place for line in main], None)
    times, replies = dict(zip(map(id, main), stamps, strict=True)), _replies(main)
    parts = [[line for line in part if id(line) in times] for part in _branch(main[-1], nodes)]
    return [_transcript(str(number), part, replies, times) for number, part in enumerate(filter(None, parts), 1)]


def _is_spoken(record: Record) -> bool:
    if record.value.get("type") not in ("user", "assistant"):
        return False
    if not isinstance(message := record.value.get("message"), dict):
        raise record.error("'message' must be an object.")
    return message.get("model") != _NOT_A_MODEL and bool(message.get("content"))


def _branch(leaf: Record, nodes: dict[str, Record]) -> list[list[Record]]:
    """The lines from the root to the leaf, split at each compaction."""
    parts: list[list[Record]] = [[]]
    unseen, line = dict(nodes), nodes.get(as_text(leaf.value["uuid"]))
    while line:
        parts[-1].append(line)
        if not line.value["parentUuid"]:
            parts.append([])
        line = unseen.pop(as_text(line.value["parentUuid"] or line.value.get("logicalParentUuid")), None)
    return [part[::-1] for part in reversed(parts)]


def _replies(lines: list[Record]) -> dict[str, _Reply]:
    replies: dict[str, _Reply] = {}
    callers: dict[str, _Reply] = {}
    for line in lines:
        if line.value["type"] == "assistant":
            reply = replies.setdefault(_reply_id(line), _Reply())
            reply.lines.append(line)
            callers |= {as_text(block.get("id")): reply for block in _blocks(line) if block.get("type") == "tool_use"}
        elif (answered := _answered(line)) and (caller := callers.pop(answered, None)):
            caller.results.append(line)
    return replies


def _transcript(
    name: str, branch: list[Record], replies: dict[str, _Reply], times: dict[int, datetime | None]
) -> Transcript:
    entries: list[TimedMessage] = []
    fields: Json = {}
    for line in branch:
        if line.value["type"] == "user" and not _answered(line):
            entries += _entries("user", [line], times[id(line)])
        elif line.value["type"] == "assistant" and (reply := replies.pop(_reply_id(line), None)):
            last = reply.lines[-1].value["message"]
            usage = ANTHROPIC.usage(last)
            entries += _entries("assistant", reply.lines, times[id(reply.lines[0])], usage if usage.input else None)
            entries += _entries("user", reply.results, times[id(reply.results[-1])]) if reply.results else []
            fields = {"model": last["model"]} if last.get("model") else fields
    return replace(Transcript.of_entries(name, ANTHROPIC, entries, fields), is_complete=False)


def _entries(role: str, lines: list[Record], at: datetime | None, usage: Usage | None = None) -> list[TimedMessage]:
    blocks = [block for line in lines for block in _blocks(line)]
    with lines[0].blamed():
        return [TimedMessage(message, at, usage) for message in ANTHROPIC.read([{"role": role, "content": blocks}])]


def _blocks(line: Record) -> list[Json]:
    with line.blamed():
        return parts_of(line.value["message"]["content"])


def _answered(line: Record) -> str:
    return next((as_text(block["tool_use_id"]) for block in _blocks(line) if "tool_use_id" in block), "")


def _reply_id(line: Record) -> str:
    return as_text(line.value["message"].get("id") or line.value["uuid"])
