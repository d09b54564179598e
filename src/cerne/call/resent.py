"""Keeping what was erased out of the log and of the request, when the client still has it and sends it again."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from cerne.dialects.base import Dialect
from cerne.dialects.redaction import redacted
from cerne.log.entries import Conversation, Entry, SentAs
from cerne.log.erasure import LogEraser
from cerne.log.matching import LogMatch
from cerne.log.messages import Message
from cerne.log.tombstones import Tombstones, line_keys, quoted_lines, without_lines
from cerne.text.redaction import ERASED


def without_erased(
    conversation: Conversation, found: LogMatch, new: Sequence[Message], dialect: Dialect, eraser: LogEraser
) -> list[tuple[Message, SentAs]]:
    """Each of the messages that are new to the log, as it may join it."""
    marks = eraser.tombstones(conversation.owner) if new and conversation.may_have_tombstones else None
    if marks is None:
        return [(message, SentAs()) for message in new]
    goes_on = bool(found.known) and _goes_on(found.end, new)
    resent = set() if goes_on else marks.resent(found.end, new)
    # A reply that was never recorded may still be older than the erasure.
    is_searched = not goes_on or conversation.state.pending == "erasure"
    history = _turn_start(new) if is_searched else 0
    taken = []
    for index, message in enumerate(new):
        if index in resent:
            taken.append((_placeholder(dialect, message), SentAs(erased=True, overrides_client=True)))
            continue
        redact = marks.redactor_for(message) if index < history else None
        left = _unpasted(conversation, redacted(message, redact) if redact else message, dialect, marks)
        taken.append((left, SentAs(overrides_client=left is not message)))
    return taken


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


def _unpasted(conversation: Conversation, message: Message, dialect: Dialect, marks: Tombstones) -> Message:
    """Without the erased lines of a history that is pasted into it. What was said again since may stay."""

    @cache
    def said_since() -> set[str]:
        said = (e.message.speech for e in conversation.entries if not (e.form.erased or e.is_tool_traffic))
        newest = (lines[-1].said if (lines := quoted_lines(text)) else text for text in said)
        return {key for text in newest for key in line_keys(text)}

    def is_erased(line: str) -> bool:
        return marks.has_line(line) and said_since().isdisjoint(line_keys(line))

    if message.role != "user" or (text := without_lines(message.text, is_erased)) == message.text:
        return message
    left = dialect.with_text(message, text)
    left.fingerprint = message.fingerprint
    return left


def _placeholder(dialect: Dialect, message: Message) -> Message:
    blank = Message(message.role, ERASED, tuple(replace(c, arguments="{}") for c in message.calls), message.answers)
    placeholder = dialect.translate(blank)
    placeholder.fingerprint = message.fingerprint
    return placeholder
