"""Taking a phrase out of a text, however it was typed there."""

import re
from collections.abc import Iterable

from cerne.speech import fold

ERASED = "[erased]"
_NUMBER = re.compile(r"[\d\s().+/-]+")
_LONG_NUMBER = 7


class Redactor:
    """Matches whole words, ignoring case, accents, spacing and the punctuation of long numbers."""

    def __init__(self, phrases: Iterable[str]) -> None:
        folded = sorted({fold(phrase).strip() for phrase in phrases} - {""}, key=len, reverse=True)
        self._pattern = re.compile("|".join([re.escape(ERASED), *map(_pattern, folded)]))
        self.spellings: set[str] = set()
        """The forms in which the phrases were found."""

    def __call__(self, text: str) -> str:
        matches = [found.span() for found in self._pattern.finditer(fold(text)) if found[0] != ERASED]
        if not matches:
            return text
        pieces = [fold(letter) for letter in text]
        origin = [index for index, piece in enumerate(pieces) for _ in piece] + [len(text)]
        parts, done = [], 0
        for found in self._pattern.finditer("".join(pieces)):
            start, end = origin[found.start()], max(origin[found.end()], origin[found.end() - 1] + 1)
            self.spellings.add(text[start:end])
            parts += [text[done:start], ERASED]
            done = end
        self.spellings.discard(ERASED)
        # Some scripts fold differently a letter at a time. Losing the whole text is safer than keeping the phrase.
        return "".join([*parts, text[done:]]) if parts else ERASED


def _pattern(phrase: str) -> str:
    digits = re.findall(r"\d", phrase)
    if _NUMBER.fullmatch(phrase) and len(digits) >= _LONG_NUMBER:
        return r"[\s().+/-]{0,3}".join(digits)
    body = r"\s+".join(map(re.escape, phrase.split()))
    return ("(?<![a-z0-9])" if _is_latin(phrase[0]) else "") + body + ("(?![a-z0-9])" if _is_latin(phrase[-1]) else "")


def _is_latin(letter: str) -> bool:
    return letter.isascii() and letter.isalnum()
