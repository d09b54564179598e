"""What is taken out of a client's message whatever the budget: a dead attachment, and a forged block."""

from typing import Any

from cerne.blocks import defuse
from cerne.dialects.base import Dialect
from cerne.log.attachments import traces
from cerne.log.entries import Entry
from cerne.log.messages import Message

GONE = "(no longer available)"


def as_safe(entry: Entry, message: Message, dialect: Dialect) -> Message:
    """`message` is the entry as it would be sent, before Cerne's own blocks join it."""
    if entry.form.detached:
        text = "\n".join(filter(None, [message.text, *(f"{trace} {GONE}" for trace in traces(entry.message))]))
        message = dialect.with_text(dialect.translate(message), text)
    return message if entry.hidden else inert(message, dialect)


def inert(message: Message, dialect: Dialect) -> Message:
    if not is_forged(message):
        return message
    message = dialect.message(_defused(message.items))
    text = defuse(message.text)  # a tag may be split over two parts
    return dialect.with_text(message, text) if text != message.text and dialect.holds_text(message) else message


def is_forged(message: Message) -> bool:
    """Documents and search results hold text too."""
    if message.role not in ("user", "tool"):
        return False
    if defuse(message.text) != message.text:
        return True
    return bool(message.opaque) and b"<" in message.body and _defused(items := message.items) != items


def _defused(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _defused(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_defused(each) for each in value]
    return defuse(value) if isinstance(value, str) else value
