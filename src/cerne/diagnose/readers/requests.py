"""Request bodies and bare messages. In a log of requests, the calls of one conversation are stitched together."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from cerne.diagnose.readers.records import TIME_KEYS, Record, read_times, time_in
from cerne.diagnose.transcript import RecordedCall, TimedMessage, Transcript
from cerne.dialects import detect
from cerne.dialects.content import as_text
from cerne.dialects.decoder import Decoder
from cerne.dialects.request import Request
from cerne.log.messages import Message
from cerne.text.dates import DateOrder
from cerne.text.wire import Json

_REPLY_KEYS = ("choices", "output", "content", "candidates")
_SESSION_KEYS = ("session_id", "sessionId", "session", "conversation_id", "conversationId", "thread_id")
_SESSION_HEADERS = ("x-cerne-session", "x-conversation-id", "x-session-id", "x-claude-code-session-id")
_ITEM_TYPES = ("function_call", "function_call_output", "reasoning")
_MOST_NEW = 200  # messages that one call may add to the one before it
Mark = tuple[str, ...]


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and ("role" in value or value.get("type") in _ITEM_TYPES)


def body_in(value: Any) -> Json | None:
    """The request in a record: the record itself, what a logger wrapped, or a bare list of messages."""
    if isinstance(value, list):
        return {_bare_key(value): value} if value and is_message(value[0]) else None
    if not isinstance(value, dict):
        return None
    if any(key in value for key in ("messages", "input", "contents")):
        return value
    return body_in(value.get("body") or value.get("request"))


def read_messages(records: list[Record], dates: DateOrder | None) -> list[Transcript]:
    """One message a record. Where they carry a session id, each session is a conversation."""
    times = read_times([time_in(record.value) for record in records], [record.place for record in records], dates)
    dialect = detect({"messages": [record.value for record in records if not _is_system(record.value)]})
    sessions: defaultdict[str, list[TimedMessage]] = defaultdict(list)
    for record, at in zip(records, times, strict=True):
        if not isinstance(record.value, dict):
            raise record.error("a message must be a JSON object.")
        item = {key: value for key, value in record.value.items() if key not in (*TIME_KEYS, *_SESSION_KEYS)}
        with record.blamed():
            sessions[_session_of(record.value)] += [TimedMessage(message, at) for message in dialect.read([item])]
    return [Transcript.of_entries(session, dialect, entries) for session, entries in sessions.items()]


def read_requests(records: list[Record], dates: DateOrder | None) -> list[Transcript]:
    times = read_times([time_in(record.value) for record in records], [record.place for record in records], dates)
    decoder, threads = Decoder(), _Threads()
    for number, (record, at) in enumerate(zip(records, times, strict=True), 1):
        if (body := body_in(record.value)) is None:
            raise record.error("this is neither a request body nor a list of messages.")
        with record.blamed():
            request = decoder.decode(body)
            threads.add(request, _session_of(record.value) or _session_of(body), number, at, _reply(record, request))
    return [thread.transcript() for thread in threads.all]


@dataclass
class _Thread:
    name: str
    last: Request
    marks: list[Mark] = field(default_factory=list)
    """Of the last request's messages."""
    entries: list[TimedMessage] = field(default_factory=list)
    calls: list[RecordedCall] = field(default_factory=list)
    reply: TimedMessage | None = None
    """The last call's, where the log has it. The next request repeats it."""

    def extend(
        self, request: Request, marks: list[Mark], known: int, at: datetime | None, reply: TimedMessage | None
    ) -> None:
        """Take in a request whose first `known` messages were seen before."""
        new = [TimedMessage(each, None if each.role == "assistant" else at) for each in request.messages[known:]]
        if self.reply and new:
            new[: int(new[0].message.role == "assistant")] = [self.reply]
        self.entries += [TimedMessage(entry.message) for entry in new[:-1]] + new[-1:] if not self.calls else new
        self.calls.append(RecordedCall(request.body, at, None, len(self.entries)))
        self.last, self.marks, self.reply = request, marks, reply

    def transcript(self) -> Transcript:
        last, entries = self.last, self.entries + ([self.reply] if self.reply else [])
        if len(self.calls) == 1 and not self.reply:
            return Transcript(self.name, last, [entry.at for entry in entries], [None] * len(entries))
        dialect = last.dialect
        entries = [
            e if e.message.dialect == dialect.name else replace(e, message=dialect.translate(e.message))
            for e in entries
        ]
        whole = Transcript.of_entries(self.name, dialect, [*map(TimedMessage, last.leading), *entries], last.body)
        replies = {index: message for index, message in enumerate(whole.messages) if message.role == "assistant"}
        calls = [replace(call, reply=replies.get(call.position)) for call in self.calls]
        return replace(whole, logged=calls if len(calls) > 1 else (), is_complete=True)


