"""Scoring one user's turns and notes against a query.

A turn gets two numbers. Its relevance is comparable across queries, and decides whether anything is recalled.
Its score only orders the turns of one query, and draws on their surroundings: an answer seldom repeats the words
of its question, and what matters tends to be said in one sitting.
"""

import math
import re
from array import array
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from cerne.case.note import Note, searched_text
from cerne.case.recall.exchanges import Repeats
from cerne.case.recall.past import Past
from cerne.case.recall.query import ASSISTANT, USER, RecallQuery, calling_for
from cerne.log.episode import TOOL, Episode
from cerne.search.index import Index, Mask, Match, Scores, Vector, best, rarity_of, standardised, unpack
from cerne.search.relevance import Relevance
from cerne.text.dates import Period, periods_in
from cerne.text.folding import fold
from cerne.text.values import is_code
from cerne.tools.use.reads import name_words

MEMORY = Relevance("memory")
USUAL_TERMS, USUAL_ITEMS = 4, 500
FEWEST_ITEMS, MOST_ITEMS = 60, 2000
ORDER, AROUND = Relevance("memory.order"), Relevance("memory.around")
STANDS_OUT, AS_RELEVANT = 1.0, 0.79
"""A turn is a candidate if its score is this high, or its relevance is this share of the best."""
BESIDE_A_REPLY = 0.5
SEQUELS, SEQUEL_WORDS = 2, 1.5
CANDIDATES = 250
LONG_CHARACTERS = 450
"""Past this, a turn loses score for the room that it would take."""
_FILLER = re.compile(r"[^\s\d]{1,12}(?: [^\s\d]{1,12}){0,2}")  # "Anotado.", "Got it, thanks!"


@dataclass(frozen=True, slots=True)
class Ranked:
    turns: list[tuple[int, float]]
    """Positions with their relevance, the best score first."""
    notes: list[tuple[Note, float]]
    """The current ones."""
    best_turn: float = 0.0
    """The highest relevance of any turn."""
    best_hidden: float = 0.0
    """The same, among the turns that were not to be returned."""


