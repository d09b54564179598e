"""How recalled notes and turns read in a prompt."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from cerne.case.note import Note
from cerne.case.recall.past import Past
from cerne.case.text import line_of
from cerne.lang.wording import Wording, wording_for
from cerne.log.episode import TOOL, Episode
from cerne.text import tokens
from cerne.text.blocks import block, indented
from cerne.text.dates import periods_in
from cerne.text.sentences import sentences as sentences_of
from cerne.text.values import GAP

MAX_DATES = 2


@dataclass(frozen=True, slots=True)
class Line:
    text: str
    item: Note | Episode
    relevance: float = 1.0


@dataclass(frozen=True, slots=True)
class Style:
    """How and when the lines will be read."""

    language: str | None
    now: datetime
    is_memory: bool = True
    """False when all that can be recalled is from the conversation in hand."""
    is_beside_case: bool = False
    """Whether the case is in view, and so already says what holds now."""

    @property
    def wording(self) -> Wording:
        return wording_for(self.language)


def note_line(note: Note, style: Style, relevance: float) -> Line:
    return Line(indented(line_of(note, style.language or "", is_dated=True)), note, relevance)


def turn_line(past: Past, episode: Episode, text: str, style: Style, relevance: float, remark: str = "") -> Line:
    """`text` is the turn or an excerpt. What Cerne adds comes after it, so that the words stay as they were said."""
    periods = periods_in(text, episode.day) if episode.when and episode.role != TOOL else []
    dates = {each.phrase: each for each in periods if each.relative}
    days = [f"{phrase} = {each}" for phrase, each in dates.items() if (each.first, each.last) != (episode.day,) * 2]
    changes = dict.fromkeys(_change(past, old, style) for old in past.outdated_in(episode))
    added = "; ".join([*days[:MAX_DATES], *changes, *filter(None, [remark])])
    said = f"{episode.speaker or style.wording.roles[episode.role]}: {indented(text)}"
    return Line(f"{said} [{added}]" if added else said, episode, relevance)


def _change(past: Past, old: Note, style: Style) -> str:
    wording, new = style.wording, past.current.get(old.entry)
    if new and style.is_beside_case:
        return wording.changed_since
    ended = wording.ended.format(old=indented(old.text)) if old.is_fact or not new else wording.changed_since
    return wording.instead.format(ended=ended, new=indented(new.text)) if new else ended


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


def render(past: Past, lines: Sequence[Line], style: Style, *, marks_gaps: bool = True) -> str:
    """Notes first, then the turns in the order in which they were said, under their dates and with the gaps marked."""
    rows, wording = [line.text for line in lines if isinstance(line.item, Note)], style.wording
    turns = [(line.item, line.text) for line in lines if isinstance(line.item, Episode)]
    turns.sort(key=lambda turn: (turn[0].at * style.is_memory, turn[0].turn))
    if turns:
        intro = wording.remembered.format(today=wording.day(style.now)) if style.is_memory else wording.recalled
        rows.append(f"{intro} {wording.case_prevails}" if style.is_beside_case else intro)
    rows += (row for row in _dated(past, turns) if marks_gaps or row != GAP)
    return block("memory" if style.is_memory else "recalled", "\n".join(rows)) if rows else ""


def _dated(past: Past, turns: list[tuple[Episode, str]]) -> Iterator[str]:
    shown = [past.positions[turn.id] for turn, _ in turns]
    for number, (turn, text) in enumerate(turns):
        if turn.when and (not number or turn.day != turns[number - 1][0].day):
            yield f"[{turn.day}]"
        yield text
        if (following := past.after[shown[number]]) >= 0 and [following] != shown[number + 1 : number + 2]:
            yield GAP
