"""The signals of how well each tool fits a message.

A sentence's vector blurs a request with several steps, and shared words miss every synonym. So a long message is also
compared a word at a time, by meaning, which finds the tool for a minor step.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from cerne.lru import Lru
from cerne.search.analyser import terms
from cerne.search.embeddings import Embeddings
from cerne.search.index import Index, Matrix, Scores, Vector, best, cosines, standardised, unit_rows
from cerne.search.relevance import Relevance
from cerne.tools import index
from cerne.tools.index import Definition

ORDER, FIT, FIT_BY_WORDS = Relevance("tools.order"), Relevance("tools"), Relevance("tools.by_words")
WORDS_OF_A_TOOL, WORDS_OF_A_MESSAGE = 24, 32
ONE_STEP = 6
"""A message of up to this many content words asks for one thing, and its own vector says that best."""
UNRELATED = 0.3
"""The cosine up to which two words have nothing to do with each other."""
LEADERS = 20
CACHE_BYTES = 32 * 2**20

_FIRST_SENTENCE = re.compile(r".{0,200}?(?:[.!?](?=\s)|[。\n]|$)|.{0,200}")
_caches: WeakKeyDictionary[Embeddings, Lru[str, Vector]] = WeakKeyDictionary()
"""Catalogues that differ by a tool or two share nearly all their vectors."""


@dataclass(frozen=True)
class Ranking:
    scores: Scores
    """For ordering. Minus infinity where nothing connects the tool with the message."""
    fit: Scores
    """Comparable across messages, so that it can have a threshold."""


class ToolRanker:
    """For one fixed list of tools."""

    def __init__(self, tools: Sequence[Definition], embeddings: Embeddings | None) -> None:
        self._tools = tools
        self._embeddings = embeddings if embeddings and embeddings.identity else None
        self._meanings: _Meanings | None = None
        self._names = [set(terms(tool.title)) for tool in tools]
        self._subjects = [set(terms(" ".join(index.subject_of(tool.title)))) for tool in tools]
        self._index = Index()
        self._index.add(f"{tool.title} {tool.title} {tool.description} {tool.parameters}" for tool in tools)

    def rank(self, message: str, quick: bool = False) -> Ranking:
        plain = index.plain(message)
        plain = " ".join([plain, *self._in_use(index.translations(plain))])
        widened = " ".join([*self._in_use(index.actions(plain)), plain])
        match, said = self._index.match(widened), set(terms(widened))
        scores = ORDER.total(words=standardised(match.bm25), name=_shares(self._names, said) ** 2)
        shared = {"words": match.coverage, "subject": _shares(self._subjects, said)}
        meanings = self._embedded()
        vector = self._embeddings.query(message if quick else plain) if self._embeddings and meanings else None
        if self._embeddings is None or meanings is None or vector is None:
            return Ranking(np.where(match.bm25 > 0, scores, -np.inf), FIT_BY_WORDS.total(**shared))
        cosine = cosines(meanings.tools, vector)
        scores += ORDER.total(meaning=standardised(cosine), closest_word=standardised(meanings.closest_word(vector)))
        is_long = not quick and len(index.content_words(plain, WORDS_OF_A_MESSAGE)) > ONE_STEP
        if is_long and (words := _embed(index.content_words(widened, WORDS_OF_A_MESSAGE), self._embeddings)):
            echoed, telling = meanings.word_by_word(words[0])
            scores += ORDER.total(echoed=standardised(echoed), telling_word=standardised(telling))
        scores += ORDER.total(like_the_best=standardised(meanings.like_the_best(scores)))
        return Ranking(scores, FIT.total(meaning=cosine, **shared))

    def _in_use(self, words: list[str]) -> list[str]:
        return [word for word in words if all(len(self._index.holding(term)) for term in terms(word))]

    def _embedded(self) -> "_Meanings | None":
        """Embeds the definitions, or those that failed the last time."""
        if self._embeddings and not (self._meanings and self._meanings.is_complete):
            texts = _embed([text for tool in self._tools for text in _descriptions(tool)], self._embeddings)
            words = texts and _embed([word for tool in self._tools for word in _words_of(tool)], self._embeddings)
            if texts and words:
                self._meanings = _Meanings(*texts, *words)
        return self._meanings


class _Meanings:
    """A vector for each tool, and one for each word that the tools use."""

    def __init__(self, texts: Matrix, texts_at: list[int], words: Matrix, words_at: list[int]) -> None:
        self.is_complete = bool(texts.any(axis=1).all())
        self.tools = unit_rows(texts[np.reshape(texts_at, (-1, 2))].sum(axis=1))
        self._distinctive = unit_rows(self.tools - self.tools.mean(axis=0))
        self._words, self._words_of = words, np.reshape(words_at, (-1, WORDS_OF_A_TOOL))
        # Lone words all lean one way. With that taken out, unrelated ones have a cosine near zero.
        self._lean = words.mean(axis=0)
        self._upright = unit_rows(words - self._lean)
        self._weights = _word_weights(self._words_of)

    def closest_word(self, message: Vector) -> Scores:
        """A description's vector blurs its parts, and one of its words may be just what the message is about."""
        closest: Scores = cosines(self._words, message)[self._words_of].max(axis=1)
        return closest

    def word_by_word(self, words: Matrix) -> tuple[Scores, Scores]:
        """How much of each tool's wording these words echo, and how close the best of them comes to the tool."""
        said = unit_rows(words - self._lean)
        likeness = cosines(self._upright, said).max(axis=0)
        echo = np.clip((likeness - UNRELATED) / (1 - UNRELATED), 0, 1) ** 1.5
        return (echo[self._words_of] * self._weights).sum(axis=1), cosines(self._distinctive, said).max(axis=0)

    def like_the_best(self, scores: Scores) -> Scores:
        """How much each tool resembles the likeliest ones, since a task seldom needs one tool alone."""
        leaders = best(scores, LEADERS)
        likeness = np.maximum(cosines(self._distinctive, self._distinctive[leaders]), 0) ** 2
        likeness[np.arange(len(leaders)), leaders] = 0
        total: Scores = (np.exp(scores[leaders, None] - scores.max()) * likeness).sum(axis=0)
        return total


