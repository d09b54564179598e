"""Keeping what was erased out of the log and of the request, when the client still has it and sends it again."""

from collections.abc import Sequence
from dataclasses import replace

from cerne.dialects.base import Dialect
from cerne.dialects.redaction import redacted
from cerne.log.entries import Entry, SentAs
from cerne.log.erasure import LogEraser
from cerne.log.matching import LogMatch
from cerne.log.messages import Message
from cerne.log.tombstones import Tombstones
from cerne.log.tree import Conversation
from cerne.text.redaction import ERASED


def admitted(
    conversation: Conversation, found: LogMatch, new: Sequence[Message], dialect: Dialect, eraser: LogEraser
) -> list[tuple[Message, SentAs]]:
    """Each of the messages that are new to the log, as it may join it."""
    marks = eraser.tombstones(conversation.owner) if new else None
    if marks is None:
        return [(message, SentAs()) for message in new]
    goes_on = bool(found.known) and _goes_on(found.end, new)
    resent = set() if goes_on else marks.resent(found.end, new)
    # A reply that was never recorded may still be older than the erasure.
    is_searched = not goes_on or conversation.state.pending == "erasure"
    history = _turn_start(new) if is_searched else 0
    return [
        (_placeholder(dialect, message), SentAs(erased=True, own=True))
        if index in resent
        else _cleaned(message, marks if index < history else None)
        for index, message in enumerate(new)
    ]


def _goes_on(head: Entry | None, new: Sequence[Message]) -> bool:
    """Whether these are only the next step of a conversation under way: a reply or results, and what the user says."""
    if head is None or head.form.erased or head.anchor.children:
        return False
    return not any(message.role == "user" for message in new[: _turn_start(new)])


def _turn_start(messages: Sequence[Message]) -> int:
    """Where the turn in hand begins. What the user and the tools say in it is said anew."""
    start = next((at for at in range(len(messages) - 1, -1, -1) if messages[at].role == "user"), 0)
    while start and messages[start - 1].role == "user":
        start -= 1
    return start


def _cleaned(message: Message, marks: Tombstones | None) -> tuple[Message, SentAs]:
    redact = marks and marks.redactor_for(message)
    left = redacted(message, redact) if redact else message
    return left, SentAs(own=left is not message)


def _placeholder(dialect: Dialect, message: Message) -> Message:
    blank = Message(message.role, ERASED, tuple(replace(c, arguments="{}") for c in message.calls), message.answers)
    placeholder = dialect.translate(blank)
    placeholder.fingerprint = message.fingerprint
    return placeholder
