"""From messages to the digest that the model reads: a dated transcript, under a few headings that are certain."""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo

from cerne import tokens
from cerne.blocks import block, indented
from cerne.lang.wording import HOUR, Wording
from cerne.plan.digest import work
from cerne.plan.digest.marks import mark_replaced, mark_stale, without_repeats
from cerne.plan.digest.shed import Priorities, choose
from cerne.plan.digest.standing import standing
from cerne.plan.digest.transcript import Exchange, Quote, Spoken, exchanges_of
from cerne.speech import Attribute, fold
from cerne.text.shorten import GAP
from cerne.text.values import clip, exact_values
from cerne.tooluse.reads import Rules

MIN_ROOM = 60  # tokens; in less, only standing instructions are given
VALUE_LENGTH = 200  # characters; in a longer message, a number is seldom the point
PAUSE_SECONDS = 2 * HOUR
LIST_SHARE = 0.2  # of the room, for each list under a heading

_INTEREST = re.compile(r"\b(?:interess(?:e|ad[oa]) (?:em|n[oa]s?)|quero comprar|interested in|(?:want|like) to buy)\b")


@dataclass(frozen=True, slots=True)
class Digest:
    text: str
    """The block that the model reads; empty if there is nothing to say."""
    sections: dict[str, list[str]]
    tokens: int
    tokens_before: int = 0
    rules_left_out: int = 0
    maker: str = "built-in"
    """Or the name of the model that wrote its case."""
    notices: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class DigestOptions:
    room: int
    rule_room: int
    """The share of standing instructions. Within it they stay, even past `room`."""
    wording: Wording
    cut: int
    """Messages from this position on stay in view. They are read only for what they change."""
    kept: Sequence[int] = ()
    """Earlier positions that stay in view too."""
    is_agent: bool = False
    zone: tzinfo = UTC
    handle: str | None = None
    recall_tool: str | None = None
    case: str = ""
    """The text that opens it."""
    covered: Set[int] = frozenset()
    """The positions of the messages that the case stands in for."""
    case_covers: int = 0
    """It was written before the message at this position. The transcript shows where, since what is later prevails."""


