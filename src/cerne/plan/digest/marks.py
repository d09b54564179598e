"""Marking the lines that something later replaced. They stay in their place: the order tells the rest."""

from collections import Counter
from collections.abc import Iterator, Sequence

from cerne.lang.wording import Wording
from cerne.plan.digest.claims import replaces
from cerne.plan.digest.transcript import Exchange, Quote
from cerne.plan.digest.work import LOOKUP_LENGTH
from cerne.speech import Claim, fold
from cerne.text.values import exact_values
from cerne.tooluse.effects import files_shown, is_same_file, is_unchanged

COMPARED = 200  # exchanges; older ones will not fit anyway
MIN_REPEAT_LENGTH, MAX_REQUEST_LENGTH = 100, 160  # characters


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
            last = newest.setdefault(record.read, line)
            later = last.record
            if written and any(is_same_file(shown, each) for shown in files_shown(record.call) for each in written):
                line.is_stale, line.marks = True, [wording.file_changed]
            elif later and later.result.text != record.result.text and later.rows != record.rows:
                line.is_stale, line.marks = True, [wording.replaced]
                last.is_news = len(later.result.text) <= LOOKUP_LENGTH and not files_shown(record.call)
        if (calls := [line for line in exchange.lines if line.record]) and all(line.is_stale for line in calls):
            for reply in exchange.of_kind("reply"):
                reply.marks.append(wording.outdated)


def mark_replaced(exchanges: Sequence[Exchange], wording: Wording) -> None:
    """A value that the user later changed, where they gave it and where that exchange repeats it."""
    later: list[Claim] = []
    for exchange in reversed(exchanges):
        for said in reversed(exchange.of_kind("user")):
            facts = [claim for claim in said.told.claims if claim.kind != "instruction"]
            for old in (claim for claim in facts if claim.kind == "fact" and _is_ended(claim, later)):
                for line in _repeating(exchange, said, old.value):
                    line.marks.append(f"{old.value}: {wording.replaced}")
            later += facts


def without_repeats(exchanges: Sequence[Exchange]) -> list[Exchange]:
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


def _is_ended(old: Claim, later: list[Claim]) -> bool:
    """`later` has the newest first, and the newest word on an attribute decides."""
    for claim in (each for each in later if each.attribute == old.attribute):
        if claim.kind == "retraction" and fold(claim.value) in ("", fold(old.value)):
            return True
        if claim.kind == "fact" and (claim.single or fold(claim.value) == fold(old.value)):
            return replaces(claim, old.value)
    return False


def _repeating(exchange: Exchange, said: Quote, value: str) -> Iterator[Quote]:
    yield said
    for line in exchange.of_kind("reply", "action"):
        if len(value) > 2 and fold(value) in fold(line.text(200)):
            yield line


def _outline(exchange: Exchange) -> tuple[str, ...]:
    """What repeats share, short of their results, which are slow to read."""
    return tuple(line.words for line in exchange.lines if line.kind != "user")


def _repeat_key(exchange: Exchange) -> tuple[str, ...]:
    """How the user put it counts only if it told something that the calls do not."""
    asked, rest = exchange.of_kind("user"), [line for line in exchange.lines if line.kind != "user"]
    done = [f"{r.call.name} {r.call.arguments} {r.rows}" for line in rest if len(rest) < 8 and (r := line.record)]
    said = [line.words for line in rest]
    if exchange.question or not asked or len(rest) >= 8 or not (done or sum(map(len, said)) >= MIN_REPEAT_LENGTH):
        return ()
    words = " ".join(line.words for line in asked)
    only_asks = done and len(words) < MAX_REQUEST_LENGTH and exact_values(words) <= exact_values(" ".join(done))
    return ("" if only_asks and not any(line.told.claims for line in asked) else fold(words), *done, *said)
