"""Trying a message: it takes a call's own path, and the report says what became of each passage."""

import re
from collections.abc import Iterator, Sequence

from cerne.knowledge.asking import asking
from cerne.knowledge.finder import Finder, hit_of
from cerne.knowledge.offers import passage_key
from cerne.knowledge.phrasings import PhrasingStore, StoredPhrasing
from cerne.knowledge.records import Considered, SearchReport
from cerne.knowledge.retrieval import Candidate, Retriever
from cerne.knowledge.rules import Rulebook
from cerne.knowledge.snapshot import Snapshot
from cerne.lang.reasons import reason
from cerne.log.offers import Matter, Question
from cerne.search.analyser import terms
from cerne.search.embeddings import MAX_CHARACTERS
from cerne.search.index import Vector, unpack

NEAR_MISSES = 10


def explained(finder: Finder, stored: PhrasingStore, retrieval: Retriever, question: Question) -> SearchReport:
    snapshot, query = retrieval.snapshot, question.text
    retrieval.reported = NEAR_MISSES
    selection = finder.select(retrieval, question, None)
    judged = [*_rules(finder, retrieval, question, selection.gathered.intent), *selection.judged]
    judged += sorted(((each, False, why) for each, why in retrieval.left_out), key=lambda each: -each[0].evidence)
    variants, vector = snapshot.synonyms.variants(query, snapshot.indexes.words), finder.embeddings.query(query)
    asked, passages = " ".join([query[:MAX_CHARACTERS], *variants]), dict[object, Considered]()
    for each, is_taken, why in sorted(judged, key=lambda each: not each[1]):
        number = each.version.passages.index(each.passage)
        phrasings = [one for _, own in stored.read(each.version.key)[number : number + 1] for one in own]
        considered = Considered(
            hit=hit_of(each),
            passage=number,
            retrieved=is_taken,
            reason=why,
            words=_shared_words(asked, each, phrasings),
            phrasing=_closest(phrasings, vector, snapshot, snapshot.placed[each.version.key].first + number),
            is_scored=each.evidence != 0,
        )
        passages.setdefault((each.version, number), considered)
    is_found = any(each.retrieved and each.is_scored for each in passages.values())
    return SearchReport(
        asks=is_found or (bool(query.strip()) and asking(finder.embeddings, query).asks),
        threshold=finder.settings.threshold,
        passages=list(passages.values()),
        variants=variants,
        notices=selection.gathered.notices,
    )


def _rules(
    finder: Finder, retrieval: Retriever, question: Question, intent: str | None
) -> Iterator[tuple[Candidate, bool, str]]:
    """Those that a first message brings to a model that can load the others."""
    book = Rulebook(retrieval)
    if book.winners:
        matter = Matter(held=None, is_new=True, reply="", called=(), intent=intent, can_load=True)
        sent = {offer.key: offer.reason for offer in book.gather(finder.embeddings, question, matter).offers}
        sent |= {passage_key(each, each.passages[0]): reason("rule_always_sent") for each in book.always_sent(True)}
        for each in book.winners.values():
            if why := sent.get(passage_key(each.version, each.passage)):
                yield each, True, why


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
