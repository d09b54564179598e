"""From messages to the digest that the model reads."""

import copy
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from cerne import tokens
from cerne.blocks import block
from cerne.conversation.entries import Point
from cerne.conversation.messages import Message
from cerne.digest.absorb import Absorber
from cerne.digest.reads import Rules
from cerne.digest.state import Record, State
from cerne.digest.values import exact_values
from cerne.digest.wording import Wording, wording_for
from cerne.digest.worth import choose, trim
from cerne.speech import Attribute

BATCH = 400  # messages between two trims, which keeps a very long history linear
MIN_STATE_TOKENS, STATE_SHARE = 3000, 3  # the state holds more than one digest shows, as what matters shifts
MAX_RULES = 200

_FIELD = re.compile(r"\w+=[^=]*")


@dataclass(frozen=True, slots=True)
class Digest:
    text: str
    """The block that the model reads; empty if there is nothing to say."""
    sections: dict[str, list[str]]
    tokens: int
    tokens_before: int = 0
    rules_left_out: int = 0


@dataclass(frozen=True, slots=True)
class Shape:
    room: int
    rule_room: int
    """The share of standing instructions. Within it they stay, even past `room`."""
    handle: str | None = None
    recall_tool: str | None = None
    intent: str | None = None


@dataclass(frozen=True, slots=True)
class Maker:
    rules: Rules = field(default_factory=dict)
    attributes: tuple[Attribute, ...] = ()

    def advance(self, state: State, steps: Iterable[tuple[Message | None, Sequence[Point]]], room: int) -> State:
        """A new state that also covers these messages. None stands for one that is no part of the story."""
        absorber = Absorber(_copy(state), self.rules, self.attributes)
        state = absorber.state
        for number, (message, points) in enumerate(steps, 1):
            absorber.absorb(message or Message("system"), points)
            if number % BATCH == 0:
                _bound(state, room)
        _bound(state, room)
        return state

    def write(self, state: State, in_view: Sequence[Message], later: Sequence[Message], shape: Shape) -> Digest:
        """`later` are the messages after the state's, which may overrule it. What `in_view` says is not repeated."""
        absorber = Absorber(_copy(state), self.rules, self.attributes)
        for message in later:
            absorber.heed(message)
        state = absorber.state
        spoken = "\n".join(message.text for message in in_view if message.role == "user")
        state.records = {key: record for key, record in state.records.items() if not _is_quoted(record, spoken)}
        rules = _newest_rules(state, shape.rule_room)
        seen = frozenset().union(*(exact_values(message.full_text) for message in in_view))
        left_out = state.rules_lost + len(state.of_kind("rule")) - len(rules)
        wording = wording_for(state.portuguese > 0)
        room = shape.room - tokens.count(_text(_sections(rules, wording), wording, shape))
        while True:  # the titles are known only after the choice
            chosen = choose(state, room, seen) if room > 0 else {}
            sections = _sections([*rules, *chosen.values()], wording)
            text = _text(sections, wording, shape) if sections or shape.room >= 100 else ""
            if (size := tokens.count(text)) <= shape.room or not chosen:
                return Digest(text, sections, size, rules_left_out=left_out)
            room -= size - shape.room + 10


def _copy(state: State) -> State:
    fresh = copy.copy(state)
    fresh.records, fresh.weights, fresh.turn = dict(state.records), dict(state.weights), copy.deepcopy(state.turn)
    return fresh


def _bound(state: State, room: int) -> None:
    trim(state, max(STATE_SHARE * room, MIN_STATE_TOKENS))
    for key in list(state.of_kind("rule"))[:-MAX_RULES]:
        del state.records[key]
        state.rules_lost += 1


def _is_quoted(record: Record, spoken: str) -> bool:
    """The task in hand stays in view whole, so the digest need not quote it."""
    quote = record.head.strip("“”…")
    return record.kind in ("said", "goal") and len(quote) > 20 and quote[:60] in " ".join(spoken[:20_000].split())


def _newest_rules(state: State, room: int) -> list[Record]:
    kept: dict[str, Record] = {}
    for rule in reversed(state.of_kind("rule").values()):
        if rule.head not in kept and (cost := tokens.count(rule.head) + 2) <= room:
            kept[rule.head], room = rule, room - cost
    return list(reversed(kept.values()))


def _sections(records: list[Record], wording: Wording) -> dict[str, list[str]]:
    ordered = sorted(records, key=lambda record: record.position)
    sections = {t: [_entry(r, wording) for r in ordered if r.kind in kinds] for kinds, t in wording.titles.items()}
    return {title: entries for title, entries in sections.items() if entries}


def _entry(record: Record, wording: Wording) -> str:
    marks = (f" ({record.count}×)" if record.count > 1 else "") + (f" [{wording.replaced}]" if record.replaced else "")
    runs = groupby(record.lines, key=lambda line: _FIELD.fullmatch(line) is not None)
    return "\n  ".join([record.head + marks, *((", " if are_fields else "\n  ").join(run) for are_fields, run in runs)])


def _text(sections: dict[str, list[str]], wording: Wording, shape: Shape) -> str:
    intro = f"{wording.intro} {wording.reach.format(tool=shape.recall_tool)}" if shape.recall_tool else wording.intro
    lines = [intro, *([f"{wording.intent}: {shape.intent}"] if shape.intent else [])]
    for title, entries in sections.items():
        lines += [f"{title}:", *(f"- {entry}" for entry in entries)]
    return block("digest", "\n".join(lines), handle=shape.handle)
