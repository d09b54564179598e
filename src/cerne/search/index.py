"""Vectors, and a hybrid index in memory. It gives every signal for every item, and leaves the ranking to its user."""

import math
import threading
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cerne.search.analyser import terms

Vector: TypeAlias = NDArray[np.float32]
"""One dimension, of length 1."""
Matrix: TypeAlias = NDArray[np.float32]
"""A vector in each row."""


def unit(values: ArrayLike) -> Vector | None:
    """None for values that have no direction: empty, all zero or not finite."""
    vector = np.asarray(values, np.float32)
    length = float(np.linalg.norm(vector))
    return vector / np.float32(length) if vector.ndim == 1 and 0 < length < np.inf else None


def unit_rows(rows: Matrix) -> Matrix:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6))


def cosines(rows: Matrix, others: Matrix | Vector) -> NDArray[np.float32]:
    """Not by `@`, whose BLAS threads spin while they wait, and stall on a busy machine."""
    return np.asarray(np.einsum("nd,...d->...n", rows, others))


def pack(vector: Vector | None) -> bytes | None:
    """The value for a `cerne.store.tables.Vector` column."""
    return None if vector is None else vector.astype("<f4", copy=False).tobytes()


def unpack(packed: bytes | None) -> Vector | None:
    return np.frombuffer(packed, "<f4") if packed else None


Scores: TypeAlias = NDArray[np.float32]
"""One number for each item, in the order in which they were added."""
Mask: TypeAlias = NDArray[np.bool_]

K1, B = 1.2, 0.75
PAIR_BYTES = 2 * array("i").itemsize


@dataclass(frozen=True, slots=True)
class Match:
    bm25: Scores
    cosine: Scores
    """0 where `embedded` is false."""
    coverage: Scores
    """The share of the query's words that the item has, weighted by rarity. Words in no item count against all."""
    embedded: Mask
    """Whether both the query and the item have a vector."""
    rarity: float = 0.0
    """The sum of the rarities of the query's words."""


def standardised(scores: Scores, where: Mask | None = None) -> Scores:
    """Standard deviations from the mean. Items outside `where` take no part, and get 0."""
    known = scores if where is None else scores[where]
    spread = float(known.std()) if len(known) else 0.0
    if spread < 1e-6:
        return np.zeros_like(scores)
    result: Scores = (scores - known.mean()) / np.float32(spread)
    return result if where is None else result * where


def best(scores: Scores, limit: int, among: Mask | None = None) -> list[int]:
    """The positions of the highest scores, the best first. Ties go to the earlier item."""
    if among is not None:
        return list(np.flatnonzero(among)[best(scores[among], limit)].tolist())
    if limit <= 0:
        return []
    floor = np.partition(scores, -limit)[-limit] if limit < len(scores) else -np.inf
    chosen = np.flatnonzero(scores >= floor)
    return list(chosen[np.argsort(-scores[chosen], kind="stable")[:limit]].tolist())


