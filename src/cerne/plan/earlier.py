"""What a coding session is told of earlier ones, and of its own part that the client's summary has replaced.

Nothing is stated: these are dated quotes. The rest of what was said is found by search.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from cerne.log.clients import PLAN_TOOLS
from cerne.log.episode import LOOKUP, TOOL, Episode
from cerne.plan.case import CaseInput
from cerne.plan.digest.maker import rules_in
from cerne.plan.digest.shed import Group, Kept
from cerne.plan.digest.transcript import Quote, Spoken, exchanges_of
from cerne.plan.input import CallInput
from cerne.speech import asks_for_work, is_go_ahead
from cerne.text import tokens
from cerne.text.blocks import indented

ROOM = 2400
RULE_SHARE, STOP_SHARE = 0.3, 0.55
SAID_TOKENS, TASK_TOKENS, REPLY_TOKENS, PLAN_TOKENS, STEP_TOKENS = 80, 200, 300, 300, 50
LAST_STEPS = 5
NEWEST_SAID = 2000
MIN_ROOM = 200
_PLAN = re.compile(rf"^.{{0,80}}\b(?:{'|'.join(sorted(PLAN_TOOLS))})\(")  # Codex calls its own from a script


class Earlier(NamedTuple):
    text: str = ""
    turns: tuple[int, ...] = ()
    """The numbers of those that it gives whole."""


def quoted(inputs: CallInput, case: CaseInput, turns: Sequence[Episode], room: int, *, opens: bool) -> Earlier:
    """The user's newest words that the case lacks, and older rules. If it `opens` a session, where work stopped too."""
    if (room := min(room, ROOM)) < MIN_ROOM:
        return Earlier()
    said, is_main = _lines(_users_words(inputs, case, turns)), not inputs.options.delegated
    last = _last_session(turns) if opens and is_main else []
    stop = Kept(int(STOP_SHARE * room))
    for group in _where_work_stopped(last):
        stop.take([group])
    kept = Kept(room - int(STOP_SHARE * room) + stop.room - tokens.count(inputs.wording.earlier))
    kept.take(([(line, SAID_TOKENS) for line in rule] for rule in reversed(rules_in(said))), RULE_SHARE * room)
    texts = _by_turn(stop)
    if is_main:  # a sub-agent has its brief, and needs only the rules
        for limit in (SAID_TOKENS, TASK_TOKENS):
            kept.take([(line, limit)] for line in reversed(said) if line.told.turn not in texts)
    if not (texts := _by_turn(kept) | texts):
        return Earlier()
    rows = [inputs.wording.earlier, *_dated(inputs, case, texts, last)]
    return Earlier("\n".join(rows), tuple(turn.turn for turn, text in texts.items() if text == turn.text))


def _users_words(inputs: CallInput, case: CaseInput, turns: Sequence[Episode]) -> list[Episode]:
    """Each once, where it was last said."""
    newest = {turn.text: turn for turn in turns if turn.role == "user"}.values()
    unread = (turn for turn in newest if not case.covers_turn(turn, can_recall=inputs.serves_tools))
    return [turn for turn in sorted(unread, key=lambda turn: turn.turn)[-NEWEST_SAID:] if not is_go_ahead(turn.text)]


def _last_session(turns: Sequence[Episode]) -> list[Episode]:
    """The last in which work was asked for."""
    task = next((turn for turn in reversed(turns) if turn.role == "user" and asks_for_work(turn.text)), None)
    return [turn for turn in turns if task and turn.conversation == task.conversation]


def _where_work_stopped(session: Sequence[Episode]) -> Iterator[Group]:
    """The first to keep comes first. An update may have missed the end of a session, so that is always quoted."""
    newest = session[::-1]
    said = [turn for turn in newest if turn.role == "user"]
    tasks = [turn for turn in said if asks_for_work(turn.text)]
    replies = [turn for turn in newest if turn.role == "assistant"]
    plans = [turn for turn in newest if turn.role == LOOKUP and _PLAN.search(turn.text)]
    proposals = [turn for turn in replies if said and turn.turn < said[0].turn]
    steps = list(takewhile(lambda turn: turn.role in (TOOL, LOOKUP), newest[:LAST_STEPS]))
    wanted = [
        (tasks[:1], TASK_TOKENS),
        (replies[:1], REPLY_TOKENS),
        (plans[:1], PLAN_TOKENS),
        (said[:1], TASK_TOKENS),
        (tasks[-1:], TASK_TOKENS),
        (proposals[:1], TASK_TOKENS),  # "do the second one" means nothing without it
        (steps, STEP_TOKENS),
    ]
    seen = set[int]()
    for chosen, limit in wanted:
        yield from ([(line, limit)] for line in _lines([turn for turn in chosen if turn.turn not in seen]))
        seen.update(turn.turn for turn in chosen)


def _lines(turns: Sequence[Episode]) -> list[Quote]:
    return [line for exchange in exchanges_of(list(map(Spoken.of, turns)), {}) for line in exchange.lines]


def _by_turn(kept: Kept) -> dict[Episode, str]:
    return {line.told.turn: text for line, text in kept.texts.items() if line.told.turn}


def _dated(inputs: CallInput, case: CaseInput, texts: dict[Episode, str], last: Sequence[Episode]) -> Iterator[str]:
    """In the order in which they were said, so that a change follows what it changed."""
    day, wording, opener = None, inputs.wording, next((turn for turn in last if turn in texts), None)
    for turn in sorted(texts, key=lambda turn: turn.turn):
        if turn == opener:
            yield wording.stopped
        if turn.day != day:
            day = turn.day
            yield f"[{day}]"
        marks = "".join(f" [{wording.ended.format(old=old)}]" for old in case.ended(turn))
        yield f"{wording.roles.get(turn.role, wording.roles[TOOL])}: {indented(texts[turn] + marks)}"
