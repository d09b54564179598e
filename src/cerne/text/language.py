"""Which language a text is in."""

import re
from collections import Counter
from functools import cache

from cerne.lang import file_of, grammar_of, languages
from cerne.text.folding import fold

_ENOUGH_TO_TELL = 2_000
_WORD = re.compile(r"[^\W_]+")
_WEIGHTS = {"lookalikes": -2, "markers": 1}  # a neighbouring language shares many markers, so its own words weigh more


def language_of(text: str) -> str | None:
    """None where the text does not tell, or is in a language that has no folder."""
    (best, lead), (_, next_best) = [*_scores(text).most_common(2), ("", 0)][:2]
    return best if lead > max(next_best, 0) else None


def _scores(text: str) -> Counter[str]:
    start = text[:_ENOUGH_TO_TELL]
    words, scores = _WORD.findall(fold(start)), Counter[str]()
    for language, weights in _weights().items():
        has_letters = any(letter in start for letter in grammar_of(language).letters)
        scores[language] = sum(filter(None, map(weights.get, words))) + has_letters
    return scores


@cache
def _weights() -> dict[str, dict[str, int]]:
    listed = {language: file_of(language, "language").get("words", {}) for language in languages()}
    return {
        language: {word: weight for kind, weight in _WEIGHTS.items() for word in lists.get(kind, "").split()}
        for language, lists in listed.items()
    }
