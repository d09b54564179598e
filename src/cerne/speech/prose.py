"""The sentences that the user typed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cerne.speech.pasted import BULLET, own_words
from cerne.speech.sentence import QUOTED

LONGEST_SENTENCE = 1_500

_ABBREVIATION = re.compile(
    r"(?:\b(?i:av|al|dra?|sra?|mrs?|ms|st|ave|rd|apto?|ap|n|nr|num|(?<=order )no|tel|prof|vs|e\.g|i\.e)|\b[A-Z])$"
)
_SENTENCE_END = re.compile(rf"{QUOTED}|(?P<end>[.!?…]++)[)*_]{{0,3}}(?P<gap>\s|$)?")


class Typed(NamedTuple):
    text: str
    heading: str
    """The line that introduces the list which this sentence is in, such as "Rules:"."""


def typed_sentences(message: str) -> Iterator[Typed]:
    heading = ""
    for line in _unwrapped(own_words(message).split("\n")):
        bullet = BULLET.match(line)
        line = line[bullet.end() if bullet else 0 :].strip()
        for sentence in _split(line) if not line.startswith("#") else ():
            if len(sentence) <= LONGEST_SENTENCE:
                yield Typed(sentence, heading if bullet or ": " in sentence[:30] else "")
        if line and not bullet and ": " not in line[:30]:
            heading = line[-200:] if line.rstrip("*").endswith(":") or line.startswith("#") else ""


def _unwrapped(lines: list[str]) -> Iterator[str]:
    """Joins the lines of a paragraph that an editor wrapped."""
    held: list[str] = []
    for line in lines:
        if held and not (len(held[-1]) > 60 and held[-1][-1].isalpha() and line.lstrip()[:1].islower()):
            yield "\n".join(held)
            held = []
        held.append(line)
    yield "\n".join(held)


def _split(line: str) -> Iterator[str]:
    start = 0
    for stop in _SENTENCE_END.finditer(line):
        is_abbreviation = stop["end"] == "." and _ABBREVIATION.search(line[max(stop.start() - 10, 0) : stop.start()])
        is_initial_at_the_end = is_abbreviation and re.match(r"(?:I|Eu|My|Meu|Minha)\b", line[stop.end() :][:7])
        if stop["gap"] is not None and (is_initial_at_the_end or not is_abbreviation):
            yield line[start : stop.end()].strip()
            start = stop.end()
    if rest := line[start:].strip():
        yield rest
