"""Histories as n8n's nodes give them, turned into the Chat dialect."""

from typing import Any

from cerne.dialects import CHAT
from cerne.errors import InputError
from cerne.text.wire import Json

_SPEAKERS = {"human", "ai"}
_TYPES = (*_SPEAKERS, "tool", "system")


def from_n8n(items: list[Any]) -> list[Any]:
    """LangChain messages, rows of `n8n_chat_histories` or the Chat Memory Manager's groups. Others are left alone."""
    groups = [_rows_in(item) for item in items]
    rows = [row for group in groups for row in group]
    if not all(groups) or not any(row["message"]["type"] in _SPEAKERS for row in rows):
        return items
    from cerne.diagnose.readers import n8n
    from cerne.diagnose.readers.records import Record

    transcripts = n8n.read([Record(f"message {number}", row) for number, row in enumerate(rows, 1)], None)
    if len(transcripts) > 1:
        raise InputError(f"These rows belong to {len(transcripts)} sessions. Send one session at a time.")
    return CHAT.join(transcripts[0].messages)


def _rows_in(item: Any) -> list[Json]:
    if not isinstance(item, dict):
        return []
    if _is_message(item):
        return [{"message": item}]
    if _is_message(item.get("message")):
        return [{column: item.get(column) for column in ("id", "session_id", "message")}]
    if all(kind in _TYPES and isinstance(text, str | list) for kind, text in item.items()):
        # A group keeps no calls, so its tool results have nothing to answer.
        return [{"message": {"type": kind, "content": text}} for kind, text in item.items() if kind != "tool"]
    return []


def _is_message(item: Any) -> bool:
    return isinstance(item, dict) and item.get("type") in _TYPES and ("content" in item or "data" in item)
