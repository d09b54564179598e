"""A conversation in memory. It is a tree of entries, since clients regenerate and edit messages."""

import copy
import threading
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple

from cerne.lang.reasons import Worded
from cerne.log.epoch import Epoch
from cerne.log.messages import Message, chain, chain_id
from cerne.log.offers import Offer
from cerne.text import wire

HANDLE_LENGTH = 10
RECENT = 8
RUNNING_SESSION = "default"
"""The session of a user whose caller names none."""
REPOSITORY = "repo:"
"""A repository's case is that of a user whose id is this and its path."""
EVERYWHERE = f"{REPOSITORY}*"
"""Its case has what the person said holds in every repository."""


@dataclass(frozen=True, slots=True)
class Account:
    """A branch's bill beside that of the client's own requests, in tokens at the full input price."""

    credit: int = 0
    """What Cerne may still spend."""
    cached: int = 0
    own_cached: int = 0
    """What the last call left in the provider's cache, and what the client's own request would have left."""
    updates: int = 0
    """The cost of the case's updates, as far as `credit` has paid for them."""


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
    account: Account | None = None


@dataclass(frozen=True, slots=True)
class Former:
    """How an entry was sent by the calls that were planned before this version of its conversation."""

    until: int
    skipped: Worded
    detached: bool


@dataclass(slots=True)
class SentAs:
    """Stored beside the message, so that any replica or later release replays it identically."""

    settled: bool = False
    """Whether its shortening was decided, which happens once, before it is first sent."""
    text: str | None = None
    """What is sent in place of a tool result's own text."""
    reason: Worded = ""
    cut: bool = False
    """Whether `text` leaves out content, not just metadata and spacing."""
    key: str = ""
    """Shared by the results of one read, and by the last replies of one repeated exchange."""
    pause: str = ""
    """Said before a user's message that came hours or days after the one before it."""
    offers: list[Offer] = field(default_factory=list)
    """What was retrieved for it, and is sent with it."""
    corrected: list[str] = field(default_factory=list)
    """Keys of earlier offers that these ones replace."""
    has_retrieved: bool = False
    """Whether the sources were asked about it, even if they offered nothing."""
    intent: str | None = None
    scope: dict[str, str] = field(default_factory=dict)
    """The call's, for a question that found no knowledge in it."""
    tools: list[str] = field(default_factory=list)
    """Tools that this search result loaded."""
    loaded_tokens: int = 0
    """What those definitions add, where the provider expands them in place."""
    skills: list[str] = field(default_factory=list)
    rules: dict[str, int] | None = None
    """Those that the matter in hand called for, each with how many other requests it will outlast."""
    epoch: str | None = None
    """The epoch that began here."""
    sent: Sent | None = None
    overrides_client: bool = False
    """The log's version is the only right one: the client saw it spliced, or part of it was erased."""
    erased: bool = False
    response_ids: tuple[str, str] | None = None
    """The id that the client saw for this reply, and the provider's own, if they differ."""
    skipped: Worded = ""
    """Why it is no longer sent: it was refused, retried later, or pasted into a later message."""
    was_refused_once: bool = False
    """It was refused, and goes out again because the client resent it. No request with it has passed yet."""
    detached: bool = False
    """It is sent without its images and files."""
    former: tuple[Former, ...] = ()
    awaits_reply: bool = False
    """A call ended here and has had no reply. Kept only for clients that send no history."""
    words: str | None = None
    """What the person said, if the client wrapped it in a template."""
    speaker: str = ""
    """Who said it, where the message itself has no name."""
    is_aside: bool = False
    """It was said with no model, as during a takeover, so a client's history may lack it."""
    is_summary: bool = False
    """A coding client put it in place of the conversation so far."""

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
            self.set_words(self.form.words)
        self.set_speaker(self.form.speaker)

    def set_speaker(self, name: str) -> None:
        if name:
            self.message = copy.copy(self.message)
            self.message.name = self.form.speaker = name
            self.form.overrides_client = True

    def set_words(self, words: str) -> None:
        """Take only these words as the person's. The message is copied, since other conversations may share it."""
        self.message = copy.copy(self.message)
        self.message.speech = self.form.words = words
        self.form.overrides_client = True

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
        draft.form = replace(form, offers=list(form.offers), corrected=list(form.corrected))
        return draft

    def as_of(self, version: int | None) -> "Entry":
        """As a call that was planned at this version of the conversation found it."""
        then = next((each for each in self.form.former if version is not None and version < each.until), None)
        return self.draft(replace(self.form, skipped=then.skipped, detached=then.detached)) if then else self

    def recent(self) -> list[Message]:
        """The few messages before it, the oldest first."""
        found, entry = list[Message](), self.parent
        while entry and len(found) < RECENT:
            found.insert(0, entry.message)
            entry = entry.parent
        return found

    def is_on(self, path: list["Entry"]) -> bool:
        return self.position < len(path) and path[self.position] is self


