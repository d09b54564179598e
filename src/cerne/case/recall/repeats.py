"""Turns that say the same thing are recalled once, so that twelve password resets crowd nothing out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice

from cerne.lang.wording import Wording
from cerne.log.episode import Episode
from cerne.search.analyser import terms
from cerne.text.repeats import stock_candidates
from cerne.text.values import is_code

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
