"""A trade's words for the same thing. A message that has one is also searched for with the others in its place."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from cerne.errors import InputError
from cerne.search.analyser import terms
from cerne.search.embeddings import MAX_CHARACTERS
from cerne.search.index import Index
from cerne.text.wire import well_formed

MAX_GROUPS, MAX_IN_A_GROUP, MAX_LENGTH = 2000, 20, 80
MAX_VARIANTS = 3  # each costs a search

_WORD = re.compile(r"\w+(?:[-_./]\w+)*")


def checked(groups: Iterable[Iterable[str] | str]) -> list[list[str]]:
    """A group is a list, or one text with commas."""
    if isinstance(groups, str) or not isinstance(groups, Iterable):
        raise InputError("Synonyms are a list of groups, such as [['canal', 'endodontia']].")
    found = [_group(group) for group in islice(groups, MAX_GROUPS + 1)]
    if len(found) > MAX_GROUPS:
        raise InputError(f"There can be at most {MAX_GROUPS:,} groups of synonyms.")
    return found


def _group(group: Iterable[str] | str) -> list[str]:
    listed = re.split("[,;=|]", group) if isinstance(group, str) else group
    if not isinstance(listed, list | tuple) or not all(isinstance(each, str) for each in listed):
        raise InputError("A group of synonyms is a list of texts, or one text with commas.")
    names = list(dict.fromkeys(filter(None, (" ".join(well_formed(each).split()) for each in listed))))
    if not 2 <= len(names) <= MAX_IN_A_GROUP:
        raise InputError(f"A group takes 2 to {MAX_IN_A_GROUP} synonyms, and '{', '.join(names)[:80]}' does not.")
    if unfit := next((name for name in names if len(name) > MAX_LENGTH or not terms(name)), None):
        raise InputError(f"'{unfit[:80]}' cannot be a synonym: it is over {MAX_LENGTH} characters, or too common.")
    return names


class Synonyms:
    def __init__(self, groups: Sequence[Sequence[str]] = ()) -> None:
        self._others: dict[tuple[str, ...], list[str]] = {}
        for group in groups:
            for name in group:
                self._others.setdefault(tuple(terms(name)), []).extend(other for other in group if other != name)
        self._longest = max(map(len, self._others), default=0)

    def variants(self, text: str, words: Index) -> list[str]:
        """The text with other names for what it names, preferring those that the base uses."""
        if not self._others or len(text) > MAX_CHARACTERS:
            return []

        def share_known(name: str) -> float:
            return sum(bool(len(words.holding(term))) for term in terms(name)) / max(len(terms(name)), 1)

        places = [(start, end, sorted(names, key=share_known, reverse=True)) for start, end, names in self._in(text)]
        variants = []
        for turn in range(MAX_VARIANTS if places else 0):
            variant = text
            for start, end, names in reversed(places):
                if turn < len(names) and (turn == 0 or share_known(names[turn])):
                    variant = variant[:start] + names[turn] + variant[end:]
            variants.append(variant)
        return [each for each in dict.fromkeys(variants) if each != text]

    def _in(self, text: str) -> Iterator[tuple[int, int, list[str]]]:
        """Where each name stands, the longest first, with its synonyms."""
        found = [(term, word) for word in _WORD.finditer(text) for term in terms(word[0])]
        reached = 0
        for at, (_, first) in enumerate(found):
            for length in range(min(self._longest, len(found) - at), 0, -1):
                others = self._others.get(tuple(term for term, _ in found[at : at + length]))
                if others and first.start() >= reached:
                    reached = found[at + length - 1][1].end()
                    yield first.start(), reached, others