class Index:
    """Items are known by position, and only appended. Safe to share between threads."""

    def __init__(self) -> None:
        self._postings: dict[str, array[int]] = {}  # position, count, position, count...
        self._lengths = array("i")
        self._vectors: NDArray[np.float32] = np.zeros((0, 0), np.float32)  # with spare rows
        self._signs: NDArray[np.uint64] = np.zeros((0, 0), np.uint64)
        self._embedded = bytearray()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._lengths)

    def add(self, texts: Iterable[str], vectors: Sequence[Vector | None] | None = None) -> range:
        """Returns the new items' positions."""
        counts = [Counter(terms(text)) for text in texts]
        with self._lock:
            positions = range(len(self), len(self) + len(counts))
            for position, counted in zip(positions, counts, strict=True):
                for term, count in counted.items():
                    if term not in self._postings:
                        self._postings[term] = array("i")
                    self._postings[term].extend((position, count))
                self._lengths.append(counted.total())
                self._embedded.append(False)
        if vectors is not None:
            self.set_vectors(positions, vectors)
        return positions

    def set_vector(self, position: int, vector: Vector | None) -> None:
        self.set_vectors([position], [vector])

    def set_vectors(self, positions: Iterable[int], vectors: Iterable[Vector | None]) -> None:
        """The first vector fixes the size. One of another size counts as missing."""
        with self._lock:
            written = []
            for position, vector in zip(positions, vectors, strict=True):
                self._embedded[position] = False
                if vector is not None and self._vectors.shape[1] in (0, len(vector)):
                    self._make_room(len(vector))
                    self._vectors[position] = vector
                    self._embedded[position] = True
                    written.append(position)
            if written:
                self._signs[written] = _signs_of(self._vectors[written])

    def lengths(self) -> Scores:
        """How many terms each item has."""
        with self._lock:
            return np.array(self._lengths, np.float32)

    def holding(self, term: str) -> NDArray[np.intp]:
        """The positions of the items that have this term."""
        with self._lock:
            return np.array(self._postings.get(term, ()), np.intp)[::2]

    def match(self, text: str, vector: Vector | None = None, *, among: Mask | None = None, unseen: int = 0) -> Match:
        """`among` marks the items by which a word's rarity is judged; any added since it was made are left out.

        `unseen` imagines that many more items with none of the words, which steadies rarity in a tiny index.
        """
        with self._lock:
            among = np.ones(len(self), np.bool_) if among is None else among
            lengths = np.array(self._lengths, np.float32)[: len(among)]
            postings = [bytes(self._postings.get(term, b"")) for term in dict.fromkeys(terms(text))]
        # All the words at once: a long message has many, and each costs numpy more to begin than to do.
        items, counts = np.frombuffer(b"".join(postings), np.intc).reshape(-1, 2).T
        words = np.repeat(np.arange(len(postings)), [len(posting) // PAIR_BYTES for posting in postings])
        if (is_new := items >= len(among)).any():
            items, counts, words = items[~is_new], counts[~is_new], words[~is_new]
        counted = int(np.count_nonzero(among))
        usual = max(float(lengths[among].mean()), 1.0) if counted else 1.0
        holders = np.bincount(words[among[items]], minlength=len(postings))
        rarities = [rarity_of(count, counted + unseen) for count in holders.tolist()]
        rarity, total = np.array(rarities, np.float32)[words], sum(rarities)
        gain = rarity * counts * (K1 + 1) / (counts + K1 * (1 - B + B * lengths[items] / usual))
        bm25, held = (np.bincount(items, each, len(among)).astype(np.float32) for each in (gain, rarity))
        cosine, embedded = self.cosines(vector, len(among))
        return Match(bm25, cosine, held / np.float32(total or 1), embedded, total)

    def cosines(self, vector: Vector | None, count: int, *, rough: bool = False) -> tuple[Scores, Mask]:
        """For the first `count` items: their cosines, and which of them have one.

        Rough ones come from the components' signs alone. They read a 32nd of the memory, and are off by about 0.08.
        """
        with self._lock:
            vectors, signs = self._vectors[:count], self._signs[:count]
            embedded = np.array(self._embedded[:count], np.bool_)
        cosine = np.zeros(count, np.float32)
        if vector is None or len(vector) != vectors.shape[1]:
            return cosine, np.zeros_like(embedded)
        if rough:
            differing = np.bitwise_count(signs ^ _signs_of(vector[None])).sum(axis=1, dtype=np.uint16)
            cosine[: len(vectors)] = np.cos(differing * np.float32(math.pi / len(vector)))
        else:
            cosine[: len(vectors)] = cosines(vectors, vector)
        return cosine * embedded, embedded

    def cosines_at(self, vector: Vector, positions: NDArray[np.intp]) -> Scores:
        """For items that have a vector."""
        return cosines(self._vectors[positions], vector)

    def vectors_at(self, positions: Iterable[int]) -> NDArray[np.float32]:
        """Of those of these items that have one."""
        with self._lock:
            return self._vectors[[position for position in positions if self._embedded[position]]]

    def _make_room(self, size: int) -> None:
        held = len(self._vectors)
        if held < len(self):
            rows = max(len(self), held * 3 // 2)
            vectors, signs = np.zeros((rows, size), np.float32), np.zeros((rows, -(-size // 64)), np.uint64, order="F")
            if held:
                vectors[:held], signs[:held] = self._vectors, self._signs
            self._vectors, self._signs = vectors, signs


def _signs_of(vectors: NDArray[np.float32]) -> NDArray[np.uint64]:
    return np.packbits(np.pad(vectors > 0, ((0, 0), (0, -vectors.shape[1] % 64))), axis=1).view(np.uint64)


def rarity_of(holders: int, items: int) -> float:
    """BM25's inverse document frequency."""
    return math.log(1 + (items - holders + 0.5) / (holders + 0.5))
