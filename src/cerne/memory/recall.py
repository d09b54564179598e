"""Choosing what to recall: the relevant, each thing once, within a budget that counts the rendered text."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING

from cerne import tokens
from cerne.memory import lines
from cerne.memory.episodes import Episode
from cerne.memory.lines import Line
from cerne.memory.view import View
from cerne.search.analyser import is_code, terms
from cerne.search.embeddings import Embeddings
from cerne.speech import is_small_talk

if TYPE_CHECKING:
    from cerne.memory.ranking import Ranked

MAX_QUERY = 2000
FLOOR = 0.4
FACTS_SHARE, TURN_SHARE, MIN_TURN = 0.3, 0.25, 120
SAME_WORDS, SAME_MEANING = 0.75, 0.93
_BLOCK_TOKENS, _HEADING_TOKENS, _SHORTEST_LINE, _MISSES = 12, 8, 12, 8
_LISTED_CODES = 5


@dataclass(frozen=True, slots=True)
class Seen:
    """What the model can already see."""

    turns: Collection[int] = ()
    facts: Collection[str] = ()
    text: str = ""


@dataclass(slots=True)
class _Group:
    """A turn and its near-duplicates."""

    position: int
    relevance: float
    words: frozenset[str]
    members: list[Episode] = field(default_factory=list)


class Search:
    """One query against one user's memory."""

    def __init__(self, view: View, embeddings: Embeddings, query: str, now: datetime, seen: Seen) -> None:
        self._view = view
        self._seen = seen
        self._query = query[:MAX_QUERY]
        self._ranker = view.ranker()
        vector = embeddings.query(self._query)
        self.ranked: Ranked = self._ranker.rank(self._query, vector, now.date(), seen.turns)
        self.relevance = self.ranked.relevance
        self.notices = [*filter(None, [embeddings.notice if vector is None else None]), *view.notices]

    def choose(self, threshold: float, budget: int, zone: tzinfo) -> list[Line]:
        """The best first."""
        if self.ranked.relevance < threshold:
            return []
        room = budget - _BLOCK_TOKENS
        chosen = list(self._facts(threshold, zone))
        sizes = tokens.count_each([line.text for line in chosen])
        while len(chosen) > 1 and sum(sizes) + len(sizes) > room * FACTS_SHARE:
            del chosen[-1], sizes[-1]
        chosen += self._turns(threshold, room - sum(sizes) - len(sizes), max(int(budget * TURN_SHARE), MIN_TURN))
        while chosen and tokens.count(lines.render(chosen)) > budget:
            chosen.pop()
        return chosen

    def _facts(self, threshold: float, zone: tzinfo) -> Iterator[Line]:
        for position, relevance in self.ranked.facts:
            fact = self._view.facts.current[position]
            if relevance >= threshold and fact.id not in self._seen.facts:
                yield lines.fact_line(self._view, fact, zone, relevance)

    def _turns(self, threshold: float, room: int, longest: int) -> Iterator[Line]:
        wanted, misses = set(terms(self._query)), 0
        headings: set[str] = set()
        for group in self._groups(FLOOR * max(threshold, self.ranked.relevance) if threshold else 0):
            if room < _SHORTEST_LINE or misses > _MISSES:
                return
            episode = max(group.members, key=lambda each: (each.at, each.number))
            text, heading = episode.text, lines.heading(episode)
            limit = min(longest, room - _HEADING_TOKENS - _SHORTEST_LINE) if not headings else longest
            if len(text) > limit > 0 and tokens.count(text) > limit:
                text = lines.excerpt(text, wanted, limit)
            line = lines.turn_line(self._view, episode, text, group.relevance, _repeats(group, episode))
            size = tokens.count(f"{line.text}\n") + (0 if heading in headings else _HEADING_TOKENS)
            if size > room:
                misses += 1
                continue
            room -= size
            headings.add(heading)
            yield line

    def _groups(self, floor: float) -> list[_Group]:
        groups: list[_Group] = []
        for position, relevance in self.ranked.turns:
            episode = self._view.episodes[position]
            if relevance <= floor or is_small_talk(episode.text) or self._is_shown(episode):
                continue
            words = frozenset(term for term in terms(episode.text[:600]) if term.isalpha())
            group = next((each for each in groups if self._alike(each, position, words)), None)
            if group is None:
                groups.append(group := _Group(position, relevance, words))
            group.members.append(episode)
        return groups

    def _is_shown(self, episode: Episode) -> bool:
        return len(episode.text) > 20 and episode.text in self._seen.text

    def _alike(self, group: _Group, position: int, words: frozenset[str]) -> bool:
        shared = len(group.words & words)
        return shared > 0 and shared >= SAME_WORDS * (len(group.words) + len(words) - shared)


def _repeats(group: _Group, shown: Episode) -> str:
    if len(group.members) == 1:
        return ""
    codes = {term for each in group.members for term in terms(each.text[:600]) if is_code(term)}
    others = sorted(codes - set(terms(shown.text[:600])))[:_LISTED_CODES]
    remark = f"said {len(group.members)} times since {min(each.day for each in group.members)}"
    return f"{remark}, also with {', '.join(others)}" if others else remark