@dataclass(frozen=True, slots=True)
class WrittenDigest:
    digest: Digest
    quoted: tuple[int, ...]
    """The positions of the messages that it gives whole."""
    rules: tuple[str, ...]
    details: dict[str, tuple[str, str]]
    """For each single-valued attribute, its last value and how that reads."""
    topics: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Digester:
    rules: Rules = field(default_factory=dict)
    attributes: tuple[Attribute, ...] = ()

    def write(self, messages: Sequence[Spoken], shape: DigestOptions) -> WrittenDigest:
        wording = shape.wording
        everything = exchanges_of(messages, self.rules)
        lines = _lines_of(everything)
        mark_stale(everything, wording)
        mark_replaced(everything, wording)
        rules = standing(lines, shape.cut, shape.rule_room)
        exchanges = without_repeats(_before(everything, shape.cut))
        older = _lines_of(exchanges)
        sections = {
            wording.rules: rules.certain,
            wording.files: _newest(work.files_changed(older), shape.room),
            wording.files_read: _newest(work.files_read(older), shape.room // 3),
        }
        first = _priorities(lines, _lines_of(_uncovered(exchanges, shape)), rules.quoted, shape)
        digest, texts = _fitted(exchanges, first, sections, shape)
        whole = (line.told.position for line, text in texts.items() if GAP[:2] not in text)
        return WrittenDigest(
            Digest(digest.text, digest.sections, digest.tokens, rules_left_out=rules.left_out),
            tuple(sorted(whole)),
            tuple(rules.certain),
            {
                c.attribute: (c.value, c.text)
                for line in older
                for c in line.told.claims
                if c.kind == "fact" and c.single
            },
            tuple([clip(line.words, 200) for line in older if _names_interest(line)][-1:]),
        )


def _before(exchanges: list[Exchange], cut: int) -> list[Exchange]:
    parts = ([line for line in exchange.lines if line.told.position < cut] for exchange in exchanges)
    return [Exchange(lines) for lines in parts if lines]


def _uncovered(exchanges: list[Exchange], shape: DigestOptions) -> list[Exchange]:
    return [each for each in exchanges if not all(line.told.position in shape.covered for line in each.lines)]


def _lines_of(exchanges: list[Exchange]) -> list[Quote]:
    return [line for exchange in exchanges for line in exchange.lines]


def _priorities(lines: list[Quote], older: list[Quote], rules: list[Quote], shape: DigestOptions) -> Priorities:
    """The newest plan or test run is judged over all the lines: if it is in view, an older one is of no use."""
    digested, test = set(older), work.last_test(lines)
    if test:
        test.marks.append(shape.wording.last_test)
    return Priorities(
        whole=[line for line in (*work.newest_plans(lines), *reversed(rules)) if line in digested],
        runs=[line for line in (test, work.open_error(lines)) if line and line in digested],
        in_play=[line for line in work.in_play(lines, shape.cut) if line in digested],
        details=[*filter(_gives_value, older), *filter(_gives_detail, older)],
        is_agent=shape.is_agent,
    )


def _gives_detail(line: Quote) -> bool:
    """Something about the user, or a lookup that overturned what the agent had been told."""
    return line.is_news or sum(claim.kind != "instruction" for claim in line.told.claims) > len(line.marks)


def _gives_value(line: Quote) -> bool:
    """A number or a code of the user's, which no model could guess."""
    return line.kind == "user" and len(line.words) <= VALUE_LENGTH and not line.marks and bool(exact_values(line.words))


def _fitted(
    exchanges: list[Exchange], first: Priorities, headed: dict[str, list[str]], shape: DigestOptions
) -> tuple[Digest, dict[Quote, str]]:
    """Dates and gaps are known only after the choice, so one that proves too large is made again."""
    for line in (line for exchange in exchanges for line in exchange.lines if line.told.position in shape.kept):
        line.is_in_view = True
    room = int(0.97 * (shape.room - _digest(headed, [], shape).tokens))
    uncovered = _uncovered(exchanges, shape)
    while True:
        texts = choose(uncovered, first, room) if room > 0 else {}
        digest = _digest(headed, _transcript(exchanges, texts, shape) if texts else [], shape)
        if digest.tokens <= shape.room or not texts:
            return digest, texts
        room -= digest.tokens - shape.room + 10


def _digest(headed: dict[str, list[str]], transcript: list[str], shape: DigestOptions) -> Digest:
    wording = shape.wording
    sections = {title: entries for title, entries in headed.items() if entries}
    if not (sections or transcript or shape.case or shape.room >= MIN_ROOM):
        return Digest("", {}, 0)
    intro = wording.intro if transcript or not shape.case else ""
    reach = wording.reach.format(tool=shape.recall_tool) if shape.recall_tool else ""
    rows = list(filter(None, [shape.case, f"{intro} {reach}".strip()]))
    for title, entries in sections.items():
        rows += [f"{title}:", *(f"- {indented(entry)}" for entry in entries)]
    if transcript:
        rows += [f"{wording.dialogue}:", *transcript] if sections else transcript
        sections[wording.dialogue] = transcript
    text = block("digest", "\n".join(rows), handle=shape.handle)
    return Digest(text, sections, tokens.count(text))


def _transcript(exchanges: list[Exchange], texts: dict[Quote, str], shape: DigestOptions) -> list[str]:
    lines = _lines_of(exchanges)
    read = [line for line in lines if shape.case and line.told.position < shape.case_covers]
    mark = [f"[{shape.wording.case_written}]"] if read else []
    return [*_quoted(read, texts, shape), *mark, *_quoted(lines[len(read) :], texts, shape)]


def _quoted(lines: list[Quote], texts: dict[Quote, str], shape: DigestOptions) -> Iterator[str]:
    last: datetime | None = None
    has_gap = False
    for line in lines:
        if line not in texts:
            has_gap = True
            continue
        if has_gap:
            yield GAP
        if line.told.at is not None:
            now = datetime.fromtimestamp(line.told.at, shape.zone)
            if last is None or now.date() != last.date() or (now - last).total_seconds() >= PAUSE_SECONDS:
                yield f"[{shape.wording.stamp(now)}]"
            last = now
        marks = "".join(f" [{mark}]" for mark in line.marks)
        yield f"{shape.wording.roles[line.role]}: {indented(texts[line] + marks)}"
        has_gap = False
    if has_gap:
        yield GAP


def _newest(entries: list[str], room: int) -> list[str]:
    left, kept = LIST_SHARE * room, list[str]()
    for entry in reversed(dict.fromkeys(entries)):
        if (left := left - tokens.count(entry) - 2) < 0:
            return [GAP, *kept] if kept else []
        kept.insert(0, entry)
    return kept


def _names_interest(line: Quote) -> bool:
    return line.kind == "user" and _INTEREST.search(fold(line.words[:600])) is not None
