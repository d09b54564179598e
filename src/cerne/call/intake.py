"""Which messages of a request are new to the log, and keeping out those that were erased but are sent again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from cerne.dialects.base import Dialect
from cerne.dialects.redaction import redacted
from cerne.dialects.request import Request
from cerne.log.entries import Agent, Conversation, Entry, SentAs
from cerne.log.erasure import LogEraser
from cerne.log.matching import LogMatch, left_behind, match, match_exactly, moves_a_prop, sample_of
from cerne.log.messages import Message, is_rewritten
from cerne.log.replays import lost_signature
from cerne.log.tombstones import Tombstones, line_keys, quoted_lines, without_lines
from cerne.text.redaction import ERASED


def _without_erased(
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
        redact = marks.redactor_for(message.body.decode()) if index < history else None
        left = _unpasted(conversation, redacted(message, redact) if redact else message, dialect, marks)
        taken.append((left, SentAs(overrides_client=left is not message)))
    return taken


def without_known_erased(
    messages: Sequence[Message], dialect: Dialect, marks: Tombstones, *, is_speech: bool
) -> list[Message]:
    """For a request that goes out past the log."""
    resent, history = marks.resent(None, messages), _turn_start(messages) if is_speech else len(messages)
    taken = []
    for index, message in enumerate(messages):
        redact = marks.redactor_for(message.body.decode()) if index < history or index in resent else None
        left = redacted(message, redact) if redact else message
        if index in resent and (left is message or marks.is_of_whole_user):
            left = _placeholder(dialect, message)
        elif left.role == "user" and (text := without_lines(left.text, marks.has_line)) != left.text:
            left = dialect.with_text(left, text)
        taken.append(left)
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
    agents: list[Agent] | None = None
    """The conversation's agents, if this request says who they are."""
    is_side: bool = False
    """Whether the request is no part of the conversation."""
    is_delegated: bool = False
    is_composed: bool = False

    @property
    def stays_out(self) -> bool:
        return self.is_side or bool(self.withheld)


def take_in(conversation: Conversation, request: Request, eraser: LogEraser, *, whole: bool, at: float) -> Intake:
    messages, prompt_sample = request.messages, sample_of(request.system)
    found, is_composed = _matched(conversation, request, whole=whole)
    replaced = left_behind(conversation, messages, found, conversation.head_for(prompt_sample)) if is_composed else []
    thinking_from = _reconcile(conversation, found, messages)
    head, new = found.end, list[Entry]()
    for message, form in _without_erased(conversation, found, messages[found.count :], request.dialect, eraser):
        head = conversation.next_entry(head, message, at)
        head.form = form
        new.append(head)
    if withheld := _erased_turn(head, messages):
        return Intake(None, withheld=withheld)
    opens_session = len(messages) == 1 and conversation.owner.session is not None and not whole
    continues = not found.known and (found.end is not None or opens_session)
    taken = Intake(head and (head.resume or head), new, prompt_sample, continues, thinking_from)
    return replace(taken, abandoned=replaced, is_composed=is_composed)


def _matched(conversation: Conversation, request: Request, *, whole: bool) -> tuple[LogMatch, bool]:
    """Where the request stands in the log, and whether its client composes each history anew."""
    messages = request.messages
    if conversation.owner.session is None:
        return match_exactly(conversation, messages), False
    newest = conversation.head_for(sample_of(request.system))
    if not conversation.state.is_composed or request.remote:
        found = match(conversation, messages, newest, whole=whole and not request.remote)
        if request.remote or not moves_a_prop(conversation, messages, found):
            return found, False
    return match(conversation, messages, newest, whole=True), True


def _reconcile(conversation: Conversation, found: LogMatch, messages: list[Message]) -> int:
    """Where the client's copy differs from the log's, the client's wins, unless only its memory has garbled it."""
    thinking_from = 0
    for entry, message in zip(found.known[found.same :], messages[found.start + found.same :], strict=False):
        logged = entry.message
        if logged is message or entry.form.overrides_client or lost_signature(logged, message):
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
