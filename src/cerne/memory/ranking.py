"""Scoring one user's turns and facts against a query.

A turn gets two numbers. Its relevance is comparable across queries, and decides whether anything is recalled.
Its score only orders the turns of one query, and draws on their surroundings: an answer seldom repeats the words
of its question, and what matters tends to be said in one sitting.
"""

import math
import re
from array import array
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cerne.memory.episodes import TOOL, Episode
from cerne.memory.periods import Period, periods_in
from cerne.memory.reading import ASSISTANT, USER, RecallQuery
from cerne.memory.relevance import calling_for, lifted, matched, relevance_of
from cerne.memory.repeats import Repeats
from cerne.search.analyser import is_code
from cerne.search.index import Index, Match, Scores, best, rarity_of
from cerne.search.vectors import Vector, unpack
from cerne.speech import fold
from cerne.tooluse.reads import name_words

if TYPE_CHECKING:
    from cerne.memory.past import Facts

# A score is in standard deviations of this user's turns. So are the weights that are added to it.
SEMANTIC = 0.5
FROM_QUESTION, FROM_NEIGHBOUR, FROM_SECOND, FROM_SITTING = 0.35, 0.2, 0.2, 0.35
SPEAKER, PERIOD, EVENT = 3.5, 4.0, 0.8
# These close a share of the gap between a turn's relevance and 1.
NAMED, ASKED, DATED, CALLED_FOR, SAME_CODE = 0.28, 0.18, 0.2, 0.4, 0.7
NEIGHBOUR_RELEVANCE = 0.8
STANDS_OUT, AS_RELEVANT = 1.0, 0.79
"""A turn is a candidate if its score is this high, or its relevance is this share of the best."""
SEQUELS, SEQUEL_WORDS = 2, 1.5
CANDIDATES = 250
LONG_CHARACTERS = 450
"""Past this, a turn loses score for the room that it would take."""
_FILLER = re.compile(r"[^\s\d]{1,12}(?: [^\s\d]{1,12}){0,2}")  # "Anotado.", "Got it, thanks!"


@dataclass(frozen=True, slots=True)
class Ranked:
    turns: list[tuple[int, float]]
    """Positions with their relevance, the best score first."""
    facts: list[tuple[int, float]]
    """The same, among the current facts."""
    best_turn: float = 0.0
    """The highest relevance of any turn."""
    best_hidden: float = 0.0
    """The same, among the turns that were not to be returned."""


