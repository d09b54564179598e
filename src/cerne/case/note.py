"""A note is one version of one entry of a case. Facts and standing instructions are notes too."""

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Literal

from cerne import tokens
from cerne.clock import moment
from cerne.config.memory import AttributeSettings
from cerne.text.folding import fold
from cerne.text.values import terms_of

Kind = Literal["person", "detail", "rule", "matter", "promise", "awaited", "next"]
Status = Literal["open", "done", "withdrawn", "broken"]
Author = Literal["model", "operator", "rules"]
"""Only an upgraded store has notes by "rules": patterns found them, and no model has read their turns yet."""
Authority = Literal["inferred", "user", "operator"]
Fate = Literal["current", "replaced", "withdrawn", "overruled"]
"""An overruled note never held, because a higher authority had said otherwise."""

MAX_TEXT, MAX_NAME = 700, 60  # characters
LINE_OVERHEAD = 5  # tokens
_SINGLE = ("name", "city", "address", "email", "phone", "plan")
_LABELLED = re.compile(r"([^:\n]{1,40}): +(\S.*)", re.DOTALL)
_SPACING = re.compile(r"(?![.,]\d\d?\b)[^\w+#@]|_")  # all marks but a decimal point


@dataclass(frozen=True)
class Note:
    """Stored as JSON. A change of wording makes a new note with the same `entry`, and ends this one."""

    kind: Kind
    value: str
    label: str = ""
    """A detail's name in the user's language, or what a rule is about."""
    attribute: str = ""
    """A detail's name for programs, such as "city"."""
    about: str = ""
    """Whom it concerns, by name. Empty for the user."""
    is_speakers: bool = False
    """Whether `about` names one of several people who write under the user's id."""
    is_single: bool = False
    """Whether a newer value of the attribute replaces it."""
    status: Status = "open"
    due: date | None = None
    until: date | None = None
    """The last day on which it holds."""
    # Where it came from.
    sources: tuple[str, ...] = ()
    """The ids of the turns that bear it out."""
    quote: str = ""
    by: Author = "model"
    authority: Authority = "user"
    is_pinned: bool = False
    """An operator wrote it, and the model cannot reword it until it is released."""
    is_doubted: bool = False
    """The model tried to change it and was refused, so it may be out of date."""
    at: datetime | None = None
    """When it began to hold. None if nobody saw when its turns were sent."""
    confirmed_at: datetime | None = None
    stored_at: datetime = field(default_factory=moment)
    refreshed_at: datetime | None = None
    """When it was last stated again, by the real clock."""
    # Its place in the case's history.
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    entry: str = ""
    """Such as "e3"."""
    added_in: int = 0
    ended_in: int | None = None
    """The case's version."""
    fate: Fate = "current"
    ended_at: datetime | None = None
    replaced_by: str | None = None

    @property
    def text(self) -> str:
        return f"{self.label}: {self.value}" if self.label else self.value

    @property
    def is_fact(self) -> bool:
        """Whether `engine.memory` lists it: a detail of the user's own, or one of their rules."""
        return self.kind == "rule" or (self.kind == "detail" and (not self.about or self.is_speakers))

    @cached_property
    def wording(self) -> tuple[str, str, str, str]:
        """What it shares with a note that only repeats it."""
        return self.kind, fold(self.about), self.attribute or same(self.label), same(self.value)

    @cached_property
    def slot(self) -> tuple[str, str] | None:
        """What it shares with the note that it would replace. One that holds only for a time replaces none."""
        if self.kind == "next":
            return "", "next"
        return (fold(self.about), self.attribute) if self.is_single and not self.until else None

    @cached_property
    def size(self) -> int:
        return tokens.count(f"{self.about} {self.text}") + LINE_OVERHEAD

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset().union(*terms_of(f"{self.about} {self.text}"))

    def repeats(self, other: "Note") -> bool:
        mine, theirs = ((note.wording, note.status, note.due, note.until) for note in (self, other))
        return mine == theirs

    def holds_on(self, day: date) -> bool:
        return self.fate == "current" and (self.until is None or day <= self.until)


def labelled(text: str) -> tuple[str, str]:
    """The label and the value of "cidade: Recife". The label is empty if there is none."""
    found = _LABELLED.fullmatch(text)
    return (found[1], found[2]) if found else ("", text)


def is_single(attribute: str, declared: Mapping[str, AttributeSettings]) -> bool:
    return declared[attribute].single if attribute in declared else attribute in _SINGLE


def same(value: str) -> str:
    """What two spellings of one value share."""
    folded = fold(value).rstrip(".!")
    return _SPACING.sub("", folded) or folded


def searched_text(note: Note) -> str:
    return " ".join(filter(None, (note.about, note.text, note.quote)))
