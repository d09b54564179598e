"""What a user's message states. The same message is read by several steps of a call, so short ones are remembered."""

from functools import lru_cache

from cerne.speech import LOOK_BACK, Attribute, Claim, Exchange, claims_in

ASKED_LENGTH = 240
REMEMBERED_LENGTH = 1000


def claims_of(
    speech: str, asked: str, attributes: tuple[Attribute, ...], *, earlier: tuple[Exchange, ...] = ()
) -> tuple[Claim, ...]:
    """`asked` is the agent's message before it, and `earlier` the exchanges before that, the oldest first."""
    read = _remembered if len(speech) <= REMEMBERED_LENGTH else _read
    recent = tuple((question[-ASKED_LENGTH:], said[:REMEMBERED_LENGTH]) for question, said in earlier[-LOOK_BACK:])
    return read(speech, asked[-ASKED_LENGTH:], attributes, recent)


def _read(
    speech: str, asked: str, attributes: tuple[Attribute, ...], earlier: tuple[Exchange, ...]
) -> tuple[Claim, ...]:
    return tuple(claims_in(speech, asked=asked, attributes=attributes, earlier=earlier))


_remembered = lru_cache(maxsize=4096)(_read)
