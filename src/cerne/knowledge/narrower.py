"""Finding the narrower or higher-priority rule on the subject of a general one, whatever the question's words."""

from functools import lru_cache

import numpy as np

from cerne.knowledge.chunks import Passage
from cerne.knowledge.governance import Version
from cerne.knowledge.snapshot import Snapshot
from cerne.knowledge.statements import subject_words
from cerne.search.index import Mask, Scores, best
from cerne.search.vectors import cosines

COMPARED = 100
SAME_SUBJECT = 0.4
SAME_SUBJECT_WITH_MEANING = 0.7
"""Of the shared words plus the cosine."""


def exception_to(
    snapshot: Snapshot, version: Version, passage: Passage, eligible: Mask, evidence: Scores
) -> int | None:
    """The position of the eligible passage of higher rank that is most like this one, if it is on the same subject."""
    above = eligible & snapshot.ranked_above(version.rank)
    if not above.any() or _is_an_item(version):
        return None
    own = snapshot.placed[version.key].first + version.passages.index(passage)
    words, found = _subject_words(version, passage), []
    for position in best(evidence, COMPARED, above):
        other = snapshot.indexes.passages[position]
        theirs = _subject_words(*other)
        shared = len(words & theirs) / (min(len(words), len(theirs)) + 1)
        cosine = _cosine(snapshot, own, position) if shared else None
        margin = shared - SAME_SUBJECT if cosine is None else shared + cosine - SAME_SUBJECT_WITH_MEANING
        if margin >= 0 and not _is_an_item(other[0]):
            found.append((margin, position))
    return max(found)[1] if found else None


def _is_an_item(version: Version) -> bool:
    """A catalogue's rows all read alike, and none is a rule."""
    return version.details.row and not version.details.title


@lru_cache(maxsize=1024)
def _subject_words(version: Version, passage: Passage) -> set[str]:
    """The names of its scope are what sets an exception apart."""
    scope = " ".join(value for values in version.details.scope.values() for value in values)
    return subject_words(f"{passage.heading}\n{passage.text}") - subject_words(scope)


def _cosine(snapshot: Snapshot, one: int, other: int) -> float | None:
    mine, theirs = (snapshot.indexes.meanings.vectors_at(snapshot.own_chunks(each)) for each in (one, other))
    return float(np.max(cosines(mine, theirs))) if len(mine) and len(theirs) else None
