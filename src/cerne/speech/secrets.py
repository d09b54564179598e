"""Passwords, keys and card numbers, which must never reach memory."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

from cerne.lang.phrases import SECRETS
from cerne.text.folding import fold

MASK = "[secret]"

_VALUE = r"""(?P<secret>"[^"\n]{1,200}"|'[^'\n]{1,200}'|\S{3,}+)"""


def _looks_made_up(match: re.Match[str]) -> bool:
    """Not a word of the language, nor code that reads a secret from elsewhere."""
    value = match["secret"].rstrip(".,;:!?)")
    if value.startswith(("$", "<", "{", "os.", "process.", "self.", "http", MASK[:-1])) or "(" in value[1:]:
        return False
    return len(value) > 2 and bool(re.search(r"""[\d!@#$%&*+"']|[a-z][A-Z]""", value))


def _is_given(match: re.Match[str]) -> bool:
    """After "my password is", a plain word that ends the clause is the password too."""
    value = match["secret"]
    ends = value[-1] in ".,;" or match.string[match.end() : match.end() + 1] in ("", "\n")
    word = value.rstrip(".,;")
    is_password = SECRETS.password.regex.match(fold(match["name"]))
    is_stated = is_password and ends and match["link"].strip() not in SECRETS.words.changed_to
    return _looks_made_up(match) or bool(is_stated and word.isalpha() and fold(word) not in SECRETS.words.descriptions)


def _is_card(match: re.Match[str]) -> bool:
    digits = [int(digit) for digit in match["secret"] if digit.isdigit()]
    before = fold(match.string[max(match.start() - 40, 0) : match.start()])
    if SECRETS.before_a_card.regex.search(before):
        return True
    if SECRETS.before_another_number.regex.search(before):
        return False
    luhn = sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits)))
    return len(digits) >= 15 and 2 <= digits[0] <= 6 and luhn % 10 == 0


def _is_key(match: re.Match[str]) -> bool:
    """Not a package's name, such as "sk-learn-contrib-lightning"."""
    return not re.fullmatch(r"[a-z_-]+", match[0])


class _Shape(NamedTuple):
    clues: Iterable[str]
    """Text that has none of these, in lower case, is not searched. Most text has none."""
    pattern: str
    is_secret: Callable[[re.Match[str]], bool] = _looks_made_up


_CARD = r"\d{4}(?:[ .-]?\d{4}){3}(?:\d{3})?|\d{4}[ -]?\d{6}[ -]?\d{4,5}"
_PRIVATE_KEY = r"(?P<secret>-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=\\]*+(?:-----END [A-Z ]+-----)?)"


@cache
def _shapes() -> list[_Shape]:
    name, clues = rf"(?i)(?<![a-z])(?P<name>{SECRETS.secret_names.source})", SECRETS.words.name_clues
    qualifier = rf"(?:_[a-z]{{1,12}}| (?!{SECRETS.no_qualifier.source})[^\W\d]{{1,15}}(?:-\w{{1,10}})?)"
    link = rf"""(?P<link>["']?[ \t]{{0,3}}(?:=>|[:=])[ \t]{{0,3}}| (?:{SECRETS.link.source}):? )"""
    return [
        _Shape(("private key",), _PRIVATE_KEY, bool),
        _Shape(SECRETS.words.key_clues, rf"(?<![\w-])(?P<secret>{SECRETS.key_shapes.source})", _is_key),
        _Shape(("bearer ", "basic "), r"\b(?:Bearer|Basic) (?P<secret>[\w.~+/=-]{16,})"),
        _Shape(("@",), r"://[^\s:/@]{0,100}:(?P<secret>[^\s/@]{1,200})@", bool),  # a password in a URL
        _Shape("0123456789", rf"(?<![\w+.-])(?P<secret>{_CARD})(?![\w-])", _is_card),
        _Shape(clues, rf"{name}{qualifier}{{0,4}}?{link}{_VALUE}", _is_given),
        _Shape(clues, rf"{name}(?: (?:{SECRETS.after_a_name.source}))? (?P<secret>\S{{3,}}+)"),
        _Shape(clues, rf"(?i)(?<!\S)(?P<secret>\S{{4,64}}) (?:{SECRETS.is_my_secret.source})\b"),
    ]


def mask_secrets(text: str, *, asked: str = "") -> str:
    """The text with each secret replaced by a mark. `asked` is the question that it answers, if any."""
    if asked and may_be_secret(text) and SECRETS.asks.any_case.search(re.split(r"[.!?]\s+(?=\S)", asked[-200:])[-1]):
        return MASK
    lower = text.lower()
    for shape in _shapes():
        if any(clue in lower for clue in shape.clues):
            text = _mask(text, shape)
    return text


def may_be_secret(text: str) -> bool:
    """Whether this whole message would be masked as the answer to a request for a secret."""
    bare = re.fullmatch(r"\s*+(?P<secret>(?!\S{0,100}@\w+\.)\S{3,100})\s*", text)
    return bool(bare and _looks_made_up(bare))


def _mask(text: str, shape: _Shape) -> str:
    def masked(match: re.Match[str]) -> str:
        if not shape.is_secret(match):
            return match[0]
        start = match.start("secret")
        end = start + len(match["secret"].rstrip(".,;"))
        return text[match.start() : start] + MASK + text[end : match.end()]

    return re.sub(shape.pattern, masked, text)
