"""Where sentences end."""

import re
from collections.abc import Iterator

from cerne.lang.phrases import LANGUAGE

_IN_SINGLE_QUOTES = r"(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,300}+['’](?!\w)"
QUOTED = rf'(?:"[^"\n]{{1,600}}+"|“[^“”\n]{{1,600}}+”|`[^`\n]{{1,300}}+`|{_IN_SINGLE_QUOTES})'

_STOP = r"(?P<stop>[.!?…]++)[)*_]{0,3}(?P<gap>\s|$)?"
_ANY_STOP, _STOP_OUTSIDE_QUOTES = re.compile(_STOP), re.compile(f"{QUOTED}|{_STOP}")
_ITEM_NUMBER = re.compile(r"\W{0,8}\d{1,3}")
_INITIAL = re.compile(r"\b[A-Z]$")


def sentences(text: str) -> list[str]:
    """Lines, with prose split further."""
    return [sentence for line in text.splitlines() for sentence in split_line(line)]


def split_line(line: str, *, whole_quotes: bool = False) -> Iterator[str]:
    """With `whole_quotes`, a quotation stays inside the sentence that quotes it."""
    start = 0
    for stop in (_STOP_OUTSIDE_QUOTES if whole_quotes else _ANY_STOP).finditer(line):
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
