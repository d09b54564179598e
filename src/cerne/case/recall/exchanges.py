"""Which turns are recalled together: an exchange whole, since a bare "yes" misleads, and repeats only once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice, takewhile

from cerne.case.recall.past import Past
from cerne.lang.wording import Wording
from cerne.log.episode import TOOL, Episode
from cerne.search.analyser import terms
from cerne.text.dates import names_a_day
from cerne.text.sentences import stock_candidates
from cerne.text.values import is_code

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


SAME_WORDS = 0.75
"""The share of their words that two turns have in common."""
LISTED_CODES = 5
_COMPARED_CHARACTERS = 600


class Repeats:
    def __init__(self, turns: Sequence[Episode]) -> None:
        self._turns = turns
        self._words = cache(lambda at: _words_of(turns[at].text[:_COMPARED_CHARACTERS]))
        self._said: Counter[str] = Counter()
        self._counted = 0

    def is_stock(self, sentence: str) -> bool:
        """Whether the agent has said it in several replies, word for word, as it does a greeting or a footer."""
        for turn in self._turns[self._counted :]:
            self._said.update(stock_candidates(turn.text) if turn.role == "assistant" else ())
        self._counted = len(self._turns)
        return self._said[sentence] > 1

    def grouped(self, positions: list[int]) -> Iterator[tuple[int, list[Episode]]]:
        """Each turn's position, with the turn and its near-duplicates further down. Lazy, since few fit a budget."""
        while positions:
            twins = [at for at in positions if self._are_alike(positions[0], at)]
            positions = [at for at in positions if at not in twins]
            yield twins[0], [self._turns[at] for at in twins]

    def _are_alike(self, one: int, other: int) -> bool:
        if (self._turns[one].role, self._turns[one].speaker) != (self._turns[other].role, self._turns[other].speaker):
            return False
        first, second = self._words(one), self._words(other)
        return (shared := len(first & second)) >= SAME_WORDS * (len(first) + len(second) - shared)


def _words_of(text: str) -> set[str]:
    """Without its numbers or, if it has no words, the text itself."""
    return set(filter(str.isalpha, terms(text))) or {text}


def remark(group: Sequence[Episode], shown: Episode, wording: Wording) -> str:
    """How often it was said, and the ids that only the others had: two refunds are two events."""
    if len(group) == 1:
        return ""
    words = (word.strip(".,;:!?()") for turn in group for word in turn.text[:_COMPARED_CHARACTERS].split())
    others = dict.fromkeys(word for word in words if not word.isalpha() and word not in shown.text)
    codes = list(islice((word for word in others if any(map(is_code, terms(word)))), LISTED_CODES + 1))
    often = wording.said_often.format(count=len(group), day=min(group, key=lambda turn: turn.at).day)
    listed = ", ".join(codes[:LISTED_CODES]) + ("…" if len(codes) > LISTED_CODES else "")
    return wording.also_with.format(often=often, codes=listed) if codes else often
