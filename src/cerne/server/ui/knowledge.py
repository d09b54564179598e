"""Documents, their versions, and the conflicts between them."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Literal

from fastapi import Response

from cerne.server.ui.paging import PageNumber, page_of
from cerne.server.ui.visit import Visiting, new_router
from cerne.speech import fold

router = new_router()

VERSIONS = 5
MAX_COMPARED_WORDS = 1000  # comparing can take the square of this
_WORD = re.compile(r"\s?\S+|\s")
_URGENCY = ("contradiction", "expired", "setting", "duplicate")
Piece = tuple[Literal["same", "removed", "added"], str]


@router.get("/knowledge")
def documents(visit: Visiting, q: str = "", page: PageNumber = 1) -> Response:
    found = visit.engine.knowledge.documents()
    if wanted := fold(q.strip()):
        found = [each for each in found if wanted in fold(f"{each.id} {each.title} {each.collection}")]
    return visit.page("documents", page=page_of(found, page), q=q)


@router.get("/knowledge/conflicts")
def conflicts(visit: Visiting, page: PageNumber = 1) -> Response:
    found = visit.engine.knowledge.lint(use_model=False)  # opening a page must cost nothing
    found.sort(key=lambda finding: _URGENCY.index(finding.kind) if finding.kind in _URGENCY else len(_URGENCY))
    return visit.page("conflicts", page=page_of(found, page))


@router.get("/knowledge/document")
def versions(visit: Visiting, id: str, page: PageNumber = 1) -> Response:
    history = visit.engine.knowledge.history(id)
    found = page_of(list(zip(history, [None, *history], strict=False))[::-1], page, VERSIONS)
    rows = [(new, old, list(changes(old.text, new.text)) if old else []) for new, old in found.rows]
    return visit.page("versions", newest=history[-1], count=len(history), page=found, rows=rows)


def changes(old: str, new: str) -> Iterator[Piece]:
    """Word by word. Nothing, if the texts are the same or too much of them differs."""
    before, after = _WORD.findall(old), _WORD.findall(new)
    start = _shared(before, after)
    end = _shared(before[start:][::-1], after[start:][::-1])
    gone, come = before[start : len(before) - end], after[start : len(after) - end]
    if not 0 < max(len(gone), len(come)) <= MAX_COMPARED_WORDS:
        return
    yield "same", "".join(after[:start])
    for tag, i, j, k, m in SequenceMatcher(None, gone, come).get_opcodes():
        if tag != "equal":
            yield "removed", "".join(gone[i:j])
        yield "same" if tag == "equal" else "added", "".join(come[k:m])
    yield "same", "".join(after[len(after) - end :])


def _shared(one: list[str], other: list[str]) -> int:
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
