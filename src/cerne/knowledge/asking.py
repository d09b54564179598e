"""Reading a message before it is searched for: whether it asks, its intent, what it leans on, and its synonyms.

A logistic classifier reads its vector. It is fitted by `python -m scripts.fit_asking`, for the default embedder.
With any other, only small talk and bare values are known to ask for nothing.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from cerne.config.sections import DEFAULT_MODEL, IntentSettings
from cerne.errors import InputError
from cerne.lang.phrases import SEARCH
from cerne.log.offers import Question
from cerne.search.analyser import spelled_out, terms
from cerne.search.embeddings import MAX_CHARACTERS, Embeddings
from cerne.search.index import Index, Vector, unit
from cerne.speech import asks_for_work, is_small_talk
from cerne.text.folding import fold
from cerne.text.wire import well_formed

FITTED = Path(__file__).with_name("asking.json")
LONGEST = 300
"""A message of more characters is always searched for."""
ASKS, MAY_ASK = -0.5, -2.5  # in log-odds; below 0, as a missed question costs more than a stray passage
AS_AN_ANSWER = 1.0
FORM_SCALE = 0.5

_VALUE = re.compile(r"\S+@\S+|\b\d+(?:h\d*|hs|[ap]m|st|nd|rd|th)?\b")
_FIGURE = re.compile(r"\s*\d{3,4}\s*")


@dataclass(frozen=True, slots=True)
class Asking:
    asks: bool = True
    may_ask: bool = True
    """It would, if it were the name of something in the base."""


def asking(embeddings: Embeddings, text: str, *, answers: bool = False) -> Asking:
    """`answers` says that it comes after a question of the agent's, and does not look like one."""
    if is_small_talk(text):
        return Asking(asks=False, may_ask=False)
    is_plain = len(text) > LONGEST or ("?" in text and len(terms(text)) > 1) or _continues(text)
    if not is_plain and _is_a_value(text):
        return Asking(asks=False, may_ask=not answers and bool(_FIGURE.fullmatch(text)))  # as in "404"
    if not is_fitted(embeddings) or (vector := embeddings.query(text)) is None:
        return Asking()
    odds = float(np.append(vector, [*form_of(text), 1]) @ _fitted()["asks"]) - AS_AN_ANSWER * answers
    return Asking(is_plain or odds > ASKS, is_plain or odds > MAY_ASK)


def small_talk_vector(embeddings: Embeddings) -> Vector | None:
    """The mean of messages that ask for nothing. Short rows lie close to it, and so to any message."""
    return _fitted()["small_talk"] if is_fitted(embeddings) else None


def is_fitted(embeddings: Embeddings) -> bool:
    return embeddings.identity == f"local:{DEFAULT_MODEL}"


def form_of(text: str) -> list[float]:
    """What the vector says little of: length, a question mark, asking words and figures."""
    text = text[:LONGEST]
    signs = (math.log1p(min(len(set(terms(text))), 6)) / 2, "?" in text, wants(text), any(map(str.isdigit, text)))
    return [FORM_SCALE * each for each in signs]


def wants(text: str) -> bool:
    return bool(SEARCH.wants.whole.search(fold(spelled_out(text))))


def _continues(text: str) -> bool:
    return bool(SEARCH.continues.regex.match(fold(text)) and terms(text))


def _is_a_value(text: str) -> bool:
    rest = SEARCH.beside_a_value.whole.sub(" ", _VALUE.sub(" ", fold(spelled_out(text))))
    return "?" not in text and not terms(rest) and not wants(text)


@cache
def _fitted() -> dict[str, Vector]:
    return {name: np.array(values, np.float32) for name, values in json.loads(FITTED.read_bytes()).items()}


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
    leans = SEARCH.continues.regex.match(plain) or SEARCH.refers.whole.search(plain)
    return length <= 1 or (length <= 4 and bool(leans)) or has_no_subject(text)


