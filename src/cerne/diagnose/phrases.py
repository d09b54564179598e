"""Finding phrases in what people wrote."""

import re

from cerne.speech import fold
from cerne.speech.letters import any_of


def cues(listing: str) -> re.Pattern[str]:
    """Matches any of the comma-separated phrases, as whole words, in folded text."""
    return re.compile(rf"\b{any_of(listing)}\b")


def mentions(text: str, value: str) -> bool:
    """Whether the text has these whole words, in any case and with or without accents."""
    wanted, folded = fold(value), fold(text)
    return wanted in folded and re.search(rf"(?<![^\W_]){re.escape(wanted)}(?![^\W_])", folded) is not None
