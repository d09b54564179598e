"""A word's stem, by the Snowball stemmers and the few corrections that each language's search.toml names."""

import re
import threading
from functools import cache
from typing import Any

import Stemmer

from cerne.lang import file_of, languages
from cerne.text.folding import fold

_STEMMING = threading.Lock()  # a Stemmer keeps state between calls


class _Endings:
    """Replaces the first of these endings, which are patterns, that a word has."""

    def __init__(self, table: dict[str, str]) -> None:
        self._pattern = re.compile("|".join(f"({ending})$" for ending in table) or "(?!)")
        self._new = list(table.values())

    def __call__(self, word: str) -> str:
        return self._pattern.sub(lambda found: self._new[(found.lastindex or 1) - 1], word)


class _Language:
    def __init__(self, given: dict[str, Any]) -> None:
        self.takes_any_word = "only_if" not in given
        self.singular = _Endings(given.get("singular", {}))
        self._only_if = re.compile(given.get("only_if", ""))
        self._before, self._after = _Endings(given.get("before", {})), _Endings(given.get("after", {}))
        self._stemmer = Stemmer.Stemmer(given["name"], 0)

    def stem(self, word: str) -> str:
        if not self._only_if.search(word):
            return word
        with _STEMMING:
            return self._after(fold(self._stemmer.stemWord(self._before(word))))


def stem(word: str) -> str:
    if not (word.isascii() and word.isalpha()):
        return word
    for language in _languages():
        word = language.singular(word)
    for language in _languages():
        word = language.stem(word)
    return word


@cache
def _languages() -> list[_Language]:
    """Those that know their own words by an ending come first, while the ending is still there."""
    given = filter(None, (file_of(language, "search").get("stemmer") for language in languages()))
    return sorted(map(_Language, given), key=lambda language: language.takes_any_word)