class Ranker:
    def __init__(self, episodes: Sequence[Episode]) -> None:
        """`episodes` only grows, and `update` takes in the new ones."""
        self._episodes = episodes
        self._index = Index()
        self.repeats = Repeats(episodes, self._index)
        self._previous, self._next = array("i"), array("i")  # in the same sitting; -1 for none
        self._sitting, self._speaker, self._day, self._asks = array("i"), array("i"), array("i"), array("b")
        self._fillers, self._cost = array("i"), array("f")
        self._mentions = array("i")  # position, first day, last day, position...
        self._sittings: dict[tuple[str, date], tuple[int, int]] = {}  # its number and its last position
        self.speakers: dict[str, int] = {USER: 0, ASSISTANT: 1}
        self._facts: Facts | None = None
        self._fact_index = Index()
        self._calling_for: list[frozenset[str]] = []

    def update(self, vectors: dict[int, bytes], facts: "Facts") -> None:
        new = self._episodes[len(self._index) :]
        for position, episode in zip(self._index.add(map(_searched, new)), new, strict=True):
            self._append(position, episode)
        self._index.set_vectors(vectors, map(unpack, vectors.values()))
        if facts is not self._facts:
            self._facts, self._fact_index = facts, Index()
            texts = (f"{fact.attribute} {fact.text} {fact.quote}" for fact in facts.current)
            self._fact_index.add(texts, [unpack(facts.vectors.get(fact.id)) for fact in facts.current])
            self._calling_for = [calling_for(fact.attribute, fact.text) for fact in facts.current]

    def rank(
        self, reading: RecallQuery, vector: Vector | None, hidden: Collection[int] = (), *, wide: bool = False
    ) -> Ranked:
        """`hidden` turns are neither returned nor allowed to lift others. If `wide`, a turn need not stand out."""
        about_facts = relevance_of(
            matched(self._fact_index, reading.words, vector), len(reading.terms), len(self._index)
        )
        called_for = np.array([not reading.terms.isdisjoint(each) for each in self._calling_for], np.bool_)
        about_facts = lifted(about_facts, called_for, CALLED_FOR)
        facts = [(position, float(about_facts[position])) for position in best(about_facts, CANDIDATES)]
        if len(hidden) == len(self._index):
            return Ranked([], facts)
        shown = np.ones(len(self._index), np.bool_)
        shown[list(hidden)] = False
        return self._rank_turns(reading, vector, shown, facts, wide)

    def holding(self, term: str) -> list[int]:
        return list(self._index.holding(term).tolist())

    def sequels(self, exchange: list[int], hidden: Collection[int]) -> list[int]:
        """The later turns that share the most rare words with these."""
        match = self._index.match(" ".join(self._episodes[at].text[:LONG_CHARACTERS] for at in exchange))
        shared = match.coverage * match.rarity
        shared[: max(exchange) + 1] = 0
        shared[list(hidden)] = 0
        enough = SEQUEL_WORDS * rarity_of(2, len(self._index))
        return [at for at in best(shared, SEQUELS) if shared[at] >= enough]

    def _rank_turns(
        self,
        reading: RecallQuery,
        vector: Vector | None,
        shown: NDArray[np.bool_],
        facts: list[tuple[int, float]],
        wide: bool,
    ) -> Ranked:
        match = matched(self._index, reading.words, vector)
        dated = self._within(reading.periods)
        spoke = np.array([name in reading.speakers for name in self.speakers])[np.array(self._speaker)]
        every = self._relevance(match, reading, dated, spoke)
        own = every * shown
        relevance = np.maximum(own, NEIGHBOUR_RELEVANCE * np.maximum(_at(own, self._previous), _at(own, self._next)))
        score = self._spread(match.blend(SEMANTIC) * shown) + PERIOD * dated
        candidate = shown & (wide | (score >= STANDS_OUT) | (relevance >= AS_RELEVANT * own.max()))
        candidate[self._fillers] &= own[self._fillers] == own.max()
        score += SPEAKER * spoke * (not wide or reading.is_named or reading.looks_back) - np.array(self._cost)
        score[np.array(self._mentions)[::3]] += EVENT  # a turn that says when is telling what happened
        others = np.array(
            [at for at in np.flatnonzero(~shown).tolist() if self._episodes[at].text != reading.text], np.intp
        )
        order = best(np.where(candidate, score, -np.inf), min(CANDIDATES, int(candidate.sum())))
        turns = list(zip(order, relevance[order].tolist(), strict=True))
        return Ranked(turns, facts, float(own.max()), float((every - own)[others].max(initial=0)))

    def _relevance(
        self, match: Match, reading: RecallQuery, dated: NDArray[np.bool_], spoke: NDArray[np.bool_]
    ) -> Scores:
        relevance = relevance_of(match, len(reading.terms), len(self._index))
        if reading.is_past:
            relevance = lifted(relevance, dated, 1.0 if reading.asks_only_when else DATED)
        if codes := " ".join(filter(is_code, reading.terms)):
            relevance = lifted(relevance, self._index.match(codes).coverage > 0, SAME_CODE)
        share = NAMED if reading.is_named else ASKED if reading.looks_back else 0
        return lifted(relevance, spoke & (relevance > 0), share)

    def _append(self, position: int, episode: Episode) -> None:
        """A sitting is one day of one session: a WhatsApp thread is a single session for years."""
        day = episode.day
        number, last = self._sittings.get((episode.session, day), (len(self._sittings), -1))
        self._sittings[episode.session, day] = (number, position)
        if last >= 0:
            self._next[last] = position
        self._previous.append(last)
        self._next.append(-1)
        self._sitting.append(number)
        name = fold(episode.speaker) if episode.speaker and episode.role == "user" else episode.role
        self._speaker.append(self.speakers.setdefault(name, len(self.speakers)))
        self._cost.append(math.log(min(max(len(episode.text) / LONG_CHARACTERS, 1), 6)))
        self._day.append(day.toordinal())
        if episode.role == "assistant" and _FILLER.fullmatch(episode.text) and not (last >= 0 and self._asks[last]):
            self._fillers.append(position)
        self._asks.append(episode.asks)
        for period in periods_in(episode.text, day) if episode.role == "user" else ():
            self._mentions.extend((position, period.first.toordinal(), period.last.toordinal()))

    def _within(self, periods: list[Period]) -> NDArray[np.bool_]:
        """The turns said in one of the periods, or that speak of a time in one."""
        days, inside = np.array(self._day), np.zeros(len(self._day), np.bool_)
        positions, firsts, lasts = np.array(self._mentions).reshape(-1, 3).T
        for period in periods:
            first, last = period.first.toordinal(), period.last.toordinal()
            inside |= (days >= first) & (days <= last)
            inside[positions[(firsts <= last) & (lasts >= first) & (lasts - firsts <= max(last - first, 31))]] = True
        return inside

    def _spread(self, own: Scores) -> Scores:
        lift = np.maximum(own, 0)
        before, after = _at(lift, self._previous), _at(lift, self._next)
        sittings, peaks = np.array(self._sitting), np.zeros(len(self._sittings), np.float32)
        np.maximum.at(peaks, sittings, lift)
        spread: Scores = own + FROM_NEIGHBOUR * (before + after)
        spread += FROM_QUESTION * _at(lift * np.array(self._asks), self._previous)
        spread += FROM_SECOND * (_at(before, self._previous) + _at(after, self._next))
        spread += FROM_SITTING * peaks[sittings]
        return spread


def _searched(turn: Episode) -> str:
    """A tool's name counts as its words."""
    return f"{' '.join(name_words(turn.text.partition('(')[0]))} {turn.text}" if turn.role == TOOL else turn.text


def _at(scores: Scores, positions: "array[int]") -> Scores:
    """The scores at those positions, and 0 at -1."""
    taken: Scores = np.append(scores, np.float32(0))[np.array(positions)]
    return taken
