"""Exact values: the ids, amounts, dates, paths and symbols that a model cannot make up once they are out of view."""

import re

from cerne.lang.phrases import TOOLS
from cerne.text.folding import fold

MAX_LENGTH = 120

_WORD = re.compile(r"\w+(?:[./@:-]\w+)*")
_EXACT = re.compile(r"\d|\w[_./@]\w|[a-z][A-Z]")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")


def exact_values(text: str) -> frozenset[str]:
    return frozenset(word for word in _words(text) if _is_exact(word))


def terms_of(text: str) -> tuple[frozenset[str], frozenset[str]]:
    """The exact values, and the other words that are long enough to carry meaning."""
    words = _words(text)
    exact = frozenset(word for word in words if _is_exact(word))
    return exact, frozenset(fold(word)[:6] for word in words - exact if len(word) > 3)


def is_code(term: str, *, short_numbers: bool = False) -> bool:
    """Whether a search term looks like a SKU or an id, which only an exact match can answer.

    With `short_numbers`, so do four digits that are no year.
    """
    digits = sum(map(str.isdigit, term))
    if short_numbers and digits == len(term) == 4:
        return not term.startswith(("19", "20"))
    return digits >= 5 or (digits >= 2 and len(term) >= 4 and term[0].isalpha())


def is_file(value: str) -> bool:
    return TOOLS.file_name.regex.search(value) is not None


def clip(text: str, length: int) -> str:
    """One line of at most `length` characters, which ends between words so that no value is cut in half."""
    line = " ".join(text[: 4 * length].split())
    if len(line) <= length and len(text) <= 4 * length:
        return line
    return f"{line[:length].rpartition(' ')[0] or line[:length]}…"


def _words(text: str) -> set[str]:
    return set(_WORD.findall(_ESCAPED_SPACE.sub(" ", text) if "\\" in text else text))


def _is_exact(word: str) -> bool:
    return 3 < len(word) <= MAX_LENGTH and _EXACT.search(word) is not None
