"""Gemini's replies as clients send them back: without their signatures, with an added `id`, or split into steps.

The log has each reply as the model gave it, and that is the copy that Gemini takes.
"""

import re
from collections.abc import Callable, Collection, Iterator
from copy import copy

from cerne.log.entries import Conversation, Entry
from cerne.log.messages import UNSIGNED, Call, Message, arguments_of

MAX_PLACES = 4  # the same words may have been said many times, and a client sends back only its last turns
_SIGNATURE = re.compile(rb'"(?:thoughtSignature|thought_signature)":"([^"]+)"')
_URL_SAFE = bytes.maketrans(b"+/", b"-_")  # Google's SDK writes the same bytes in this alphabet
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def signatures(message: Message) -> set[bytes]:
    return {found.translate(_URL_SAFE) for found in _SIGNATURE.findall(message.body)} - {UNSIGNED.encode()}


def lost_signature(logged: Message, message: Message) -> bool:
    """LangChain drops one, or puts one of its own on each call that has none."""
    if logged.role != "assistant" or logged.dialect != message.dialect:
        return False
    return bool(given := signatures(logged)) and given != signatures(message)


def as_logged(
    conversation: Conversation,
    messages: list[Message],
    tools: Collection[str],
    answer: Callable[[Call, Message], Message],
) -> list[Message]:
    """With the log's own reply in place of the steps that replay it. `answer` gives a result to another call."""
    found: list[Message] = []
    at = 0
    while at < len(messages):
        message, steps = messages[at], None
        if found and message.calls and message.fingerprint not in conversation.by_fingerprint:
            replayed = (_replayed(reply, messages, at, tools, answer) for reply in _replies_to(conversation, found[-1]))
            steps = next(filter(None, replayed), None)
        restored, at = steps or ([message], at + 1)
        found += restored
    return found


def _replies_to(conversation: Conversation, message: Message) -> Iterator[Entry]:
    for entry in reversed(conversation.by_fingerprint.get(message.fingerprint, [])[-MAX_PLACES:]):
        for reply in reversed(conversation.after(entry).values()):
            if reply.message.calls and (reply.message.dialect == "gemini" or signatures(reply.message)):
                yield reply


def _replayed(
    reply: Entry, messages: list[Message], at: int, tools: Collection[str], answer: Callable[[Call, Message], Message]
) -> tuple[list[Message], int] | None:
    """The reply with its results, and where their steps end. None if these steps are not its calls."""
    waiting = [call for call in reply.message.calls if call.name in tools]  # the others are Cerne's
    results: list[Message] = []
    while waiting:
        made = messages[at].calls if at < len(messages) else ()
        if not 0 < len(made) <= len(waiting):
            return None
        pairs, waiting, at = list(zip(made, waiting, strict=False)), waiting[len(made) :], at + 1
        if not all(_is_same(theirs, ours, reply.message) for theirs, ours in pairs):
            return None
        calls = {theirs.id: ours for theirs, ours in pairs}
        while at < len(messages) and (call := calls.get(messages[at].answers or "")):
            results.append(messages[at] if messages[at].answers == call.id else answer(call, messages[at]))
            at += 1
    logged = copy(reply.message)
    logged.fingerprint = reply.fingerprint
    return ([logged, *results], at) if results else None


def _is_same(theirs: Call, ours: Call, reply: Message) -> bool:
    """n8n writes the call's id over the argument `id`, and makes a UUID up for a call that had none."""
    given, logged = arguments_of(theirs), arguments_of(ours)
    if theirs.name != ours.name or given is None or logged is None:
        return False
    id = str(given.get("id", theirs.id))
    is_made_up = reply.dialect == "gemini" and _UUID.fullmatch(id) and not _UUID.fullmatch(str(logged.get("id")))
    is_the_calls = f'"id":"{id}"'.encode(errors="replace") in reply.body and id != str(logged.get("id"))
    if is_made_up or is_the_calls:
        return {**given, "id": None} == {**logged, "id": None}
    return given == logged
