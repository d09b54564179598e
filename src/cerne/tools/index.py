"""Search over tool definitions in any provider's shape, which is each tenant's `engine.tools`."""

import re
import threading
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from cerne.errors import InputError
from cerne.lang import meanings
from cerne.lang.phrases import TOOLS
from cerne.search.analyser import terms
from cerne.search.embeddings import Embeddings
from cerne.speech import is_go_ahead
from cerne.text import tokens
from cerne.text.folding import fold

MAX_TEXT = 4_000
MAX_SCHEMAS = 200

_WRAPPERS = ("function", "custom")
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


@dataclass(frozen=True)
class Definition:
    name: str
    description: str
    parameters: str
    """Their names, descriptions and allowed values, as running text."""

    @property
    def title(self) -> str:
        """The name as words. Clients put "mcp__" before every tool of every server, so it says nothing."""
        return as_words(self.name.removeprefix("mcp__"))


def as_words(name: str) -> str:
    return " ".join(_WORD_BREAK.sub(" ", name).split())


def read_definitions(definitions: Any) -> list[Definition]:
    """From a list of tools, one tool, or an MCP `tools/list` result, as dicts or as the SDKs' own objects."""
    definitions = _plain(definitions)
    if isinstance(definitions, Mapping):
        definitions = definitions.get("tools", [definitions])
    if isinstance(definitions, str | bytes | Mapping) or not hasattr(definitions, "__iter__"):
        raise InputError(f"Tools must be a list of definitions, not {type(definitions).__name__}.")
    return [found for number, tool in enumerate(definitions) for found in _read(_plain(tool), f"tools[{number}]")]


def _plain(value: Any) -> Any:
    return value.model_dump(by_alias=True) if hasattr(value, "model_dump") else value


def _read(tool: Any, where: str) -> Iterator[Definition]:
    if isinstance(tool, Mapping) and tool.get("type") == "namespace" and isinstance(tool.get("tools"), list):
        for number, member in enumerate(tool["tools"]):
            yield _read_one(member, f"{where}.tools[{number}]")
    else:
        yield _read_one(tool, where)


def _read_one(tool: Any, where: str) -> Definition:
    if not isinstance(tool, Mapping):
        raise InputError(f"{where} must be an object, not {type(tool).__name__}.")
    fields = next((tool[key] for key in _WRAPPERS if isinstance(tool.get(key), Mapping)), tool)
    hosted = None if tool.get("type") in _WRAPPERS else tool.get("server_label") or tool.get("type")
    name = fields.get("name") or hosted
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"{where} has no name.")
    schema = next((fields[key] for key in _SCHEMA_KEYS if key in fields), None)
    description = _text(fields.get("description")) or _text(fields.get("title"))
    return Definition(name, description.strip(), " ".join(_schema_words(schema))[:MAX_TEXT])


def _text(value: Any) -> str:
    return value[:MAX_TEXT] if isinstance(value, str) else ""


def _schema_words(schema: Any) -> Iterator[str]:
    """Breadth first and bounded, since a schema may be huge, deep or circular."""
    pending = deque([schema])
    for _ in range(MAX_SCHEMAS):
        if not pending:
            return
        node = pending.popleft()
        if isinstance(node, list):
            pending.extend(node[:MAX_SCHEMAS])
        elif isinstance(node, Mapping):
            properties, choices = node.get("properties"), node.get("enum")
            properties = properties if isinstance(properties, Mapping) else {}
            names = [*properties, *(choices if isinstance(choices, list) else ())][:MAX_SCHEMAS]
            yield from filter(None, (_text(node.get("description")), *(as_words(_text(name)) for name in names)))
            pending.extend(properties.values())
            pending.extend(node[key] for key in ("items", "anyOf", "oneOf", "allOf") if key in node)


MAX_QUERY = 2_000

_URL = re.compile(r"https?://(?:www\.)?([^/\s]+)\S*")
_PATH = re.compile(r"(?<![\w/.~:])(?:~|\.\.?|[A-Z]:)?[/\\](?:[\w.-]++[/\\])++(?:[\w-]++(?:\.(\w{1,5}))?)?")
_SHORT_WORD = re.compile(r"(?<![\w./-])\w{2,5}(?![\w/-])")
_WORD = re.compile(r"[^\W\d_]{3,30}")


def plain(message: str) -> str:
    """Paths and addresses become what they are, since their own letters mislead. Of a long message, the two ends."""
    if len(message) > MAX_QUERY:
        message = f"{message[: MAX_QUERY // 4]} {message[-MAX_QUERY // 2 :]}"
    message = _URL.sub(r"the URL \1", message)
    message = _PATH.sub(lambda path: f"the {path[1]} file" if path[1] else "the directory", message)
    in_full = meanings("tools", "short_forms")
    return _SHORT_WORD.sub(lambda short: in_full.get(short[0].lower(), short[0]), message)


def actions(message: str) -> list[str]:
    """What tools call the actions that the message asks for."""
    return _looked_up(message, meanings("tools", "actions"))


def translations(message: str) -> list[str]:
    return _looked_up(message, meanings("tools", "translations"))


def _looked_up(message: str, table: dict[str, str]) -> list[str]:
    singulars = (word.replace("oes", "ao").removesuffix("s") for word in _WORD.findall(fold(message)))
    return list(dict.fromkeys(meant for word in singulars for meant in table.get(word, "").split()))


def subject_of(title: str) -> list[str]:
    """What a tool acts on: "pull request", for "create pull request"."""
    named = title.lower().split()
    return [word for word in named if word not in TOOLS.words.common_verbs and len(word) > 1 and terms(word)] or named


def content_words(text: str, limit: int) -> list[str]:
    return [word for word in dict.fromkeys(_WORD.findall(text.lower())) if terms(word)][:limit]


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
