"""From a query to the passages that are relevant, in force and in scope. Only a conflict group removes one."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import zip_longest

import numpy as np

from cerne.knowledge.asking import Asking
from cerne.knowledge.chunks import Passage
from cerne.knowledge.governance import Version, unmet
from cerne.knowledge.relevance import Scorer, codes_in, is_about_another_code, score_of
from cerne.knowledge.snapshot import Snapshot, Standing
from cerne.lang.reasons import reason
from cerne.log.offers import Rejection
from cerne.search.analyser import terms
from cerne.search.embeddings import Embeddings
from cerne.search.index import Mask, Scores, best, cosines

CANDIDATES = 16
REPORTED = 5
COMPARED = 100
ALIKE, ALIKE_WITH_MEANING = 0.4, 0.7
"""The share of their words that two passages on one subject have in common, and that share plus their cosine."""


@dataclass(frozen=True, slots=True)
class Candidate:
    version: Version
    passage: Passage
    evidence: float = 0.0
    overrides: tuple[str, ...] = ()
    """The ids of the documents that lost to it."""
    narrows: str = ""
    """The label of the general rule that brought it in."""

    @property
    def score(self) -> float:
        return score_of(self.evidence)

    @property
    def label(self) -> str:
        label, heading = self.version.label, self.passage.heading
        return reason("passage", label=label, heading=heading) if heading else label


@dataclass(slots=True)
class Retriever:
    """One search, in one situation."""

    snapshot: Snapshot
    standing: Standing
    here: Mapping[str, str]
    collections: Collection[str] | None = None
    rejected: list[Rejection] = field(default_factory=list)
    left_out: list[tuple[Candidate, str]] = field(default_factory=list)
    """The same, each with its passage."""
    mismatched: bool = False
    reported: int = 2
    """How many of the passages under the threshold are named."""

    def find(
        self,
        embeddings: Embeddings,
        text: str,
        context: Sequence[str],
        asking: Asking,
        *,
        threshold: float,
        limit: int,
        each_once: bool = False,
    ) -> list[Candidate]:
        """At least `limit` where that many are relevant, the best first. `each_once` keeps one passage per document."""
        snapshot, in_force = self.snapshot, self.standing.in_force
        eligible = allowed = in_force & snapshot.in_scope(self.here) & snapshot.in_collections(self.collections)
        scorer = Scorer(snapshot, embeddings, in_force, eligible)
        if not asking.asks and not (eligible := eligible & scorer.named_by(text, asking)).any():
            self.rejected.append(Rejection("knowledge", reason("all_documents"), reason("asks_nothing")))
            return []
        evidence = scorer.evidence(text, context)
        self.mismatched = scorer.mismatched
        self._explain_ineligible(evidence, snapshot.searched & ~allowed, threshold)
        codes = codes_in(text)
        candidates = []
        for each in self._best(evidence, eligible, limit + CANDIDATES, each_once):
            if not is_about_another_code(codes, f"{each.passage.heading}\n{each.passage.text}"):
                candidates.append(each)
            elif each.score >= threshold:
                self.reject(each, reason("about_another_code"))
        relevant = [each for each in candidates if each.score >= threshold]
        for each in candidates[len(relevant) :][: max(self.reported - 2 * len(relevant), 0)]:
            self.reject(each, reason("relevance_under_threshold", a=each.score, b=threshold))
        exceptions = [self._exception_to(each, allowed, evidence) for each in relevant[:limit]]
        return self.settle([one for pair in zip_longest(relevant, exceptions) for one in pair if one], evidence)

    def settle(self, chosen: list[Candidate], evidence: Scores | None = None) -> list[Candidate]:
        """Where a chosen passage loses in its conflict group, the winner's best passage takes its place."""
        settled: dict[tuple[Version, Passage], Candidate] = {}
        for each in chosen:
            taken = self._winner_over(each, evidence) or each
            first = settled.setdefault((taken.version, taken.passage), taken)
            settled[taken.version, taken.passage] = replace(first, overrides=(*{*first.overrides, *taken.overrides},))
        return list(settled.values())

    def reject(self, candidate: Candidate, why: str) -> None:
        self.left_out.append((candidate, why))
        if (rejection := Rejection("knowledge", candidate.label, why)) not in self.rejected:
            self.rejected.append(rejection)

    def _winner_over(self, loser: Candidate, evidence: Scores | None) -> Candidate | None:
        group, rank = self.standing.groups.get(loser.version.details.conflict_group, ()), loser.version.rank
        above = [each for each in group if each.rank > rank and not unmet(each.details.scope, self.here)]
        if not above:
            return None
        top = max(above, key=lambda each: (each.rank, each.id))
        why = reason("higher_priority") if top.rank[0] > rank[0] else reason("narrower_scope")
        self.reject(loser, reason("conflicts", label=top.label, why=why))
        at = 0 if evidence is None else int(evidence[self.snapshot.placed[top.key].span].argmax())
        return Candidate(top, top.passages[at], loser.evidence, (loser.version.id,))

    def _exception_to(self, general: Candidate, allowed: Mask, evidence: Scores) -> Candidate | None:
        """The passage of higher rank that is most like this one. It goes beside it, and the model judges both."""
        snapshot = self.snapshot
        above = allowed & snapshot.ranked_above(general.version.rank)
        if not above.any() or general.version.details.is_item:
            return None
        own = snapshot.placed[general.version.key].first + general.version.passages.index(general.passage)
        margin, position = max((_likeness(snapshot, own, at), at) for at in best(evidence, COMPARED, above))
        if margin < 0 or evidence[position] >= general.evidence:  # unlike it, or ahead already
            return None
        version, passage = snapshot.indexes.passages[position]
        return Candidate(version, passage, general.evidence, narrows=general.version.label)

    def _best(self, evidence: Scores, among: Mask, limit: int, each_once: bool) -> list[Candidate]:
        depth = limit
        while True:
            found = ((self.snapshot.indexes.passages[at], evidence[at]) for at in best(evidence, depth, among))
            top = [Candidate(version, passage, float(score)) for (version, passage), score in found]
            top.sort(key=lambda each: (-round(each.evidence, 4), each.version.id))  # whatever the order of loading
            if not each_once or len({each.version for each in top}) >= limit or len(top) < depth:
                return top
            depth *= 4

    def _explain_ineligible(self, evidence: Scores, among: Mask, threshold: float) -> None:
        for each in self._best(evidence, among, REPORTED, each_once=False):
            status, outside = self.standing.status[each.version], unmet(each.version.details.scope, self.here)
            if each.score < threshold or "customer" in outside:  # one customer's report names nothing of another's
                continue
            if status == "replaced" and (current := self.standing.current.get(each.version.id)):
                self.reject(each, reason("replaced_by_version", version=current.version))
            elif status != "in_force":
                self.reject(each, reason(status))
            elif outside:
                self.reject(each, reason("out_of_scope", names=" and ".join(outside)))
            else:
                self.reject(each, reason("other_collection"))


def _likeness(snapshot: Snapshot, one: int, other: int) -> float:
    """From 0 up, the passages at these positions seem to be on one subject."""
    mine, theirs = (_subject_words(*snapshot.indexes.passages[at]) for at in (one, other))
    shared = len(mine & theirs) / (min(len(mine), len(theirs)) + 1)
    vectors = [snapshot.indexes.meanings.vectors_at(snapshot.own_chunks(at)) for at in (one, other)]
    if shared and all(map(len, vectors)):
        return shared + float(np.max(cosines(*vectors))) - ALIKE_WITH_MEANING
    return shared - ALIKE


@lru_cache(maxsize=1024)
def _subject_words(version: Version, passage: Passage) -> set[str]:
    """Figures and the names of its scope are what sets an exception apart. A catalogue's item is no rule."""
    if version.details.is_item:
        return set()
    scope = " ".join(value for values in version.details.scope.values() for value in values)
    return set(filter(str.isalpha, terms(f"{passage.heading}\n{passage.text}"))) - set(terms(scope))
