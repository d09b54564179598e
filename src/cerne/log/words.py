"""The words by which an operator finds a conversation: those of its ids, and of what each side said."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from cerne.store.records import decoding
from cerne.text import wire
from cerne.text.folding import fold

MAX_CHARACTERS = 20_000  # read from each end of a message
LAST_DIGITS = 8
"""What every spelling of a phone number shares, with or without the country, the area or a mobile's ninth digit."""

_WORD = re.compile(r"[^\W_]+")
_COMPOUND = re.compile(r"[^\W_]+(?:[-_./@:,'][^\W_]+)*")
_NUMBER = re.compile(r"\d(?:[ ().+/\u2010-\u2015-]{0,3}\d){7,}")
_NUMBER_ALONE = re.compile(rf"(?<![\w-]){_NUMBER.pattern}(?:@[a-z.]+)?(?![\w-])")
_GROUP = re.compile(r"\d+")
_SPEAKERS = ("user", "assistant", "model")


def words_of(text: str) -> str:
    """Each once, folded, and after a space. "wa-12" also counts as its parts, and a long number as its last digits."""
    text = fold(text if len(text) <= 2 * MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]} {text[-MAX_CHARACTERS:]}")
    found = [*_COMPOUND.findall(text), *_WORD.findall(text), *_endings(text)]
    return "".join(f" {word}" for word in dict.fromkeys(found))


def terms_of(query: str) -> list[str]:
    """What must all be in `words_of`. Each is the start of a word."""
    query = "".join(each for each in fold(query) if unicodedata.category(each) != "Cf")  # WhatsApp copies such marks
    query = _NUMBER_ALONE.sub(lambda number: f" {list(_endings(number[0]))[-1]} ", " ".join(query.split()))
    found = _COMPOUND.findall(query)
    return [f" {term}" for term in dict.fromkeys(found)]


def said_in(body: bytes) -> str:
    """The speech in a message's wire items, in any dialect, with its speaker's name. Tool traffic has none."""
    with decoding("message"):
        items = [item for item in wire.load(body) if isinstance(item, dict) and item.get("role") in _SPEAKERS]
    return "\n".join(text for item in items for key in ("name", "content", "parts") for text in _texts(item.get(key)))


def of_message(body: bytes, speaker: str) -> str:
    return words_of(f"{speaker}\n{said_in(body)}")


def of_ids(conversation: str, user: str | None, session: str | None) -> str:
    return words_of("\n".join(filter(None, (user, session, conversation))))


def _endings(text: str) -> Iterator[str]:
    """A number may end at any of its gaps, as in "99990-0003 99990-0004"."""
    for number in _NUMBER.findall(text):
        digits = ""
        for group in _GROUP.findall(number):
            digits = (digits + group)[-LAST_DIGITS:]
            if len(digits) == LAST_DIGITS:
                yield digits


def _texts(content: Any) -> Iterator[str]:
    for part in content if isinstance(content, list) else [content]:
        text = part.get("text") if isinstance(part, dict) and not part.get("thought") else part
        if isinstance(text, str):
            yield text
