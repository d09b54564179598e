"""A conversation in memory: a tree of entries, since clients edit and regenerate."""

import threading
from dataclasses import dataclass, field

from cerne.log.entries import Entry
from cerne.log.epoch import Epoch
from cerne.log.fingerprint import chain, chain_id
from cerne.log.messages import Message

MAX_HEADS = 8
ENTRY_WEIGHT = 600  # bytes that an entry takes beyond its message


@dataclass(frozen=True, slots=True)
class ConversationOwner:
    tenant: str
    user: str | None = None
    session: str | None = None


@dataclass(slots=True)
class BranchHead:
    """Where one agent's branch ends. Side calls under the same session have another voice."""

    number: int
    voice: list[int]
    answered: int | None = None
    """The reply that ended the last finished turn. Calls under way may be on other branches."""


@dataclass(frozen=True, slots=True)
class LearnedLimit:
    """What a refusal has shown of a model's window."""

    window: int
    budget: int
    until: float


@dataclass(slots=True)
class ConversationState:
    heads: list[BranchHead] = field(default_factory=list)
    """The most recent last."""
    token_ratios: dict[str, float] = field(default_factory=dict)
    pending: str | None = None
    """Why the next call must begin an epoch: "erasure" or "compact"."""
    limits: dict[str, LearnedLimit] = field(default_factory=dict)
    """By model."""
    has_refused: bool = False
    """Whether any entry was ever skipped as refused."""
    has_case: bool = False
    """Whether it has a case of its own, for want of a user's."""


class Conversation:
    def __init__(self, id: str, owner: ConversationOwner, root: int) -> None:
        self.id, self.owner, self.root = id, owner, root
        self.lock = threading.Lock()
        self.clear()

    def clear(self) -> None:
        self.generation: str | None = None
        self.version = 0
        self.state = ConversationState()
        self.entries: list[Entry] = []
        self.roots: dict[str, Entry] = {}
        self.by_fingerprint: dict[str, list[Entry]] = {}
        self.weight = 0
        self.saved = 0
        """How many of the entries are in the store."""
        self.touched: set[Entry] = set()
        self.walks: dict[bool, tuple[list[Message], list[Entry]]] = {}
        """Where the last match stood, with and without tool traffic."""
        self.epoch: Epoch | None = None
        """The last one that was read or saved."""
        self.saved_fixed = ""
        self.is_untouched = False
        """Whether this process knows that the last call went out as the client sent it."""
        self._path: list[Entry] = []

    def append(self, after: Entry | None, message: Message, at: float, *, hidden: bool = False) -> Entry:
        """Add a message that has its fingerprint."""
        return self.attach(self.next_entry(after, message, at, hidden=hidden))

    def next_entry(self, after: Entry | None, message: Message, at: float, *, hidden: bool = False) -> Entry:
        """One that is not in the tree until it is attached. Several in a row are attached in their order."""
        known = after if hidden or after is None else after.anchor
        id = chain_id(chain(int(known.id, 16) + hidden if known else self.root, message.fingerprint))
        number = max(len(self.entries), after.number + 1 if after else 0)
        return Entry(number, id, after and (after.resume or after), message.fingerprint, message, at, hidden)

    def attach(self, entry: Entry) -> Entry:
        self.entries.append(entry)
        self.weight += 2 * len(entry.message.body) + ENTRY_WEIGHT
        if not entry.hidden:
            self.after(entry.parent)[entry.fingerprint] = entry
            self.by_fingerprint.setdefault(entry.fingerprint, []).append(entry)
        elif any(call.id == entry.message.answers for call in entry.anchor.message.calls):
            entry.anchor.resume = entry
        return entry

    def after(self, entry: Entry | None) -> dict[str, Entry]:
        return entry.anchor.children if entry else self.roots

    def path_to(self, entry: Entry | None) -> list[Entry]:
        """From the first message to this one. Only the part that differs from the last path is walked."""
        fresh: list[Entry] = []
        while entry and not entry.is_on(self._path):
            fresh.append(entry)
            entry = entry.parent
        self._path = self._path[: entry.position + 1 if entry else 0] + fresh[::-1]
        return self._path

    def head_for(self, voice: list[int]) -> Entry | None:
        heads = (head for head in reversed(self.state.heads) if _is_same_voice(head.voice, voice))
        return next((self.entries[head.number] for head in heads), None)

    def answered_for(self, voice: list[int]) -> Entry | None:
        numbers = (head.answered for head in reversed(self.state.heads) if _is_same_voice(head.voice, voice))
        return None if (number := next(numbers, None)) is None else self.entries[number]

    def move_head(self, entry: Entry, voice: list[int], answered: Entry | None = None) -> None:
        answered = answered or self.answered_for(voice)
        others = [head for head in self.state.heads if not _is_same_voice(head.voice, voice)]
        self.state.heads = [*others, BranchHead(entry.number, voice, answered.number if answered else None)][
            -MAX_HEADS:
        ]

    def main_path(self) -> list[Entry]:
        heads = (self.entries[head.number] for head in reversed(self.state.heads))
        return self.path_to(max(heads, key=lambda entry: entry.position, default=None))


def _is_same_voice(one: list[int], other: list[int]) -> bool:
    """A system prompt that only gained a date or a name is still the same agent's."""
    return not one or not other or 2 * len(set(one) & set(other)) >= min(len(one), len(other))
