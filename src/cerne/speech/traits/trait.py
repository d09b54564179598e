"""How an attribute is described, and pieces that many patterns share."""

from dataclasses import dataclass, field

from cerne.speech.values import Reader

WE = "(?:i|we|and)"
I_AM = "(?:i am|we are|and am)"
I_DID = "(?:(?:i|we|and)(?: have(?: since)?)? |^)"
EM = "(?:aqui |la )?(?:em|n[oa]s?)"
FROM = r"(?: (?:de|d[oa]|from) (?:\S+ ){0,2}\S+)?"


@dataclass(frozen=True)
class Trait:
    name: str
    labels: tuple[str, str]
    """In Portuguese and in English. "{}" stands for the word that the pattern captured, as in "my (dog) is called"."""
    read: Reader
    single: bool = True
    nouns: str = ""
    """What it is called. These fill the common frames: "my NOUN is", "troquei de NOUN", "what is your NOUN?"."""
    said: str = ""
    """Its own patterns."""
    said_if: dict[Reader, str] = field(default_factory=dict)
    """Patterns that could also lead to something else, under the stricter reader that tells."""
    ended: dict[Reader | None, str] = field(default_factory=dict)
    """Patterns that say that a value no longer holds. Those under None end whichever does."""
    denied: str = ""
    """Patterns that, in the negative, end whichever value holds: "I don't work there anymore"."""
    changed: str = ""
    """Patterns that announce a new value, which follows later: "I moved. I'm in Reno now"."""
    asked: str = ""
    """Questions about it that do not use its noun."""
    presupposed: bool = False
    """Whether its noun and value together state it even inside a question: "where is order 48213?"."""
    chosen: bool = False
    """Whether it is a choice, so that "I think I'll take" settles it."""
    negative: bool = False
    """Whether it is stated in the negative: "I don't eat pork"."""
