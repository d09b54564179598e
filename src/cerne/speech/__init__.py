"""What patterns can tell about a message: its secrets, what was pasted into it, and whether it says anything.

They may keep a line longer, rank it or mask it. Only a model's checked reading states anything.
"""

from cerne.speech.secrets import mask_secrets, secrets_in
from cerne.speech.talk import asks_for_work, is_go_ahead, is_small_talk, own_words, sounds_like_a_rule

__all__ = [
    "asks_for_work",
    "is_go_ahead",
    "is_small_talk",
    "mask_secrets",
    "own_words",
    "secrets_in",
    "sounds_like_a_rule",
]
