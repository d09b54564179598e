"""Scoring one user's turns and facts against a query.

A turn gets two numbers. Its relevance is comparable across queries, and decides whether anything is recalled.
Its score only orders the turns of one query, and draws on their surroundings: an answer seldom repeats the words
of its question, and what matters tends to be said in one sitting.
"""

import re
from array import array
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cerne.memory.episodes import Episode
from cerne.memory.periods import Period, periods_in
from cerne.search.analyser import terms
from cerne.search.index import Index, Scores, best
from cerne.search.vectors import Vector, unpack
from cerne.speech import fold

if TYPE_CHECKING:
    from cerne.memory.view import Facts

SEMANTIC = 0.4
FROM_PREVIOUS, FROM_NEXT, FROM_SECOND, FROM_SESSION = 0.4, 0.2, 0.2, 0.5
SPEAKER, PERIOD = 2.0, 3.0
CANDIDATES = 150
_ABOUT_TALK = frozenset(
    terms(
        "talk discuss say said tell told ask mention happen chat conversation "
        "falar falamos falei conversar conversamos conversa disse dizer perguntei aconteceu tratamos assunto"
    )
)
_TO_ASSISTANT = re.compile(
    r"\b(?:you (?:\w+ )?(?:said|told|gave|\w+ed|suggest|recommend|say|tell|give|mention|wrote|made)"
    r"|(?:voces?|vcs?) (?:me |tinha )?(?:diss\w+|deu|\w+(?:ou|iu|aram|iram))|our (?:previous|last|earlier))\b"
)


@dataclass(frozen=True, slots=True)
class Ranked:
    turns: list[tuple[int, float]]
    """Positions with their relevance, the best score first."""
    facts: list[tuple[int, float]]
    """The same, among the current facts."""
    relevance: float
    """The best item's."""


class Ranker:
    def __init__(self) -> None:
        self.index = Index()
        self._previous, self._next = array("i"), array("i")  # in the same session; -1 for none
        self._session, self._speaker, self._day, self._length = array("i"), array("i"), array("i"), array("i")
        self._mentions = array("i")  # position, first day, last day, position...
        self._sessions: dict[str, tuple[int, int]] = {}  # its number and its last position
        self._speakers: dict[str, int] = {"user": 0, "assistant": 1}
        self._facts: Facts | None = None
        self._fact_index = Index()

    def update(self, episodes: Sequence[Episode], vectors: dict[int, bytes], facts: "Facts") -> None:
        new = episodes[len(self.index) :]
        for position, episode in zip(self.index.add(each.text for each in new), new, strict=True):
            self._append(position, episode)
        self.index.set_vectors(vectors, map(unpack, vectors.values()))
        if facts is not self._facts:
            self._facts, self._fact_index = facts, Index()
            texts = (f"{fact.attribute} {fact.text} {fact.quote}" for fact in facts.current)
            self._fact_index.add(texts, [unpack(facts.vectors.get(fact.id)) for fact in facts.current])

    def rank(self, query: str, vector: Vector | None, today: date, hidden: Collection[int] = ()) -> Ranked:
        """`hidden` turns are neither returned nor allowed to lift others."""
        periods = periods_in(query, today)
        words, speakers, is_named = self._read(query, periods)
        about_facts = self._fact_index.match(words, vector).relevance()
        facts = [(position, float(about_facts[position])) for position in best(about_facts, CANDIDATES)]
        turns, top = [], 0.0
        if len(hidden) < len(self.index):
            shown = np.ones(len(self.index), np.bool_)
            shown[list(hidden)] = False
            match = self.index.match(words, vector)
            dated, spoke = self._within(periods), np.isin(self._speaker, speakers)
            score = self._spread(match.blend(SEMANTIC) * shown) + SPEAKER * spoke + PERIOD * dated
            relevance = match.relevance()
            if any(period.first < today for period in periods):
                only_when = _ABOUT_TALK.issuperset(terms(words))
                relevance += (1 - relevance) * dated * (1.0 if only_when else 0.2)
            if is_named:
                relevance += (1 - relevance) * spoke * 0.2
            relevance *= shown
            near = np.maximum(relevance, 0.8 * np.maximum(_at(relevance, self._previous), _at(relevance, self._next)))
            turns = [(at, float(near[at])) for at in best(np.where(shown, score, -np.inf), CANDIDATES) if shown[at]]
            top = float(relevance.max())
        return Ranked(turns, facts, max(top, facts[0][1] if facts else 0.0))

    def _append(self, position: int, episode: Episode) -> None:
        day = episode.day
        number, last = self._sessions.get(key := f"{day} {episode.session}", (len(self._sessions), -1))
        self._sessions[key] = (number, position)
        if last >= 0:
            self._next[last] = position
        self._previous.append(last)
        self._next.append(-1)
        self._session.append(number)
        name = fold(episode.speaker) if episode.speaker and episode.role == "user" else episode.role
        self._speaker.append(self._speakers.setdefault(name, len(self._speakers)))
        self._day.append(day.toordinal())
        self._length.append(len(episode.text))
        for period in periods_in(episode.text, day) if episode.role == "user" else ():
            self._mentions.extend((position, period.first.toordinal(), period.last.toordinal()))

    def _read(self, query: str, periods: list[Period]) -> tuple[str, list[int], bool]:
        """The query's words less its dates and speakers, whose turns it is about, and whether it names them."""
        words = fold(query)
        for period in periods:
            words = words.replace(period.phrase, " ")
        named = []
        for name, number in list(self._speakers.items())[2:]:
            if name in words:
                words, count = re.subn(rf"\b{re.escape(name)}\b(?:['’]s)?", " ", words)
                named += [number] if count else []
        if named:
            return words, named, True
        return words, [1] if _TO_ASSISTANT.search(words) else [0, *range(2, len(self._speakers))], False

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
        second = _at(before, self._previous) + _at(after, self._next)
        sessions = np.array(self._session)
        peaks = np.zeros(len(self._sessions), np.float32)
        np.maximum.at(peaks, sessions, lift)
        spread: Scores = own + FROM_PREVIOUS * before + FROM_NEXT * after + FROM_SECOND * second
        spread += FROM_SESSION * peaks[sessions]
        return spread


def _at(scores: Scores, positions: "array[int]") -> Scores:
    """The scores at those positions, and 0 at -1."""
    taken: Scores = np.append(scores, np.float32(0))[np.array(positions)]
    return taken
