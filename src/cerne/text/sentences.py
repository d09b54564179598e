"""Where sentences end."""

import re
from collections.abc import Iterator

from cerne.lang.phrases import LANGUAGE

_STOP = re.compile(r"(?P<stop>[.!?…]++)[)*_]{0,3}(?P<gap>\s|$)?")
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
