"""Text without case or accents."""

import re
import unicodedata

_ACCENTS = re.compile("[\u0300-\u036f]")


def fold(text: str) -> str:
    """Stored erasure marks are hashes of folded text, so what this returns must never change."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).lower())


def mentions(text: str, value: str) -> bool:
    """Whether the text has these whole words, in any case and with or without accents."""
    wanted, folded = fold(value), fold(text)
    return wanted in folded and re.search(rf"(?<![^\W_]){re.escape(wanted)}(?![^\W_])", folded) is not None
