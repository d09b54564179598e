"""What an epoch removes because it no longer holds: stale reads, repeated exchanges and values that were replaced."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from cerne.blocks import block
from cerne.lang.reasons import reason
from cerne.log.entries import Entry
from cerne.log.epoch import Edit
from cerne.plan.digest.claims import replaces
from cerne.plan.input import CallInput
from cerne.plan.prune import MAX_REPEAT_MESSAGES, differs, only_asks, recall_hint
from cerne.plan.story import LAST_READ
from cerne.speech import Claim
from cerne.tooluse.effects import files_shown, is_same_file

MIN_DUPLICATE_TOKENS = 40


def pending_edits(inputs: CallInput) -> dict[int, Edit]:
    """All that could be removed from the messages in view, whether or not an earlier epoch already did."""
    keyed = [entry for entry in inputs.path[inputs.previous.cut :] if entry.form.key]
    latest = {entry.form.key: entry for entry in keyed}
    earlier = [entry for entry in keyed if latest[entry.form.key] is not entry]
    stale = [entry for entry in earlier if entry.message.role == "tool"]
    replies = [entry for entry in earlier if entry.message.role == "assistant"]
    edits = (
        *_overwritten(inputs),
        *_stale_results(inputs, stale, latest),
        *_stale_turns(inputs, stale, latest),
        *_repeats(inputs, replies, latest),
    )
    return {edit.position: edit for edit in edits}


def last_replaced(inputs: CallInput, before: int) -> int:
    """The position of the last user message before this one that states a value since replaced, or -1."""
    newest: dict[str, Claim] = {}
    for entry in islice(inputs.turns(inputs.previous.cut), LAST_READ):
        for claim in reversed([claim for claim in inputs.claims_of(entry) if claim.kind == "fact"]):
            if entry.position < before and replaces(newest.get(claim.attribute, claim), claim.value):
                return entry.position
            newest.setdefault(claim.attribute, claim)
    return -1


def outdated_replies(inputs: CallInput) -> Iterator[Entry]:
    """What the agent said straight after a read that a later one contradicted."""
    keyed = [entry for entry in inputs.path if entry.form.key and entry.message.role == "tool"]
    latest = {entry.form.key: entry for entry in keyed}
    for result in keyed:
        newest, at = latest[result.form.key], result.position + 1
        is_alone = newest is not result and inputs.path[at - 2].message.calls and inputs.path[at - 3].opens_turn
        if is_alone and differs(result, newest) and not inputs.path[at].is_tool_traffic:
            yield inputs.path[at]


def _overwritten(inputs: CallInput) -> Iterator[Edit]:
    """The read stays, with a warning: an agent goes on editing a file from what it read of it."""
    written: set[str] = set()
    for entry, record in reversed(inputs.records(inputs.previous.cut)):
        written.update(record.written)
        shown = files_shown(record.call) if written and entry.form.key else ()
        is_stale = any(is_same_file(one, other) for one in shown for other in written)
        if is_stale and inputs.request.dialect.holds_text(entry.message):
            yield Edit(entry.position, reason("file_changed"), note=block("note", inputs.wording.written_since))


def _stale_results(inputs: CallInput, results: list[Entry], latest: dict[str, Entry]) -> Iterator[Edit]:
    for entry in results:
        is_worth_it = differs(entry, latest[entry.form.key]) or entry.message.tokens > MIN_DUPLICATE_TOKENS
        if is_worth_it and inputs.request.dialect.holds_text(entry.message):
            yield Edit(
                entry.position,
                reason("stale_result"),
                f"[Replaced by a later result of the same call; {recall_hint(inputs, entry)}]",
            )


def _stale_turns(inputs: CallInput, results: list[Entry], latest: dict[str, Entry]) -> Iterator[Edit]:
    """A turn that only looked something up goes whole, or its reply would go on stating the old answer."""
    outdated = {entry for entry in results if differs(entry, latest[entry.form.key])}
    for turn in {_removable_turn(inputs, entry) for entry in outdated} - {range(0)}:
        asked, *rest = inputs.path[turn.start : turn.stop]
        arguments = " ".join(call.arguments for entry in rest for call in entry.message.calls)
        if all(e.message.role == "assistant" or e in outdated for e in rest) and only_asks(inputs, asked, arguments):
            yield from (Edit(entry.position, reason("stale_turn")) for entry in (asked, *rest))


def _repeats(inputs: CallInput, replies: list[Entry], latest: dict[str, Entry]) -> Iterator[Edit]:
    dropped: Counter[str] = Counter()
    for reply in replies:
        if (turn := _removable_turn(inputs, reply)) and turn[-1] == reply.position:
            dropped[reply.form.key] += 1
            yield from (Edit(position, reason("repeated_later")) for position in turn)
    for key, count in dropped.items():
        note = block("note", inputs.wording.repeated.format(count=count + 1))
        start = next(inputs.path[at] for at in range(latest[key].position, -1, -1) if inputs.path[at].opens_turn)
        yield Edit(start.position, reason("stands_for_repeats", n=count + 1), note=note)


def _removable_turn(inputs: CallInput, entry: Entry) -> range:
    """Empty if the entry's turn is one of the last, or holds the task in hand."""
    turn = _turn_of(inputs, entry)
    recent = [each.position for each in islice(inputs.turns(), inputs.settings.context.keep_turns)]
    return turn if turn and turn[0] < min(recent) and inputs.required.isdisjoint(turn) else range(0)


def _turn_of(inputs: CallInput, entry: Entry) -> range:
    """Empty if the turn is long, or began before the cut."""
    path, at = inputs.path, entry.position
    first = max(inputs.previous.cut, at - MAX_REPEAT_MESSAGES)
    start = next((position for position in range(at, first - 1, -1) if path[position].opens_turn), None)
    later = range(at + 1, min(at + MAX_REPEAT_MESSAGES, len(path)) + 1)
    end = next((position for position in later if position == len(path) or path[position].opens_turn), None)
    return range(0) if start is None or end is None else range(start, end)
