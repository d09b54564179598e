"""Codex's session files: the items of the Responses API in order, between the client's own events."""

from dataclasses import dataclass, field
from datetime import datetime
from itertools import accumulate
from typing import Any

from cerne.diagnose.readers.records import Record, read_times
from cerne.diagnose.transcript import TimedMessage, Transcript
from cerne.dialects import RESPONSES
from cerne.dialects.content import as_text, objects
from cerne.log.messages import Message, Usage, spoken_text
from cerne.text.wire import Json

_NEVER_SENT = "ghost_snapshot"  # an item that serves the client's undo


@dataclass
class _Window:
    """What the model saw between two compactions."""

    carried: list[TimedMessage] = field(default_factory=list)
    items: list[tuple[Json, datetime | None]] = field(default_factory=list)
    usages: dict[int, Usage] = field(default_factory=dict)
    """By the number of items that had been written when it was reported."""
    turns: list[int] = field(default_factory=list)
    """The items at which the user's turns begin."""

    def add(self, item: Json, at: datetime | None) -> Message:
        message = RESPONSES.message([item])
        if message.role == "user" and spoken_text(message):
            self.turns.append(len(self.items))
        self.items.append((item, at))
        return message

    def undo(self, turns: int) -> None:
        if turns and self.turns:
            start = self.turns[-turns:][0]
            del self.items[start:], self.turns[-turns:]
            self.usages = {count: usage for count, usage in self.usages.items() if count <= start}

    def entries(self) -> list[TimedMessage]:
        """A reply's usage is reported after it, and before the next one."""
        groups, entries, usage = RESPONSES.groups([item for item, _ in self.items]), [], None
        for group, end in reversed(list(zip(groups, accumulate(map(len, groups)), strict=True))):
            message, usage = RESPONSES.message(group), self.usages.get(end, usage)
            is_reply = message.role == "assistant"
            entries.append(TimedMessage(message, self.items[end - len(group)][1], usage if is_reply else None))
            usage = None if is_reply else usage
        return entries[::-1]


def is_line(value: Any) -> bool:
    return isinstance(value, dict) and value.get("type") in ("session_meta", "response_item") and "payload" in value


def read(records: list[Record]) -> list[Transcript]:
    """A compaction starts the context anew, so it starts a transcript. Turns that the user undid are left out."""
    stamps = [record.field("timestamp") for record in records]
    windows, fields = [_Window()], dict[str, Any]()
    for record, at in zip(records, read_times(stamps, [record.place for record in records], None), strict=True):
        kind, payload, window = record.field("type"), record.object("payload"), windows[-1]
        with record.blamed():
            if kind == "session_meta" and (instructions := record.field("payload", "base_instructions", "text")):
                fields["instructions"] = as_text(instructions).strip()
            elif kind == "turn_context" and payload.get("model"):
                fields["model"] = as_text(payload["model"])
            elif kind == "response_item" and payload.get("type") != _NEVER_SENT:
                if window.add(payload, at).text.strip() == fields.get("instructions"):  # some models take them so
                    del fields["instructions"]
            elif kind == "compacted":
                windows.append(_Window(_carried(payload)))
            elif payload.get("type") == "thread_rolled_back":
                window.undo(record.count("payload", "num_turns"))
            elif payload.get("type") == "token_count" and (usage := _usage(record)).input:
                window.usages.setdefault(len(window.items), usage)
    return [
        Transcript.of_window(str(number), RESPONSES, window.carried, window.entries(), fields)
        for number, window in enumerate(filter(lambda window: window.items, windows), 1)
    ]


def _carried(payload: Json) -> list[TimedMessage]:
    summary = [{"role": "user", "content": as_text(payload.get("message"))}]
    items = objects(payload.get("replacement_history") or summary, "replacement_history")
    groups = RESPONSES.groups([item for item in items if item.get("type") != _NEVER_SENT])
    return [TimedMessage(RESPONSES.message(group)) for group in groups]


def _usage(record: Record) -> Usage:
    names = ("input_tokens", "output_tokens", "cached_input_tokens")
    return Usage(*(record.count("payload", "info", "last_token_usage", name) for name in names))
