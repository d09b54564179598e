"""How facts and turns read in a prompt, and the references by which a later call knows what they showed."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from itertools import groupby

from cerne import tokens
from cerne.blocks import block
from cerne.memory.episodes import Episode
from cerne.memory.periods import periods_in
from cerne.memory.results import Fact
from cerne.memory.view import View

CURRENT, ENDED, TURN = "f", "x", "t"
_BREAKS = re.compile(r"[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")
_SENTENCE = re.compile(r"(?<=[.!?])\s+|\n+")
_MAX_DATES = 2


@dataclass(frozen=True, slots=True)
class Line:
    text: str
    refs: tuple[str, ...]
    item: Fact | Episode
    relevance: float = 1.0


def reference(view: View, kind: str, item: Fact | Episode) -> str:
    """It ends with a keyed hash of the text, so that it stops resolving once the text is redacted."""
    name = item.number if isinstance(item, Episode) else item.id
    return f"{kind}{name}.{view.owner.store.keyed_hash(item.text)[:4]}"


def resolve(view: View, ref: str) -> Fact | Episode | None:
    name, _, check = ref[1:].partition(".")
    item: Fact | Episode | None
    if ref.startswith(TURN):
        position = view.numbered.get(int(name)) if name.isdecimal() else None
        item = None if position is None else view.episodes[position]
    else:
        item = view.facts.by_id.get(name)
    return item if item and view.owner.store.keyed_hash(item.text)[:4] == check else None


def fact_line(view: View, fact: Fact, zone: tzinfo, relevance: float = 1.0) -> Line:
    source = next((view.episodes[view.positions[id]] for id in fact.sources if id in view.positions), None)
    since = source.day if source else fact.valid_from.astimezone(zone).date()
    return Line(f"{_stated(fact)} (since {since})", (reference(view, CURRENT, fact),), fact, relevance)


def ended_line(view: View, old: Fact) -> Line:
    refs, text = [reference(view, ENDED, old)], f"no longer holds: {_stated(old)}"
    if new := view.facts.instead_of(old):
        refs, text = [*refs, reference(view, CURRENT, new)], f"{text}; now {_stated(new)}"
    return Line(text, tuple(refs), old)


def turn_line(view: View, episode: Episode, text: str, relevance: float, remark: str = "") -> Line:
    """`text` is the turn or an excerpt. What Cerne adds comes after it, so that the words stay as they were said."""
    dates = {each.phrase: each for each in periods_in(text, episode.day) if each.relative}
    notes = [f"{phrase} = {each}" for phrase, each in dates.items() if (each.first, each.last) != (episode.day,) * 2]
    ended = [ended_line(view, fact) for fact in view.facts.outdated_in(episode)]
    added = "; ".join([*notes[:_MAX_DATES], *(line.text for line in ended), *filter(None, [remark])])
    refs = (reference(view, TURN, episode), *(ref for line in ended for ref in line.refs))
    said = f"{episode.speaker or episode.role}: {_indented(text)}"
    return Line(f"{said} [{added}]" if added else said, refs, episode, relevance)


def excerpt(text: str, wanted: Collection[str], limit: int) -> str:
    """The sentences that have most of the wanted terms, in their order and within `limit` tokens."""
    from cerne.search.analyser import terms

    sentences = [sentence for sentence in _SENTENCE.split(text) if sentence.strip()]
    sizes = tokens.count_each(sentences)
    hits = [len(set(terms(sentence)).intersection(wanted)) for sentence in sentences]
    order = sorted(range(len(sentences)), key=lambda at: -(hits[at] + (hits[at - 1] / 2 if at else 0.25)))
    if sizes[order[0]] > limit:
        return f"{tokens.truncate(sentences[order[0]], limit)}…"
    chosen = set()
    for at in order:
        if (limit := limit - sizes[at] - 1) < -1:
            break
        chosen.add(at)
    runs = groupby(range(len(sentences)), key=chosen.__contains__)
    return " ".join(" ".join(sentences[at] for at in run) if kept else "…" for kept, run in runs)


def heading(episode: Episode) -> str:
    return f"[{episode.day}]"


def render(lines: Sequence[Line], **attributes: object) -> str:
    """Facts first, then the turns in the order in which they were said, under their dates."""
    rows = [line.text for line in lines if isinstance(line.item, Fact)]
    turns = [(line.item, line.text) for line in lines if isinstance(line.item, Episode)]
    turns.sort(key=lambda turn: (turn[0].at, turn[0].number))
    for title, group in groupby(turns, key=lambda turn: heading(turn[0])):
        rows += [title, *(text for _, text in group)]
    return block("memory", "\n".join(rows), **attributes) if rows else ""


def refs_of(lines: Iterable[Line]) -> list[str]:
    return list(dict.fromkeys(ref for line in lines for ref in line.refs))


def _stated(fact: Fact) -> str:
    return _indented(f"{fact.speaker}, {fact.text}" if fact.speaker else fact.text)


def _indented(text: str) -> str:
    """So that no line inside a turn passes for another speaker's."""
    return _BREAKS.sub("\n ", text)
