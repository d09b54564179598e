"""What a user's message states, read with the messages before it."""

from collections.abc import Sequence
from itertools import pairwise

from cerne.log.messages import Message
from cerne.speech import LOOK_BACK, Attribute, Claim, claims_in, fold

ASKED_LENGTH, SAID_LENGTH = 240, 1000
MESSAGES_BEFORE = 4 * LOOK_BACK


def claims_at(messages: Sequence[Message], attributes: tuple[Attribute, ...]) -> tuple[Claim, ...]:
    """Those of the last message."""
    if messages[-1].role != "user" or not messages[-1].speech:
        return ()
    *earlier, (asked, _) = (
        (before.text[-ASKED_LENGTH:] if before.role == "assistant" else "", said.speech[:SAID_LENGTH])
        for before, said in pairwise([Message("system"), *messages[-MESSAGES_BEFORE:]])
        if said.role == "user" and said.speech
    )
    return tuple(claims_in(messages[-1].speech, asked=asked, attributes=attributes, earlier=earlier))


def replaces(claim: Claim, value: str) -> bool:
    """A fuller or shorter form of the same value, such as a first name, replaces nothing."""
    old, new = fold(value), fold(claim.value)
    return claim.kind == "fact" and claim.single and old not in new and new not in old
