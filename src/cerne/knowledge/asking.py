"""Whether a message asks for anything, and whether it sounds like a customer's.

Two logistic classifiers read its vector. They are fitted by `python -m scripts.fit_asking`, for the default embedder.
With any other, only small talk and bare values are known to ask for nothing.
"""

import json
import math
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from cerne.config.sections import DEFAULT_MODEL
from cerne.lang.phrases import SEARCH
from cerne.search.analyser import spelled_out, terms
from cerne.search.embeddings import Embeddings
from cerne.search.vectors import Vector
from cerne.speech import is_small_talk
from cerne.text.folding import fold
from cerne.text.values import is_code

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
    customer: float = 0.0
    """From 0 to 1, how surely it is a customer's question."""


def asking(embeddings: Embeddings, text: str, *, answers: bool = False) -> Asking:
    """`answers` says that it comes after a question of the agent's, and does not look like one."""
    if is_small_talk(text):
        return Asking(asks=False, may_ask=False)
    is_plain = len(text) > LONGEST or ("?" in text and len(terms(text)) > 1) or _continues(text)
    if not is_plain and _is_a_value(text):
        return Asking(asks=False, may_ask=not answers and bool(_FIGURE.fullmatch(text)))  # as in "404"
    if not is_fitted(embeddings) or (vector := embeddings.query(text)) is None:
        return Asking()
    fitted = _fitted()
    odds = float(np.append(vector, [*form_of(text), 1]) @ fitted["asks"]) - AS_AN_ANSWER * answers
    customer = _chance(odds) * _chance(float(np.append(vector, 1) @ fitted["customer"]))
    has_code = any(map(is_code, terms(text[:LONGEST])))  # which is found exactly, or is not there
    return Asking(is_plain or odds > ASKS, is_plain or odds > MAY_ASK, 0 if has_code else customer**2)


def small_talk_vector(embeddings: Embeddings) -> Vector | None:
    """The mean of messages that ask for nothing. Short rows lie close to it, and so to any message."""
    return _fitted()["small_talk"] if is_fitted(embeddings) else None


def is_fitted(embeddings: Embeddings) -> bool:
    return embeddings.identity == f"local:{DEFAULT_MODEL}"


def form_of(text: str) -> list[float]:
    """What the vector says little of: length, a question mark, asking words and figures."""
    text = text[:LONGEST]
    signs = (math.log1p(min(len(set(terms(text))), 6)) / 2, "?" in text, _wants(text), any(map(str.isdigit, text)))
    return [FORM_SCALE * each for each in signs]


def _wants(text: str) -> bool:
    return bool(SEARCH.wants.whole.search(fold(spelled_out(text))))


def _continues(text: str) -> bool:
    return bool(SEARCH.continues.regex.match(fold(text)) and terms(text))


def _is_a_value(text: str) -> bool:
    rest = SEARCH.beside_a_value.whole.sub(" ", _VALUE.sub(" ", fold(spelled_out(text))))
    return "?" not in text and not terms(rest) and not _wants(text)


def _chance(odds: float) -> float:
    return 1 / (1 + math.exp(-odds))


@cache
def _fitted() -> dict[str, Vector]:
    return {name: np.array(values, np.float32) for name, values in json.loads(FITTED.read_bytes()).items()}
