"""The plain values that knowledge returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, TypeAlias

Status: TypeAlias = Literal["in_force", "scheduled", "replaced", "expired", "withdrawn"]
Author: TypeAlias = Literal["model", "team", "document"]
Conditions: TypeAlias = Mapping[str, tuple[str, ...]]
"""For each name, such as "channel", the values that meet it."""
Progress: TypeAlias = Callable[[str, int, int], None]
"""Called with a stage's name, how much of it is done, and its total."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Document:
    """One version of a document."""

    id: str
    version: str
    status: Status
    text: str
    title: str
    collection: str
    source: str
    """Where it came from, as the model is told."""
    valid_from: datetime | None
    valid_until: datetime | None
    """The last moment at which it holds."""
    added_at: datetime
    priority: int
    scope: Conditions
    need: Literal["required", "conditional"]
    when: Conditions
    conflict_group: str
    phrasings: tuple[str, ...] = ()
    """Those that it states itself."""
    condition: str = ""
    """When it applies, if it is a rule."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit:
    """A document's most relevant passage."""

    id: str
    text: str
    score: float
    """From 0 to 1, comparable across queries."""
    version: str
    heading: str
    collection: str
    source: str
    priority: int = 0
    specific_to: tuple[str, ...] = ()
    """The names in its scope, such as "channel". With `priority`, they tell which of two hits prevails."""


@dataclass(frozen=True, slots=True)
class Phrasing:
    """A way in which users ask for a passage. It is searched, and never sent."""

    text: str
    author: Author
    """`document` is for those from its front matter, its column or `add`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class PhrasedPassage:
    number: int
    """Its place in the document, from 0."""
    heading: str
    text: str
    phrasings: tuple[Phrasing, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Considered:
    """A passage that a search weighed, and what became of it."""

    hit: Hit
    passage: int
    """Its number in the document."""
    retrieved: bool
    reason: str
    words: tuple[str, ...]
    """The question's words that it or its phrasings have."""
    phrasing: str | None
    """The one that is closest to the question, if it is closer than the passage's own text."""
    is_scored: bool = True
    """False for a rule, or a document that is sent whatever its relevance. Its hit's score then means nothing."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ConsideredRule:
    id: str
    condition: str
    sent: bool
    reason: str


@dataclass(frozen=True, slots=True, kw_only=True)
class SearchReport:
    asks: bool
    """Whether the message was taken to ask for something."""
    threshold: float
    passages: list[Considered]
    """The retrieved first."""
    variants: list[str]
    """What was also searched for, with synonyms in place."""
    notices: list[str]
    rules: list[ConsideredRule] = field(default_factory=list)
    """Those in force and in scope, the sent first, for a model that can load the others."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    kind: Literal["duplicate", "expired", "contradiction", "clash", "unembedded", "setting"]
    documents: tuple[str, ...]
    """The ids concerned. A prompt that was checked is called "system prompt"."""
    message: str


@dataclass(frozen=True, slots=True, kw_only=True)
class LintReport:
    findings: list[Finding]
    checked: str
    """What was compared, by what, and what that cannot find."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Sheet:
    """How one table was read."""

    file: str
    name: str
    """Of the sheet or list, if it has one."""
    kind: Literal["faq", "catalogue"]
    header_rows: tuple[int, ...]
    """The numbers of the rows that name the columns."""
    columns: Mapping[str, str]
    """What each is: `title`, `text`, `code`, `name`, `content`, a field, `scope_NAME`, `excluded` or `empty`."""
    documents: int
    example: str
    """Its first document, as the model would read it."""
    unpublished_by: tuple[str, ...] = ()
    """The columns that kept rows out."""


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredFile:
    name: str
    """An upload's, or else the file's full path."""
    documents: int
    changed_at: datetime


@dataclass(slots=True, kw_only=True)
class Ingested:
    """What loading files did, by document id."""

    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """One for each file that was refused, naming it and the cause. Its documents stay as they were."""
    notices: list[str] = field(default_factory=list)
    sheets: list[Sheet] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)
    """After a dry run, the text of each document that would be added or updated."""


@dataclass(frozen=True, slots=True, kw_only=True)
class LiveQuery:
    """What a live source is asked."""

    text: str
    """The newest user message."""
    intent: str
    user: str | None
    session: str | None
    scope: Mapping[str, str]
    topics: tuple[str, ...]
    """What the conversation holds as current, such as the product of interest."""
    earlier: tuple[str, ...]
    """The user's last few messages, oldest first."""
