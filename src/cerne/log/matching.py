"""Finding a request's messages in the log, whether it holds the whole history, a window or only what is new."""

import heapq
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import groupby, pairwise

from cerne.log.entries import Conversation, Entry
from cerne.log.messages import Message, identity
from cerne.text import wire

UNSETTLED = 8  # the last few messages often come back with other details
MAX_STARTS = 20
SAMPLED_WORDS = 24
MAX_REPLY_PARTS = 8


@dataclass(slots=True)
class LogMatch:
    end: Entry | None
    """The entry that the new messages follow. None starts a branch of its own."""
    start: int = 0
    known: list[Entry] = field(default_factory=list)
    """The entries of `messages[start:]`, as far as the log has them."""
    same: int = 0
    """How many of those are the very messages that the last request had."""

    @property
    def count(self) -> int:
        """How many of the request's messages are not new."""
        return self.start + len(self.known)


def match_exactly(conversation: Conversation, messages: list[Message]) -> LogMatch:
    """With no session id, a request is matched to nothing that it does not itself contain."""
    return _from_root(conversation, messages, skip_tools=False)


def match(conversation: Conversation, messages: list[Message], head: Entry | None, *, whole: bool) -> LogMatch:
    """`whole` says that this client always sends its entire history."""
    from_root = _from_root(conversation, messages, skip_tools=not whole)
    if whole or not messages or _closeness(from_root, head) == 2:
        return from_root
    if len(messages) == 1:
        return _match_one(messages[0], from_root, head)
    windows = [w for w in _windows(conversation, messages) if len(w.known) > 1 or _closeness(w, head)]
    windows = [window for window in windows if not _is_reordered(window, messages)]
    best = max([*windows, from_root], key=lambda found: len(found.known) + _closeness(found, head))
    if best.known:
        return best
    is_own_history = messages[0].role == "user" and any(message.role == "assistant" for message in messages)
    return LogMatch(from_root.end if is_own_history else head)


def moves_a_prop(conversation: Conversation, messages: list[Message], found: LogMatch) -> bool:
    """Whether the client has written anew an exchange that it made up, such as a file's copy and a "Noted".

    A window only loses its start. A client that moves such an exchange forward composes each request itself.
    """
    replies = (reply for said, reply in pairwise(messages[found.count :]) if said.role == "user")
    return bool(found.known) and any(_is_made_up(conversation, reply.fingerprint) for reply in replies)


def left_behind(conversation: Conversation, messages: list[Message], found: LogMatch, head: Entry | None) -> list[str]:
    """The ids of what a composed request replaces: its old props, and the old places of the turns that it moves."""
    kept, moved = set(found.known), {message.fingerprint for message in messages[found.count : -1]}
    old = [entry for entry in conversation.path_to(head) if entry not in kept]
    props = [pair for pair in pairwise(old) if _is_made_up(conversation, pair[1].fingerprint)]
    return [entry.id for entry in old if entry.fingerprint in moved] + [entry.id for pair in props for entry in pair]


def _is_made_up(conversation: Conversation, fingerprint: str) -> bool:
    """Whether the log has this reply, and never as the answer to a call."""
    copies = [each for each in conversation.by_fingerprint.get(fingerprint, []) if not each.form.is_aside]
    return bool(copies) and all(map(_came_as_history, copies))


def _came_as_history(reply: Entry) -> bool:
    """No call ended before it, and it came in the same request as the next message."""
    was_asked_for = reply.parent is not None and reply.parent.form.sent is not None
    return reply.ends_turn and not was_asked_for and any(each.at == reply.at for each in reply.children.values())


def join_replies(conversation: Conversation, messages: list[Message], hash: Callable[..., str]) -> list[Message]:
    """A reply is logged whole, but one with a compaction or an unknown item in it is read back as several messages."""
    if not (conversation.entries and any(each.state for each in messages)):
        return messages
    found: list[Message] = []
    for is_reply, group in groupby(messages, lambda each: each.role == "assistant" and each.dialect == "responses"):
        parts = list(group)
        while is_reply and parts:
            count, reply = _logged_reply(conversation, parts, hash)
            found.append(reply)
            del parts[:count]
        found += parts
    return found


def _logged_reply(conversation: Conversation, parts: list[Message], hash: Callable[..., str]) -> tuple[int, Message]:
    """How many of the first parts the log holds as one entry, and the message that they make."""
    for count in range(min(len(parts), MAX_REPLY_PARTS), 1, -1):
        joined = _joined(parts[:count])
        joined.fingerprint = hash(*identity(joined))
        if joined.state and joined.fingerprint in conversation.by_fingerprint:
            joined.body = wire.dump([item for each in parts[:count] for item in each.items])
            return count, joined
    return 1, parts[0]


def _joined(parts: list[Message]) -> Message:
    """The body is left for the caller to join, since that is costly and the fingerprint does not need it."""
    return replace(
        parts[0],
        text="\n".join(each.text for each in parts if each.text),
        calls=tuple(call for each in parts for call in each.calls),
        thinking=sum(each.thinking for each in parts),
        opaque=tuple(id for each in parts for id in each.opaque),
        opaque_tokens=sum(each.opaque_tokens for each in parts),
        state=tuple(id for each in parts for id in each.state),
    )


