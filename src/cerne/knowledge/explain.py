"""What a message would retrieve, what it would not, and why."""

import re
from collections.abc import Mapping, Sequence

from cerne.knowledge.asking import asking
from cerne.knowledge.finder import Finder, hit_of, retriever
from cerne.knowledge.flow import verdicts
from cerne.knowledge.phrasings import PhrasingStore, StoredPhrasing
from cerne.knowledge.records import Considered, SearchReport
from cerne.knowledge.retrieval import Candidate
from cerne.knowledge.snapshot import Snapshot
from cerne.search.analyser import terms
from cerne.search.embeddings import MAX_CHARACTERS
from cerne.search.vectors import Vector, unpack
from cerne.speech import is_small_talk

NEAR_MISSES = 10


def explained(
    finder: Finder,
    stored: PhrasingStore,
    snapshot: Snapshot | None,
    query: str,
    scope: Mapping[str, str],
    as_of: float | None,
) -> SearchReport:
    settings, has_words = finder.settings, bool(query.strip()) and not is_small_talk(query)
    if not snapshot or not has_words:
        return SearchReport(asks=has_words, threshold=settings.threshold, passages=[], variants=[], notices=[])
    retrieval = retriever(snapshot, scope, as_of)
    retrieval.reported = NEAR_MISSES
    reading = asking(finder.embeddings, query)
    found = retrieval.find(finder.embeddings, query, (), reading, threshold=settings.threshold, limit=settings.passages)
    judged = [*verdicts(found, settings.passages), *((each, False, why) for each, why in retrieval.left_out)]
    variants, vector = snapshot.synonyms.variants(query, snapshot.indexes.words), finder.embeddings.query(query)
    asked, passages = " ".join([query[:MAX_CHARACTERS], *variants]), dict[object, Considered]()
    for each, is_taken, why in sorted(judged, key=lambda each: (not each[1], -each[0].evidence)):
        number = each.version.passages.index(each.passage)
        phrasings = [one for _, own in stored.read(each.version.key)[number : number + 1] for one in own]
        considered = Considered(
            hit=hit_of(each),
            passage=number,
            retrieved=is_taken,
            reason=why,
            words=_shared_words(asked, each, phrasings),
            phrasing=_closest(phrasings, vector, snapshot, snapshot.placed[each.version.key].first + number),
        )
        passages.setdefault((each.version, number), considered)
    return SearchReport(
        asks=reading.asks or bool(found),
        threshold=settings.threshold,
        passages=list(passages.values()),
        variants=variants,
        notices=finder.after_search(retrieval),
    )


def _shared_words(query: str, candidate: Candidate, phrasings: Sequence[StoredPhrasing]) -> tuple[str, ...]:
    held = set(terms(" ".join([candidate.passage.heading, candidate.passage.text, *(each.text for each in phrasings)])))
    return tuple(word for word in dict.fromkeys(re.findall(r"\w+", query.lower())) if held.intersection(terms(word)))


def _closest(
    phrasings: Sequence[StoredPhrasing], vector: Vector | None, snapshot: Snapshot, position: int
) -> str | None:
    if vector is None:
        return None
    vectors = ((unpack(each.vector), each.text) for each in phrasings)
    cosines = [(float(own @ vector), text) for own, text in vectors if own is not None and len(own) == len(vector)]
    parts = snapshot.indexes.meanings.vectors_at(snapshot.own_chunks(position))
    own_text = max((float(each @ vector) for each in parts if len(each) == len(vector)), default=0)
    return max(cosines)[1] if cosines and max(cosines)[0] > own_text else None
