"""The claims that the rules find in a user's turn. A model's reading comes with the case."""

from collections.abc import Sequence
from dataclasses import dataclass

from cerne.config import Settings
from cerne.memory.episodes import Episode
from cerne.speech import AskedAndSaid, Attribute, Claim, claims_in
from cerne.text.redaction import ERASED

MAX_CLAIMS = 50
"""For one turn."""
PLACES = 2 * MAX_CLAIMS + 1
"""Among one turn's statements: the rules' first, so that a value which only a model read outlives their retraction."""


@dataclass(frozen=True, slots=True)
class UnreadTurn:
    episode: Episode
    asked: str
    """What the assistant had just said."""
    earlier: tuple[AskedAndSaid, ...] = ()
    """The same speaker's last turns, in any session."""


def attributes_from(settings: Settings) -> tuple[Attribute, ...]:
    """The team's own attributes, as the built-in extractor takes them."""
    declared = settings.memory.attributes.items()
    return tuple(Attribute(name, each.single, each.cues, each.pattern, each.label) for name, each in declared)


def by_rules(turn: UnreadTurn, attributes: Sequence[Attribute]) -> list[Claim]:
    claims = claims_in(turn.episode.text, asked=turn.asked, attributes=attributes, earlier=turn.earlier)
    return [claim for claim in claims if claim.lasting and ERASED not in claim.value][:MAX_CLAIMS]
