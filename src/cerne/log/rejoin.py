"""The log may hold as one entry what a request gives as several messages, or know one by its plain identity.

A reply is recorded whole, with any compaction in it. And the first release stored each run of a reply's items and
of unknown ones as one entry, under a fingerprint that left the unknown ones out.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby

from cerne.log.entries import Conversation
from cerne.log.fingerprint import identity, plain_identity
from cerne.log.messages import Message
from cerne.text import wire

KeyedHash = Callable[..., str]
LONGEST_RUN = 8


def as_logged(conversation: Conversation, messages: list[Message], hash: KeyedHash) -> list[Message]:
    if not (conversation.entries and _has_unplain(messages)):
        return messages
    found: list[Message] = []
    for run in _runs(messages):
        while run:
            heads = (run[:count] for count in range(min(len(run), LONGEST_RUN), 0, -1))
            known = ((len(head), _known(conversation, head, hash)) for head in heads if _has_unplain(head))
            count, message = next(((count, each) for count, each in known if each), (1, run[0]))
            found.append(message)
            del run[:count]
    return found


def first_fingerprints(messages: list[Message], hash: KeyedHash) -> list[str]:
    """Those that the first release gave to these messages. Empty if they are the same as today's."""
    if not _has_unplain(messages):
        return []
    return [hash(*plain_identity(_joined(run))) if _has_unplain(run) else run[0].fingerprint for run in _runs(messages)]


def _has_unplain(messages: list[Message]) -> bool:
    return any((each.state or each.opaque) and identity(each) != plain_identity(each) for each in messages)


def _runs(messages: list[Message]) -> Iterator[list[Message]]:
    for is_reply, group in groupby(messages, lambda each: each.role == "assistant" and each.dialect == "responses"):
        run = list(group)
        yield from [run] if is_reply else ([each] for each in run)


def _known(conversation: Conversation, run: list[Message], hash: KeyedHash) -> Message | None:
    joined = _joined(run)
    for fingerprint in (hash(*identity(joined)), hash(*plain_identity(joined))):
        for entry in conversation.by_fingerprint.get(fingerprint, ()):
            if (entry.message.opaque, entry.message.state) != (joined.opaque, joined.state):
                continue
            if fingerprint == run[0].fingerprint and len(run) == 1:
                return run[0]
            joined = replace(joined, body=wire.dump([item for each in run for item in each.items]))
            joined.fingerprint = fingerprint
            return joined
    return None


def _joined(run: list[Message]) -> Message:
    """But for its body."""
    return replace(
        run[0],
        text="\n".join(each.text for each in run if each.text),
        calls=tuple(call for each in run for call in each.calls),
        thinking=sum(each.thinking for each in run),
        opaque=tuple(id for each in run for id in each.opaque),
        opaque_tokens=sum(each.opaque_tokens for each in run),
        state=tuple(id for each in run for id in each.state),
    )
