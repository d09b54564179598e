"""What a message is for, and whether it leans on the ones before it."""

import re
from collections.abc import Mapping

from cerne.config.knowledge import IntentSettings
from cerne.offers import Question
from cerne.search.analyser import terms
from cerne.search.embeddings import MAX_CHARACTERS, Embeddings
from cerne.search.index import Index
from cerne.speech import asks_for_work, fold

WORDS = 0.5
THRESHOLD = 0.55
THRESHOLD_OF_WORDS_ALONE = 0.25
SURE = 0.8
"""What a follow-up needs in order to change the intent."""

_CONTINUES = re.compile(r"\W*(?:(?:ok|ta|certo|entendi|mas|but)\W+)?(?:e|and|what about|how about|what if)\b")
_REFERS = re.compile(r"\b(?:d?el[ea]s?|nel[ea]s?|[dn]?isso|[dn]?ess[ea]s?|it|its|that|those|them|this one)\b")


class Intents:
    """Each is known by its nearest example."""

    def __init__(self, declared: Mapping[str, IntentSettings], embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        self._names = [name for name, intent in declared.items() for _ in intent.examples]
        self._examples = [example for intent in declared.values() for example in intent.examples]
        self._index = Index()
        self._index.add(self._examples)
        self._embedded = False

    def of(self, question: Question) -> str | None:
        name, sure = self._nearest(question.text[:MAX_CHARACTERS])
        if question.intent in self._names and is_follow_up(question.text):
            return name if sure or (name and not _CONTINUES.match(fold(question.text))) else question.intent
        return name

    def _nearest(self, text: str) -> tuple[str | None, bool]:
        vector = self._embeddings.query(text)
        if vector is not None and not self._embedded:  # the embedder is at hand, so this downloads nothing
            vectors = self._embeddings.documents(self._examples)
            self._index.set_vectors(range(len(vectors)), vectors)
            self._embedded = any(each is not None for each in vectors)
        match = self._index.match(text, vector, unseen=3)
        if match.embedded.any():
            scores, threshold, sure = match.cosine + WORDS * match.coverage, THRESHOLD, SURE
        else:
            scores, threshold, sure = match.coverage, THRESHOLD_OF_WORDS_ALONE, 0.5
        top = int((scores + match.bm25 / 1000).argmax())
        return self._names[top] if scores[top] >= threshold else None, bool(scores[top] >= sure)


def is_follow_up(text: str) -> bool:
    """ "E o Profissional?", "quanto custa?" and "does it come in blue?" cannot be searched for alone."""
    if len(text) > 200:
        return False
    plain, length = fold(text), len(set(terms(text)))
    return length <= 1 or (length <= 4 and bool(_CONTINUES.match(plain) or _REFERS.search(plain)))


def context_of(question: Question) -> list[str]:
    """What a follow-up leans on, the nearest first: the state's topics, and the last message that stood alone."""
    if not is_follow_up(question.text):
        return []
    asked = [text for text in reversed(question.earlier) if terms(text[:MAX_CHARACTERS]) and asks_for_work(text)]
    last = asked[:1] + [text for text in asked if not is_follow_up(text)][:1]
    nearest = ", ".join(question.topics)
    return list(dict.fromkeys([nearest, *last[-1:]] if nearest else last))
