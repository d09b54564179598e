"""How well each tool fits a message.

A sentence's vector blurs a request with several parts, and words alone miss every synonym and translation. So texts
are also compared a word at a time, by meaning: "devolução" meets "refund", whatever else either sentence says.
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
from cerne.search.index import Index, Scores, standardised
from cerne.search.vectors import Vector
from cerne.toolbox import synonyms
from cerne.toolbox.definitions import Definition

Matrix = NDArray[np.float32]

WORDS_OF_A_TOOL = 24
WORDS_OF_A_MESSAGE = 32
CACHE_BYTES = 32 * 2**20

# What a standard deviation of each signal is worth, beside one of the cosine between the message and the tool.
SHARED_WORDS = 0.35
CLOSEST_WORD = 0.4
WORDS_ECHOED = 0.2
TELLING_WORD = 0.2
COMPANIONS = 0.2
WHOLE_NAME = 2.5
"""For a message that has every word of the tool's name."""
UNRELATED = 0.3
"""The cosine up to which two words have nothing to do with each other."""

_FIRST_SENTENCE = re.compile(r".{0,200}?(?:[.!?](?=\s)|[。\n]|$)|.{0,200}")
_caches: WeakKeyDictionary[Embeddings, Lru[str, Vector]] = WeakKeyDictionary()
"""Catalogues that differ by a tool or two share nearly all their vectors."""


@dataclass(frozen=True)
class Ranking:
    scores: Scores
    """For ordering. Minus infinity where nothing connects the tool with the message."""
    fit: Scores
    """Comparable across messages, so that it can have a threshold."""


class Ranker:
    """For one fixed list of tools."""

    def __init__(self, tools: Sequence[Definition], embeddings: Embeddings | None) -> None:
        self._tools = tools
        self._embeddings = embeddings if embeddings and embeddings.identity else None
        self._meanings: _Meanings | None = None
        self._names = [set(terms(tool.title)) for tool in tools]
        self._subjects = [set(terms(" ".join(synonyms.subject_of(tool.title)))) for tool in tools]
        self._words = Index()
        texts = [f"{tool.title} {tool.title} {tool.description} {tool.parameters}" for tool in tools]
        self._words.add(texts)
        self._vocabulary = {term for text in texts for term in terms(text)}

    def prepare(self) -> None:
        """Embeds the definitions, or those that failed the last time."""
        if self._embeddings and not (self._meanings and self._meanings.is_complete):
            self._meanings = _Meanings.of(self._tools, self._embeddings)

    def rank(self, message: str, quick: bool = False) -> Ranking:
        spoken, message = message, synonyms.plain(message)  # knowledge and memory have already embedded it as spoken
        message = " ".join([message, *self._in_use(synonyms.translations(message))])
        widened = " ".join([*self._in_use(synonyms.actions(message)), message])
        match, said = self._words.match(widened), set(terms(widened))
        named, on_subject = _shares(self._names, said), _shares(self._subjects, said)
        lexical = SHARED_WORDS * standardised(match.bm25) + WHOLE_NAME * named**2
        meant = self._compare_meanings(spoken if quick else message, "" if quick else widened)
        if meant is None:
            scores = np.where(match.bm25 > 0, lexical, -np.inf).astype(np.float32)
            return Ranking(scores, 0.6 * match.coverage + 0.4 * on_subject)
        meanings, cosine, semantic = meant
        scores = semantic + lexical
        return Ranking(
            scores + COMPANIONS * meanings.companions(scores), cosine + 0.3 * match.coverage + 0.25 * on_subject
        )

    def _in_use(self, words: list[str]) -> list[str]:
        return [word for word in words if self._vocabulary.issuperset(terms(word))]

    def _compare_meanings(self, message: str, widened: str) -> "tuple[_Meanings, Scores, Scores] | None":
        """None while the embedder is off or out of order, which its `notice` reports."""
        meanings = self._meanings
        if not (self._embeddings and meanings) or (vector := self._embeddings.query(message)) is None:
            return None
        words = _embed(synonyms.content_words(widened, WORDS_OF_A_MESSAGE), self._embeddings)
        cosine = _cosines(meanings.tools, vector)
        semantic = standardised(cosine) + CLOSEST_WORD * standardised(meanings.closest_word(vector))
        if words is not None:
            semantic += WORDS_ECHOED * standardised(meanings.echoed(words))
            semantic += TELLING_WORD * standardised(meanings.telling_word(words))
        return meanings, cosine, semantic


