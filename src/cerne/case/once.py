"""A case of some messages, which is not stored."""

from collections.abc import Sequence
from dataclasses import replace

from cerne import tokens
from cerne.background import BackgroundModel
from cerne.case.prompt import INSTRUCTIONS, prompt_for
from cerne.case.queue import MAX_BATCH_TOKENS
from cerne.case.revise import Revision
from cerne.case.state import CaseTurn, CaseVersion
from cerne.case.turns import turn_of
from cerne.case.update import KEPT_TURNS
from cerne.errors import InputError
from cerne.log.entries import RECENT
from cerne.log.messages import Message
from cerne.tooluse.reads import Rules
from cerne.tooluse.records import with_calls

MAX_BATCHES = 10


def case_of(
    model: BackgroundModel, messages: Sequence[Message], rules: Rules, room: int
) -> tuple[CaseVersion, set[int]]:
    """With the positions of the messages that stay quoted: those that rejected entries or unkept promises cite."""
    said = enumerate(with_calls(messages, rules))
    made = filter(None, (turn_of(str(at), each, None, messages[max(0, at - RECENT) : at]) for at, each in said))
    turns = [replace(turn, number=number) for number, turn in enumerate(made, 1)]
    case, read, doubted, notices = CaseVersion(), 0, set[int](), list[str]()
    for end in _batch_ends(turns):
        revision = Revision(case, turns[max(0, read - KEPT_TURNS) : end], read)
        reply = model.ask(INSTRUCTIONS, prompt_for(case, {}, revision.turns, read), purpose="digest").json()
        case, read = revision.apply(reply, room), end
        doubted.update(map(int, revision.doubted))
        notices += case.notices
    return replace(case, notices=tuple(notices)), doubted.union(map(int, case.promised_in))


def _batch_ends(turns: Sequence[CaseTurn]) -> list[int]:
    ends, size = [], 0
    for turn in turns:
        size += tokens.count(turn.text)
        if size >= MAX_BATCH_TOKENS or turn is turns[-1]:
            ends.append(turn.number)
            size = 0
    if len(ends) > MAX_BATCHES:
        raise InputError(f"A model's digest takes at most about {MAX_BATCHES * MAX_BATCH_TOKENS:,} tokens of dialogue.")
    return ends
