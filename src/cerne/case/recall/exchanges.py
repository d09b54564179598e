"""The turns that one turn needs in order to be understood. A question alone, or a bare "yes", misleads."""

from collections.abc import Iterator
from itertools import islice, takewhile

from cerne.case.recall.past import Past
from cerne.log.episode import TOOL, Episode
from cerne.text.dates import names_a_day

SHORT_WORDS = 12
LONG_REPLY = 500  # characters
MAX_RUN = 4  # messages that one side sends in a row
BOOKING_REACH = 40  # turns


def exchange_of(past: Past, position: int) -> list[int]:
    """In order. With an agent: what the user said in one go, what was done and answered, and any question's answer."""
    turns = past.episodes
    is_agents = any(turns[at].role != "user" for at in (position, *islice(_walk(past.after, position), MAX_RUN)))
    found = _with_agent(past, position) if is_agents or not turns[position].speaker else [position]
    if not _is_short(turns[position]):  # it stands by itself, and a long reply would crowd other turns out
        found = [at for at in found if at == position or turns[at].role == "user" or is_brief_reply(turns[at])]
    first, last = found[0], found[-1]
    if (asked := past.before[first]) >= 0 and _answers(turns[first], turns[asked]):
        found.insert(0, asked)
    if (answer := past.after[last]) >= 0 and _answers(turns[answer], turns[last]):
        found += _run(past, past.after, answer)
    return found


def next_booking(past: Past, exchange: list[int]) -> list[int]:
    """A day that the agent gave may have been moved in quite other words. The next action that names a day shows it."""
    turns = past.episodes
    if not any(is_brief_reply(turns[at]) and names_a_day(turns[at].text) for at in exchange):
        return []
    actions = (at for at in islice(_walk(past.after, exchange[-1]), BOOKING_REACH) if turns[at].role == TOOL)
    return list(islice((at for at in actions if names_a_day(turns[at].text)), 1))


def is_brief_reply(turn: Episode) -> bool:
    """What an agent settles or does is brief. A long reply explains."""
    return turn.role == TOOL or (turn.role == "assistant" and len(turn.text) <= LONG_REPLY)


def _with_agent(past: Past, position: int) -> list[int]:
    own = sorted({*_run(past, past.before, position), *_run(past, past.after, position)})
    links = past.after if past.episodes[position].role == "user" else past.before
    other = links[own[-1] if links is past.after else own[0]]
    return sorted({*own, *(_run(past, links, other) if other >= 0 else ())})


def _run(past: Past, links: list[int], position: int) -> list[int]:
    """This turn, and the next ones in that direction from the same side on the same day."""
    first = past.episodes[position]
    same = takewhile(lambda at: _side(past.episodes[at]) == _side(first), _walk(links, position))
    return [position, *(at for at in islice(same, MAX_RUN - 1) if past.episodes[at].day == first.day)]


def _walk(links: list[int], position: int) -> Iterator[int]:
    while (position := links[position]) >= 0:
        yield position


def _side(turn: Episode) -> str | None:
    return turn.speaker if turn.role == "user" else None


def _answers(turn: Episode, earlier: Episode) -> bool:
    """A long answer names its own subject."""
    return _is_short(turn) and earlier.asks and _side(turn) != _side(earlier)


def _is_short(turn: Episode) -> bool:
    return len(turn.text.split(maxsplit=SHORT_WORDS)) <= SHORT_WORDS
