"""Text as search terms, the same however it was typed.

A message is too short to tell its language, and many mix two. So each word is stemmed by its own ending, and a word
gives the same term in every text.
"""

import re
from functools import lru_cache

from cerne.lang import meanings
from cerne.lang.phrases import SEARCH
from cerne.search.stems import stem
from cerne.text.folding import fold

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
