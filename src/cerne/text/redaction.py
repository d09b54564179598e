"""Taking phrases out of a text, however a person or a tool typed or escaped them."""

import html
import json
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import accumulate
from urllib.parse import unquote

from cerne.text.folding import fold

LONG_NUMBER = 7
_LOCAL_DIGITS, _NATIONAL_DIGITS, _MAX_PHONE_DIGITS = 8, 10, 13
_INVISIBLE = "\u00ad\u200b-\u200f\u202a-\u202e\u2060"
_DASHES = "\u2010-\u2015\u2212-"
_MARK = rf"[\s().+/_{_INVISIBLE}{_DASHES}]"
_BETWEEN_CHARACTERS = _MARK + "{0,3}"
_BETWEEN_WORDS = rf"[\s,.+_{_INVISIBLE}{_DASHES}]+"
_NUMBER = re.compile(rf"(?:[0-9]|{_MARK})+")
_CODE = re.compile(r"(?=(?:\D*\d){2})(?=.{6,24}$)[a-z0-9./-]+(?: [a-z0-9./-]+)?")
_AMOUNT = re.compile(r"(?:[a-z]{0,2}[$€£] ?)?(\d[\d.,]{2,15})[.,](\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-](\d{4})")
_YEAR_FIRST = re.compile(r"(\d{4})-(\d\d)-(\d\d)")
PIECE = re.compile(r"\d+|[^\W\d_]+")


def pattern_of(phrase: str) -> str:
    """Whole words, whatever stands between them. A number or a code may be punctuated in any way."""
    if numbers := _numbers(phrase):
        # The phrase as written comes first, so that its own brackets go with it.
        return "|".join([re.escape(phrase), *(_number_pattern(each, each == numbers[0]) for each in numbers)])
    if amount := _AMOUNT.fullmatch(phrase):
        return rf"(?<!\d){'[.,]?'.join(_digits(amount[1]))}[.,]{amount[2]}(?!\d)"
    if _CODE.fullmatch(phrase) and re.search("[a-z]", phrase):
        return rf"(?<![a-z0-9]){_BETWEEN_CHARACTERS.join(squeezed(phrase))}(?![a-z0-9])"
    words = _BETWEEN_WORDS.join(map(re.escape, re.split(r",?\s+", phrase)))
    return "(?<![a-z0-9])" * _is_latin(phrase[0]) + words + "(?![a-z0-9])" * _is_latin(phrase[-1])


def keys_of(phrase: str) -> list[str]:
    """What `squeezed` makes of each of its spellings."""
    return _numbers(phrase) or [squeezed(phrase)]


def squeezed(text: str) -> str:
    return "".join(PIECE.findall(text))


def _numbers(phrase: str) -> list[str]:
    """The digits of a long number, and then those of its other forms, the longest first."""
    digits = _digits(phrase)
    if not _NUMBER.fullmatch(phrase) or len(digits) < LONG_NUMBER:
        return []
    others = {digits.lstrip("0"), *_dates(phrase), *_phones(digits)} - {digits}
    return [digits, *sorted((each for each in others if len(each) >= LONG_NUMBER), key=lambda n: (-len(n), n))]


def _dates(phrase: str) -> list[str]:
    if found := _YEAR_LAST.fullmatch(phrase):
        one, other, year = (part.zfill(2) for part in found.groups())
        return [year + other + one, year + one + other, one + other + year]
    if found := _YEAR_FIRST.fullmatch(phrase):
        year, month, day = found.groups()
        return [day + month + year, month + day + year]
    return []


def _phones(digits: str) -> list[str]:
    """Without the country or area code, and with or without the ninth digit, which WhatsApp's ids often lack."""
    if not _NATIONAL_DIGITS <= len(digits) <= _MAX_PHONE_DIGITS:
        return []
    codes, local = digits[:-_LOCAL_DIGITS], digits[-_LOCAL_DIGITS:]
    other = codes.removesuffix("9") if len(codes) % 2 else f"{codes}9"
    return [each[start:] + local for each in (codes, other) for start in range(len(each) + 1)]


def _number_pattern(digits: str, is_as_given: bool) -> str:
    """A shortened form counts only on its own, or it would be found inside other numbers."""
    spread = r"(?:\+|\((?=\d{2,3}\)))?" + _BETWEEN_CHARACTERS.join(digits)
    return spread if is_as_given else r"(?<!\d)" * (len(digits) < _NATIONAL_DIGITS) + spread + r"(?!\d)"


def _digits(text: str) -> str:
    return "".join(re.findall("[0-9]", text))


def _is_latin(letter: str) -> bool:
    return letter.isascii() and letter.isalnum()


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
