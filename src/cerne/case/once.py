"""A case of some messages, which is not stored."""

from collections.abc import Sequence
from dataclasses import replace

from cerne.background import BackgroundModel
from cerne.case.draft import Draft
from cerne.case.reading import CONTEXT_TURNS, MAX_BATCH_TOKENS, Reading, first_batch, size_of
from cerne.case.turns import episodes_of
from cerne.errors import InputError
from cerne.log.messages import Message
from cerne.tooluse.reads import Rules
from cerne.tooluse.records import with_calls

MAX_TOKENS = 10 * MAX_BATCH_TOKENS


def read_once(model: BackgroundModel, messages: Sequence[Message], rules: Rules) -> tuple[Reading, set[int]]:
    """With the positions of the messages that its notes do not stand in for."""
    told = [(str(at), said, None) for at, said in enumerate(with_calls(messages, rules))]
    turns = [replace(turn, turn=number) for number, turn in enumerate(episodes_of(told, None), 1)]
    if sum(map(size_of, turns)) > MAX_TOKENS:
        raise InputError(f"A model's digest takes at most about {MAX_TOKENS:,} tokens of dialogue.")
    reading, done = Reading(model, Draft((), 1, 0), purpose="digest"), 0
    while batch := first_batch(turns[done:]):
        reading.read(turns[max(0, done - CONTEXT_TURNS) : done], batch)
        done += len(batch)
    return reading, {int(turn.id) for turn in turns if turn.turn not in reading.covered}
