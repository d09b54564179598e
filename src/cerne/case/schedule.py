"""When the turns that a case has not read become a batch for the model. A short chat never pays for an update."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cerne.case.file import CaseState
from cerne.case.reading import MAX_BATCH_TOKENS, size_of
from cerne.log.episode import Episode

LARGE_TOKENS = 8000
"""Unread dialogue of this size is read whatever it costs, if a next conversation would have to carry it."""
SMALL_TOKENS = 2500
"""Less is never worth an update, whose instructions and case are about as long."""
COST_PER_TOKEN = 2.5
"""A token is read once, and about three in ten are written back, at five times the price."""
LASTING_SECONDS = 7 * 86_400
"""A thread that has lasted this long will go on, so its updates are paid for from what they will save."""
PRESSING_SHARE, MIN_PRESSING_TOKENS = 0.5, 500


@dataclass(frozen=True, slots=True)
class Load:
    """What the unread turns mean to the call that adds to them."""

    price: float = 0
    """Of a token that it carries, as a share of the input price."""
    weight: int = 0
    """Of its new messages."""
    limit: int | None = None
    """The size at which its history would be cut."""
    credit: float = math.inf
    """What it can pay for an update."""
    age: float = 0
    """Of its conversation, in seconds."""
    is_remembered: bool = True
    """Whether other conversations will read this case."""


def admit(state: CaseState, said: Sequence[Episode], load: Load) -> list[Episode]:
    """Number new turns, and count them. A batch ends after a reply, so that no question is read without its answer."""
    turns = [replace(turn, turn=number) for number, turn in enumerate(said, state.last_turn + 1)]
    state.last_turn += len(turns)
    state.carrying_cost += state.unread_tokens * load.price
    state.unread_weight += load.weight
    ends_exchange, credit = False, math.inf if load.age >= LASTING_SECONDS else load.credit
    for turn in turns:
        state.unread_tokens += size_of(turn)
        if (ends_exchange := turn.role != "user") and state.unread_tokens >= LARGE_TOKENS and load.is_remembered:
            close_batch(state, turn.turn)
    is_due = state.unread_tokens >= LARGE_TOKENS or _is_repaid(state) or _is_pressing(state, load.limit)
    if ends_exchange and is_due and _cost(state) <= credit:
        state.spent += round(_cost(state))
        close_batch(state, state.last_turn)
    return turns


def close_batch(state: CaseState, end: int) -> None:
    if end > max([state.read, *state.batch_ends[-1:]]):
        state.batch_ends.append(end)
    state.unread_tokens = state.unread_weight = 0
    state.carrying_cost = 0


def _cost(state: CaseState) -> float:
    batches = math.ceil(state.unread_tokens / MAX_BATCH_TOKENS)
    return batches * SMALL_TOKENS + COST_PER_TOKEN * state.unread_tokens


def _is_repaid(state: CaseState) -> bool:
    """Once carrying these turns has cost what reading them would, a conversation is likely to cost that again."""
    return state.unread_tokens >= SMALL_TOKENS and state.carrying_cost >= _cost(state)


def _is_pressing(state: CaseState, limit: int | None) -> bool:
    """The history will soon be cut, and the case should be there by then."""
    is_near = limit is not None and state.unread_weight >= PRESSING_SHARE * limit
    return is_near and state.unread_tokens >= MIN_PRESSING_TOKENS
