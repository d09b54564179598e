"""Search over tool definitions, which is each tenant's `engine.tools`."""

import re
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from cerne.errors import InputError
from cerne.search.embeddings import Embeddings
from cerne.speech import is_go_ahead
from cerne.text import tokens
from cerne.tools.definitions import Definition, as_words, read_definitions, subject_of

if TYPE_CHECKING:
    from cerne.tools.ranking import ToolRanker

CLEAR_FIT = 0.52
CLOSE_BEHIND = 0.2
"""A tool is relevant when it fits this well, and is no further than this behind the one that fits best."""

_NAME = re.compile(r"[\w-]++(?:[./][\w-]++)*+")
_CALLED_A_TOOL = re.compile(r"`([\w-]+)`|\b(?:tool|ferramenta) ([\w-]+)|(?<![\w-])([\w-]++) tool\b", re.IGNORECASE)
_SEARCHED_FOR_NAMES = 100_000


@dataclass(frozen=True)
class ToolHit:
    name: str
    score: float
    """Higher is better. It compares hits of one search only."""
    relevant: bool
    """Whether the tool clearly fits, and so is worth loading before the model asks for it."""


class ToolIndex:
    """Finds tools by name, words and meaning. Nothing is embedded until the first search. Threads may share it."""

    def __init__(self, embeddings: Embeddings | None = None) -> None:
        self._embeddings = embeddings
        self._catalogue = _Catalogue({}, embeddings)
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._catalogue.tools)

    def add(self, definitions: Any) -> None:
        """Takes OpenAI, Anthropic and MCP shapes. A definition replaces an earlier one of the same name."""
        added = {tool.name: tool for tool in read_definitions(definitions)}
        with self._lock:
            tools = self._catalogue.tools
            if not added.items() <= tools.items():
                self._catalogue = _Catalogue(tools | added, self._embeddings)

    def search(self, query: str, *, limit: int = 5, quick: bool = False) -> list[ToolHit]:
        """The best first. Every tool that the query names exactly is returned, even past the limit.

        `quick` embeds the query only as it came, as knowledge and memory do. It ranks a little worse, and saves time.
        """
        if not isinstance(query, str) or limit < 0:
            raise InputError("A tool search needs its query as text, and a limit that is not negative.")
        catalogue = self._catalogue
        named = catalogue.named_in(query[:_SEARCHED_FOR_NAMES])
        room = limit - len(named)
        ranked = catalogue.ranked(query, limit, quick) if room > 0 and catalogue.tools and query.strip() else []
        top = max((hit.score for hit in ranked), default=0) + 1
        return [ToolHit(name, top, True) for name in named] + [hit for hit in ranked if hit.name not in named][:room]

    def kinds(self) -> str:
        """What the tools are about, in under 60 tokens: "issue, pull request, repository, ..."."""
        return describe_kinds(list(self._catalogue.tools.values()))


class _Catalogue:
    """The tools at one moment. Adding makes a new one, so a search under way is never disturbed."""

    def __init__(self, tools: dict[str, Definition], embeddings: Embeddings | None) -> None:
        self.tools = tools
        self._embeddings = embeddings
        self._ranker: ToolRanker | None = None
        self._by_spelling: dict[str, list[str]] = {}
        for name in tools:
            for spelling in {name.lower(), name.lower().rpartition("__")[2]}:  # with and without its server
                self._by_spelling.setdefault(spelling, []).append(name)

    def named_in(self, query: str) -> list[str]:
        """A name that is an ordinary word ("search") counts only where it is plainly meant as a name."""
        words = [part for word in _NAME.findall(query) for part in dict.fromkeys([word, *re.split("[./]", word)])]
        known = [word for word in dict.fromkeys(words) if word.lower() in self._by_spelling]
        if not known:
            return []
        is_a_list = 2 * len(known) > len(words)
        marked = {"".join(groups) for groups in _CALLED_A_TOOL.findall(query)}
        meant = (word for word in known if is_a_list or word in marked or " " in as_words(word))
        return list(dict.fromkeys(name for word in meant for name in self._by_spelling[word.lower()]))

    def ranked(self, query: str, limit: int, quick: bool) -> list[ToolHit]:
        from cerne.search.index import best
        from cerne.tools.ranking import ToolRanker

        # No lock, so that none is held while embedding. Threads that race here make equal rankers.
        ranker = self._ranker = self._ranker or ToolRanker(list(self.tools.values()), self._embeddings)
        ranking, names = ranker.rank(query, quick), list(self.tools)
        enough = max(CLEAR_FIT, float(ranking.fit.max()) - CLOSE_BEHIND) if not is_go_ahead(query) else float("inf")
        hits = (
            ToolHit(names[at], float(ranking.scores[at]), bool(ranking.fit[at] >= enough))
            for at in best(ranking.scores, limit)
        )
        return [hit for hit in hits if hit.score > float("-inf")]


MAX_TOKENS = 50
_LONGEST_NAME = 80


def describe_kinds(tools: Sequence[Definition]) -> str:
    """The subjects in the tools' names, the one that covers the most tools first. The same tools give the same line."""
    line = ""
    for subject in _subjects([subject_of(title) for title in sorted(tool.title[:_LONGEST_NAME] for tool in tools)]):
        longer = f"{line}, {subject}" if line else subject
        if tokens.count(longer) > MAX_TOKENS:
            return f"{line} and more"
        line = longer
    return line


def _singular(word: str, spelled: set[str]) -> str:
    return next(
        (
            form
            for form in (word.removesuffix("s"), word.removesuffix("ies") + "y")
            if form not in (word, "new") and form in spelled
        ),
        word,
    )


def _subjects(names: list[list[str]]) -> Iterator[str]:
    spelled = {word for name in names for word in name}
    names = [[_singular(word, spelled) for word in name] for name in names]
    told: set[str] = set()
    while names := [name for name in names if name]:
        # Among equals the last word wins, since names tend to run from verb to noun.
        word, count = Counter(word for name in names for word in dict.fromkeys(reversed(name))).most_common(1)[0]
        pairs = Counter(pair for name in names for pair in pairwise(name) if word in pair).most_common(1)
        subject = pairs[0][0] if pairs and pairs[0][1] > 0.7 * count else (word,)
        yield " ".join(subject)
        told.update(subject)
        if count > 20 and count > len(names) / 3:  # a server's prefix, which hides the subjects under it
            names = [[each for each in name if each not in told] for name in names]
        else:
            names = [name for name in names if word not in name]


class TenantTools:
    """An empty index lasts only while it is in use. What a caller adds is in no store, so that index stays."""

    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        self._in_use: WeakValueDictionary[str, ToolIndex] = WeakValueDictionary()
        self._filled: set[ToolIndex] = set()
        self._lock = threading.Lock()

    def of(self, tenant: str) -> ToolIndex:
        with self._lock:
            if (index := self._in_use.get(tenant)) is None:
                index = self._in_use[tenant] = _KeptOnceFilled(self._embeddings, self._filled)
            return index


class _KeptOnceFilled(ToolIndex):
    def __init__(self, embeddings: Embeddings, filled: set[ToolIndex]) -> None:
        super().__init__(embeddings)
        self._filled = filled

    def add(self, definitions: Any) -> None:
        super().add(definitions)
        self._filled.add(self)
