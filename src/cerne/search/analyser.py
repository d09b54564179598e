"""Text as search terms, the same however it was typed.

A message is too short to tell its language, and many mix two. So each word is stemmed by its own ending, with Snowball
and the corrections in each language's search.toml, and a word gives the same term in every text.
"""

import re
import threading
from functools import cache, lru_cache
from typing import Any

import Stemmer

from cerne.lang import file_of, languages, meanings
from cerne.lang.phrases import SEARCH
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


MAX_WORD = 64
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, kana, Han and Hangul
_LETTERS = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])++"  # Indic vowel signs are not \w
_TOKEN = re.compile(rf"[{_UNSPACED}]++|{_LETTERS}(?:[-_./]{_LETTERS})*+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_JOINER = re.compile("[-_./]")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200d\ufeff]")
_SHORT_WORD = re.compile(r"(?<![\w'’./-])(?<!\d )[^\W\d_]{1,5}(?![\w'’/-])")


def terms(text: str) -> list[str]:
    """In order, with repeats. A code such as "AB-1234" gives its parts, and itself without punctuation."""
    return [term for token in _TOKEN.findall(_plain(text)) for term in _terms_of(token)]


def spelled_out(text: str) -> str:
    """With chat abbreviations in full, which an embedder reads far better. Capitals mark an acronym, which stays."""
    in_full = meanings("search", "spellings")
    return _SHORT_WORD.sub(lambda word: word[0] if word[0].isupper() else in_full.get(word[0].lower(), word[0]), text)


def _plain(text: str) -> str:
    return text.lower() if text.isascii() else fold(_INVISIBLE.sub("", text)).casefold()


def _terms_of(token: str) -> tuple[str, ...]:
    return _cached_terms(token) if len(token) <= MAX_WORD else _analyse(token)


def _analyse(token: str) -> tuple[str, ...]:
    if _IS_UNSPACED.match(token):
        return tuple(token[start : start + 2] for start in range(max(len(token) - 1, 1)))
    parts = _JOINER.split(token)
    words = (word for part in parts for word in fold(meanings("search", "spellings").get(part, part)).split())
    found = [stem(word[:MAX_WORD]) for word in words if word not in SEARCH.words.stop]
    if len(parts) > 1 and (any(map(str.isdigit, token)) or len(parts[0]) == 1):  # "AB-1234", "e-mail"
        found.append(stem("".join(parts)[:MAX_WORD]))
    return tuple(found)


_cached_terms = lru_cache(maxsize=50_000)(_analyse)
