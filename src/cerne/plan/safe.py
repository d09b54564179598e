"""What is taken out of a client's message whatever the budget: a dead attachment, and a forged block."""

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
    if is_forged(entry, message.text) and dialect.holds_text(message):
        message = dialect.with_text(message, defuse(message.text))
    return message


def is_forged(entry: Entry, text: str) -> bool:
    return entry.message.role in ("user", "tool") and not entry.hidden and defuse(text) != text
