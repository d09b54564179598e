"""Taking phrases out of a text, however they were typed or escaped there."""

import html
import json
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import accumulate
from urllib.parse import unquote

from cerne.text.folding import fold
from cerne.text.spellings import PIECE, keys_of, pattern_of

ERASED = "[erased]"

_MIN_JOINED = 6  # "a na" is not "Ana"
_ESCAPE = "|".join(
    (
        r"\\{1,8}u[dD][89abAB][0-9a-fA-F]{2}\\{1,8}u[0-9a-fA-F]{4}|\\{1,8}u[0-9a-fA-F]{4}|\\{1,8}[nrt]|\\[\"/]",
        r"%[0-7][0-9a-fA-F]|%[c-fC-F][0-9a-fA-F](?:%[89abAB][0-9a-fA-F]){1,3}",
        r"&#?\w{2,8};",
    )
)
_LETTER, _LETTER_OR_ESCAPE = re.compile("(?s:.)"), re.compile(f"{_ESCAPE}|(?s:.)")
_NOT_PLAIN = re.compile(rf"{_ESCAPE}|[^\x00-\x7f]")
_JSON_VALUE = re.compile(r'"(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*')


class Redactor:
    """Matches whole words, in any case, accents and spelling, and under JSON's, URLs' and HTML's escapes.

    A phrase is left alone where it is part of one of `spared`. JSON stays JSON.
    """

    def __init__(self, phrases: Iterable[str], spared: Iterable[str] = ()) -> None:
        self.phrases, spared = sorted(phrases), list(spared)
        # A backslash may be an escape or only itself, and the "º" of "nº123" a letter or a mark, so both are tried.
        ways = (_decoded, _LETTER_OR_ESCAPE), (fold, _LETTER)
        self._readings = [_Reading(self.phrases, spared, *way) for way in ways]
        self._spans_values = any('"' in phrase for phrase in self.phrases)

    def __call__(self, text: str) -> str:
        if (left := self._plain(text)) == text or not is_json(text):
            return left
        text = _JSON_VALUE.sub(self._value, text)
        if not self._spans_values or (whole := self._plain(text)) == text:
            return text
        return whole if is_json(whole) else "{}"

    def keys(self) -> set[str]:
        """What `known_in` looks for, so that the phrases can be found again from hashes of these alone."""
        return {key for phrase in self.phrases if phrase.strip() for key in keys_of(fold(phrase).strip())} - {""}

    def _plain(self, text: str) -> str:
        for reading in self._readings:
            text = reading.redact(text)
        return text

    def _value(self, found: re.Match[str]) -> str:
        is_string = found[0].startswith('"')
        value = json.loads(found[0], strict=False) if is_string else found[0]
        if (left := self(value)) == value:
            return found[0]
        return json.dumps(left if is_string else ERASED, ensure_ascii=found[0].isascii())


def known_in(text: str, lengths: Collection[int], is_key: Callable[[str], bool]) -> Iterator[str]:
    """The stretches of the text whose letters and digits are one of a redactor's keys, which have these lengths."""
    plain, longest = fold(_decoded(text)), max(lengths, default=0)
    pieces = list(PIECE.finditer(plain))
    for start, first in enumerate(pieces):
        key = ""
        for last in pieces[start : start + longest]:
            if len(key := key + last[0]) > longest:
                break
            if len(key) in lengths and (last is first or len(key) >= _MIN_JOINED) and is_key(key):
                yield plain[first.start() : last.end()]


class _Reading:
    def __init__(
        self, phrases: list[str], spared: list[str], plain: Callable[[str], str], letter: re.Pattern[str]
    ) -> None:
        def patterns(texts: list[str]) -> list[str]:
            wanted = {plain(text).strip() for text in texts} - {""}
            return [pattern_of(each) for each in sorted(wanted, key=lambda text: (-len(text), text))]

        stays = "|".join([re.escape(ERASED), *patterns(spared)])
        self._pattern = re.compile("|".join([f"(?P<stays>{stays})", *patterns(phrases)]))
        self._plain = plain
        self._letter = letter

    def redact(self, text: str) -> str:
        if not any(self._found(self._plain(text))):
            return text
        letters = self._letter.findall(text)
        pieces = [self._plain(letter) for letter in letters]
        offsets = [0, *accumulate(map(len, letters))]
        origin = [index for index, piece in enumerate(pieces) for _ in piece] + [len(letters)]
        parts, done = [], 0
        for found in self._found("".join(pieces)):
            parts += [text[done : offsets[origin[found.start()]]], ERASED]
            done = offsets[max(origin[found.end()], origin[found.end() - 1] + 1)]
        # Some scripts fold differently a letter at a time. Losing the whole text is safer than keeping the phrase.
        return "".join([*parts, text[done:]]) if parts else ERASED

    def _found(self, plain: str) -> Iterator[re.Match[str]]:
        return (found for found in self._pattern.finditer(plain) if not found["stays"])


def is_json(text: str) -> bool:
    if not text.lstrip().startswith(("{", "[")):
        return False
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def _decoded(text: str) -> str:
    return _NOT_PLAIN.sub(_decoded_letter, text).lower()


def _decoded_letter(found: re.Match[str]) -> str:
    """Latin-1 letters lose their accents. Any other stays foreign, and so ends a word."""
    letter = _unescaped(found[0]) if len(found[0]) > 1 else found[0]
    is_latin = len(letter) == 1 and ("À" <= letter <= "ÿ" or unicodedata.combining(letter))
    return fold(letter) if is_latin else letter.upper().lower()


def _unescaped(escape: str) -> str:
    if escape.startswith("\\"):
        return str(json.loads('"' + re.sub(r"\\+", r"\\", escape) + '"'))
    return unquote(escape) if escape.startswith("%") else html.unescape(escape)
