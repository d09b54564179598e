"""Marking the lines that something later replaced. They stay in their place: the order tells the rest."""

from collections import Counter
from collections.abc import Sequence

from cerne.lang.wording import Wording
from cerne.plan.digest.transcript import Exchange, Quote
from cerne.text.folding import fold
from cerne.text.repeats import without_repeats
from cerne.tooluse.effects import files_shown, is_same_file, is_unchanged

COMPARED = 200  # exchanges; older ones will not fit anyway
STOCK_QUESTION = 3  # times that it is asked
MIN_REPEAT_LENGTH = 100  # characters


def mark_stale(exchanges: Sequence[Exchange], wording: Wording) -> None:
    """Reads that a later read or write overtook, and the replies that stood on them alone."""
    newest: dict[str, Quote] = {}
    written: set[str] = set()
    for exchange in reversed(exchanges):
        for line in reversed(exchange.lines):
            if (record := line.record) is None:
                continue
            written.update(record.written)
            if not record.read or record.failed or is_unchanged(record.result.text):
                continue
            later = newest.setdefault(record.read, line).record
            if written and any(is_same_file(shown, each) for shown in files_shown(record.call) for each in written):
                line.is_stale, line.marks = True, [wording.file_changed]
            elif later and later.result.text != record.result.text and later.rows != record.rows:
                line.is_stale, line.marks = True, [wording.replaced]
        if (calls := [line for line in exchange.lines if line.record]) and all(line.is_stale for line in calls):
            for reply in exchange.of_kind("reply"):
                reply.marks.append(wording.outdated)


def drop_repeated_sentences(lines: Sequence[Quote]) -> None:
    later: set[str] = set()
    replies = [line for line in reversed(lines) if line.kind == "reply" and not line.told.is_covered][: 2 * COMPARED]
    asked = Counter(line.question for line in replies)
    for line in replies:
        if asked[line.question] >= STOCK_QUESTION:  # as "Anything else?", which gives no answer its meaning
            line.question = ""
        line.words = without_repeats(line.words, later)


def fold_repeats(exchanges: Sequence[Exchange]) -> list[Exchange]:
    """Exchanges that did and said the same become the last of them, with a count."""
    same: dict[tuple[str, ...], list[Exchange]] = {}
    outlines = {exchange: _outline(exchange) for exchange in exchanges[-COMPARED:]}
    counts = Counter(outlines.values())
    for exchange, outline in outlines.items():
        if counts[outline] > 1 and (key := _repeat_key(exchange)):
            same.setdefault(key, []).append(exchange)
    earlier = set()
    for *others, last in same.values():
        earlier.update(others)
        last.lines[0].marks += [f"{len(others) + 1}×"] if others else []
        for line in last.of_kind("action") if others else ():
            line.marks.append(f"{len(others) + 1}×")
    return [exchange for exchange in exchanges if exchange not in earlier]


def _outline(exchange: Exchange) -> tuple[str, ...]:
    """What repeats share, short of their results, which are slow to read."""
    return tuple(line.words for line in exchange.lines if line.kind != "user")


def _repeat_key(exchange: Exchange) -> tuple[str, ...]:
    asked, rest = exchange.of_kind("user"), [line for line in exchange.lines if line.kind != "user"]
    done = [f"{r.call.name} {r.call.arguments} {r.rows}" for line in rest if len(rest) < 8 and (r := line.record)]
    said = [line.words for line in rest]
    if exchange.question or not asked or len(rest) >= 8 or not (done or sum(map(len, said)) >= MIN_REPEAT_LENGTH):
        return ()
    return (fold(" ".join(line.words for line in asked)), *done, *said)