def has_no_subject(text: str) -> bool:
    """It asks only what something costs, or how long it takes, and does not say of what."""
    return not terms(SEARCH.about_anything.whole.sub(" ", fold(spelled_out(text[:LONGEST]))))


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
    leans = SEARCH.continues.regex.match(plain) or SEARCH.refers.whole.search(plain) or has_no_subject(text)
    if leans or SEARCH.asks.whole.search(plain):
        return False
    return any(not len(words.holding(term)) for term in terms(text))


MAX_GROUPS, MAX_IN_A_GROUP, MAX_LENGTH = 2000, 20, 80
MAX_VARIANTS = 3  # each costs a search

_WORD = re.compile(r"\w+(?:[-_./]\w+)*")


def checked_synonyms(groups: Iterable[Iterable[str] | str]) -> list[list[str]]:
    """A group is a list, or one text with commas."""
    if isinstance(groups, str) or not isinstance(groups, Iterable):
        raise InputError("Synonyms are a list of groups, such as [['canal', 'endodontia']].")
    found = [_group(group) for group in islice(groups, MAX_GROUPS + 1)]
    if len(found) > MAX_GROUPS:
        raise InputError("There can be at most {limit:,} groups of synonyms.", limit=MAX_GROUPS)
    return found


def _group(group: Iterable[str] | str) -> list[str]:
    listed = re.split("[,;=|]", group) if isinstance(group, str) else group
    if not isinstance(listed, list | tuple) or not all(isinstance(each, str) for each in listed):
        raise InputError("A group of synonyms is a list of texts, or one text with commas.")
    names = list(dict.fromkeys(filter(None, (" ".join(well_formed(each).split()) for each in listed))))
    if not 2 <= len(names) <= MAX_IN_A_GROUP:
        raise InputError(
            "A group takes 2 to {limit} synonyms, and '{names}' does not.",
            limit=MAX_IN_A_GROUP,
            names=", ".join(names)[:80],
        )
    if unfit := next((name for name in names if len(name) > MAX_LENGTH or not terms(name)), None):
        raise InputError(
            "'{unfit}' cannot be a synonym: it is over {limit} characters, or too common.",
            unfit=unfit[:80],
            limit=MAX_LENGTH,
        )
    return names


class Synonyms:
    """A trade's words for the same thing. A message that has one is also searched for with the others in its place."""

    def __init__(self, groups: Sequence[Sequence[str]] = ()) -> None:
        self._others: dict[tuple[str, ...], list[str]] = {}
        for group in groups:
            for name in group:
                self._others.setdefault(tuple(terms(name)), []).extend(other for other in group if other != name)
        self._longest = max(map(len, self._others), default=0)

    def variants(self, text: str, words: Index) -> list[str]:
        """The text with other names for what it names, preferring those that the base uses."""
        if not self._others or len(text) > MAX_CHARACTERS:
            return []

        def share_known(name: str) -> float:
            return sum(bool(len(words.holding(term))) for term in terms(name)) / max(len(terms(name)), 1)

        places = [(start, end, sorted(names, key=share_known, reverse=True)) for start, end, names in self._in(text)]
        variants = []
        for turn in range(MAX_VARIANTS if places else 0):
            variant = text
            for start, end, names in reversed(places):
                if turn < len(names) and (turn == 0 or share_known(names[turn])):
                    variant = variant[:start] + names[turn] + variant[end:]
            variants.append(variant)
        return [each for each in dict.fromkeys(variants) if each != text]

    def _in(self, text: str) -> Iterator[tuple[int, int, list[str]]]:
        """Where each name stands, the longest first, with its synonyms."""
        found = [(term, word) for word in _WORD.finditer(text) for term in terms(word[0])]
        reached = 0
        for at, (_, first) in enumerate(found):
            for length in range(min(self._longest, len(found) - at), 0, -1):
                others = self._others.get(tuple(term for term, _ in found[at : at + length]))
                if others and first.start() >= reached:
                    reached = found[at + length - 1][1].end()
                    yield first.start(), reached, others
