"""What a user's own words say. Pure functions, fast enough to run on every call.

A missed fact is still in the log, where search finds it. An invented one misleads every later conversation.
So wherever a sentence could be read in two ways, nothing is claimed.
"""

from cerne.speech.claim import Attribute, Claim
from cerne.speech.extract import LOOK_BACK, AskedAndSaid, claims_in
from cerne.speech.instructions import may_instruct
from cerne.speech.pasted import own_words
from cerne.speech.revocation import revokes
from cerne.speech.secrets import mask_secrets, may_be_secret, secrets_in
from cerne.speech.talk import asks_for_work, is_go_ahead, is_small_talk
from cerne.text.folding import fold
from cerne.text.language import language_of

__all__ = [
    "LOOK_BACK",
    "AskedAndSaid",
    "Attribute",
    "Claim",
    "asks_for_work",
    "claims_in",
    "fold",
    "is_go_ahead",
    "is_small_talk",
    "language_of",
    "mask_secrets",
    "may_be_secret",
    "may_instruct",
    "own_words",
    "revokes",
    "secrets_in",
]
