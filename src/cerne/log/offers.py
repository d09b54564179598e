"""What knowledge, memory and skills offer for one call. The context decides which offers go in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from cerne.lang.reasons import Worded

Need = Literal["required", "conditional", "discardable"]

CHAT_ROOM = 4200
"""Tokens, of which each source takes a share, unless the history's target or the budget says otherwise."""
KNOWLEDGE_SHARE = 0.33

RULE_LIFE = 3
"""A rule's matter is over at this many requests for other things, or at one that clearly calls for another rule."""
GUESS_LIFE, WHILE_DUE = 2, 0
"""The same for a rule that was sent in doubt, and for one that holds only as long as its `when` does."""
LOADED_RULE = "rule:"
"""Before its id, among the skills that the model loaded."""


@dataclass(frozen=True, slots=True)
class Offer:
    """A piece of text that could be added to the context."""

    key: str
    """Names this exact content and starts with its category: a new version has a new key."""
    category: Literal["knowledge", "memory", "skills", "messages"]
    text: str
    """As the model will read it, already inside a `cerne.text.blocks.block`."""
    label: Worded
    """A short name for the report. It must not quote a user's words."""
    reason: Worded
    need: Need = "conditional"
    score: float = 0.0


@dataclass(frozen=True, slots=True)
class Rejection:
    """Something that was considered and left out. Neither field may quote a user's words."""

    category: str
    label: Worded
    reason: Worded


@dataclass(frozen=True, slots=True)
class Question:
    """What a source may know about the call."""

    text: str
    """The newest user message."""
    now: datetime
    room: int
    """The tokens that this source's offers may take together."""
    earlier: tuple[str, ...] = ()
    """The user's last few messages, oldest first, for reading a follow-up."""
    answers: bool = False
    """Whether it only answers the agent's question, as "pode ser 14h" does, and so follows up on nothing."""
    topics: tuple[str, ...] = ()
    """What the conversation's state holds as current, such as the product of interest."""
    intent: str | None = None
    """The intent of the previous user message."""
    user: str | None = None
    session: str | None = None
    scope: Mapping[str, str] = field(default_factory=dict)
    in_view: frozenset[str] = frozenset()
    """Keys of the offers, and ids of the messages and notes, that the model can already see."""
    lacks_replies: bool = False
    """Whether the user's older words are in view without the agent's replies."""
    quoted_turns: frozenset[int] = frozenset()
    """The numbers of the turns from other conversations that it can see."""
    has_case: bool = False
    """Whether the case is in view."""
    is_opening: bool = False
    """Whether the user has said little else in this conversation, and recall has brought little."""
    language: str | None = None
    """That of the conversation."""
    recent: frozenset[str] = frozenset()
    """Ids of the messages that are in view as they were sent, and not only quoted in the digest."""
    visible_text: str = ""
    """The system prompt and the digest, for leaving out what they already say."""


@dataclass(frozen=True, slots=True)
class Matter:
    """What the choice of rules depends on, besides the message."""

    held: Mapping[str, int] | None
    """The rules of the matter in hand, as `SentAs.rules` has them. None if the earlier messages were never read."""
    is_new: bool
    """Whether the user's message has yet to be read."""
    reply: str
    """What the agent said before it."""
    called: tuple[str, ...]
    """The tools that were called since."""
    intent: str | None
    can_load: bool
    """Whether the model has a tool that loads a rule."""
    spare_tokens: int = 0
    """For rules that only might apply."""


@dataclass(frozen=True, slots=True)
class ListedRules:
    """What every call says of the rules, in its cached part."""

    system: str = ""
    tool: str = ""
    """The conditions, if the model can load a rule. Tools come before a system prompt, whose end may change."""


@dataclass(slots=True)
class Retrieval:
    offers: list[Offer] = field(default_factory=list)
    """The best first."""
    rejected: list[Rejection] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    """Fallbacks that happened, such as lexical search for want of an embedder."""
    intent: str | None = None
    tools: tuple[str, ...] = ()
    """Tools that the intent asks for."""
    needs_customer: bool = True
    """False when the intent needs nothing recalled. The case is in view regardless."""
    unanswered: bool = False
    """The message asked for something, and knowledge had nothing for it."""
    rules: dict[str, int] | None = None
    """The rules of the matter in hand, if they were asked for."""

    recalled: list[str] = field(default_factory=list)
    """The ids of the turns and notes in the offers, for the audit trail."""

    def add(self, more: "Retrieval") -> None:
        self.recalled += more.recalled
        self.offers += more.offers
        self.rejected += more.rejected
        self.notices += more.notices
        self.intent = self.intent or more.intent
        self.tools += more.tools
        self.unanswered |= more.unanswered
        self.needs_customer &= more.needs_customer


@dataclass(frozen=True, slots=True)
class Change:
    """An offer in view no longer holds."""

    key: str
    reason: str
    correction: Offer | None = None
    """What to append, saying what it replaces. None means that the old text must go at once."""
