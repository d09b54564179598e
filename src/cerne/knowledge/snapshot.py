"""A tenant's knowledge in memory. Ranking happens here, so it is the same whatever the store."""

import bisect
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cerne.knowledge.asking import Synonyms
from cerne.knowledge.chunks import Passage
from cerne.knowledge.documents import DocumentStore, Row, version_of
from cerne.knowledge.governance import Version, comparable, short_hash, statuses, unmet
from cerne.knowledge.records import Status
from cerne.lru import Lru
from cerne.search.analyser import terms
from cerne.search.index import Index, Mask, unpack
from cerne.text import tokens
from cerne.text.blocks import defuse
from cerne.text.folding import fold
from cerne.text.values import clip

MAX_TOKENS = 100
SAMPLE = 500


def describe_subjects(versions: Collection[Version]) -> str:
    """A line on what the base is about: its collections, then its titles or, if those do not fit, a word of each."""
    ordered = sorted(versions, key=lambda each: (each.details.row, each.id))
    sample = ordered[:: -(-len(ordered) // SAMPLE) or 1]
    groups = _commonest(each.details.collection for each in ordered)
    names = _commonest(map(_name, sample))
    if tokens.count(", ".join([*groups, *names])) > MAX_TOKENS:
        names = _commonest(map(_key_word, sample))
    line = ""
    for subject in dict.fromkeys([*groups, *names]):
        longer = f"{line}, {defuse(subject)}" if line else defuse(subject)
        if tokens.count(longer) > MAX_TOKENS:
            return f"{line} and more"
        line = longer
    return line


def _commonest(names: Iterable[str]) -> list[str]:
    return [name for name, _ in Counter(filter(None, names)).most_common()]


def _name(version: Version) -> str:
    """A catalogue's rows go by their file. No figure is given, since the line outlives the version."""
    details, first = version.details, version.passages[0]
    if details.is_item and details.source:
        return PurePosixPath(details.source).stem[:60]
    title = first.heading.partition(" > ")[0] or re.split(r"[\n;.!?]", first.text[:200].strip())[0]
    return clip(re.split(r"\S*\d", title)[0].strip(" :-?"), 60) or version.id[:60]


def _key_word(version: Version) -> str:
    """The title's word that the text repeats most, or else its longest."""
    name, text = _name(version), Counter(terms(version.passages[0].text[:2000]))
    in_title = Counter(terms(name)) if name in version.passages[0].text else Counter()
    words = [word for word in re.findall(r"[^\W\d]{3,}", name.rpartition(":")[2].lower()) if terms(word)]
    return max(words, key=lambda word: ((text - in_title)[terms(word)[0]], len(word)), default="")


USUAL_LENGTHS = (10, 80)
"""Of passages, in terms."""


@dataclass(frozen=True, slots=True)
class Placed:
    """A version, and where its passages start in the index."""

    version: Version
    first: int
    embedders: tuple[str | None, ...]
    """One for each chunk."""

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + len(self.version.passages))


class Indexes:
    """They only grow, so that a snapshot in use stays right while the next one is being made."""

    def __init__(self) -> None:
        self.words = Index()
        """By passage."""
        self.asked = Index()
        """The words of each passage's phrasings."""
        self.is_phrasing = bytearray()
        """By chunk."""
        self.meanings = Index()
        """By chunk."""
        self.passages: list[tuple[Version, Passage]] = []
        self.first_chunks: list[int] = []
        self.sizes: set[int] = set()
        """Of the vectors. The index holds only those of the first size that it met."""

    def add(self, rows: Sequence[Row], parts: Sequence[Row], embedder: str | None) -> dict[str, Placed]:
        chunks = defaultdict(list)
        for part in parts:
            chunks[part.document].append(part)
        placed, texts, asked = {}, [], []
        vectors: list[bytes | None] = []
        for row in rows:
            if not (own := chunks[row.key]):
                continue  # deleted between the two queries
            version = version_of(row, with_passages=True)
            placed[row.key] = Placed(version, len(self.passages), tuple(part.embedder for part in own))
            self.passages += [(version, passage) for passage in version.passages]
            texts += [f"{passage.heading}\n{passage.text}" for passage in version.passages]
            phrased = defaultdict(list)
            for at, part in enumerate(own):
                phrased[part.passage].append(part.phrasing or "")
                self.is_phrasing.append(part.phrasing is not None)
                if at == 0 or part.passage != own[at - 1].passage:
                    self.first_chunks.append(len(self.meanings) + len(vectors))
                vectors.append(part.vector if part.embedder == embedder else None)
            asked += ["\n".join(phrased[at]).strip() for at in range(len(version.passages))]
        self.sizes |= {len(vector) for vector in vectors if vector}
        self.words.add(texts)
        self.asked.add(asked)
        self.meanings.add([""] * len(vectors), [unpack(vector) for vector in vectors])
        return placed


class Standing:
    """What is in force during one stretch of time."""

    def __init__(self, snapshot: "Snapshot", at: float, looking_back: bool) -> None:
        self.status: dict[Version, Status] = {}
        for versions in snapshot.by_id.values():
            self.status |= statuses(versions, at, looking_back=looking_back)
        self.current = {version.id: version for version, status in self.status.items() if status == "in_force"}
        self.rules = [each for each in snapshot.rules if self.status[each] == "in_force"]
        self.documents = [each for each in self.current.values() if not each.is_rule]
        self.in_force = snapshot.mask(self.documents)
        """Rules are chosen by their conditions, and no search finds them."""
        self.unasked = sorted(
            (each for each in self.documents if each.details.need == "required" or each.details.when),
            key=lambda each: (each.details.need != "required", -each.details.priority, each.id),
        )
        """Those that may be sent whatever their relevance."""
        self.groups: dict[str, list[Version]] = defaultdict(list)
        for each in self.current.values():
            if each.details.conflict_group:
                self.groups[each.details.conflict_group].append(each)


class Snapshot:
    """The base at one revision. It never changes."""

    def __init__(self, state: tuple[str, int], indexes: Indexes, placed: dict[str, Placed], synonyms: Synonyms) -> None:
        self.state = state
        self.synonyms = synonyms
        self.indexes = indexes
        self.placed = placed
        self.size = len(indexes.passages)
        self.chunk_count = len(indexes.meanings)
        self.first_chunks = np.array(indexes.first_chunks, np.intp)
        self.chunk_counts = np.diff(self.first_chunks, append=self.chunk_count)
        self.is_phrasing = np.array(indexes.is_phrasing, np.bool_)
        self.phrasing_counts = self.by_passage(np.add, self.is_phrasing.astype(np.intp))
        self.lengths = np.clip(indexes.words.lengths(), *USUAL_LENGTHS)
        self.embedders = Counter(embedder for each in placed.values() for embedder in each.embedders)
        self.by_id: dict[str, list[Version]] = defaultdict(list)
        self._collections: dict[str, list[Version]] = defaultdict(list)
        self._scoped: dict[tuple[str, str], list[Version]] = defaultdict(list)
        self._ranks: dict[tuple[int, int], list[Version]] = defaultdict(list)
        for each in placed.values():
            self._file(each.version)
        self.stored = self.mask([each.version for each in placed.values()])
        self.rules = [each for id in sorted(self.by_id) for each in self.by_id[id] if each.is_rule]
        self.searched = self.stored & ~self.mask(self.rules)
        self._unscoped = self.mask([each.version for each in placed.values() if not each.version.details.scope])
        times = (time for each in placed.values() for time in (each.version.valid_from, each.version.valid_until))
        self._turning_points = sorted({time for time in times if time is not None})
        self._standings: Lru[tuple[float, float], Standing] = Lru(4)
        self._masks: Lru[object, Mask] = Lru(64)
        self._subjects: Lru[object, str] = Lru(64)

    @cached_property
    def ids_by_hash(self) -> dict[str, str]:
        return {short_hash(id): id for id in self.by_id}

    def standing(self, at: float, *, looking_back: bool = False) -> Standing:
        points = self._turning_points
        stretch = (at, -1) if looking_back else (bisect.bisect_left(points, at), bisect.bisect_right(points, at))
        return self._standings.get(stretch) or self._standings.put(stretch, Standing(self, at, looking_back))

    def mask(self, versions: Collection[Version]) -> Mask:
        """Which passages belong to these versions."""
        edges = np.zeros(self.size + 1, np.int8)
        firsts = np.array([self.placed[each.key].first for each in versions], np.intp)
        edges[firsts] += 1
        edges[firsts + np.array([len(each.passages) for each in versions], np.intp)] -= 1
        return np.cumsum(edges[:-1]) > 0

    def by_passage(self, combine: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """From a value for each chunk."""
        return values if self.chunk_count == self.size else combine.reduceat(values, self.first_chunks)

    def in_scope(self, here: Mapping[str, str]) -> Mask:
        known = frozenset(pair for pair in here.items() if pair in self._scoped)
        if not known:
            return self._unscoped
        if (mask := self._masks.get(known)) is None:
            met = {each for pair in known for each in self._scoped[pair] if not unmet(each.details.scope, here)}
            mask = self._masks.put(known, self._unscoped | self.mask(met))
        return mask

    def ranked_above(self, rank: tuple[int, int]) -> Mask:
        if (mask := self._masks.get(rank)) is None:
            mask = self._masks.put(
                rank, self.mask([each for other in self._ranks if other > rank for each in self._ranks[other]])
            )
        return mask

    def own_chunks(self, position: int) -> range:
        """A passage's, without its phrasings, which follow them."""
        first = int(self.first_chunks[position])
        return range(first, first + int(self.chunk_counts[position] - self.phrasing_counts[position]))

    def subjects(self, standing: Standing, here: Mapping[str, str]) -> str:
        """A customer's own documents are not named, so that customers share one line, and with it a cached prefix."""
        known = frozenset(pair for pair in here.items() if pair in self._scoped and pair[0] != "customer")
        if (line := self._subjects.get((standing, known))) is None:
            shown = [each for each in standing.documents if not unmet(each.details.scope, dict(known))]
            line = describe_subjects([each for each in shown if each.details.need != "required"])
            self._subjects.put((standing, known), line)
        return line

    def in_collections(self, names: Collection[str] | None) -> Mask:
        if names is None:
            return self.stored
        wanted = tuple(sorted({fold(name) for name in names}))
        if (mask := self._masks.get(wanted)) is None:
            members = [each for name in wanted for each in self._collections.get(name, ())]
            mask = self._masks.put(wanted, self.mask(members))
        return mask

    def _file(self, version: Version) -> None:
        self.by_id[version.id].append(version)
        self._ranks[version.rank].append(version)
        self._collections[fold(version.details.collection)].append(version)
        for name, values in version.details.scope.items():
            for value in values:
                self._scoped[name, comparable(name, value)].append(version)


class Mirror:
    """Keeps a snapshot current, by loading only what was written since."""

    def __init__(self, shelf: DocumentStore, embedder: str | None) -> None:
        self._shelf = shelf
        self._embedder = embedder
        self._snapshot: Snapshot | None = None
        self._lock = threading.Lock()

    def at(self, state: tuple[str, int]) -> Snapshot:
        if (snapshot := self._snapshot) and snapshot.state == state:
            return snapshot
        with self._lock:
            state = self._shelf.state() or state  # it may have moved on while this thread waited
            if not self._snapshot or self._snapshot.state != state:
                self._snapshot = self._load(state, self._snapshot)
            return self._snapshot

    def current(self) -> Snapshot | None:
        state = self._shelf.state()
        return self.at(state) if state else None

    def _load(self, state: tuple[str, int], last: Snapshot | None) -> Snapshot:
        # Start over when most of the index is dead, or when an older backup was restored.
        if last is None or state[1] <= last.state[1] or np.count_nonzero(last.stored) < last.size / 2:
            indexes, placed, since = Indexes(), {}, 0
        else:
            indexes, placed, since = last.indexes, dict(last.placed), last.state[1]
        for rows, parts in self._shelf.changed_since(since):
            placed |= indexes.add(rows, parts, self._embedder)
        if since and len(indexes.sizes) > 1:
            return self._load(state, None)
        if since and last and last.state[0] != state[0]:
            keys = self._shelf.keys()
            if not keys <= placed.keys():
                return self._load(state, None)
            placed = {key: each for key, each in placed.items() if key in keys}
        return Snapshot(state, indexes, placed, Synonyms(self._shelf.synonyms()))
