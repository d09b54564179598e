"""The signals of how relevant each passage is, on a scale that holds across queries and bases."""

import math
import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from cerne.knowledge.asking import Asking, has_no_subject, small_talk_vector
from cerne.knowledge.chunks import Passage
from cerne.knowledge.snapshot import Snapshot
from cerne.search.analyser import terms
from cerne.search.embeddings import MAX_CHARACTERS, Embeddings
from cerne.search.index import Mask, Scores, Vector, best, rarity_of
from cerne.search.relevance import WEIGHTS, Relevance
from cerne.text.values import is_code

WITH_MEANING, BY_WORDS = Relevance("knowledge"), Relevance("knowledge.by_words")
MESSAGE = "knowledge.message"
SAME_PHRASING = 0.92
STEEPNESS = 8
UNSEEN = 3
LARGE_BASE = 1000  # past this, a higher bar would silence good answers
LONG_QUERY = 6
REREAD = 12
HUGE_BASE = 20_000
SHORTLIST = 1500
ROUGH_DISCOUNT = 0.3  # so that no estimate outranks what was measured
CONTEXT = (0.6, 0.4)
UNRELATED = -0.2
"""The most evidence that a follow-up gives a passage which has nothing to do with what it follows."""

_QUESTION = re.compile(r"(?<![^.!?\n])[^.!?\n]++\?")


def score_of(evidence: float) -> float:
    return 1 / (1 + math.exp(-STEEPNESS * max(evidence, -10)))


