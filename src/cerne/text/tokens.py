"""Token counts. The only module that knows which tokeniser is in use."""

import toktok

from cerne.text.wire import well_formed

ENCODING = "o200k_base"


def count(text: str) -> int:
    return int(toktok.batch_count([well_formed(text)], ENCODING, threads=1)[0])


def count_each(texts: list[str]) -> list[int]:
    return list(toktok.batch_count([well_formed(text) for text in texts], ENCODING, threads=1))


def truncate(text: str, limit: int) -> str:
    """The longest start of `text` that takes at most `limit` tokens."""
    return str(toktok.truncate(well_formed(text), limit, ENCODING)[0]) if limit > 0 else ""