class Ranker:
    def __init__(self, past: Past) -> None:
        """Its turns only grow, and `update` takes in the new ones."""
        self._past, self._episodes = past, past.episodes
        self._index, self.repeats = Index(), Repeats(past.episodes)
        self._sitting, self._speaker, self._day, self._asks = array("i"), array("i"), array("i"), array("b")
        self._fillers, self._cost = array("i"), array("f")
        self._mentions = array("i")  # position, first day, last day, position...
        self._sittings: dict[tuple[str, date], int] = {}
        self.speakers: dict[str, int] = {USER: 0, ASSISTANT: 1}
        self._note_index = Index()
        self._note_places: dict[str, int] = {}
        self._notes: list[Note] = []
        self._calling_for: list[frozenset[str]] = []

    def update(self) -> None:
        new, vectors = self._episodes[len(self._index) :], self._past.new_vectors
        for position, episode in zip(self._index.add(map(_searched, new)), new, strict=True):
            self._append(position, episode)
        self._index.set_vectors(vectors, map(unpack, vectors.values()))
        for id, vector in self._past.new_notes.items():
            self._take_note(self._past.notes[id], vector)

    def _take_note(self, note: Note, vector: bytes | None) -> None:
        if note.id not in self._note_places:
            if note.fate != "current":
                return
            (self._note_places[note.id],) = self._note_index.add([f"{note.attribute} {searched_text(note)}"])
            self._notes.append(note)
            self._calling_for.append(calling_for(note.attribute, note.text))
        self._notes[self._note_places[note.id]] = note
        self._note_index.set_vector(self._note_places[note.id], unpack(vector))

    def rank(self, query: RecallQuery, vector: Vector | None, hidden: Collection[int], *, wide: bool) -> Ranked:
        """`hidden` turns are neither returned nor allowed to lift others. If `wide`, a turn need not stand out."""
        notes = self._rank_notes(query, vector)
        if len(hidden) == len(self._index):
            return Ranked([], notes)
        shown = np.ones(len(self._index), np.bool_)
        shown[list(hidden)] = False
        match, every = _matched(self._index, query, vector, len(self._index))
        dated, (before, after) = self._within(query.periods), self._neighbours()
        spoke = np.array([name in query.speakers for name in self.speakers])[np.array(self._speaker)]
        every = self._lifted(every, query, dated, spoke)
        own = every * shown
        relevance = np.maximum(own, MEMORY.total(beside=np.maximum(_at(own, before), _at(own, after))))
        score = ORDER.total(meaning=standardised(match.cosine, match.embedded), words=standardised(match.bm25)) * shown
        score += self._from_around(np.maximum(score, 0), before, after) + ORDER.total(period=dated)
        candidate = shown & (wide | (score >= STANDS_OUT) | (relevance >= AS_RELEVANT * own.max()))
        candidate[self._fillers] &= own[self._fillers] == own.max()
        tells_when = np.isin(np.arange(len(own)), self._mentions[::3])  # and so is telling what happened
        score += ORDER.total(speaker=spoke & (not wide or query.is_named or query.looks_back), event=tells_when)
        turns = [(at, float(relevance[at])) for at in best(score - np.array(self._cost), CANDIDATES, candidate)]
        return Ranked(turns, notes, float(own.max()), self._best_of(hidden, every, query))

    def rank_replies(self, query: RecallQuery, vector: Vector | None, hidden: Collection[int]) -> Ranked:
        """For a model that sees the user's words and lacks the replies. A reply is about what it answers."""
        match, relevance = _matched(self._index, query, vector, len(self._index))
        before, after = self._neighbours()
        own = ORDER.total(meaning=standardised(match.cosine, match.embedded), words=standardised(match.bm25)).clip(0)
        beside = np.maximum.reduce([_at(own, before), _at(_at(own, before), before), _at(own, after)])
        score = own + BESIDE_A_REPLY * beside + ORDER.total(period=self._within(query.periods) & query.looks_back)
        shown = np.ones(len(self._index), np.bool_)
        shown[list(hidden)] = False
        turns = [(at, float(relevance[at])) for at in best(score, CANDIDATES, shown & (score > 0))]
        notes, best_turn = self._rank_notes(query, vector), float(relevance[shown].max(initial=0))
        return Ranked(turns, notes, best_turn, self._best_of(hidden, relevance, query))

    def _best_of(self, hidden: Collection[int], relevance: Scores, query: RecallQuery) -> float:
        return float(max((relevance[at] for at in hidden if self._episodes[at].text != query.text), default=0))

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

    def _rank_notes(self, query: RecallQuery, vector: Vector | None) -> list[tuple[Note, float]]:
        if not self._calling_for:
            return []
        _, relevance = _matched(self._note_index, query, vector, len(self._index))
        if codes := " ".join(filter(is_code, query.terms)):
            relevance = MEMORY.lifted(relevance, code=self._note_index.match(codes).coverage > 0)
        called_for = np.array([not query.terms.isdisjoint(each) for each in self._calling_for], np.bool_)
        relevance = MEMORY.lifted(relevance, called_for=called_for)
        is_current = np.array([note.fate == "current" for note in self._notes], np.bool_)
        return [(self._notes[at], float(relevance[at])) for at in best(relevance, CANDIDATES, is_current)]

    def _lifted(self, relevance: Scores, query: RecallQuery, dated: Mask, spoke: Mask) -> Scores:
        if query.is_past and query.asks_only_when:
            relevance = np.maximum(relevance, dated)
        if codes := " ".join(filter(is_code, query.terms)):
            relevance = MEMORY.lifted(relevance, code=self._index.match(codes).coverage > 0)
        if query.is_named:
            return MEMORY.lifted(relevance, named=spoke & (relevance > 0))
        return MEMORY.lifted(relevance, asked=spoke & (relevance > 0) & query.looks_back)

    def _append(self, position: int, episode: Episode) -> None:
        """A sitting is one day of one session: a WhatsApp thread is a single session for years."""
        day, last = episode.day, self._past.before[position]
        self._sitting.append(self._sittings.setdefault((episode.session, day), len(self._sittings)))
        name = fold(episode.speaker) if episode.speaker and episode.role == "user" else episode.role
        self._speaker.append(self.speakers.setdefault(name, len(self.speakers)))
        self._cost.append(math.log(min(max(len(episode.text) / LONG_CHARACTERS, 1), 6)))
        self._day.append(day.toordinal())
        if episode.role == "assistant" and _FILLER.fullmatch(episode.text) and not (last >= 0 and self._asks[last]):
            self._fillers.append(position)
        self._asks.append(episode.asks)
        for period in periods_in(episode.text, day) if episode.role == "user" else ():
            self._mentions.extend((position, period.first.toordinal(), period.last.toordinal()))

    def _within(self, periods: list[Period]) -> Mask:
        """The turns said in one of the periods, or that speak of a time in one."""
        days, inside = np.array(self._day), np.zeros(len(self._day), np.bool_)
        positions, firsts, lasts = np.array(self._mentions).reshape(-1, 3).T
        for period in periods:
            first, last = period.first.toordinal(), period.last.toordinal()
            inside |= (days >= first) & (days <= last)
            inside[positions[(firsts <= last) & (lasts >= first) & (lasts - firsts <= max(last - first, 31))]] = True
        return inside

    def _neighbours(self) -> list[NDArray[np.intp]]:
        """For each turn, the one before it and the one after it in its sitting, or -1."""
        sittings, links = np.array(self._sitting), map(np.array, (self._past.before, self._past.after))
        return [np.where(sittings[each] == sittings, each, -1) for each in links]

    def _from_around(self, score: Scores, before: NDArray[np.intp], after: NDArray[np.intp]) -> Scores:
        sittings, peaks = np.array(self._sitting), np.zeros(len(self._sittings), np.float32)
        np.maximum.at(peaks, sittings, score)
        nearby = sum(_at(score + _at(score, links), links) for links in (before, after))  # two turns each way
        return AROUND.total(question=_at(score * np.array(self._asks), before), nearby=nearby, sitting=peaks[sittings])


def _searched(turn: Episode) -> str:
    """A tool's name counts as its words."""
    return f"{' '.join(name_words(turn.text.partition('(')[0]))} {turn.text}" if turn.role == TOOL else turn.text


def _at(scores: Scores, positions: NDArray[np.intp]) -> Scores:
    """The scores at those positions, and 0 at -1."""
    return np.append(scores, np.float32(0))[positions]


def _matched(index: Index, query: RecallQuery, vector: Vector | None, turns: int) -> tuple[Match, Scores]:
    """With each item's relevance in a memory of that many turns."""
    # Among a handful of items, a word that half of them have is a topic, and not yet a stop word.
    match = index.match(query.words, vector, unseen=max(FEWEST_ITEMS - len(index), 0))
    words = np.minimum(match.coverage * (len(query.terms) / USUAL_TERMS) ** 0.4, 1)  # a long query never matches whole
    both = MEMORY.total(meaning=np.maximum(match.cosine, 0), words=words)
    scale = MEMORY.chance(USUAL_ITEMS) / MEMORY.chance(min(max(turns, FEWEST_ITEMS), MOST_ITEMS))
    return match, np.minimum(np.where(match.embedded, both, words) * scale, 1)