def _word_weights(words_of: NDArray[np.intp]) -> Matrix:
    """For each word of each tool. A word counts once, and more when few tools use it."""
    is_first = ~np.tril(words_of[:, :, None] == words_of[:, None, :], -1).any(axis=2)
    rarity = np.log1p(len(words_of) / (np.bincount(words_of[is_first]) + 0.5))
    weights = rarity[words_of] * is_first
    return np.asarray(weights / np.sqrt(weights.sum(axis=1, keepdims=True)), np.float32)


def _shares(names: list[set[str]], said: set[str]) -> Scores:
    """How much of each name was said. One word of a longer name is too little to count."""
    shared = np.array([len(name & said) for name in names], np.float32)
    sizes = np.array([max(len(name), 1) for name in names], np.float32)
    shares: Scores = shared / sizes * (shared >= np.minimum(sizes, 2))
    return shares


def _descriptions(tool: Definition) -> tuple[str, str]:
    """In brief and in full. A long description's details would otherwise drown what the tool is for."""
    first, whole = _FIRST_SENTENCE.match(tool.description), " ".join(tool.description.split())
    return f"{tool.title or tool.name}. {first[0].strip() if first else ''}", whole or tool.name


def _words_of(tool: Definition) -> list[str]:
    """Repeated until every tool has as many."""
    own = index.content_words(f"{tool.title} {tool.description[:300]}", WORDS_OF_A_TOOL) or ["tool"]
    return (own * WORDS_OF_A_TOOL)[:WORDS_OF_A_TOOL]


def _embed(texts: list[str], embeddings: Embeddings) -> tuple[Matrix, list[int]] | None:
    """A row for each distinct text, of zeros if it failed, and each text's row. None if they all failed."""
    cache = _caches.get(embeddings) or _caches.setdefault(embeddings, Lru(CACHE_BYTES))
    vectors = {text: cache.get(text) for text in texts}
    missing = [text for text, vector in vectors.items() if vector is None]
    for text, vector in zip(missing, embeddings.documents(missing), strict=True):
        if vector is not None:
            vectors[text] = cache.put(text, vector, vector.nbytes + len(text))
    known = next((vector for vector in vectors.values() if vector is not None), None)
    if known is None:
        return None
    rows = {text: row for row, text in enumerate(vectors)}
    return np.array([known * 0 if each is None else each for each in vectors.values()]), [rows[each] for each in texts]
