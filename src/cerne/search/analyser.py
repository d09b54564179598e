"""Text as search terms, the same however it was typed.

A message is too short to tell its language, and many mix two. So each word is stemmed by its own ending, and a word
gives the same term in every text.
"""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

from cerne.search.words import CHAT_SPELLING, STOP_WORDS

MAX_WORD = 64
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, kana, Han and Hangul
_LETTERS = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])++"  # Indic vowel signs are not \w
_TOKEN = re.compile(rf"[{_UNSPACED}]++|{_LETTERS}(?:[-_./]{_LETTERS})*+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_JOINER = re.compile("[-_./]")
_ACCENT = re.compile("[\u0300-\u036f\u00ad\u200b-\u200d\ufeff]")
_SHORT_WORD = re.compile(r"(?<![\w'’./-])(?<!\d )[^\W\d_]{1,5}(?![\w'’/-])")

_ENGLISH_ENDING = re.compile(r"(?:ing|ed|y|ie|ion|ment|ness|able|ful|ate|ize|ive|ance|ence)s?$|[^aeiou]s$")
_PLURALS = re.compile(r"(?:(?<=[cdimrstz])oes|(?<=..)[ae]is|(?<=[gd])ens|(?<=^it)ens|(?<=^cup)ons)$")
_SINGULAR = {"oes": "ao", "ais": "al", "eis": "el", "ens": "em", "ons": "om"}
# Snowball knows these endings only with their accents.
_ACCENTED = {"cao": "ção", "avel": "ável", "ivel": "ível", "encia": "ência", "ancia": "ância"}
_UNACCENTED = re.compile(f"({'|'.join(_ACCENTED)})s?$")

# What it leaves apart: troquei and trocar, paguei, pagamento and pagar, devolver and devolução.
_STEADY = {"qu": "c", "gu": "g", "olv": "olu", "ament": ""}
_VARYING = re.compile(f"(?<=..)(?:{'|'.join(_STEADY)})$")

_STEMMING = threading.Lock()  # a Stemmer keeps state between calls
_ENGLISH, _PORTUGUESE = Stemmer.Stemmer("english", 0), Stemmer.Stemmer("portuguese", 0)


def terms(text: str) -> list[str]:
    """In order, with repeats. A code such as "AB-1234" gives its parts, and itself without punctuation."""
    return [term for token in _TOKEN.findall(fold(text)) for term in _terms_of(token)]


def fold(text: str) -> str:
    """In lower case, without accents."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text))).casefold()


def spelled_out(text: str) -> str:
    """With chat abbreviations in full, which an embedder reads far better. Capitals mark an acronym, which stays."""
    return _SHORT_WORD.sub(
        lambda word: word[0] if word[0].isupper() else CHAT_SPELLING.get(word[0].lower(), word[0]), text
    )


def is_code(term: str) -> bool:
    """Whether a term looks like a SKU or an id, which only an exact match can answer."""
    digits = sum(map(str.isdigit, term))
    return digits >= 5 or (digits >= 2 and len(term) >= 4 and term[0].isalpha())


def _terms_of(token: str) -> tuple[str, ...]:
    return _cached_terms(token) if len(token) <= MAX_WORD else _analyse(token)


def _analyse(token: str) -> tuple[str, ...]:
    if _IS_UNSPACED.match(token):
        return tuple(token[start : start + 2] for start in range(max(len(token) - 1, 1)))
    parts = _JOINER.split(token)
    words = (word for part in parts for word in fold(CHAT_SPELLING.get(part, part)).split())
    found = [_stem(word[:MAX_WORD]) for word in words if word not in STOP_WORDS]
    if len(parts) > 1 and (any(map(str.isdigit, token)) or len(parts[0]) == 1):  # "AB-1234", "e-mail"
        found.append(_stem("".join(parts)[:MAX_WORD]))
    return tuple(found)


_cached_terms = lru_cache(maxsize=50_000)(_analyse)


def _stem(word: str) -> str:
    if not (word.isascii() and word.isalpha()):
        return word
    word = _PLURALS.sub(lambda ending: _SINGULAR[ending[0]], word)
    with _STEMMING:
        if _ENGLISH_ENDING.search(word):
            word = _ENGLISH.stemWord(word)
        stem = fold(_PORTUGUESE.stemWord(_UNACCENTED.sub(lambda ending: _ACCENTED[ending[1]], word)))
    return _VARYING.sub(lambda ending: _STEADY[ending[0]], stem)