class Scorer:
    """Scores every passage, the ineligible too, so that the report can say what they would have been."""

    def __init__(self, snapshot: Snapshot, embeddings: Embeddings, in_force: Mask, eligible: Mask) -> None:
        self._snapshot = snapshot
        self._embeddings = embeddings
        self._in_force = in_force
        self._items = min(int(snapshot.chunk_counts[np.flatnonzero(eligible)[:LARGE_BASE]].sum()), LARGE_BASE) + UNSEEN
        self._eligible = eligible
        self.mismatched = False
        """The query's vector is of another size than the stored ones."""

    def evidence(self, text: str, context: Sequence[str] = ()) -> Scores:
        """Above 0, a passage is likelier relevant than not. `context` is what a follow-up leans on."""
        snapshot = self._snapshot
        own: Scores = np.max(
            [self._own(each) for each in (text, *snapshot.synonyms.variants(text, snapshot.indexes.words))], axis=0
        )
        leads = [
            weight * np.clip(self._evidence(each)[0] + 0.1, 0, 0.6)
            for each, weight in zip(context, CONTEXT, strict=False)
        ]
        evidence = own + np.max(leads, axis=0) if leads else own
        if leads and has_no_subject(text):
            # "Cobra a mais?" fits every fee. Read with what it follows, it decides which passages pass.
            together = np.max([self._own(f"{each.rstrip('?!. ')} {text}") for each in context], axis=0)
            together = np.where(np.max(leads, axis=0) > 0, together, np.minimum(together, UNRELATED))
            evidence = np.where(together >= 0, np.maximum(evidence, together), np.minimum(evidence, together))
        return evidence

    def named_by(self, text: str, asking: Asking) -> Mask:
        """What a message finds although it does not seem to ask: by a code, by a name, or by being a phrasing."""
        snapshot, named = self._snapshot, self._codes(text)[1]
        if asking.may_ask:
            named |= snapshot.indexes.words.match(text, among=self._in_force).coverage > 0.999
        if snapshot.is_phrasing.any():
            cosine = snapshot.indexes.meanings.cosines(self._embeddings.query(text), snapshot.chunk_count)[0]
            named |= snapshot.by_passage(np.logical_or, (cosine > SAME_PHRASING) & snapshot.is_phrasing)
        return named

    def _own(self, text: str) -> Scores:
        evidence = self._favour_words(*self._evidence(text))
        self._reward_phrases(evidence, text)
        return evidence

    def _evidence(self, text: str) -> tuple[Scores, Scores]:
        """With the part that the words have in it."""
        vector = self._embeddings.query(text)
        if vector is not None and (idle := small_talk_vector(self._embeddings)) is not None:
            vector = vector - np.float32(WEIGHTS[MESSAGE]["small_talk"]) * idle
        text, exact = self._codes(text if len(text) <= MAX_CHARACTERS else _ends_of(text))
        # A long message is also judged by each question in it, which the story around it would dilute.
        questions = [each for each in _QUESTION.findall(text)[-2:] if len(terms(each)) > 1]
        words = np.max([self._words(each) for each in dict.fromkeys([text, *questions])], axis=0)
        cosine, embedded = self._meaning(vector, words + exact)
        length = min(max(len(set(terms(text))), 1), LONG_QUERY)
        chance = WITH_MEANING.chance(self._items, length, self._snapshot.lengths)
        both = WITH_MEANING.total(meaning=cosine, words=words, code=exact) - chance
        alone = BY_WORDS.total(words=words, code=exact) - BY_WORDS.chance(self._items)
        return np.where(embedded, both, alone), words

    def _favour_words(self, evidence: Scores, words: Scores) -> Scores:
        """Words that the base lacks are a reason for silence, but none to trust the cosine over the words that it has.

        So this lifts the passages that have those words, though never past the best evidence.
        """
        most = float(words.max(where=self._eligible, initial=0))
        if not most:
            return evidence
        favoured = evidence + WITH_MEANING.total(best_words=np.minimum(words / most, 1))
        gain = favoured[self._eligible].max() - evidence[self._eligible].max()
        return np.asarray(np.maximum(favoured - gain, evidence - 0.001), np.float32)  # the lifted win a tie

    def _reward_phrases(self, evidence: Scores, text: str) -> None:
        """The best few are read again, for words that stand together as they do in the query."""
        asked = set(pairwise(terms(text[:MAX_CHARACTERS])))
        for position in best(evidence, REREAD if asked else 0, self._eligible):
            shared = asked & _neighbours(self._snapshot.indexes.passages[position][1])
            evidence[position] += WITH_MEANING.total(phrases=len(shared) / (len(asked) + 1))

    def _meaning(self, vector: Vector | None, lead: Scores) -> tuple[Scores, Mask]:
        """Each passage's best cosine. In a huge base it is exact only for those that could win, given their `lead`."""
        snapshot, index = self._snapshot, self._snapshot.indexes.meanings
        rough = snapshot.chunk_count > HUGE_BASE
        cosine, embedded = index.cosines(vector, snapshot.chunk_count, rough=rough)
        if vector is not None and not embedded.any():
            self.mismatched = bool(snapshot.embedders[self._embeddings.identity])
        elif vector is not None and rough:
            hopes = snapshot.by_passage(np.maximum, cosine) + lead
            shortlist = np.zeros(snapshot.size, np.bool_)
            shortlist[best(hopes, SHORTLIST, self._eligible)] = True
            shortlist[best(hopes, SHORTLIST // 10, ~self._eligible)] = True
            chunks = np.flatnonzero(np.repeat(shortlist, snapshot.chunk_counts) & embedded)
            cosine -= ROUGH_DISCOUNT
            cosine[chunks] = index.cosines_at(vector, chunks)
        return snapshot.by_passage(np.maximum, cosine), snapshot.by_passage(
            np.logical_and, embedded | snapshot.is_phrasing
        )

    def _words(self, text: str) -> Scores:
        """BM25 as a share of the query's weight, plus one rare word's, so that a single match is never certainty."""
        match = self._snapshot.indexes.words.match(text, among=self._in_force, unseen=UNSEEN)
        # No more than one mention in a passage of the usual length earns, or a short row wins by being short.
        bm25: Scores = np.minimum(match.bm25, match.coverage * np.float32(match.rarity))
        if self._snapshot.is_phrasing.any():
            asked = self._snapshot.indexes.asked.match(text, among=self._in_force, unseen=UNSEEN).bm25
            bm25 = np.maximum(bm25, asked * np.float32(WEIGHTS[MESSAGE]["phrased_words"]))
        return bm25 / np.float32(match.rarity + rarity_of(0, int(np.count_nonzero(self._in_force)) + UNSEEN))

    def _codes(self, text: str) -> tuple[str, Mask]:
        """The text without the codes that no passage has, such as an order's, and the passages that have the rest."""
        exact = np.zeros(self._snapshot.size, np.bool_)
        kept = []
        for word in text.split(" "):
            codes = [term for term in terms(word)[-1:] if is_code(term)]
            holders = self._snapshot.indexes.words.holding(codes[0]) if codes else np.zeros(0, np.intp)
            holders = holders[holders < len(exact)]
            exact[holders] = True
            if not codes or len(holders):
                kept.append(word)
        return " ".join(kept), exact


def is_about_another_code(asked: Collection[str], passage: str) -> bool:
    """AB-1234 reads almost like AB-1235, and is no answer about it."""
    held = _codes_held(passage) if asked else set()
    return held.isdisjoint(asked) and not {_shape(code) for code in held}.isdisjoint(map(_shape, asked))


@lru_cache(maxsize=1024)
def _codes_held(passage: str) -> set[str]:
    return set(filter(is_code, terms(passage)))


def codes_in(text: str) -> set[str]:
    return {term for term in terms(text[:MAX_CHARACTERS]) if is_code(term)}


@lru_cache(maxsize=256)
def _neighbours(passage: Passage) -> set[tuple[str, str]]:
    """Pairs of terms that are adjacent, in either order, or one term apart."""
    found = terms(f"{passage.heading}\n{passage.text}")
    return {*pairwise(found), *pairwise(found[::-1]), *zip(found, found[2:], strict=False)}


def _shape(code: str) -> str:
    return re.sub(r"\d", "0", code)


def _ends_of(text: str) -> str:
    return f"{text[: MAX_CHARACTERS // 2]}\n{text[-MAX_CHARACTERS // 2 :]}"