class _Meanings:
    """A vector for each tool, and one for each word that the tools use."""

    def __init__(self, texts: Matrix, words: Matrix, words_of: list[list[int]]) -> None:
        self.is_complete = bool(texts.any(axis=1).all())
        self.tools = _unit(texts.reshape(len(words_of), 2, -1).sum(axis=1))
        self._words = words
        self._distinctive = _unit(self.tools - self.tools.mean(axis=0))
        # Lone words all lean one way. With that taken out, unrelated ones have a cosine near zero.
        self._lean = words.mean(axis=0)
        self._upright = _unit(words - self._lean)
        self._words_of = np.array([own + own[:1] * (WORDS_OF_A_TOOL - len(own)) for own in words_of])
        rarity = np.log1p(len(words_of) / (np.bincount(np.concatenate(words_of)) + 0.5))
        weights = rarity[self._words_of] * (np.arange(WORDS_OF_A_TOOL) < np.array([[len(own)] for own in words_of]))
        self._weights = (weights / np.sqrt(weights.sum(axis=1, keepdims=True))).astype(np.float32)

    @classmethod
    def of(cls, tools: Sequence[Definition], embeddings: Embeddings) -> "_Meanings | None":
        texts = _embed([text for tool in tools for text in _descriptions(tool)], embeddings)
        if texts is None:
            return None
        used = [synonyms.content_words(f"{tool.title} {tool.description[:300]}", WORDS_OF_A_TOOL) for tool in tools]
        numbers: dict[str, int] = {}
        words_of = [[numbers.setdefault(word, len(numbers)) for word in own or ["tool"]] for own in used]
        words = _embed(list(numbers), embeddings)
        return None if words is None else cls(texts, words, words_of)

    def closest_word(self, message: Vector) -> Scores:
        closest: Scores = _cosines(self._words, message)[self._words_of].max(axis=1)
        return closest

    def echoed(self, said: Matrix) -> Scores:
        """How much of each tool's synonyms the message has, in the same words or others. Rare words count most."""
        likeness = _cosines(self._upright, _unit(said - self._lean)).max(axis=0)
        echo = np.clip((likeness - UNRELATED) / (1 - UNRELATED), 0, 1) ** 1.5
        totals: Scores = (echo[self._words_of] * self._weights).sum(axis=1)
        return totals

    def telling_word(self, said: Matrix) -> Scores:
        """How close the message's best word comes to each tool, which finds the tool for a minor step of a task."""
        closest: Scores = _cosines(self._distinctive, _unit(said - self._lean)).max(axis=0)
        return closest

    def companions(self, scores: Scores) -> Scores:
        """A task seldom needs one tool alone: those akin to the likeliest ones gain a little."""
        leaders = np.argsort(-scores)[:20]
        kinship = np.maximum(_cosines(self._distinctive, self._distinctive[leaders]), 0) ** 2
        kinship[np.arange(len(leaders)), leaders] = 0
        return standardised((np.exp(scores[leaders, None] - scores.max()) * kinship).sum(axis=0))


def _shares(names: list[set[str]], said: set[str]) -> Scores:
    """How much of each name was said. One word of a longer name is too little to count."""
    shared = np.array([len(name & said) for name in names], np.float32)
    sizes = np.array([max(len(name), 1) for name in names], np.float32)
    shares: Scores = shared / sizes * (shared >= np.minimum(sizes, 2))
    return shares


def _descriptions(tool: Definition) -> tuple[str, str]:
    """In brief and in full. A long description's details would otherwise drown what the tool is for."""
    first = _FIRST_SENTENCE.match(tool.description)
    return f"{tool.title or tool.name}. {first[0].strip() if first else ''}", " ".join(
        tool.description.split()
    ) or tool.name


def _embed(texts: list[str], embeddings: Embeddings) -> Matrix | None:
    """A row of zeros for a text that failed, and None if they all did."""
    cache = _caches.get(embeddings) or _caches.setdefault(embeddings, Lru(CACHE_BYTES))
    vectors = {text: cache.get(text) for text in texts}
    missing = [text for text, vector in vectors.items() if vector is None]
    for text, vector in zip(missing, embeddings.documents(missing) if missing else [], strict=True):
        if vector is not None:
            vectors[text] = cache.put(text, vector, vector.nbytes + len(text))
    known = next((vector for vector in vectors.values() if vector is not None), None)
    if known is None:
        return None
    return np.array([np.zeros_like(known) if vectors[text] is None else vectors[text] for text in texts])


def _cosines(rows: Matrix, others: Matrix) -> Matrix:
    """Without BLAS, whose threads spin while they wait, and stall on a busy machine for longer than the work takes."""
    products: Matrix = np.einsum("nd,...d->...n", rows, others)
    return products


def _unit(rows: Matrix) -> Matrix:
    scaled: Matrix = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)
    return scaled
