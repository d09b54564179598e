"""From messages to the digest that the model reads: the case, and then a dated transcript of what it does not cover."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from itertools import islice

from cerne.lang.reasons import reason
from cerne.lang.wording import HOUR, Wording
from cerne.plan.digest import marks, shed
from cerne.plan.digest.marks import drop_repeated_sentences, fold_repeats, mark_stale
from cerne.plan.digest.standing import Standing, standing_of
from cerne.plan.digest.transcript import Exchange, Quote, Spoken, exchanges_of, stems_of
from cerne.text import tokens
from cerne.text.blocks import block, indented
from cerne.text.values import GAP
from cerne.tools.use.reads import Rules

MIN_ROOM = 60  # tokens; in less, there is no digest
PAUSE_SECONDS = 2 * HOUR
LIST_SHARE = 0.2  # of the room, for each list under a heading
MAX_RULES = 100
TOUCHING_SHARE, TOUCHING_LINES = 0.3, 2  # of a rule's words; the last ones that have them


@dataclass(frozen=True, slots=True)
class Digest:
    text: str
    """The block that the model reads; empty if there is nothing to say."""
    sections: dict[str, list[str]]
    tokens: int
    tokens_before: int = 0
    maker: str = "built-in"
    """Or the name of the model that wrote its case."""
    notices: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class DigestOptions:
    room: int
    most_room: int
    """For the case, the user's words and the actions, or in order to leave nothing out."""
    rule_room: int
    """The share of that for older lines with a "never" or the like."""
    wording: Wording
    cut: int
    """Messages from this position on stay in view. They are read only for what they change."""
    kept: Sequence[int] = ()
    """Earlier positions that stay in view too."""
    is_agent: bool = False
    zone: tzinfo = UTC
    now: datetime | None = None
    handle: str | None = None
    recall_tool: str | None = None
    case: str = ""
    """The text that opens it."""


@dataclass(frozen=True, slots=True)
class WrittenDigest:
    digest: Digest
    quoted: tuple[int, ...]
    """The positions of the messages whose exchanges it gives whole, so that recall has nothing to add."""
    quoted_turns: tuple[int, ...]
    """The same for turns from outside the conversation, by their numbers."""
    memory_tokens: int
    """What those turns take."""
    lacks_replies: bool


