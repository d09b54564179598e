"""How facts and turns read in a prompt, and the references by which a later call knows what they showed."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from itertools import groupby

from cerne import tokens
from cerne.blocks import block, indented
from cerne.lang.wording import Wording
from cerne.memory.episodes import TOOL, Episode
from cerne.memory.past import Past
from cerne.memory.results import Fact
from cerne.text.dates import periods_in
from cerne.text.sentences import sentences as sentences_of
from cerne.text.shorten import GAP

CURRENT, ENDED, TURN = "f", "x", "t"

_MAX_DATES = 2


@dataclass(frozen=True, slots=True)
class Line:
    text: str
    refs: tuple[str, ...]
    item: Fact | Episode
    relevance: float = 1.0


@dataclass(frozen=True, slots=True)
class Voice:
    """How, when and where the lines will be read."""

    wording: Wording
    now: datetime
    zone: tzinfo
    is_memory: bool = True
    """False when all that can be recalled is from the conversation in hand."""


def reference(view: Past, kind: str, item: Fact | Episode) -> str:
    """It ends with a keyed hash of the text, so that it stops resolving once the text is redacted."""
    name = item.number if isinstance(item, Episode) else item.id
    return f"{kind}{name}.{view.keyed_hash(item.text)[:4]}"


def resolve(view: Past, ref: str) -> Fact | Episode | None:
    name, _, check = ref[1:].partition(".")
    item: Fact | Episode | None
    if ref.startswith(TURN):
        position = view.numbered.get(int(name)) if name.isdecimal() else None
        item = None if position is None else view.episodes[position]
    else:
        item = view.facts.by_id.get(name)
    return item if item and view.keyed_hash(item.text)[:4] == check else None


def fact_line(view: Past, fact: Fact, voice: Voice, relevance: float = 1.0) -> Line:
    source = next((view.episodes[view.positions[id]] for id in fact.sources if id in view.positions), None)
    day = source.day if source else fact.valid_from.astimezone(voice.zone).date()
    text = voice.wording.since.format(fact=_stated(fact), day=day)
    return Line(text, (reference(view, CURRENT, fact),), fact, relevance)


def ended_line(view: Past, old: Fact, wording: Wording) -> Line:
    refs, text = [reference(view, ENDED, old)], wording.ended.format(old=_stated(old))
    if new := view.facts.instead_of(old):
        refs, text = [*refs, reference(view, CURRENT, new)], wording.instead.format(ended=text, new=_stated(new))
    return Line(text, tuple(refs), old)


def turn_line(view: Past, episode: Episode, text: str, wording: Wording, relevance: float, remark: str = "") -> Line:
    """`text` is the turn or an excerpt. What Cerne adds comes after it, so that the words stay as they were said."""
    periods = periods_in(text, episode.day) if episode.at and episode.role != TOOL else []
    dates = {each.phrase: each for each in periods if each.relative}
    notes = [f"{phrase} = {each}" for phrase, each in dates.items() if (each.first, each.last) != (episode.day,) * 2]
    ended = [ended_line(view, fact, wording) for fact in view.facts.outdated_in(episode)]
    added = "; ".join([*notes[:_MAX_DATES], *(line.text for line in ended), *filter(None, [remark])])
    refs = (reference(view, TURN, episode), *(ref for line in ended for ref in line.refs))
    said = f"{episode.speaker or wording.roles[episode.role]}: {indented(text)}"
    return Line(f"{said} [{added}]" if added else said, refs, episode, relevance)


def excerpt(text: str, wanted: Collection[str], limit: int) -> str:
    """The sentences that have most of the wanted terms, in their order and within `limit` tokens."""
    from cerne.search.analyser import terms

    sentences = sentences_of(text)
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


def render(view: Past, lines: Sequence[Line], voice: Voice, **attributes: object) -> str:
    """Facts first, then the turns in the order in which they were said, under their dates and with the gaps marked."""
    rows = [line.text for line in lines if isinstance(line.item, Fact)]
    turns = [(line.item, line.text) for line in lines if isinstance(line.item, Episode)]
    turns.sort(key=lambda turn: (turn[0].at * voice.is_memory, turn[0].number))
    if turns:
        today = voice.wording.stamp(voice.now).rpartition(" ")[0]
        rows.append(voice.wording.remembered.format(today=today) if voice.is_memory else voice.wording.recalled)
    rows += _dated(view, turns)
    return block("memory" if voice.is_memory else "recalled", "\n".join(rows), **attributes) if rows else ""


def _dated(view: Past, turns: list[tuple[Episode, str]]) -> Iterator[str]:
    shown = [view.positions[turn.id] for turn, _ in turns]
    for number, (turn, text) in enumerate(turns):
        if turn.at and (not number or turn.day != turns[number - 1][0].day):
            yield f"[{turn.day}]"
        yield text
        if (following := view.after[shown[number]]) >= 0 and [following] != shown[number + 1 : number + 2]:
            yield GAP


def refs_of(lines: Iterable[Line]) -> list[str]:
    return list(dict.fromkeys(ref for line in lines for ref in line.refs))


def _stated(fact: Fact) -> str:
    return indented(f"{fact.speaker}, {fact.text}" if fact.speaker else fact.text)
