"""The sign of many documents retrieved and few used."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from cerne import tokens, wire
from cerne.diagnose.doctor.checkup import Checkup, Findings
from cerne.errors import InputError
from cerne.lang.phrases import DOCTOR, Phrase
from cerne.search.analyser import terms

MANY, USED_SHARE, WASTED_TOKENS = 8, 0.25, 300
_PROSE_WORDS = 12
_TAGGED = re.compile(
    r"<(cerne-knowledge|document|doc|passage|chunk|source)\b[^<>]{0,500}>((?:(?!<\1\b).)*?)</\1>", re.DOTALL
)
_HEADED = Phrase(r"(?m:^)\W{0,4}{doctor.passage} ?#?\d+\b")


def unused_documents(checkup: Checkup) -> Findings:
    turns = checkup.transcript.turns
    said: defaultdict[int, set[str]] = defaultdict(set)
    for position, reply in checkup.replies.items():
        said[turns[position]] |= set(terms(reply.full_text)) if reply.speech else set()
    places, retrieved, used, wasted = [], 0, 0, 0
    for position, documents in _retrievals(checkup):
        if len(documents) < MANY or not said[turns[position]]:
            continue
        unused = _unused(documents, said[turns[position]])
        if len(documents) - len(unused) <= USED_SHARE * len(documents):
            places.append(position)
            retrieved, used = retrieved + len(documents), used + len(documents) - len(unused)
            wasted += sum(tokens.count_each(unused))
    if wasted >= WASTED_TOKENS:
        yield checkup.finding("unused_documents", places, retrieved=retrieved, used=used, tokens=wasted)


def _unused(documents: list[str], said: set[str]) -> list[str]:
    """A document was used if the replies have two terms, or one figure, that few of the others have."""
    vocabularies = [set(terms(document)) for document in documents]
    spread = Counter(term for vocabulary in vocabularies for term in vocabulary)
    telling = {term for term in said if spread[term] <= max(len(documents) // 4, 1)}
    weights = [sum(1 + (not term.isalpha()) for term in vocabulary & telling) for vocabulary in vocabularies]
    return [document for document, weight in zip(documents, weights, strict=True) if weight < 2]


def _retrievals(checkup: Checkup) -> Iterator[tuple[int, list[str]]]:
    for position, request in checkup.logged or [(len(checkup.messages), checkup.transcript.whole)]:
        # Documents in a system prompt were put there for the turn that it was sent with.
        if position >= len(checkup.messages) or checkup.messages[position - 1].role == "user":
            yield position - 1, _marked(request.system)
    for position, message in enumerate(checkup.messages):
        if call := checkup.answered.get(position):
            yield (
                position,
                _marked(message.text) or _listed(message.text, bool(DOCTOR.search.any_case.search(call.name))),
            )
        elif message.role != "assistant":
            yield position, _marked(message.text)


def _marked(text: str) -> list[str]:
    return [body for _, body in _TAGGED.findall(text)] or _HEADED.any_case.split(text)[1:]


def _listed(text: str, is_search: bool) -> list[str]:
    """The longest list of prose in a result. A catalogue's rows or a program's lines are not documents."""
    try:
        found = max(_lists(wire.parse(text), depth=4), key=len, default=[])
    except InputError:
        found = text.split("\n\n") if is_search else []
    return [item if isinstance(item, str) else wire.text(item) for item in found if _is_prose(item, depth=3)]


def _lists(value: Any, depth: int) -> Iterator[list[Any]]:
    if isinstance(value, list):
        yield value
    if depth and isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _lists(child, depth - 1)


def _is_prose(item: Any, depth: int) -> bool:
    if isinstance(item, dict):
        return depth > 0 and any(_is_prose(value, depth - 1) for value in item.values())
    return isinstance(item, str) and sum(word.isalpha() for word in item.split()) >= _PROSE_WORDS