def request_id(messages: list[Message]) -> str:
    """Tells apart the requests that one conversation has under way."""
    return f"{len(messages)}:{messages[-1].fingerprint[:16] if messages else ''}"


@lru_cache(maxsize=32)
def sample_of(system: str) -> list[int]:
    """A small sample of a system prompt's words, the same for prompts that are nearly the same."""
    words = set(re.findall(r"[^\W\d]{4,}", system.lower()))
    return heapq.nsmallest(SAMPLED_WORDS, (zlib.crc32(word.encode()) for word in words))


def _from_root(conversation: Conversation, messages: list[Message], skip_tools: bool) -> LogMatch:
    """The walk goes on from where the last one stood, so that its cost does not grow with the history."""
    walked, known = conversation.walks.get(skip_tools, ([], []))
    if messages[: len(walked)] != walked:  # the decoder returns the same objects, so this compares addresses
        walked, known = [], []
    rest = _walk(conversation, known[-1] if known else None, messages, len(known), skip_tools, is_begun=bool(known))
    found = LogMatch(rest.end, 0, known + rest.known, same=len(known))
    settled = max(0, len(found.known) - UNSETTLED)
    conversation.walks[skip_tools] = (messages[:settled], found.known[:settled])
    return found


def _match_one(message: Message, from_root: LogMatch, head: Entry | None) -> LogMatch:
    if head and head.fingerprint == message.fingerprint:  # a retry
        return LogMatch(head, known=[head])
    return from_root if _closeness(from_root, head) else LogMatch(head)


def _windows(conversation: Conversation, messages: list[Message]) -> list[LogMatch]:
    """A window can open in the middle of a reply, so what follows that and the first user message are tried too."""
    first_user = next((index for index, message in enumerate(messages) if message.role == "user"), 0)
    return [
        _walk(conversation, entry.parent, messages, start, skip_tools=True)
        for start in sorted({0, min(1, first_user), first_user})
        for entry in reversed(conversation.by_fingerprint.get(messages[start].fingerprint, [])[-MAX_STARTS:])
    ]


def _is_reordered(window: LogMatch, messages: list[Message]) -> bool:
    """Opening messages sent at once reach the log in any order. A request that holds all before it is no window."""
    first = window.known[0]
    if not 0 < first.position < len(messages) - window.count:
        return False
    new, earlier = {message.fingerprint for message in messages[window.count :]}, first.parent
    while earlier and earlier.fingerprint in new:
        earlier = earlier.parent
    return earlier is None


def _closeness(found: LogMatch, head: Entry | None) -> int:
    """2 if the match ends where the conversation does, and 1 if only the last reply is missing from it."""
    if not found.known or head is None:
        return 0
    if found.end is head:
        return 2
    is_reply = head.message.role == "assistant" and not head.form.is_aside
    return int(is_reply and head.parent is not None and found.end is head.parent.anchor)


def _walk(
    conversation: Conversation,
    at: Entry | None,
    messages: list[Message],
    start: int,
    skip_tools: bool,
    is_begun: bool = False,
) -> LogMatch:
    known: list[Entry] = []
    while (count := start + len(known)) < len(messages):
        choices, message = conversation.after(at), messages[count]
        found = choices.get(message.fingerprint)
        if (found is None or found.form.is_aside) and (asides := _asides(choices)):
            known += _among(asides, messages[count:])
            at = asides[-1]
            continue
        found = found or (_past_tools(choices, message) if skip_tools and (known or is_begun) else None)
        if found is None:
            break
        known.append(at := found)
    return LogMatch(at, start, known)


def _asides(choices: dict[str, Entry]) -> list[Entry]:
    """What was said next with no model. It stays in the conversation, however much of it the client knows."""
    run: list[Entry] = []
    while entry := next((each for each in reversed(choices.values()) if each.form.is_aside), None):
        run.append(entry)
        choices = entry.children
    return run


def _among(asides: list[Entry], messages: list[Message]) -> list[Entry]:
    """The asides that the first of these messages repeat. An "ok" that was said among them may also be said anew."""
    found: list[Entry] = []
    for entry in asides:
        if len(found) < len(messages) and entry.fingerprint == messages[len(found)].fingerprint:
            found.append(entry)
    if len(found) == len(messages) and found[-1] is not asides[-1]:
        found.pop()
    counts = range(min(len(found), len(messages) - 1), -1, -1)
    return found[: next((n for n in counts if messages[n].fingerprint in asides[-1].children), len(found))]


def _past_tools(choices: dict[str, Entry], message: Message) -> Entry | None:
    """Some clients keep only what was said, and leave tool calls out of the history that they replay."""
    if message.role == "tool" or message.calls:
        return None
    while choices and message.fingerprint not in choices:
        newest = next(reversed(choices.values()))
        choices = newest.children if newest.is_tool_traffic else {}
    return choices.get(message.fingerprint)
