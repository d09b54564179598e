"""A sentence as a row of plain words, so that one pattern reads "vc ñ" and "Você não", or "dont" and "do not"."""

import re
from functools import cache, cached_property
from itertools import accumulate
from typing import NamedTuple

from cerne.lang import file_of, merged
from cerne.lang.grammar import grammar_of
from cerne.lang.phrases import LANGUAGE, Phrase
from cerne.text.folding import fold
from cerne.text.sentences import QUOTED

QUOTE = "<quote>"
"""The one word that stands for whatever is between quotation marks."""
PAUSES = frozenset(",;:-().!?")
_DANGLING_MARKS = PAUSES - {")"}

_LETTERS = r"[\w\u0300-\u036f]++"
_TOKEN = re.compile(
    rf"{QUOTED}|[pc]/(?!\w)|\[secret\]|{_LETTERS}(?:(?:[-'’./@+]|(?<=\d):(?=\d)|://){_LETTERS})*+|[^\w\s*]"
)


class Span(NamedTuple):
    """Positions of words, the end excluded."""

    start: int
    end: int


class Row:
    """Words joined by spaces, with a space after the last, for patterns that match whole words."""

    def __init__(self, row: list[str]) -> None:
        self.words = row
        self.line = " ".join(row) + " "
        self.offsets = [0, *accumulate(len(word) + 1 for word in row)]

    def __len__(self) -> int:
        return len(self.words)

    def word(self, at: int) -> str:
        """Beyond either end there is a full stop."""
        return self.words[at] if 0 <= at < len(self.words) else "."

    def position(self, offset: int) -> int:
        return self.line.count(" ", 0, offset)

    def after(self, phrase: Phrase, at: int) -> int | None:
        """The position after a phrase that starts here, if one does."""
        match = phrase.in_row.match(self.line, self.offsets[at]) if at <= len(self.words) else None
        return self.position(match.end()) if match else None

    def skip(self, phrase: Phrase, at: int) -> int:
        while (after := self.after(phrase, at)) and after > at:
            at = after
        return at

    def find(self, phrase: Phrase, start: int = 0, end: int | None = None) -> Span | None:
        last = len(self.words)
        match = phrase.in_row.search(
            self.line, self.offsets[min(start, last)], self.offsets[last if end is None else min(end, last)]
        )
        return Span(self.position(match.start()), self.position(match.end())) if match else None


class Sentence(Row):
    def __init__(self, text: str, language: str, heading: str = "", *, is_alone: bool = True) -> None:
        self.text = text
        self.language = language
        self.grammar = grammar_of(language)
        self.heading_as_written = heading
        self.heading = fold(heading)
        self.is_alone = is_alone  # nearly all of its message
        self.places: list[tuple[int, int]] = []
        row: list[str] = []
        spellings = _spellings(language)
        for token in _TOKEN.finditer(text):
            for word in _plain(token[0], spellings):
                row.append(word)
                self.places.append(token.span())
        super().__init__(row)

    def written(self, start: int, end: int | None = None) -> str:
        """These words as the user wrote them. By default, one."""
        end = min(start + 1 if end is None else end, len(self))
        return self.text[self.places[start][0] : self.places[end - 1][1]] if 0 <= start < end else ""

    def trimmed(self, span: Span) -> str:
        """A stretch as it reads alone: on one line, with no emphasis marks and nothing dangling."""
        end = span.end
        while end > span.start + 1 and self.word(end - 1) in _DANGLING_MARKS | LANGUAGE.words.dangling:
            end -= 1
        return " ".join(self.written(span.start, end).replace("**", "").split())

    def is_capitalised(self, at: int) -> bool:
        return self.written(at)[:1].isupper()

    def clause(self, at: int) -> Span:
        """The stretch between pauses around a word."""
        start = next((before + 1 for before in range(at - 1, -1, -1) if self.words[before] in PAUSES), 0)
        return Span(start, next((end for end in range(at, len(self)) if self.words[end] in PAUSES), len(self)))

    @cached_property
    def skeleton(self) -> tuple[Row, list[int]]:
        """The words that carry the statement, and where each stands in the sentence.

        "I don't actually live in" and "eu já não moro mais em" become "i live in" and "moro em".
        """
        kept, negated, lists = [], False, LANGUAGE.words
        for at, word in enumerate(self.words):
            negation = self.is_negation(at)
            negated |= negation
            is_idle = word in lists.adverbs or (word in lists.idle and self.after(LANGUAGE.says_nothing, at))
            if not (negation or is_idle or (negated and word in lists.after_negation)):
                kept.append(at)
        return Row([self.words[at] for at in kept]), kept

    def is_negation(self, at: int) -> bool:
        word, negations = self.word(at), LANGUAGE.words.negations
        return word in negations or f"{word}_{self.word(at + 1)}" in negations


@cache
def _spellings(language: str) -> dict[str, list[str]]:
    """A spelling that means something else in another language counts only in its own."""
    own = file_of(language, "language").get("own_spellings", {})
    pairs = [*merged("language", "spellings").items(), *own.items()]
    return {written: plain.split() for plain, forms in pairs for written in forms.split()}


def _plain(token: str, spellings: dict[str, list[str]]) -> list[str]:
    if token in LANGUAGE.words.as_written:
        return [token.lower()]
    if token.isalpha() and token.isascii():
        return spellings.get(token.lower()) or [token.lower()]
    if len(token) > 2 and token[0] in "\"“`'‘":
        return [QUOTE]
    lower = token.lower().replace("’", "'").replace("e\u0301", "é")
    if spelled := spellings.get(lower):
        return spelled
    if len(token) == 1 and ord(token) > 0x2500 and not token.isalnum():
        return [","]  # an emoji parts clauses
    return fold(lower).split()
