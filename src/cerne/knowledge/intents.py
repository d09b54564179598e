"""What a message is for, and whether it leans on the ones before it."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

from cerne.config.sections import IntentSettings
from cerne.lang.phrases import SEARCH
from cerne.log.offers import Question
from cerne.search.analyser import spelled_out, terms
from cerne.search.embeddings import MAX_CHARACTERS, Embeddings
from cerne.search.index import Index
from cerne.search.vectors import unit
from cerne.speech import asks_for_work
from cerne.text.folding import fold

WORDS = 0.5
LIKELY, SURE = 0.5, 0.8
LIKELY_BY_WORDS, SURE_BY_WORDS = 0.25, 0.5


@dataclass(frozen=True, slots=True)
class Guess:
    name: str | None = None
    sure: bool = False


class Intents:
    """Each is known by the words of all its examples, and by the mean of their vectors."""

    def __init__(self, declared: Mapping[str, IntentSettings], embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        self._declared = declared
        self._names = list(declared)
        self._index = Index()
        self._index.add("\n".join(intent.examples) for intent in declared.values())
        self._embedded = False

    def of(self, question: Question) -> Guess:
        """A follow-up keeps the intent before it, unless it clearly has another."""
        guess = self._nearest(question.text[:MAX_CHARACTERS])
        if question.intent in self._declared and is_follow_up(question.text) and not guess.sure:
            return (
                guess
                if guess.name and not SEARCH.continues.regex.match(fold(question.text))
                else Guess(question.intent)
            )
        return guess

    def _nearest(self, text: str) -> Guess:
        vector = self._embeddings.query(text)
        if vector is not None and not self._embedded:  # the embedder is at hand, so this downloads nothing
            self._embed()
        match = self._index.match(text, vector, unseen=3)
        if match.embedded.any():
            scores, likely, sure = match.cosine + WORDS * match.coverage, LIKELY, SURE
        else:
            scores, likely, sure = match.coverage, LIKELY_BY_WORDS, SURE_BY_WORDS
        top = int((scores + match.bm25 / 1000).argmax())
        return Guess(self._names[top], bool(scores[top] >= sure)) if scores[top] >= likely else Guess()

    def _embed(self) -> None:
        groups = [intent.examples for intent in self._declared.values()]
        vectors = iter(self._embeddings.documents([spelled_out(example) for group in groups for example in group]))
        for position, group in enumerate(groups):
            if known := [vector for vector in islice(vectors, len(group)) if vector is not None]:
                self._index.set_vector(position, unit(sum(known)))
                self._embedded = True


def is_follow_up(text: str) -> bool:
    """ "E o Profissional?", "quanto custa?" and "does it come in blue?" cannot be searched for alone."""
    if len(text) > 200:
        return False
    plain, length = fold(text), len(set(terms(text)))
    return length <= 1 or (
        length <= 4 and bool(SEARCH.continues.regex.match(plain) or SEARCH.refers.whole.search(plain))
    )


def context_of(question: Question, words: Index) -> list[str]:
    """What a follow-up leans on, the nearest first: the state's topics, and the last message that stood alone."""
    if not is_follow_up(question.text) or _names_something_new(question.text, words):
        return []
    asked = [text for text in reversed(question.earlier) if terms(text[:MAX_CHARACTERS]) and asks_for_work(text)]
    last = asked[:1] + [text for text in asked if not is_follow_up(text)][:1]
    nearest = ", ".join(question.topics)
    return list(dict.fromkeys([nearest, *last[-1:]] if nearest else last))


def _names_something_new(text: str, words: Index) -> bool:
    """A bare word that the base lacks, as in "tem ventilador?", changes the subject."""
    plain = fold(spelled_out(text))
    if SEARCH.continues.regex.match(plain) or SEARCH.refers.whole.search(plain) or SEARCH.asks.whole.search(plain):
        return False
    return any(not len(words.holding(term)) for term in terms(text))
