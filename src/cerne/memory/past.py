"""Turns and facts that can be searched: a user's memory, or one conversation's own earlier part."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from cerne.memory.episodes import Episode
from cerne.memory.results import Fact
from cerne.memory.timeline import Statement, replay, same
from cerne.speech import fold

if TYPE_CHECKING:
    from cerne.memory.ranking import Ranker


class FactHistory:
    """Every version of the user's facts and instructions."""

    def __init__(self, said: list[Statement], vectors: dict[str, bytes]) -> None:
        versions = replay(said)
        self.all = [version.fact() for version in versions]
        self.current = [fact for fact in self.all if fact.status == "current"]
        self.by_id = {s.id: fact for version, fact in zip(versions, self.all, strict=True) for s in version.statements}
        self.vectors = vectors
        self._holding = {(fact.speaker, fact.attribute, same(fact.value)) for fact in self.current}
        self._ended = list(filter(self.has_ended, self.all))
        self._ended_by_source: dict[str, list[Fact]] = defaultdict(list)
        for fact in self._ended:
            for source in fact.sources:
                self._ended_by_source[source].append(fact)

    def has_ended(self, fact: Fact) -> bool:
        """False for a value that the user has since gone back to."""
        return (fact.speaker, fact.attribute, same(fact.value)) not in self._holding

    def outdated_in(self, episode: Episode) -> list[Fact]:
        """Values that no longer hold, which the user stated in this turn or the assistant repeated in it."""
        if episode.role == "user":
            return self._ended_by_source.get(episode.id, [])
        then = [fact for fact in self._ended if len(fact.value) > 3 and (not episode.at or held_at(fact, episode.at))]
        return [fact for fact in then if fold(fact.value) in fold(episode.text)]

    def instead_of(self, old: Fact) -> Fact | None:
        same_slot = (fact for fact in self.current if (fact.speaker, fact.attribute) == (old.speaker, old.attribute))
        return next(same_slot, None) if old.single else None


def held_at(fact: Fact, at: float) -> bool:
    return fact.valid_from.timestamp() <= at and (fact.valid_until is None or at < fact.valid_until.timestamp())


class Past:
    def __init__(self, keyed_hash: Callable[[str], str]) -> None:
        self.keyed_hash = keyed_hash
        self.episodes: list[Episode] = []
        self.positions: dict[str, int] = {}
        """By id."""
        self.numbered: dict[int, int] = {}
        self.before: list[int] = []
        self.after: list[int] = []
        """For each position, its neighbours in the same session, or -1."""
        self.facts = FactHistory([], {})
        self._last: dict[str, int] = {}
        self._new_vectors: dict[int, bytes] = {}
        self._ranker: Ranker | None = None

    @property
    def notices(self) -> list[str]:
        return []

    def released(self) -> AbstractContextManager[None]:
        """Lets other threads in while this one waits for something slow. They may add turns and replace the facts."""
        return nullcontext()

    def add(self, episode: Episode) -> None:
        position = self.numbered[episode.number] = self.positions[episode.id] = len(self.episodes)
        self.episodes.append(episode)
        self.before.append(self._last.get(episode.session, -1))
        self.after.append(-1)
        if self.before[position] >= 0:
            self.after[self.before[position]] = position
        self._last[episode.session] = position

    def ranker(self) -> "Ranker":
        """Built on the first search, because listing facts and checking for changes need no index."""
        if self._ranker is None:
            from cerne.memory.ranking import Ranker

            self._ranker = Ranker(self)
        self._ranker.update(self._new_vectors)
        self._new_vectors = {}
        return self._ranker
