"""What a user's own words say, in Portuguese and English. Pure functions, fast enough to run on every call.

A missed fact is still in the log, where search finds it. An invented one misleads every later conversation.
So wherever a sentence could be read in two ways, nothing is claimed.
"""

from cerne.speech.claim import Attribute, Claim
from cerne.speech.extract import LOOK_BACK, Exchange, claims_in
from cerne.speech.letters import fold
from cerne.speech.pasted import own_words
from cerne.speech.revocation import revokes
from cerne.speech.secrets import mask_secrets, may_be_secret
from cerne.speech.talk import asks_for_work, is_go_ahead, is_small_talk, language_of

__all__ = [
    "LOOK_BACK",
    "Attribute",
    "Claim",
    "Exchange",
    "asks_for_work",
    "claims_in",
    "fold",
    "is_go_ahead",
    "is_small_talk",
    "language_of",
    "mask_secrets",
    "may_be_secret",
    "own_words",
    "revokes",
]
