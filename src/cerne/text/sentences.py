"""Where sentences end, and which ones an agent says again and again."""

import re
from collections.abc import Iterator
from functools import lru_cache

from cerne.lang.phrases import LANGUAGE

_STOP = re.compile(r"(?P<stop>[.!?…]++)[)*_]{0,3}(?P<gap>\s|$)?")
_ROW = re.compile(r"[-*+•|]|\W{0,3}\d")
_ITEM_NUMBER = re.compile(r"\W{0,8}\d{1,3}")
_INITIAL = re.compile(r"\b[A-Z]$")


def sentences(text: str) -> list[str]:
    """Lines, with prose split further."""
    return [sentence for line in text.splitlines() for sentence in split_line(line)]


def split_line(line: str) -> Iterator[str]:
    start = 0
    for stop in _STOP.finditer(line):
        if stop["gap"] is not None and not (stop["stop"] == "." and _goes_on(line, stop)):
            yield line[start : stop.end()].strip()
            start = stop.end()
    if rest := line[start:].strip():
        yield rest


def _goes_on(line: str, dot: re.Match[str]) -> bool:
    """After "Av.", an initial or the number of an item in a list."""
    before = line[max(dot.start() - 10, 0) : dot.start()]
    if _INITIAL.search(before) or LANGUAGE.abbreviation.any_case.search(before):
        return not LANGUAGE.opens_a_sentence.whole.match(line, dot.end())
    return _ITEM_NUMBER.fullmatch(line, 0, dot.start()) is not None


MIN_WORDS, PARAGRAPH_WORDS = 5, 3  # a bare "Confirm?" gives the next "yes" its meaning
MAX_LENGTH = 20_000  # characters


def without_repeats(reply: str, later: set[str]) -> str:
    """The reply less the sentences and paragraphs in `later`, which gains its own. Its opening, the answer, stays."""
    if not _is_splittable(reply):
        return reply
    opening, *paragraphs = reply.split("\n\n")
    fresh = "\n\n".join([opening, *(each for each in paragraphs if each not in later)])
    lines, is_changed = [], fresh != reply
    for number, (line, sentences) in enumerate(_split(fresh)):
        kept = [each for at, each in enumerate(sentences) if not (number or at) or each not in later]
        is_changed |= len(kept) < len(sentences)
        if kept or not sentences:
            lines.append(line if len(kept) == len(sentences) else " ".join(kept))
    later.update(each for _, sentences in _split(reply) for each in sentences if _is_prose(each))
    later.update(each for each in paragraphs if len(each.split(maxsplit=PARAGRAPH_WORDS)) >= PARAGRAPH_WORDS)
    return "\n".join(lines).strip() if is_changed else reply


def stock_candidates(reply: str) -> set[str]:
    """The sentences of a reply that has no code."""
    if not _is_splittable(reply):
        return set()
    return {sentence for _, sentences in _split(reply) for sentence in sentences}


def _is_splittable(reply: str) -> bool:
    """A line of code is no sentence."""
    return "```" not in reply and len(reply) <= MAX_LENGTH


@lru_cache(maxsize=512)
def _split(reply: str) -> list[tuple[str, list[str]]]:
    return [(line, list(split_line(line))) for line in reply.split("\n")]


def _is_prose(sentence: str) -> bool:
    """A row of a list or a table belongs to it, however often it comes."""
    return not _ROW.match(sentence) and len(sentence.split(maxsplit=MIN_WORDS)) >= MIN_WORDS
