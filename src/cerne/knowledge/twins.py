"""Rows of one name. Their ids end in a hash of their text, so a row that changed must be matched to its old id."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from cerne.knowledge.documents import DocumentStore
from cerne.knowledge.drafts import Draft

MAX_PAIRS = 250_000
"""Past this many comparisons for one name, only unchanged rows keep their ids."""
_HASH = re.compile(r"-[0-9a-f]{6}$")


def with_old_ids(
    shelf: DocumentStore, drafts: Mapping[str, list[Draft]], stated: Collection[str]
) -> dict[str, list[Draft]]:
    """`stated` has the ids that these files gave when they were last loaded."""
    gone: dict[str, list[str]] = defaultdict(list)
    new: dict[str, dict[str, Draft]] = defaultdict(dict)
    for id in sorted(set(stated).difference(drafts)):
        gone[_HASH.sub("", id)].append(id)
    for id, (first, *_) in drafts.items():
        if first.is_named_by_row and id not in stated and _HASH.sub("", id) in gone:
            new[_HASH.sub("", id)][id] = first
    renamed: dict[str, str] = {}
    for name, rows in new.items():
        versions = sorted(shelf.rows(gone[name], text=True), key=lambda row: row.number)
        renamed.update(_matched({id: row.text for id, row in rows.items()}, {row.id: row.text for row in versions}))
    return {
        renamed.get(id, id): [replace(each, id=renamed[id]) for each in group] if id in renamed else group
        for id, group in drafts.items()
    }


def _matched(new: dict[str, str], old: dict[str, str]) -> Iterator[tuple[str, str]]:
    """From the texts by id: the unchanged first, and then those that share the most."""
    by_text = {text: id for id, text in old.items()}
    for id, text in list(new.items()):
        if same := by_text.pop(text, None):
            del new[id], old[same]
            yield id, same
    pairs = [(id, other) for id in new for other in old] if len(new) * len(old) <= MAX_PAIRS else []
    for id, other in sorted(pairs, key=lambda pair: -_shared(new[pair[0]], old[pair[1]])):
        if id in new and other in old:
            del new[id], old[other]
            yield id, other


def _shared(one: str, other: str) -> int:
    """A price or a stock counts for less than the lines that describe the row."""
    lines = set(one.split("\n")).intersection(other.split("\n"))
    return sum(1 if re.search(r": \D{0,4}[\d.,]+$", line) else 3 for line in lines)
