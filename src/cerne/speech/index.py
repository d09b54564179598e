"""Hundreds of patterns, of which a sentence compiles and tries only the few that its words make possible.

Each alternative of a pattern has some letters that it cannot match without: "alergia", say. They are
read from the pattern itself, so the tables need no list of keywords that could fall out of step with them.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Generic, TypeVar

from cerne.lang.phrases import VALUES, Phrase

T = TypeVar("T")
Clues = frozenset[str]
"""Pieces of words, one of which any match contains. Empty when none is known."""

_LONGEST_CLUE = 8
_STRUCTURE = re.compile(r"\\.|\[[^\]]*\]|\(\?:[\w |]*\)|[()|]")
_PLAIN_GROUP = re.compile(r"\(\?:[\w |]*\)")
_LITERAL = re.compile(r"\\.|\[[^\]]*\]|\{[\d,]*\}|([a-z]+)(?![?*{])")


class PatternIndex(Generic[T]):
    def __init__(self, entries: Iterable[tuple[str, T]]) -> None:
        self.entries = [
            (Phrase(branch), item) for pattern, item in entries for branch in _branches(Phrase(pattern).source)
        ]
        self._by_clue: dict[str, list[int]] = defaultdict(list)
        for number, (phrase, _) in enumerate(self.entries):
            for clue in _clues(phrase.source) or [""]:
                self._by_clue[clue].append(number)
        self._opened_by = lru_cache(maxsize=20_000)(self._with_a_clue_in)
        _clues.cache_clear()

    def candidates(self, words: Iterable[str]) -> list[tuple[Phrase, T]]:
        """In the order of the table."""
        possible = set(self._by_clue.get("", ())).union(*(self._opened_by(word[:40]) for word in words))
        return [self.entries[number] for number in sorted(possible)]

    def _with_a_clue_in(self, word: str) -> tuple[int, ...]:
        pieces = {word[at : at + size] for at in range(len(word)) for size in range(1, _LONGEST_CLUE + 1)}
        return tuple(number for piece in pieces & self._by_clue.keys() for number in self._by_clue[piece])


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
def _clues(pattern: str) -> Clues:
    each = [min(_required(parts), key=_commonness, default=Clues()) for parts in _alternatives(pattern)]
    return Clues().union(*each) if all(each) else Clues()


def _required(parts: list[str]) -> Iterator[Clues]:
    for part, following in zip(parts, [*parts[1:], ""], strict=False):
        if not part.startswith("("):
            yield from (Clues([letters[:_LONGEST_CLUE]]) for letters in _LITERAL.findall(part) if letters)
        elif not (following.startswith(("?", "*", "{0")) or part.startswith(("(?!", "(?<"))):
            yield from filter(None, [_clues(part[3 if part[1] == "?" else 1 : -1])])


def _commonness(clues: Clues) -> float:
    return sum((5 if clue in VALUES.words.function_words else 1) * 0.3 ** min(len(clue), 6) for clue in clues)
