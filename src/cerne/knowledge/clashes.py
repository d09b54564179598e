"""Documents that seem to give one thing two figures. Patterns only point at them: a model or a person judges."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

from cerne.knowledge.figures import figures_in
from cerne.knowledge.governance import Version
from cerne.lang.phrases import SEARCH
from cerne.search.analyser import terms
from cerne.text.folding import fold

MAX_ALIKE = 30
"""How many statements on one subject are compared with each other."""
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n")
_PRICE = re.compile(r"\b(?:precos?|price|valor|mensalidade|custo|cost|fee|taxa)\b")
_NAME = re.compile(r"\b(?:nome|name|title|produto|product|item|plano?|servico|service|descricao)\b")
_TELLS_NOTHING = re.compile(r"\b(?:id|sku|cod\w*|ref\w*|ean|estoque|stock|inventory\w*)\b")


class Excerpt(NamedTuple):
    version: Version
    heading: str
    text: str


class _Item(NamedTuple):
    excerpt: Excerpt
    prices: dict[str, list[str]]
    traits: dict[str, str]
    """Both by column."""


def clashes(current: Sequence[Version]) -> Iterator[tuple[Excerpt, Excerpt]]:
    items: dict[frozenset[str], list[_Item]] = defaultdict(list)
    sentences: dict[frozenset[str], list[Excerpt]] = defaultdict(list)
    for version in current:
        if not version.details.is_item:
            for words, sentence in _sentences(version):
                sentences[words].append(sentence)
        elif named := _item(version):
            items[named[0]].append(named[1])
    for group in items.values():
        yield from ((a.excerpt, b.excerpt) for a, b in combinations(group[:MAX_ALIKE], 2) if _are_priced_apart(a, b))
    for words, alike in sentences.items():
        # One of the two may have a word more, as "a loja abre às 9h" has beside "abre às 10h".
        shorter = [each for word in sorted(words) for each in sentences.get(words - {word}, [])[:MAX_ALIKE]]
        pairs = (*combinations(alike[:MAX_ALIKE], 2), *product(shorter, alike[:MAX_ALIKE]))
        yield from (pair for pair in pairs if _differ_in_a_figure(*pair))
        yield from (pair for sentence in alike for pair in _misquoted(sentence, items))


def _words(text: str) -> list[str]:
    return terms(SEARCH.about_anything.whole.sub(" ", re.sub(r"\b(?:r|us)\$|\breais\b", " ", fold(text))))


def _values(text: str) -> list[str]:
    return [min(matches).partition(" ")[0] for _, matches in figures_in(text)]


def _sentences(version: Version) -> Iterator[tuple[frozenset[str], Excerpt]]:
    """Those with a figure, each with its subject. One that names none, as "Custa R$ 10", is about its heading."""
    for passage in version.passages:
        for sentence in filter(re.compile(r"\d").search, _SENTENCE_END.split(passage.text)):
            if words := _words(re.sub(r"\w*\d\w*", " ", sentence)) or _words(passage.heading):
                yield frozenset(words), Excerpt(version, passage.heading, sentence.strip())


def _differ_in_a_figure(one: Excerpt, other: Excerpt) -> bool:
    """Where two differ, as in "Fibra 300 custa 99" and "Fibra 500 custa 119", the first tells the things apart."""
    mine, theirs = _values(one.text), _values(other.text)
    if one.version is other.version or len(mine) != len(theirs):
        return False
    differing = sum(a != b for a, b in zip(mine, theirs, strict=True))
    are_hours = len(re.findall(r"\d(?: ?h|:\d| ?[ap]m)", one.text)) == len(mine)
    return differing == 1 or (differing > 1 and are_hours)


def _item(version: Version) -> tuple[frozenset[str], _Item] | None:
    """With the words of its name. A line with no column is its section."""
    text = version.passages[0].text
    cells = {fold(column): value for column, _, value in (line.rpartition(": ") for line in text.split("\n"))}
    prices = {column: _values(value) for column, value in cells.items() if _PRICE.search(column) and _values(value)}
    traits = {c: fold(value) for c, value in cells.items() if c not in prices and not _TELLS_NOTHING.search(c)}
    name = next((value for column, value in traits.items() if _NAME.search(column)), "")
    return (frozenset(_words(name)), _Item(Excerpt(version, "", text), prices, traits)) if name and prices else None


def _are_priced_apart(one: _Item, other: _Item) -> bool:
    if any(one.traits[column] != other.traits[column] for column in one.traits.keys() & other.traits.keys()):
        return False  # two sizes, say
    if shared := one.prices.keys() & other.prices.keys():
        return any(one.prices[column] != other.prices[column] for column in shared)
    return not any(price in other.prices.values() for price in one.prices.values())


def _misquoted(sentence: Excerpt, items: dict[frozenset[str], list[_Item]]) -> Iterator[tuple[Excerpt, Excerpt]]:
    """A sentence that has little but an item's name and a price, which none of that name has."""
    amounts = re.findall(r"[$€£] ?[\d.,]*\d|[\d.,]*\d reais", sentence.text)
    if len(amounts) != 1:
        return
    words = frozenset(_words(sentence.text.replace(amounts[0], " ")))
    named = next(filter(None, map(items.get, (words, *(words - {word} for word in sorted(words))))), [])
    if named and not any(_values(amounts[0]) in item.prices.values() for item in named):
        yield named[0].excerpt, sentence
