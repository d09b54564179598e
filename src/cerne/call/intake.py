"""Reading a request: which of its messages are new to the log."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cerne.call.resent import without_erased
from cerne.dialects.request import Request
from cerne.log.entries import Conversation, Entry, SentAs
from cerne.log.erasure import LogEraser
from cerne.log.matching import LogMatch, match, match_exactly, sample_of
from cerne.log.messages import Message, is_rewritten


@dataclass(frozen=True, slots=True)
class Intake:
    head: Entry | None
    new: Sequence[Entry] = ()
    """They join the log when the call commits."""
    prompt_sample: list[int] | None = None
    """Names the agent whose branch is to end at the head. None leaves every branch where it ends."""
    continues: bool = False
    """Whether the client sent only what was new."""
    thinking_from: int = 0
    """The client has dropped the thinking before this position, so it must stay dropped."""
    hidden_round: int = 0
    withheld: list[Message] = field(default_factory=list)
    """The turn in hand, if it is one that was erased."""
    forms: Mapping[int, SentAs] = field(default_factory=dict)
    """New forms for earlier entries, by number. They too wait for the commit."""
    abandoned: Sequence[str] = ()
    """The ids of the replies that this request takes back, and of a message's earlier copy."""
    restored: Sequence[Entry] = ()
    """Earlier entries that this request brings back into the conversation."""
    answered: Entry | None = None
    """Where the finished turns end, if this request goes back on some."""


def take_in(conversation: Conversation, request: Request, eraser: LogEraser, *, whole: bool, at: float) -> Intake:
    messages, prompt_sample = request.messages, sample_of(request.system)
    if conversation.owner.session is None:
        found = match_exactly(conversation, messages)
    else:
        found = match(conversation, messages, conversation.head_for(prompt_sample), whole=whole and not request.remote)
    thinking_from = _reconcile(conversation, found, messages)
    head, new = found.end, list[Entry]()
    for message, form in without_erased(conversation, found, messages[found.count :], request.dialect, eraser):
        head = conversation.next_entry(head, message, at)
        head.form = form
        new.append(head)
    if withheld := _erased_turn(head, messages):
        return Intake(None, withheld=withheld)
    opens_session = len(messages) == 1 and conversation.owner.session is not None and not whole
    continues = not found.known and (found.end is not None or opens_session)
    return Intake(head and (head.resume or head), new, prompt_sample, continues, thinking_from)


def _reconcile(conversation: Conversation, found: LogMatch, messages: list[Message]) -> int:
    """Where the client's copy differs from the log's, the client's wins, unless only its memory has garbled it."""
    thinking_from = 0
    for entry, message in zip(found.known[found.same :], messages[found.start + found.same :], strict=False):
        logged = entry.message
        if logged is message or entry.form.overrides_client:
            continue
        if entry.form.settled and logged.dialect == message.dialect and logged.body != message.body:
            thinking_from = entry.position + 1 if logged.thinking and not message.thinking else thinking_from
            is_cut_short = entry is found.known[0] and entry.position > 0 and message.role == "assistant"  # by a window
            if is_cut_short or is_rewritten(message):
                continue
        entry.message = message  # if they are equal, this leaves one copy in memory
        if (logged.dialect, logged.body) != (message.dialect, message.body):
            conversation.touched.add(entry)
    return thinking_from


def _erased_turn(head: Entry | None, messages: list[Message]) -> list[Message]:
    for start in range(len(messages) - 1, -1, -1):
        while head and head.fingerprint != messages[start].fingerprint:
            head = head.parent
        if messages[start].role == "user":
            return messages[start:] if head and head.form.erased else []
    return []
