"""Hundreds of patterns, of which a sentence compiles and tries only the few that its words make possible.

Each alternative of a pattern has letters that it cannot match without: " tenho " and " alergia", say. They are
read from the pattern itself, so the tables need no list of keywords that could fall out of step with them.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Generic, TypeVar

from cerne.lang.phrases import Phrase

T = TypeVar("T")
Clues = frozenset[str]
"""Pieces of words, one of which any match contains. A space marks a word's edge. Empty when none is known."""

_STRUCTURE = re.compile(r"\\.|\[[^\]]*\]|\(\?:[^()[\]\\]*\)|[()|]")
_PLAIN_GROUP = re.compile(r"\(\?:[\w |]*\)")
_LITERAL = re.compile(r"\\.|\[[^\]]*\]|\{[\d,]*\}|([a-z:,]+)(?![?*{])")
_SURE_SPACE = re.compile(r" (?![?*{])")
_OPTIONAL = ("?", "*", "{0")
_LONGEST_WORD = 40


class PatternIndex(Generic[T]):
    def __init__(self, entries: Iterable[tuple[str, T]]) -> None:
        self.entries = [(Phrase(each), item) for lines, item in entries for each in _branches(Phrase(lines).source)]
        self._needs = [_required(_alternatives(phrase.source)[0], " ", " ") for phrase, _ in self.entries]
        self._by_clue: dict[str, list[int]] = defaultdict(list)
        for number, needs in enumerate(self._needs):
            for clue in min(needs, key=_commonness, default=[""]):
                self._by_clue[clue].append(number)

    def candidates(self, words: Iterable[str]) -> list[tuple[Phrase, T]]:
        """In the order of the table."""
        held = {""}.union(*(_pieces(word[:_LONGEST_WORD]) for word in words))
        possible = sorted({number for clue in held & self._by_clue.keys() for number in self._by_clue[clue]})
        return [self.entries[number] for number in possible if not any(map(held.isdisjoint, self._needs[number]))]


@lru_cache(maxsize=4_096)
def _pieces(word: str) -> frozenset[str]:
    spaced = f" {word} "
    return frozenset(spaced[start:end] for end in range(len(spaced) + 1) for start in range(end))


def _top_level(pattern: str) -> Iterator[str]:
    """Groups, bars, and the text between them."""
    depth = start = 0
    for mark in _STRUCTURE.finditer(pattern):
        if depth == 0 and mark[0][0] in "(|":
            yield pattern[start : mark.start()]
            start = mark.start()
        depth += (mark[0] == "(") - (mark[0] == ")")
        if depth == 0 and mark[0][0] in "()|":
            yield pattern[start : mark.end()]
            start = mark.end()
    yield pattern[start:]


def _alternatives(pattern: str) -> list[list[str]]:
    found: list[list[str]] = [[]]
    for part in filter(None, _top_level(pattern)):
        if part == "|":
            found.append([])
        else:
            found[-1].append(part)
    return found


def _branches(pattern: str) -> Iterator[str]:
    for parts in _alternatives(pattern):
        if len(parts) == 1 and parts[0].startswith("(?:") and not _PLAIN_GROUP.fullmatch(parts[0]):
            yield from _branches(parts[0][3:-1])
        elif parts:
            yield "".join(parts)


@lru_cache(maxsize=4_096)
def _clues(pattern: str, before: str, after: str) -> Clues:
    """`before` and `after` are a space where one is sure to stand there."""
    each = [min(_required(parts, before, after), key=_commonness, default=Clues()) for parts in _alternatives(pattern)]
    return Clues().union(*each) if all(each) else Clues()


def _required(parts: list[str], before: str, after: str) -> list[Clues]:
    found: list[Clues] = []
    for at, part in enumerate(parts):
        following = parts[at + 1] if at + 1 < len(parts) else after
        if not part.startswith("("):
            found += _literals(before + part + (after if at == len(parts) - 1 else ""))
        elif not (following.startswith(_OPTIONAL) or part.startswith(("(?!", "(?<"))):
            edge = " " if _SURE_SPACE.match(following) and not part.startswith("(?=") else ""
            found.append(_clues(part[3 if part[1] == "?" else 1 : -1], before, edge))
        before = " " if part.endswith(" ") else ""
    return [clues for clues in found if clues]


def _literals(text: str) -> Iterator[Clues]:
    for letters in _LITERAL.finditer(text):
        if letters[1]:
            before = " " if text.endswith(" ", 0, letters.start()) else ""
            yield Clues([before + letters[1] + (" " if _SURE_SPACE.match(text, letters.end()) else "")])


@lru_cache(maxsize=4_096)
def _commonness(clues: Clues) -> float:
    return sum(0.3 ** min(len(clue), 8) for clue in clues)
