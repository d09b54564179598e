"""The sentences that the user typed."""

from collections.abc import Iterator
from typing import NamedTuple

from cerne.speech.pasted import BULLET, own_words
from cerne.text.sentences import split_line

LONGEST_SENTENCE = 1_500


class Typed(NamedTuple):
    text: str
    heading: str
    """The line that introduces the list which this sentence is in, such as "Rules:"."""


def typed_sentences(message: str) -> Iterator[Typed]:
    heading = ""
    for line in _unwrapped(own_words(message).split("\n")):
        bullet = BULLET.match(line)
        line = line[bullet.end() if bullet else 0 :].strip()
        for sentence in split_line(line, whole_quotes=True) if not line.startswith("#") else ():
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
