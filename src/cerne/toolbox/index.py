"""Search over tool definitions."""

import re
import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cerne.errors import InputError
from cerne.search.embeddings import Embeddings
from cerne.speech import is_go_ahead
from cerne.toolbox.definitions import Definition, as_words, read_definitions

if TYPE_CHECKING:
    from cerne.toolbox.ranking import ToolRanker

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

        `quick` embeds the query as it came, as knowledge and memory do, and not reworded. It can save a model pass.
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
        from cerne.toolbox.kinds import describe_kinds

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
        from cerne.toolbox.ranking import ToolRanker

        # No lock, so that none is held while embedding. Threads that race here make equal rankers.
        ranker = self._ranker = self._ranker or ToolRanker(list(self.tools.values()), self._embeddings)
        ranking, names = ranker.rank(query, quick), list(self.tools)
        enough = max(CLEAR_FIT, float(ranking.fit.max()) - CLOSE_BEHIND) if not is_go_ahead(query) else float("inf")
        hits = (
            ToolHit(names[at], float(ranking.scores[at]), bool(ranking.fit[at] >= enough))
            for at in best(ranking.scores, limit)
        )
        return [hit for hit in hits if hit.score > float("-inf")]
