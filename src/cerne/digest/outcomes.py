"""Filing a tool's result in the state: as a fact that the next such read replaces, or as something that was done."""

import re
import zlib
from collections import Counter
from dataclasses import replace

from cerne.conversation.identity import canonical_arguments
from cerne.conversation.messages import Call, Message
from cerne.digest.changes import supersede
from cerne.digest.excerpts import call_lines, result_lines
from cerne.digest.reads import Rules, changes_something, command_of, is_unchanged, read_key
from cerne.digest.state import Record, State
from cerne.digest.values import exact_values, is_file
from cerne.digest.worth import IN_CALL, IN_RESULT, weigh

EARLIER_OUTCOMES = 3
MAX_FILE_LINES = 400
LOOKUP_LENGTH = 700  # characters
LISTING_ROWS = 8
CHANGE_BOOST, REFUSED_BOOST, LISTING_BOOST = 1.5, 0.3, 0.05

_REFUSED = re.compile(r"✗|err(?:or|o)\b", re.IGNORECASE)


def file_result(state: State, call: Call, result: Message, rules: Rules) -> None:
    if is_unchanged(result.text):
        return
    called, *arguments = call_lines(call)
    weigh(state, call.arguments, IN_CALL)
    weigh(state, result.text, IN_RESULT)
    weigh(state, called, IN_CALL)  # what a call is about counts twice
    outcome, lines = excerpt = result_lines(call, result, rules)
    outcome = f"✗ {outcome}" if result.failed else outcome or "∅"
    record = Record("done", f"{called} → {outcome}", state.position, (*arguments, *lines), value=outcome)
    if (read := _read_made(call, result, rules)) is None:
        _file_action(state, call, record)
    elif command_of(call):
        _file_look(state, read, called, record)
    else:
        state.outdate(read, _checksum(excerpt))
        state.put(read, replace(record, kind="fact", value=_checksum(excerpt), boost=_narrowness(lines)))
        state.turn.reads.append(read)


def heed_result(state: State, call: Call, result: Message, rules: Rules) -> None:
    """Take out what this result replaces, without filing it."""
    if read := _read_made(call, result, rules):
        state.outdate(read, _checksum(result_lines(call, result, rules)))


def _file_look(state: State, read: str, command: str, record: Record) -> None:
    """An agent looks at one file many times, a piece at a time. The pieces go under the latest look."""
    files = sorted(filter(is_file, exact_values(command)))
    key = f"file {files[0]}" if len(files) == 1 else read
    earlier = state.records.pop(key, None)
    lines, only_read = record.lines, read
    if earlier and earlier.value != read:
        look = earlier.head.partition(" → ")[0].replace(files[0], "⋯")
        lines, only_read = (*earlier.lines, look, *record.lines), ""
    state.put(key, replace(record, kind="step", lines=tuple(dict.fromkeys(lines))[-MAX_FILE_LINES:], value=only_read))


def _file_action(state: State, call: Call, record: Record) -> None:
    key = f"action {call.name} {zlib.crc32(canonical_arguments(call).encode(errors='replace'))}"
    if command_of(call) is not None:
        record = replace(record, kind="step")
    elif record.head.endswith("(…) → ∅"):  # a scratchpad: all text in, nothing out
        return
    elif _REFUSED.match(record.value):
        record = replace(record, boost=REFUSED_BOOST)
    else:
        record = _with_earlier_outcomes(record, state.records.get(key))
        if changes_something(call) and supersede(state, key, call, record):
            record = replace(record, boost=CHANGE_BOOST)
    state.put(key, record)
    state.turn.actions.append(key)


def _with_earlier_outcomes(record: Record, earlier: Record | None) -> Record:
    """Two refunds are two events, each with its own outcome."""
    if earlier is None or earlier.value == record.value:
        return record
    outcomes = [f"↳ {earlier.value}", *(line for line in earlier.lines if line.startswith("↳ "))]
    return replace(record, lines=(*record.lines, *outcomes[:EARLIER_OUTCOMES]))


def _read_made(call: Call, result: Message, rules: Rules) -> str | None:
    return None if result.failed or is_unchanged(result.text) else read_key(call, rules)


def _narrowness(lines: list[str]) -> float:
    """A small lookup is likely to matter whole. Most rows of a listing never will."""
    starts = Counter(line.partition("=")[0] for line in lines)
    if max(starts.values(), default=0) >= max(LISTING_ROWS, 0.7 * len(lines)):
        return LISTING_BOOST
    return min(1.0, LOOKUP_LENGTH / max(1, sum(map(len, lines)))) ** 2


def _checksum(excerpt: tuple[str, list[str]]) -> str:
    return str(zlib.crc32("\n".join([excerpt[0], *excerpt[1]]).encode(errors="replace")))
