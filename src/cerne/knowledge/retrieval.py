"""From a query to the passages that are relevant, in force, in scope and not overruled."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import zip_longest

from cerne.knowledge.asking import Asking
from cerne.knowledge.chunks import Passage
from cerne.knowledge.governance import Version, unmet
from cerne.knowledge.narrower import exception_to
from cerne.knowledge.relevance import Scorer, codes_in, is_about_another_code, score_of
from cerne.knowledge.snapshot import Snapshot, Standing
from cerne.knowledge.statements import Statement, contradict, statements_in
from cerne.lang.reasons import reason
from cerne.log.offers import Rejection
from cerne.search.embeddings import Embeddings
from cerne.search.index import Mask, Scores, best

CANDIDATES = 16
REPORTED = 5


@dataclass(frozen=True, slots=True)
class Candidate:
    version: Version
    passage: Passage
    evidence: float = 0.0
    overruled: tuple[str, ...] = ()
    """Its sentences that lost to another document."""
    overrides: tuple[str, ...] = ()
    """The ids of the documents that lost to it."""
    benefit: float = 0.0
    narrows: str = ""
    """The label of the general rule that brought it in."""

    @property
    def score(self) -> float:
        return score_of(self.evidence, self.benefit)

    @property
    def is_doubtful(self) -> bool:
        """Whether it would not pass for relevant without the benefit of the doubt."""
        return self.evidence < 0 <= self.evidence + self.benefit

    @property
    def text(self) -> str:
        text = self.passage.text
        for sentence in self.overruled:
            text = text.replace(sentence, "[…]")
        return text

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
    benefit: float = 0.0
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
        self.mismatched, self.benefit = scorer.mismatched, scorer.benefit(asking)
        self._explain_ineligible(evidence, snapshot.stored & ~allowed, threshold)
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
        paired = [one for pair in zip_longest(exceptions, relevant) for one in pair if one]
        return self.settle(paired, [*filter(None, exceptions), *candidates], evidence)

    def settle(
        self, chosen: list[Candidate], rivals: list[Candidate], evidence: Scores | None = None
    ) -> list[Candidate]:
        """Where a chosen passage conflicts with one of higher rank, the winner takes its place."""
        settled: dict[tuple[Version, Passage], Candidate] = {}
        queue = chosen[::-1]
        while queue:
            each = queue.pop()
            winner, lost = self._beaten_by(each, rivals, evidence)
            if winner is None:
                first = settled.setdefault((each.version, each.passage), each)
                settled[each.version, each.passage] = replace(
                    first, overrides=tuple({*first.overrides, *each.overrides})
                )
                continue
            why = (
                reason("higher_priority") if winner.version.rank[0] > each.version.rank[0] else reason("narrower_scope")
            )
            rest = replace(each, overruled=(*each.overruled, *lost))
            if lost and _says_more(rest):
                self.reject(each, reason("sentence_conflicts", label=winner.version.label, why=why))
                queue.append(rest)
            else:
                self.reject(each, reason("conflicts", label=winner.version.label, why=why))
            queue.append(replace(winner, evidence=max(winner.evidence, each.evidence), overrides=(each.version.id,)))
        return list(settled.values())

    def reject(self, candidate: Candidate, why: str) -> None:
        self.left_out.append((candidate, why))
        if (rejection := Rejection("knowledge", candidate.label, why)) not in self.rejected:
            self.rejected.append(rejection)

    def _exception_to(self, general: Candidate, allowed: Mask, evidence: Scores) -> Candidate | None:
        position = exception_to(self.snapshot, general.version, general.passage, allowed, evidence)
        if position is None:
            return None
        version, passage = self.snapshot.indexes.passages[position]
        if evidence[position] >= general.evidence:
            return None  # it is ahead already
        return Candidate(version, passage, general.evidence, benefit=self.benefit, narrows=general.version.label)

    def _beaten_by(
        self, loser: Candidate, rivals: list[Candidate], evidence: Scores | None
    ) -> tuple[Candidate | None, list[str]]:
        """The winner, and the sentences that lost to it: none when the whole document did."""
        group = self.standing.groups.get(loser.version.details.conflict_group, ())
        above = [each for each in group if each.rank > loser.version.rank and not unmet(each.details.scope, self.here)]
        if above:
            top = max(above, key=lambda each: (each.rank, each.id))
            at = 0 if evidence is None else int(evidence[self.snapshot.placed[top.key].span].argmax())
            return Candidate(top, top.passages[at], loser.evidence, benefit=loser.benefit), []
        for rival in sorted(rivals, key=lambda each: each.version.rank, reverse=True):
            if rival.version.rank <= loser.version.rank:
                break
            theirs = statements_of(rival.version, rival.passage)
            mine = (
                each for each in statements_of(loser.version, loser.passage) if each.sentence not in loser.overruled
            )
            if lost := [one.sentence for one in mine if any(contradict(one, other) for other in theirs)]:
                return rival, lost
        return None, []

    def _best(self, evidence: Scores, among: Mask, limit: int, each_once: bool) -> list[Candidate]:
        depth = limit
        while True:
            found = ((self.snapshot.indexes.passages[at], evidence[at]) for at in best(evidence, depth, among))
            top = [
                Candidate(version, passage, float(score), benefit=self.benefit) for (version, passage), score in found
            ]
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


def statements_of(version: Version, passage: Passage) -> list[Statement]:
    details = version.details
    if details.row and "\n" in passage.text and not details.title:
        return []  # a catalogue's "Price: 10" says nothing against another item's
    return _statements(passage, tuple(value for values in details.scope.values() for value in values))


_statements = lru_cache(maxsize=1024)(statements_in)


def _says_more(candidate: Candidate) -> bool:
    return len(candidate.text.replace("[…]", "").split()) >= 5
