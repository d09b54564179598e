"""One message in the log, and what Cerne decided about it when it was first sent."""

import copy
from dataclasses import dataclass, field, fields, replace

from cerne import wire
from cerne.lang.reasons import Worded
from cerne.log.messages import Message
from cerne.offers import Offer

HANDLE_LENGTH = 10
RECENT = 8


@dataclass(frozen=True, slots=True)
class Sent:
    """A call ended at this entry."""

    at: float
    fixed: str
    """Identifies the model, system prompt and tools of that call."""
    tokens: int
    calls: int
    """How many calls this branch has made so far."""
    clock: tuple[int, int] | None = None
    """If the system prompt shows a time of day: checksums of it without its digits, and whole."""


@dataclass(slots=True)
class SentAs:
    """Stored beside the message, so that any replica or later release replays it identically."""

    settled: bool = False
    text: str | None = None
    """What is sent in place of a tool result's own text."""
    reason: Worded = ""
    cut: bool = False
    """Whether `text` leaves out content, not just metadata and spacing."""
    key: str = ""
    """Shared by the results of one read, and by the last replies of one repeated exchange."""
    pause: str = ""
    """Said before a user's message that came hours or days after the one before it."""
    notes: list[Offer] = field(default_factory=list)
    corrected: list[str] = field(default_factory=list)
    """Keys of earlier notes that these ones replace."""
    gathered: bool = False
    intent: str | None = None
    tools: list[str] = field(default_factory=list)
    """Tools that this search result loaded."""
    loaded_tokens: int = 0
    """What those definitions add, where the provider expands them in place."""
    skills: list[str] = field(default_factory=list)
    epoch: str | None = None
    """The epoch that began here."""
    sent: Sent | None = None
    own: bool = False
    """The log's version is the only right one: the client saw it spliced, or part of it was erased."""
    erased: bool = False
    response_ids: tuple[str, str] | None = None
    """The id that the client saw for this reply, and the provider's own, if they differ."""
    skipped: Worded = ""
    """Why it is no longer sent: it was refused, retried later, or pasted into a later message."""
    on_trial: bool = False
    """It was refused, and goes out again because the client resent it. No request with it has passed yet."""
    detached: bool = False
    """It is sent without its images and files."""
    awaited: bool = False
    """A call ended here and has had no reply. Kept only for clients that send no history."""
    words: str | None = None
    """What the person said, if the client wrapped it in a template."""

    def dump(self) -> bytes:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return wire.dump_record({name: value for name, value in values.items() if value != getattr(_BLANK, name)})


_BLANK = SentAs()


@dataclass(eq=False)
class Entry:
    number: int
    id: str
    parent: "Entry | None" = field(repr=False)
    fingerprint: str
    message: Message
    at: float
    hidden: bool = False
    """Part of a round with Cerne's own tools, which the client never saw."""
    form: SentAs = field(default_factory=SentAs)
    children: dict[str, "Entry"] = field(default_factory=dict, repr=False)
    """What the client sent next, by fingerprint, the newest branch last."""
    resume: "Entry | None" = field(default=None, repr=False)
    """Cerne's last answer to the calls of this reply, which what the client sends next must follow."""

    def __post_init__(self) -> None:
        self.position: int = self.parent.position + 1 if self.parent else 0
        self.anchor: Entry = self.parent.anchor if self.hidden and self.parent else self
        """The nearest entry that the client knows."""
        if self.form.words:
            self.hear(self.form.words)

    def hear(self, words: str) -> None:
        """Take only these words as the person's. The message is copied, since other conversations may share it."""
        self.message = copy.copy(self.message)
        self.message.speech = self.form.words = words
        self.form.own = True

    @property
    def handle(self) -> str:
        """In digits, which take the same tokens whatever they are, so that no choice depends on the store's secret."""
        return f"{int(self.id[:HANDLE_LENGTH], 16):012}"

    @property
    def is_out(self) -> bool:
        """Whether it is no part of the conversation as the model reads it."""
        return self.form.erased or bool(self.form.skipped)

    def is_skipped(self, code: str) -> bool:
        return getattr(self.form.skipped, "code", None) == code

    @property
    def opens_turn(self) -> bool:
        """Whether a person spoke, rather than a tool or the client's own reminders."""
        message = self.message
        return message.role == "user" and not self.is_out and bool(message.speech or message.opaque)

    @property
    def ends_turn(self) -> bool:
        return self.message.role == "assistant" and not (self.message.calls or self.hidden)

    @property
    def is_tool_traffic(self) -> bool:
        return self.message.role == "tool" or bool(self.message.calls)

    def draft(self, form: SentAs | None = None) -> "Entry":
        """A copy whose form can be changed without changing the log."""
        draft, form = copy.copy(self), form or self.form
        draft.form = replace(form, notes=list(form.notes), corrected=list(form.corrected))
        return draft

    def recent(self) -> list[Message]:
        """The few messages before it, the oldest first."""
        found, entry = list[Message](), self.parent
        while entry and len(found) < RECENT:
            found.insert(0, entry.message)
            entry = entry.parent
        return found

    def is_on(self, path: list["Entry"]) -> bool:
        return self.position < len(path) and path[self.position] is self
