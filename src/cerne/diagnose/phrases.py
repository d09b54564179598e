"""Finding phrases in what people wrote."""

import re

from cerne.text.folding import fold


def mentions(text: str, value: str) -> bool:
    """Whether the text has these whole words, in any case and with or without accents."""
    wanted, folded = fold(value), fold(text)
    return wanted in folded and re.search(rf"(?<![^\W_]){re.escape(wanted)}(?![^\W_])", folded) is not None
