"""Choosing which lines of the state fit in a digest: those that add the most that is not yet in view, per token."""

import heapq
from collections.abc import Set
from dataclasses import dataclass, replace

from cerne import tokens
from cerne.digest.state import Kind, Record, State
from cerne.digest.values import terms_of

VALUE_HALF_LIFE, RECORD_HALF_LIFE = 40, 120  # messages
MAX_WEIGHT = 8.0
WORD_WORTH = 0.15
MIN_WORTH_PER_TOKEN = 0.004
LINE_OVERHEAD = 2

_WORTH: dict[Kind, float] = {
    "detail": 40, "goal": 20, "product": 10, "pending": 10, "next": 10, "decision": 8, "done": 6, "fact": 6,
    "objection": 5, "commitment": 3, "answered": 1, "step": 1, "said": 0.3,
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class _Line:
    key: str
    index: int
    """Among its record's lines; -1 for the head."""
    cost: int
    base: float
    freshness: float
    values: frozenset[str]
    words: frozenset[str]


def mention(state: State, value: str, strength: float) -> None:
    state.weights[value] = (min(MAX_WEIGHT, _weight(state, value) + strength), state.position)


def choose(state: State, room: int, in_view: Set[str] = frozenset()) -> dict[str, Record]:
    """The records, each with only its chosen lines, that fit in `room` tokens. Rules are not chosen here."""
    lines = _lines_of(state)
    heads = {line.key: line for line in lines if line.index < 0}
    weights = {value: _weight(state, value) for value in state.weights}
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
    values = {value for record in kept.values() for line in (record.head, *record.lines) for value in terms_of(line)[0]}
    state.weights = {value: weight for value, weight in state.weights.items() if value in values}


def _lines_of(state: State) -> list[_Line]:
    places = [
        (key, record, index, text)
        for key, record in state.records.items()
        if record.kind != "rule"
        for index, text in enumerate((record.head, *record.lines), -1)
    ]
    lines = []
    for (key, record, index, text), cost in zip(places, tokens.count_each([place[3] for place in places]), strict=True):
        freshness = 0.5 ** ((state.position - record.position) / RECORD_HALF_LIFE)
        lasting = max(freshness, 0.5) if record.kind == "detail" else freshness
        base = _WORTH[record.kind] * record.boost * lasting if index < 0 else 0
        marks = 3 * (record.count > 1) + 6 * record.replaced if index < 0 else 0
        lines.append(_Line(key, index, cost + marks + LINE_OVERHEAD, base, freshness, *terms_of(text)))
    return lines


def _gain(line: _Line, seen: set[str], weights: dict[str, float]) -> float:
    values = sum(weights.get(value, 0) for value in sorted(line.values - seen))  # sorted: replicas must agree
    return line.base + values + WORD_WORTH * line.freshness * len(line.words - seen)


def _weight(state: State, value: str) -> float:
    weight, position = state.weights.get(value, (0.0, 0))
    return float(weight * 0.5 ** ((state.position - position) / VALUE_HALF_LIFE))


def _narrowed(record: Record, indexes: list[int]) -> Record:
    return replace(record, lines=tuple(record.lines[index] for index in sorted(indexes) if index >= 0))