@dataclass(frozen=True, slots=True)
class Digester:
    rules: Rules = field(default_factory=dict)

    def write(self, messages: Sequence[Spoken], shape: DigestOptions) -> WrittenDigest:
        everything = exchanges_of(messages, self.rules)
        mark_stale(everything, shape.wording)
        exchanges = fold_repeats(_to_quote(everything, shape.cut))
        lines, older = _lines_of(everything), _lines_of(exchanges)
        if not shape.is_agent:
            drop_repeated_sentences(lines)
        for line in older:
            line.is_in_view = line.told.position in shape.kept
        written, deleted = marks.files_changed(older)
        headed = {
            shape.wording.files: _newest(written, shape.room),
            shape.wording.files_deleted: _newest(deleted, shape.room // 3),
            shape.wording.files_read: _newest(marks.files_read(older), shape.room // 3),
            shape.wording.files_found: _newest(marks.files_found(older), shape.room // 3),
        }
        digest, texts = _fitted(exchanges, _priorities(lines, exchanges, shape), headed, shape)
        whole = [line.told for exchange in exchanges if _is_whole(exchange, texts) for line in exchange.lines]
        return WrittenDigest(
            digest,
            tuple(told.position for told in whole if not told.turn),
            tuple(told.turn.turn for told in whole if told.turn),
            sum(tokens.count_each([text for line, text in texts.items() if line.told.turn])),
            not shape.is_agent and _lacks_replies(older, texts),
        )

    def transcript(self, messages: Sequence[Spoken], shape: DigestOptions) -> list[str]:
        """Only the quoted lines of what `write` gives."""
        return self.write(messages, shape).digest.sections.get(shape.wording.dialogue, [])


def _to_quote(exchanges: list[Exchange], cut: int) -> list[Exchange]:
    parts = ([each for each in e.lines if each.told.position < cut and not each.told.is_covered] for e in exchanges)
    return [Exchange(lines) for lines in parts if lines]


def _lines_of(exchanges: Sequence[Exchange]) -> list[Quote]:
    return [line for exchange in exchanges for line in exchange.lines]


def _is_whole(exchange: Exchange, texts: dict[Quote, str]) -> bool:
    said = exchange.of_kind("user", "reply", "action")
    return all(line in texts and (line.kind == "action" or GAP not in texts[line]) for line in said)


def _lacks_replies(lines: list[Quote], texts: dict[Quote, str]) -> bool:
    return bool(texts) and any(line.kind == "reply" and line not in texts for line in lines)


def _priorities(lines: list[Quote], exchanges: list[Exchange], shape: DigestOptions) -> shed.Priorities:
    older, test = _lines_of(exchanges), marks.last_test(lines)
    digested, in_hand = set(older), _since_last_pause(exchanges, shape.now)
    standing = standing_of(lines, older, shape.wording) if shape.is_agent else {}
    if test and test not in standing:
        test.marks.append(shape.wording.last_test)
    in_play = set(digested if shape.is_agent else _lines_of(in_hand))
    return shed.Priorities(
        rules=rules_in([line for line in older if line.kind == "user"]),
        plans=[line for line in marks.newest_plans(lines) if line in digested and line not in standing],
        standing=standing,
        in_play=[line for line in marks.in_play(lines, shape.cut) if line in in_play],
        in_hand=in_hand,
    )


def _since_last_pause(exchanges: list[Exchange], now: datetime | None) -> list[Exchange]:
    later = now.timestamp() if now else None
    for count, exchange in enumerate(reversed(exchanges)):
        at = exchange.lines[-1].told.at
        if at is not None and later is not None and later - at >= PAUSE_SECONDS:
            return exchanges[len(exchanges) - count :]
        later = at
    return exchanges


def rules_in(said: list[Quote]) -> list[list[Quote]]:
    """Whether a later line withdraws one is for the model to read, so those that share its words go with it."""
    found = []
    for at in islice((at for at in reversed(range(len(said))) if said[at].rules), MAX_RULES):
        words = stems_of(" ".join(said[at].rules))
        touching = (line for line in reversed(said[at + 1 :]) if _touches(line, words))
        found.append([said[at], *islice(touching, TOUCHING_LINES)])
    return found[::-1]


def _touches(line: Quote, words: list[set[str]]) -> bool:
    return sum(not line.stems.isdisjoint(word) for word in words) > TOUCHING_SHARE * len(words)


def _fitted(
    exchanges: list[Exchange], first: shed.Priorities, headed: dict[str, list[str]], shape: DigestOptions
) -> tuple[Digest, dict[Quote, str]]:
    """Dates and gaps are known only after the choice, so one that proves too large is made again."""
    lines, spare = _lines_of(exchanges), shape.most_room - shape.room
    most = int(0.97 * (shape.most_room - _digest(headed, {}, [], {}, shape).tokens))
    while True:
        if most <= 0:
            texts = {}
        elif shape.is_agent:
            texts = shed.for_agent(exchanges, first, most, shape.rule_room)
        else:
            texts = shed.for_chat(exchanges, first, max(most - spare, 0), most, shape.rule_room)
        digest = _digest(headed, first.standing, lines, texts, shape)
        if digest.tokens <= shape.most_room or not texts:
            return digest, texts
        most -= digest.tokens - shape.most_room + 10


def _digest(
    headed: dict[str, list[str]], standing: Standing, lines: list[Quote], texts: dict[Quote, str], shape: DigestOptions
) -> Digest:
    sections: dict[str, list[str]] = {}
    for line in filter(texts.__contains__, standing):
        sections.setdefault(standing[line], []).append(_spoken(line, texts[line], shape))
    sections |= {title: each for title, each in headed.items() if each}
    transcript = list(_quoted(lines, {line: text for line, text in texts.items() if line not in standing}, shape))
    if not (sections or texts or shape.case or (shape.cut and shape.most_room >= MIN_ROOM)):
        return Digest("", {}, 0)
    rows = list(filter(None, [shape.case, _intro(lines, texts, shape)]))
    for title, entries in sections.items():
        rows += [f"{title}:", *(f"- {indented(entry)}" for entry in entries)]
    if transcript:
        rows += [f"{shape.wording.dialogue}:", *transcript] if sections else transcript
        sections[shape.wording.dialogue] = transcript
    text = block("digest", "\n".join(rows), handle=shape.handle)
    left_out = sum(bool(line.rules) and line not in texts for line in lines)
    notices = (reason("rules_past_share", n=left_out),) if left_out else ()
    return Digest(text, sections, tokens.count(text), notices=notices)


def _intro(lines: list[Quote], texts: dict[Quote, str], shape: DigestOptions) -> str:
    wording, is_from_elsewhere = shape.wording, any(line.told.turn for line in texts)
    parts = [
        (wording.intro_after_case if shape.case else wording.intro) if texts or not shape.case else "",
        wording.replies_left_out if _lacks_replies(lines, texts) else "",
        wording.reach.format(tool=shape.recall_tool) if shape.recall_tool else "",
    ]
    if shape.now and not shape.cut and (shape.case or is_from_elsewhere):  # no pause note tells how long it has been
        parts.append(wording.today.format(today=wording.day(shape.now.astimezone(shape.zone))))
    return " ".join(filter(None, parts))


def _quoted(lines: list[Quote], texts: dict[Quote, str], shape: DigestOptions) -> Iterator[str]:
    """In a chat, a gap is marked only where the user's words or an action are missing."""
    last: datetime | None = None
    has_gap = False
    for line in lines:
        if line not in texts:
            has_gap = has_gap or shape.is_agent or line.kind in ("user", "action")
            continue
        if has_gap:
            yield GAP
        if line.told.at is not None:
            now = (line.told.turn and line.told.turn.when) or datetime.fromtimestamp(line.told.at, shape.zone)
            if last is None or now.date() != last.date() or (now - last).total_seconds() >= PAUSE_SECONDS:
                yield f"[{shape.wording.stamp(now)}]"
            last = now
        yield indented(_spoken(line, texts[line], shape))
        has_gap = False
    if has_gap and texts:
        yield GAP


def _spoken(line: Quote, text: str, shape: DigestOptions) -> str:
    name = line.told.message.name if line.kind in ("user", "reply") else None
    who = " ".join([shape.wording.roles[line.role], *(name or "").split()])
    return f"{who}: {text}{''.join(f' [{mark}]' for mark in line.marks)}"


def _newest(entries: list[str], room: int) -> list[str]:
    left, kept = LIST_SHARE * room, list[str]()
    for entry in reversed(dict.fromkeys(entries)):
        if (left := left - tokens.count(entry) - 2) < 0:
            return [GAP, *kept] if kept else []
        kept.insert(0, entry)
    return kept
