"""Choosing which lines of the state fit in a digest: those that add the most that is not yet in view, per token."""

import heapq
import math
import re
from collections.abc import Set
from dataclasses import dataclass, replace
from functools import lru_cache

from cerne import tokens
from cerne.digest.state import Kind, Record, State
from cerne.digest.values import exact_values, is_file, shape_of, terms_of

# How strongly each kind of mention suggests that a value will be needed again.
IN_CALL, FROM_USER, FROM_AGENT, IN_RESULT = 3.0, 3.0, 1.5, 2.0
VALUE_HALF_LIFE, FILE_HALF_LIFE, RECORD_HALF_LIFE = 15, 100, 20  # messages; after that, fading slows
MAX_WEIGHT = 12.0
UNUSED_SHAPE = 0.25  # a kind of value that the agent never passes to a tool is less likely to be needed
FOCUS_WORTH = 0.25  # per token
BARE = 0.1
WORD_WORTH = 0.1
MIN_WORTH_PER_TOKEN = 0.004
LINE_OVERHEAD = 2

_WORTH: dict[Kind, float] = {
    "detail": 40, "goal": 20, "product": 10, "pending": 10, "next": 10, "decision": 8, "done": 6, "fact": 6,
    "objection": 5, "commitment": 3, "answered": 1, "step": 1, "said": 0.3,
}  # fmt: skip
# These never fade below this share of their worth.
_LASTING: dict[Kind, float] = {"detail": 0.5, "done": 0.5, "fact": 0.5, "decision": 0.3, "objection": 0.3}

_terms_of_line = lru_cache(maxsize=4096)(terms_of)  # each digest weighs mostly the lines of the one before


@dataclass(frozen=True, slots=True)
class _Line:
    key: str
    index: int
    """Among its record's lines; -1 for the head."""
    cost: int
    base: float
    word_worth: float
    boost: float
    is_chatter: bool
    """Worth only as much as it differs from what is already chosen."""
    values: frozenset[str]
    words: frozenset[str]


def weigh(state: State, text: str, strength: float) -> None:
    """Count a mention of each exact value. One among hundreds is less likely to matter than one on its own."""
    values = exact_values(text)
    share = strength / math.sqrt(max(1, len(values) / 8))
    for value in values:
        state.weights[value] = (min(MAX_WEIGHT, _weight(state, value) + share), state.position)


def choose(state: State, room: int, in_view: Set[str] = frozenset()) -> dict[str, Record]:
    """The records, each with only its chosen lines, that fit in `room` tokens. Rules are not chosen here."""
    lines = _lines_of(state, in_view)
    shapes = set(state.shapes)
    heads = {line.key: line for line in lines if line.index < 0}
    weights = {v: _weight(state, v) * (1 if shape_of(v) in shapes else UNUSED_SHAPE) for v in state.weights}
    seen, chosen = set(in_view), dict[str, list[int]]()

    def needs(line: _Line) -> list[_Line]:
        return [line] if line.index < 0 or line.key in chosen else [heads[line.key], line]

    def density(line: _Line) -> float:
        own = _gain(line, seen, weights)
        if line.index < 0 or line.key in chosen:
            return own / line.cost
        return min(
            own / line.cost, (own + _gain(heads[line.key], seen, weights)) / (line.cost + heads[line.key].cost / 2)
        )

    queue = [(-_gain(line, seen, weights) / line.cost, number) for number, line in enumerate(lines)]
    heapq.heapify(queue)
    waiting: dict[str, list[int]] = {}
    while queue and -queue[0][0] >= MIN_WORTH_PER_TOKEN:
        promised, number = heapq.heappop(queue)
        line = lines[number]
        if line.index in chosen.get(line.key, ()) or (cost := sum(part.cost for part in needs(line))) > room:
            continue
        if (worth := density(line)) < -promised * 0.999:  # what was chosen since has covered some of it
            heapq.heappush(queue, (-worth, number))
            waiting.setdefault(line.key, []).append(number)
            continue
        room -= cost
        for part in needs(line):
            chosen.setdefault(part.key, []).append(part.index)
            seen.update(part.values, part.words)
        for other in set(waiting.pop(line.key, ())):  # their head is paid for now
            heapq.heappush(queue, (-density(lines[other]), other))
    return {key: _narrowed(record, chosen[key]) for key, record in state.records.items() if key in chosen}


def trim(state: State, room: int) -> None:
    """Keep the state bounded, however long the conversation."""
    kept = choose(state, room)
    state.records = {
        k: kept.get(k, record) for k, record in state.records.items() if k in kept or record.kind == "rule"
    }
    values = {
        value for record in kept.values() for line in (record.head, *record.lines) for value in _terms_of_line(line)[0]
    }
    state.weights = {value: weight for value, weight in state.weights.items() if value in values}


def _lines_of(state: State, in_view: Set[str]) -> list[_Line]:
    places = [
        (key, record, index, text)
        for key, record in state.records.items()
        if record.kind != "rule"
        for index, text in enumerate((record.head, *record.lines), -1)
    ]
    costs = tokens.count_each([place[3] for place in places])
    focus = {key: _focus(state, record, in_view) for key, record in state.of_kind("fact").items()}
    return [_line(state, *place, cost, focus.get(place[0], 0)) for place, cost in zip(places, costs, strict=True)]


def _focus(state: State, record: Record, in_view: Set[str]) -> float:
    """What was looked up about something that is still being talked about is worth keeping whole."""
    subjects = terms_of(record.head.partition(" → ")[0].partition("(")[2])[0] - _keys_in(record.head)
    talk = min((_weight(state, value) / MAX_WEIGHT + 0.5 * (value in in_view) for value in subjects), default=0.2)
    return FOCUS_WORTH * talk * record.boost


def _keys_in(head: str) -> set[str]:
    return set(re.findall(r"(\w+)=", head))


def _line(state: State, key: str, record: Record, index: int, text: str, cost: int, focus: float) -> _Line:
    freshness = 1 / (1 + (state.position - record.position) / RECORD_HALF_LIFE)
    if index >= 0:
        base = focus * cost
    else:
        is_bare = record.kind in ("fact", "step") and text.endswith("→ …")  # it says only that something was read
        base = _WORTH[record.kind] * (BARE if is_bare else 1) * max(freshness, _LASTING.get(record.kind, 0))
        cost += 3 * (record.count > 1) + 6 * record.replaced
    # The words of code and logs mean little on their own.
    word_worth = 0 if record.kind == "step" else WORD_WORTH * freshness
    is_chatter = record.kind in ("answered", "said")
    return _Line(key, index, cost + LINE_OVERHEAD, base, word_worth, record.boost, is_chatter, *_terms_of_line(text))


def _gain(line: _Line, seen: set[str], weights: dict[str, float]) -> float:
    values = sum(weights.get(value, 0) for value in sorted(line.values - seen))  # sorted: replicas must agree
    words = len(line.words - seen)
    novelty = (words + 0.1) / (len(line.words) + 0.1) if line.is_chatter else 1
    return line.boost * (line.base * novelty + line.word_worth * words) + values * math.sqrt(line.boost)


def _weight(state: State, value: str) -> float:
    weight, position = state.weights.get(value, (0.0, 0))
    return weight / (1 + (state.position - position) / (FILE_HALF_LIFE if is_file(value) else VALUE_HALF_LIFE))


def _narrowed(record: Record, indexes: list[int]) -> Record:
    return replace(record, lines=tuple(record.lines[index] for index in sorted(indexes) if index >= 0))
