"""What a user's message states. The same message is read by several steps of a call, so short ones are remembered."""

from functools import lru_cache

from cerne.speech import Attribute, Claim, claims_in

ASKED_LENGTH = 240
REMEMBERED_LENGTH = 1000


def claims_of(speech: str, asked: str, attributes: tuple[Attribute, ...]) -> tuple[Claim, ...]:
    """`asked` is the agent's message before it."""
    read = _remembered if len(speech) <= REMEMBERED_LENGTH else _read
    return read(speech, asked[-ASKED_LENGTH:], attributes)


def _read(speech: str, asked: str, attributes: tuple[Attribute, ...]) -> tuple[Claim, ...]:
    return tuple(claims_in(speech, asked=asked, attributes=attributes))


_remembered = lru_cache(maxsize=4096)(_read)
