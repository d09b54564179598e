"""The built-in attributes, and the ways in which people state each.

Each line is a pattern that ends where the value starts. It is matched against a sentence's skeleton: plain words with
no adverbs, no "eu" and no negation, where "é" is "eh" (so `eh?` also takes it unaccented).
"""

from cerne.speech.traits import dealings, identity, life, places
from cerne.speech.traits.trait import Trait

TRAITS = (*identity.TRAITS, *places.TRAITS, *dealings.TRAITS, *life.TRAITS)

__all__ = ["TRAITS", "Trait"]
