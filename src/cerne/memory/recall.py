"""Choosing what to recall: the relevant, each thing once, within a budget that counts the rendered text."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, tzinfo

from cerne import tokens
from cerne.memory import lines
from cerne.memory.episodes import Episode
from cerne.memory.lines import Line
from cerne.memory.reading import read
from cerne.memory.view import View
from cerne.search.embeddings import Embeddings
from cerne.speech import is_small_talk

MAX_QUERY = 2000
FLOOR = 0.6
"""Once some turn has passed the threshold, the others need this share of it."""
FACTS_SHARE, BEST_TURN_SHARE, TURN_SHARE = 0.3, 0.7, 0.25
"""Of the budget. A longer turn is cut to its most relevant sentences."""
NEVER_CUT = 120
_BLOCK_TOKENS, _HEADING_TOKENS, _SHORTEST_LINE, _MISSES = 12, 8, 12, 5
_SHORT_CHARACTERS, _FEWEST_CANDIDATES = 60, 64


@dataclass(frozen=True, slots=True)
class Seen:
    """What the model can already see."""

    turns: Collection[int] = ()
    facts: Collection[str] = ()
    text: str = ""


@dataclass(frozen=True, slots=True)
class Choice:
    lines: list[Line]
    """The facts and then the turns, each with the best first."""
    text: str
    tokens: int


class Search:
    """One query against one user's memory."""

    def __init__(self, view: View, embeddings: Embeddings, query: str, now: datetime, seen: Seen) -> None:
        self._view = view
        self._seen = seen
        self._ranker = view.ranker()
        self._reading = read(query[:MAX_QUERY], now.date(), self._ranker.speakers)
        # The message as it came is the text that knowledge and tools embed too, so one vector serves all three.
        vector = embeddings.query(self._reading.words if self._reading.is_named else query)
        self._ranked = self._ranker.rank(self._reading, vector, seen.turns)
        self.relevance = max([self._ranked.best_turn, *(relevance for _, relevance in self._ranked.facts[:1])])
        self.notices = [*filter(None, [embeddings.notice if vector is None else None]), *view.notices]

    def choose(self, threshold: float, budget: int, zone: tzinfo) -> Choice:
        room = budget - _BLOCK_TOKENS
        has_turns = self._ranked.best_turn >= threshold
        chosen: list[Line] = []
        spent = 0
        for line in self._facts(threshold, zone):
            size = tokens.count(f"{line.text}\n")
            if spent + size <= (room * FACTS_SHARE if chosen and has_turns else room):
                chosen.append(line)
                spent += size
        if has_turns:
            chosen += self._turns(FLOOR * threshold, room - spent, budget)
        while (size := tokens.count(text := lines.render(chosen))) > budget:  # the sum of the parts is an estimate
            chosen.pop()
        return Choice(chosen, text, size)

    def _facts(self, threshold: float, zone: tzinfo) -> Iterator[Line]:
        for position, relevance in self._ranked.facts:
            fact = self._view.facts.current[position]
            if relevance >= threshold and fact.id not in self._seen.facts:
                yield lines.fact_line(self._view, fact, zone, relevance)

    def _turns(self, floor: float, room: int, budget: int) -> Iterator[Line]:
        from cerne.memory import repeats

        considered = self._ranked.turns[: max(budget // _SHORTEST_LINE, _FEWEST_CANDIDATES)]
        found = {position: relevance for position, relevance in considered if relevance >= floor}
        headings: set[str] = set()
        misses = 0
        for position, group in self._ranker.repeats.grouped(list(found)):
            if room < _SHORTEST_LINE or misses > _MISSES:
                return
            turn = max(group, key=lambda each: (each.at, each.number))
            if self._adds_nothing(turn):
                continue
            limit = max(int(budget * (TURN_SHARE if headings else BEST_TURN_SHARE)), NEVER_CUT)
            text = self._cut(turn.text, limit if headings else min(limit, room - _HEADING_TOKENS - _SHORTEST_LINE))
            line = lines.turn_line(self._view, turn, text, found[position], repeats.remark(group, turn))
            size = tokens.count(f"{line.text}\n") + (0 if lines.heading(turn) in headings else _HEADING_TOKENS)
            if size > room:
                misses += 1
                continue
            room -= size
            headings.add(lines.heading(turn))
            yield line

    def _adds_nothing(self, turn: Episode) -> bool:
        if len(turn.text) < _SHORT_CHARACTERS and is_small_talk(turn.text):
            return True
        return len(turn.text.split(maxsplit=3)) > 3 and turn.text in self._seen.text

    def _cut(self, text: str, limit: int) -> str:
        is_long = len(text) > limit > 0 and tokens.count(text) > limit
        return lines.excerpt(text, self._reading.terms, limit) if is_long else text
