"""What an epoch removes because it is provably spare: stale reads, bulky old results, and whatever was repeated."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from cerne.lang.reasons import reason
from cerne.log.entries import Entry
from cerne.log.epoch import Edit
from cerne.plan.input import CallInput
from cerne.plan.prune import MAX_REPEAT_MESSAGES, differs, recall_hint
from cerne.text.blocks import block
from cerne.text.sentences import without_repeats
from cerne.text.values import exact_values
from cerne.tools.use.reads import files_shown, is_same_file, rule_for, shows_file
from cerne.tools.use.records import ToolUse

MIN_DUPLICATE_TOKENS = 40
SHORT_CHAT_TOKENS = 4000
"""A chat under this size keeps its bulky results and its repeated sentences."""
BULKY_TOKENS, USED_ROWS_TOKENS = 150, 80
IN_HAND_TURNS = 12
"""A result is in hand for this many turns, or until the conversation pauses."""
USED_WITHIN = 6  # messages


def pending_edits(inputs: CallInput) -> dict[int, Edit]:
    """All that could be removed from the messages in view, whether or not an earlier epoch already did."""
    bulky = (_used_rows(inputs, entry, record) for entry, record in _bulky_results(inputs))
    return {edit.position: edit for edit in (*_overwritten(inputs), *bulky)} | _superseded(inputs)


def removable(inputs: CallInput) -> set[int]:
    """The positions that `pending_edits` would shorten or drop, without the cost of writing what replaces them."""
    superseded = {position for position, edit in _superseded(inputs).items() if not edit.note}
    return superseded.union(entry.position for entry, _ in _bulky_results(inputs))


def _superseded(inputs: CallInput) -> dict[int, Edit]:
    keyed = [entry for entry in inputs.path[inputs.previous.cut :] if entry.form.key]
    latest = {entry.form.key: entry for entry in keyed}
    earlier = [entry for entry in keyed if latest[entry.form.key] is not entry]
    stale = [entry for entry in earlier if entry.message.role == "tool"]
    replies = [entry for entry in earlier if entry.message.role == "assistant"]
    edits = (*_stale_results(inputs, stale, latest), *_repeats(inputs, replies, latest))
    return {edit.position: edit for edit in edits}


def repeated_sentences(inputs: CallInput) -> dict[int, Edit]:
    """Too little to begin an epoch for, so it waits for one."""
    edits, later, end = {}, set[str](), _in_hand_from(inputs)
    for entry in reversed(inputs.path[inputs.previous.cut :]) if end else ():
        message = entry.message
        if message.role != "assistant" or entry.is_out or not entry.ends_turn or message.thinking or message.opaque:
            continue
        text = without_repeats(message.text, later)
        if entry.position < end and text != message.text and len(message.items) == 1:
            edits[entry.position] = Edit(entry.position, reason("said_again_later"), text)
    return edits


def _in_hand_from(inputs: CallInput) -> int:
    """Where the matter in hand begins. It is 0 for an agent, a short chat, and a history that came all at once."""
    totals = inputs.totals
    is_long = totals.message_tokens + totals.result_tokens > SHORT_CHAT_TOKENS
    if not (is_long and inputs.last_call and inputs.workload == "chat" and inputs.settings.context.digest):
        return 0
    has_paused = False
    for count, entry in enumerate(inputs.turns(inputs.previous.cut), 1):
        has_paused = has_paused or bool(entry.form.pause)
        if count >= inputs.settings.context.keep_turns and (has_paused or count >= IN_HAND_TURNS):
            return entry.position
    return 0


def _bulky_results(inputs: CallInput) -> Iterator[tuple[Entry, ToolUse]]:
    """The long lookups that are no longer in hand."""
    end, edited = _in_hand_from(inputs), inputs.previous.edit_at
    bulky = (
        e
        for e in inputs.path[inputs.previous.cut : end]
        if e.message.role == "tool" and e.message.tokens > BULKY_TOKENS
    )
    wanted = {
        entry.position for entry in bulky if entry.position not in edited and entry.position not in inputs.required
    }
    for entry, record in inputs.records(min(wanted)) if wanted else ():
        if entry.position not in wanted or record.is_action or not inputs.request.dialect.holds_text(entry.message):
            continue
        if not (rule_for(record.call, inputs.settings.context.prune).exact or shows_file(record.call)):
            yield entry, record


def _used_rows(inputs: CallInput, entry: Entry, record: ToolUse) -> Edit:
    """Of a long lookup, only the rows that the next messages used stay."""
    following = (each.message for each in inputs.path[entry.position : entry.position + USED_WITHIN])
    used = exact_values(" ".join(message.full_text for message in following if message.role != "tool"))
    rows = [*record.used_rows(used, USED_ROWS_TOKENS), f"[… {recall_hint(inputs, entry)}]"]
    return Edit(entry.position, reason("bulky_result"), "\n".join(rows))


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
