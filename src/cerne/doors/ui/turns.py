"""A conversation's messages by turn, with the calls that each one led to and came from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from cerne.diagnose.cost import BillLine
from cerne.errors import NotFoundError
from cerne.log.entries import Entry
from cerne.log.messages import Message, traces
from cerne.text.dates import from_seconds
from cerne.text.redaction import PIECE


@dataclass(frozen=True, slots=True)
class Said:
    entry: Entry
    position: int
    """On its branch, among the messages that the client knows."""
    turn: int
    """Each message of the user's begins one, as for the doctor."""
    tool: str | None
    """For a result, the tool that gave it."""

    @property
    def message(self) -> Message:
        return self.entry.message

    @property
    def at(self) -> datetime:
        return from_seconds(self.entry.at)

    @property
    def attachments(self) -> list[str]:
        """What it holds besides text. "[attachment]" is a part of no known kind."""
        return attachments_of(self.message)


def attachments_of(message: Message) -> list[str]:
    return traces(message) or (["[attachment]"] if message.opaque and not message.full_text else [])


class Thread:
    """Every branch of a conversation. `main` is the latest."""

    def __init__(self, entries: Sequence[Entry], main: Sequence[Entry]) -> None:
        self._entries, self._said = entries, dict[int, Said]()
        tools: dict[str | None, str] = {}
        for entry in (each for each in entries if not each.hidden):
            before = self._said.get(entry.parent.anchor.number) if entry.parent else None
            tools |= {call.id: call.name for call in entry.message.calls}
            self._said[entry.number] = Said(entry, *_place_after(before, entry), tools.get(entry.message.answers))
        self.main = [self._said[entry.number] for entry in main if not entry.hidden]

    def said(self, number: int) -> Said:
        if found := self._said.get(number):
            return found
        raise NotFoundError("This conversation has no such message.")

    def branch_through(self, number: int) -> list[Said]:
        """The latest branch if the message is on it. Otherwise the one that ends at the message."""
        branch = [self.said(number)]
        if branch[0] in self.main[branch[0].position :][:1]:
            return self.main
        while parent := branch[-1].entry.parent:
            branch.append(self._said[parent.anchor.number])
        return branch[::-1]

    def prompt_of(self, line: BillLine) -> Said | None:
        """The last message that the client had sent."""
        head = self._head_of(line)
        return self._said.get(head.anchor.number) if head else None

    def reply_to(self, line: BillLine) -> Said | None:
        return None if line.call.reply is None else self._said.get(line.call.reply)

    def makers(self, branch: Sequence[Said], lines: Sequence[BillLine]) -> dict[int, BillLine]:
        """By entry, the call that wrote each reply. A client may store it reformatted, or in several bubbles."""
        answered = {reply.entry.number: (line, reply) for line in lines if (reply := self.reply_to(line))}
        after: dict[Entry | None, list[tuple[BillLine, Said]]] = {}
        for line, reply in answered.values():
            after.setdefault(reply.entry.parent and reply.entry.parent.anchor, []).append((line, reply))
        found, candidates = {}, list[tuple[BillLine, Said]]()
        for said in branch:
            if said.entry.number in answered:
                found[said.entry.number] = answered[said.entry.number][0]
            elif said.message.role == "assistant":
                words = set(PIECE.findall(said.message.text.lower()))
                for line, reply in candidates:
                    if 2 * len(words.difference(PIECE.findall(reply.message.text.lower()))) <= len(words):
                        found[said.entry.number] = line
            if said.message.role != "assistant":
                candidates = [each for entry in _with_tool_traffic(said.entry) for each in after.get(entry, [])]
        return found

    def lost_calls_before(self, at: datetime | None) -> bool:
        """Whether a call was made before this one, or at all: its report has then expired."""
        times = (each.form.sent.at for each in self._entries if each.form.sent)
        return any(at is None or time < at.timestamp() - 1 for time in times)

    def _head_of(self, line: BillLine) -> Entry | None:
        head = line.call.basis.head
        return self._entries[head] if head is not None and head < len(self._entries) else None


def _with_tool_traffic(entry: Entry) -> Iterator[Entry]:
    """It and the calls and results that followed it, which some clients leave out of what they store."""
    pending = [entry]
    while pending:
        yield (entry := pending.pop())
        pending += [each for each in entry.children.values() if each.is_tool_traffic]


def _place_after(before: Said | None, entry: Entry) -> tuple[int, int]:
    """What precedes the user's first message is in the first turn."""
    if before is None:
        return 0, 1
    is_user = entry.message.role == "user"
    return before.position + 1, before.turn + (is_user and _has_user(before))


def _has_user(said: Said) -> bool:
    entry: Entry | None = said.entry
    while said.turn == 1 and entry and entry.message.role != "user":
        entry = entry.parent
    return entry is not None
