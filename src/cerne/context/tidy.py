"""Edits that lose nothing current: results that a newer read replaced, and exchanges that happened again."""

from collections import Counter
from collections.abc import Iterator

from cerne.blocks import block
from cerne.context.epoch import Edit
from cerne.context.frame import Frame
from cerne.context.settle import differs, reach
from cerne.conversation.entries import Entry

STALE = "a newer result of the same read replaces it"
REPEAT = "the same exchange happens again later, where it is counted"
MIN_DUPLICATE_TOKENS = 40


def pending_edits(frame: Frame) -> dict[int, Edit]:
    """All that could be removed from the messages in view, whether or not an earlier epoch already did."""
    keyed = [entry for entry in frame.path[frame.previous.cut :] if entry.form.key]
    latest = {entry.form.key: entry for entry in keyed}
    if len(latest) == len(keyed):
        return {}
    earlier = [entry for entry in keyed if latest[entry.form.key] is not entry]
    stale = _stale(frame, [entry for entry in earlier if entry.message.role == "tool"], latest)
    repeats = _repeats(frame, [entry for entry in earlier if entry.message.role == "assistant"], latest)
    return {edit.position: edit for edit in (*stale, *repeats)}


def _stale(frame: Frame, results: list[Entry], latest: dict[str, Entry]) -> Iterator[Edit]:
    for entry in results:
        is_worth_it = differs(entry, latest[entry.form.key]) or entry.message.tokens > MIN_DUPLICATE_TOKENS
        if is_worth_it and frame.request.dialect.holds_text(entry.message):
            marker = f"[Outdated: replaced by a later result of the same call; {reach(frame, entry)}]"
            yield Edit(entry.position, STALE, marker)


def _repeats(frame: Frame, replies: list[Entry], latest: dict[str, Entry]) -> Iterator[Edit]:
    recent = [entry.position for entry, _ in zip(frame.turns(), range(frame.settings.context.keep_turns), strict=False)]
    dropped: Counter[str] = Counter()
    for reply in replies:
        turn = _turn_of(frame, reply)
        is_whole_turn = turn and frame.path[reply.position + 1].opens_turn
        if is_whole_turn and turn[0] < min(recent) and turn[0] not in frame.required:
            dropped[reply.form.key] += 1
            yield from (Edit(position, REPEAT) for position in turn)
    for key, count in dropped.items():
        note = block("note", f"This exchange happened {count + 1} times. The earlier {count} are left out.")
        yield Edit(_turn_of(frame, latest[key])[0], f"stands for {count + 1} identical exchanges", note=note)


def _turn_of(frame: Frame, reply: Entry) -> range:
    """Empty if the turn began before the cut."""
    positions = range(reply.position, frame.previous.cut - 1, -1)
    start = next((position for position in positions if frame.path[position].opens_turn), reply.position + 1)
    return range(start, reply.position + 1)
