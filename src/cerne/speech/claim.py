"""What the extractor finds, and how a team teaches it an attribute."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Attribute:
    """Something that a team wants to know about its users."""

    name: str
    single: bool
    """Whether a new value replaces the old one."""
    cues: tuple[str, ...] = ()
    """What users call it ("placa"), or the words that lead to it ("estudo na"). Default: the name and the label."""
    pattern: str | None = None
    """A regular expression for the value. Its first group, if it has one, is the value."""
    label: str | None = None
    """What a claim's text calls it. Default: the name."""


@dataclass(frozen=True)
class Claim:
    kind: Literal["fact", "instruction", "retraction"]
    """A retraction says that `value` does not hold; with an empty value, that none of the attribute's values does."""
    attribute: str
    """Such as "name", "city" or "allergy". For an instruction, its topic ("contact", "language") or "rule"."""
    value: str
    text: str
    """This claim alone, in the user's language, with no mention of a value that it replaces."""
    quote: str
    """The user's sentence, word for word. Empty for a retraction that a correction only implies."""
    single: bool
    """Whether a newer claim of this attribute replaces this one."""
    inferred: bool = False
    """True for a correction of the agent ("no, use tabs"), which is a rule only if it is repeated."""
    lasting: bool = True
    """False for a constraint on the present task ("don't modify the tests"), which later conversations do not need."""
