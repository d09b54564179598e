"""Translating sentences that were stored with their blanks already filled.

In a phrase, `{name}` is copied as it is, `{name:n}` is a number, and `{name:t}` is itself translated.
"""

import re
from collections.abc import Mapping
from string import Formatter

MAX_DEPTH = 3
_NUMBER = re.compile(r"\d[\d,.]*")


class Phrasebook:
    def __init__(self, phrases: Mapping[str, str], number_marks: Mapping[int, int]) -> None:
        self._marks = number_marks
        self._whole = {source: target for source, target in phrases.items() if "{" not in source}
        self._patterns = [(_Pattern(source), target) for source, target in phrases.items() if "{" in source]

    def translate(self, text: str, depth: int = 0) -> str:
        if text in self._whole:
            return self._whole[text]
        for pattern, target in self._patterns if depth < MAX_DEPTH else ():
            if blanks := pattern.match(text):
                return target.format(**{name: self._blank(kind, value, depth) for name, kind, value in blanks})
        return text

    def _blank(self, kind: str, value: str, depth: int) -> str:
        if kind == "t":
            return self.translate(value, depth + 1)
        return value.translate(self._marks) if kind == "n" else value


class _Pattern:
    """Matched from left to right with no backtracking, since a blank can hold a document's words."""

    def __init__(self, source: str) -> None:
        pieces = list(Formatter().parse(source))
        self._start, *after = [literal for literal, *_ in pieces]
        blanks = [(name, kind or "") for _, name, kind, _ in pieces if name]
        *self._between, self._end = [*after, ""][: len(blanks)]
        self._blanks = blanks

    def match(self, text: str) -> list[tuple[str, str, str]] | None:
        """The name, kind and value of each blank."""
        if not text.startswith(self._start) or not (rest := text[len(self._start) :]).endswith(self._end):
            return None
        rest, values = rest.removesuffix(self._end), []
        for literal in self._between:
            value, found, rest = rest.partition(literal)
            if not found:
                return None
            values.append(value)
        filled = [(name, kind, value) for (name, kind), value in zip(self._blanks, [*values, rest], strict=True)]
        return filled if all(_NUMBER.fullmatch(value) for _, kind, value in filled if kind == "n") else None
