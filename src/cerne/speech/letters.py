"""Text without case or accents, and word lists written as text."""

import re
import unicodedata

_ACCENTS = re.compile("[\u0300-\u036f]")


def fold(text: str) -> str:
    """Lower case, with no accents."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).lower())


def words(listing: str) -> frozenset[str]:
    return frozenset(listing.split())


def any_line(patterns: str) -> str:
    """A pattern for any one of these lines."""
    return "|".join(filter(None, map(str.strip, patterns.split("\n"))))


def any_of(listing: str) -> str:
    """A pattern for any one of the comma-separated phrases, each of which may be a pattern itself."""
    phrases = (" ".join(phrase.split()) for phrase in re.split(r",\s", listing))
    return f"(?:{'|'.join(filter(None, phrases))})"