class _Threads:
    """A request continues the conversation with its session id or, without one, that whose last request it overlaps."""

    def __init__(self) -> None:
        self.all: list[_Thread] = []
        self._named: dict[str, _Thread] = {}
        self._by_ending: defaultdict[tuple[Mark, ...], list[_Thread]] = defaultdict(list)

    def add(self, request: Request, session: str, number: int, at: datetime | None, reply: TimedMessage | None) -> None:
        marks = [_mark(message) for message in request.messages]
        thread, known = self._by_session(session, marks) if session else self._by_overlap(marks)
        if thread is None:
            thread = _Thread(session or str(number), request)
            self.all.append(thread)
        thread.extend(request, marks, known, at, reply)
        if session:
            self._named[session] = thread
        else:
            self._by_ending[tuple(marks[-1:])].append(thread)

    def _by_session(self, session: str, marks: list[Mark]) -> tuple[_Thread | None, int]:
        if not (thread := self._named.get(session)):
            return None, 0
        if marks == thread.marks and len(marks) > 1:  # a retry
            return thread, len(marks)
        cuts = _cuts(marks)
        # Where the client rewrote its history, only the last reply and what follows are surely new.
        return thread, next((cut for cut in cuts if _overlaps(thread.marks, marks[:cut])), cuts[0] if cuts else 0)

    def _by_overlap(self, marks: list[Mark]) -> tuple[_Thread | None, int]:
        for cut in _cuts(marks):
            waiting = self._by_ending.get((marks[cut - 1],), [])
            for index in reversed(range(max(len(waiting) - _MOST_NEW, 0), len(waiting))):
                before = waiting[index].marks
                # One shared message could be chance, unless it was all of that request or the window is as long.
                if _overlaps(before, marks[:cut]) and (cut > 1 or len(before) in (1, len(marks))):
                    return waiting.pop(index), cut
        return None, 0


def _cuts(marks: list[Mark]) -> list[int]:
    """Where the previous request could have ended: before a reply. The latest first."""
    return [cut for cut in range(len(marks) - 1, max(len(marks) - _MOST_NEW, 0), -1) if marks[cut][0] == "assistant"]


def _overlaps(before: list[Mark], start: list[Mark]) -> bool:
    return before[-len(start) :] == start


def _mark(message: Message) -> Mark:
    """Clients rewrite the arguments and results that they replay, so those are known by their ids."""
    return (message.role, message.answers or message.speech, *(call.id for call in message.calls))


def _reply(record: Record, request: Request) -> TimedMessage | None:
    response = record.value.get("response") if isinstance(record.value, dict) else None
    if not isinstance(response, dict) or not any(response.get(key) for key in _REPLY_KEYS):
        return None
    usage = request.dialect.usage(response)
    return TimedMessage(request.dialect.reply(response), None, usage if usage.input else None)


def _session_of(row: Any) -> str:
    if not isinstance(row, dict):
        return ""
    headers, metadata = (value if isinstance(value := row.get(key), dict) else {} for key in ("headers", "metadata"))
    sent = {name.lower(): value for name, value in headers.items()}
    found = [*map(sent.get, _SESSION_HEADERS), *map(row.get, _SESSION_KEYS), *map(metadata.get, _SESSION_KEYS)]
    session = as_text(next(filter(None, found), None))
    return "/".join(filter(None, (session, session and as_text(sent.get("x-claude-code-agent-id")))))


def _is_system(item: Any) -> bool:
    return isinstance(item, dict) and item.get("role") in ("system", "developer")


def _bare_key(items: list[Any]) -> str:
    return detect({"messages": [item for item in items if not _is_system(item)]}).history_key