MAX_HEADS = 8
ENTRY_WEIGHT = 600  # bytes that an entry takes beyond its message


@dataclass(frozen=True, slots=True)
class ConversationOwner:
    tenant: str
    user: str | None = None
    session: str | None = None


@dataclass(slots=True)
class BranchHead:
    """Where one agent's branch ends."""

    number: int
    prompt_sample: list[int]
    """Checksums of a few words of its system prompt, by which the agent is recognised."""
    answered: int | None = None
    """The reply that ended the last finished turn. Calls under way may be on other branches."""


@dataclass(frozen=True, slots=True)
class Agent:
    """What calls under a conversation's ids, known by its system prompt."""

    prompt_sample: list[int]
    traits: list[str]
    """Which of "prompt", "tools", "history" and "prose" its requests have had."""
    is_side: bool = False


@dataclass(frozen=True, slots=True)
class LearnedLimit:
    """What a refusal has shown of a model's window."""

    window: int
    budget: int
    until: float


@dataclass(frozen=True, slots=True)
class TakenOver:
    since: float
    active_at: float
    """When the person took it, or last wrote."""
    by: str = ""
    minutes: float | None = None

    @property
    def until(self) -> float | None:
        return self.minutes and self.active_at + 60 * self.minutes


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
    drawn: list[str] = field(default_factory=list)
    """The keys of the passages of knowledge whose figures its replies gave."""
    takeover: TakenOver | None = None
    case_question: int | None = None
    """With no ids: the last of the user's messages that its case was given."""
    agents: list[Agent] = field(default_factory=list)
    """The one that spoke last is last."""
    is_delegated: bool = False
    """Whether its user's messages are an agent's briefs, and no person's words."""
    is_composed: bool = False
    """Whether its client was seen to rebuild its history, so that what a request lacks was taken out on purpose."""


class WholeCall(NamedTuple):
    """A call as the client's own request would have been billed."""

    id: str
    at: float
    model: str
    everything_input: int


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
        self.last_whole: WholeCall | None = None
        """Known while this process made the last call, and no other has written since."""
        self.bases: dict[str, list[int]] = {}
        """For some recent calls, by id, the hashes of their requests' pieces."""
        self.knows_bases = True
        """False once another process has written, which may have added calls or deleted them."""
        self.may_have_tombstones = True
        """False if nothing of its user's had been erased when it was last read."""
        self.is_untouched = False
        """Whether this process knows that the last call went out as the client sent it."""
        self._path: list[Entry] = []

    def taken_over(self, at: float) -> TakenOver | None:
        held = self.state.takeover
        return held if held and (held.until is None or at < held.until) else None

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

    def reform(self, entry: Entry, form: SentAs) -> None:
        """Give an entry a new form. Earlier calls are still explained by the one that they sent."""
        old = entry.form
        if (old.skipped, old.detached) != (form.skipped, form.detached):
            form = replace(form, former=(*old.former, Former(self.version, old.skipped, old.detached)))
        entry.form = form
        self.touched.add(entry)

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

    def head_for(self, prompt_sample: list[int]) -> Entry | None:
        heads = (head for head in reversed(self.state.heads) if is_same_agent(head.prompt_sample, prompt_sample))
        return next((self.entries[head.number] for head in heads), None)

    def answered_for(self, prompt_sample: list[int]) -> Entry | None:
        numbers = (
            head.answered for head in reversed(self.state.heads) if is_same_agent(head.prompt_sample, prompt_sample)
        )
        return None if (number := next(numbers, None)) is None else self.entries[number]

    def move_head(self, entry: Entry, prompt_sample: list[int], answered: Entry | None = None) -> None:
        answered = answered or self.answered_for(prompt_sample)
        others = [head for head in self.state.heads if not is_same_agent(head.prompt_sample, prompt_sample)]
        moved = BranchHead(entry.number, prompt_sample, answered.number if answered else None)
        self.state.heads = [*others, moved][-MAX_HEADS:]

    def main_path(self) -> list[Entry]:
        heads = (self.entries[head.number] for head in reversed(self.state.heads))
        return self.path_to(max(heads, key=lambda entry: entry.position, default=None))


def is_same_agent(one: list[int], other: list[int]) -> bool:
    """A system prompt that only gained a date or a name is still the same agent's."""
    return not one or not other or 2 * len(set(one) & set(other)) >= min(len(one), len(other))
