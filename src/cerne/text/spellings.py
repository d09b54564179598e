"""The ways in which one value is written: by people, by tools and in URLs. All of it works on folded text."""

import re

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
