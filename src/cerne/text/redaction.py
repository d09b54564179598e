"""Taking phrases out of a text, however they were typed or escaped there."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable
from itertools import accumulate

from cerne.text.folding import fold

ERASED = "[erased]"

_NUMBER = re.compile(r"[\d\s().+/-]+")
_LONG_NUMBER = 7
_ESCAPE = r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[0-9a-fA-F]{4}|\\u[0-9a-fA-F]{4}|\\[nrt\"/]"
_LETTER, _LETTER_OR_ESCAPE = re.compile("(?s:.)"), re.compile(f"{_ESCAPE}|(?s:.)")
_NOT_PLAIN = re.compile(rf"{_ESCAPE}|[^\x00-\x7f]")


class Redactor:
    """Matches whole words, ignoring case, accents, spacing, JSON's escapes and the punctuation of long numbers."""

    def __init__(self, phrases: Iterable[str]) -> None:
        phrases = list(phrases)
        # A backslash may be an escape or only itself, and the "º" of "nº123" a letter or a mark, so both are tried.
        self._readings = [_Reading(phrases, _decoded, _LETTER_OR_ESCAPE), _Reading(phrases, fold, _LETTER)]

    def __call__(self, text: str) -> str:
        for reading in self._readings:
            text = reading.redact(text)
        return text


class _Reading:
    def __init__(self, phrases: list[str], plain: Callable[[str], str], letter: re.Pattern[str]) -> None:
        wanted = sorted({plain(phrase).strip() for phrase in phrases} - {""}, key=len, reverse=True)
        self._pattern = re.compile("|".join([re.escape(ERASED), *map(_pattern, wanted)]))
        self._plain = plain
        self._letter = letter

    def redact(self, text: str) -> str:
        if all(found[0] == ERASED for found in self._pattern.finditer(self._plain(text))):
            return text
        letters = self._letter.findall(text)
        pieces = [self._plain(letter) for letter in letters]
        offsets = [0, *accumulate(map(len, letters))]
        origin = [index for index, piece in enumerate(pieces) for _ in piece] + [len(letters)]
        parts, done = [], 0
        for found in self._pattern.finditer("".join(pieces)):
            parts += [text[done : offsets[origin[found.start()]]], ERASED]
            done = offsets[max(origin[found.end()], origin[found.end() - 1] + 1)]
        # Some scripts fold differently a letter at a time. Losing the whole text is safer than keeping the phrase.
        return "".join([*parts, text[done:]]) if parts else ERASED


def _decoded(text: str) -> str:
    return _NOT_PLAIN.sub(_decoded_letter, text).lower()


def _decoded_letter(found: re.Match[str]) -> str:
    """Latin-1 letters lose their accents. Any other stays foreign, and so ends a word."""
    letter: str = json.loads(f'"{found[0]}"') if len(found[0]) > 1 else found[0]
    is_latin = "À" <= letter <= "ÿ" or unicodedata.combining(letter)
    return fold(letter) if is_latin else letter.upper().lower()


def _pattern(phrase: str) -> str:
    digits = re.findall(r"\d", phrase)
    if _NUMBER.fullmatch(phrase) and len(digits) >= _LONG_NUMBER:
        # The phrase as written comes first, so that its own brackets go with it.
        return _spaced(phrase) + "|" + r"[\s().+/-]{0,3}".join(digits)
    before = "(?<![a-z0-9])" if _is_latin(phrase[0]) else ""
    return before + _spaced(phrase) + ("(?![a-z0-9])" if _is_latin(phrase[-1]) else "")


def _spaced(phrase: str) -> str:
    return r"\s+".join(map(re.escape, phrase.split()))


def _is_latin(letter: str) -> bool:
    return letter.isascii() and letter.isalnum()
