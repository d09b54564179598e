"""What was left out of this conversation, made searchable: its dialogue, and the rows of its tool results."""

from collections.abc import Callable, Iterator, Set
from dataclasses import replace
from typing import TYPE_CHECKING

from cerne import tokens
from cerne.blocks import block, indented
from cerne.clock import from_seconds
from cerne.log.entries import Entry
from cerne.log.epoch import Epoch
from cerne.memory import episodes
from cerne.memory.past import Past
from cerne.plan.input import CallInput
from cerne.plan.story import said_from, times_of
from cerne.search.analyser import is_code, terms
from cerne.text.values import clip, exact_values
from cerne.tooluse.effects import files_shown, is_same_file, is_unchanged
from cerne.tooluse.reads import shows_file
from cerne.tooluse.records import ToolUse

if TYPE_CHECKING:
    from cerne.search.index import Index

MAX_RESULTS, MAX_ROWS, ROW_LENGTH = 4, 8, 500
QUERY_LENGTH, INDEXED_LENGTH = 2000, 2_000_000
CALL_TOKENS = 60
MIN_COVERAGE, MIN_WORDS = 0.6, 2


class LeftOut:
    """It follows one branch, and an entry is analysed once, after it has been left out."""

    def __init__(self, keyed_hash: Callable[[str], str]) -> None:
        self._dialogue = Past(keyed_hash)
        self._spoken = self._read = 0
        self._last: Entry | None = None
        self._results: dict[Entry, ToolUse] = {}
        self._index: Index | None = None

    def follows(self, path: list[Entry]) -> bool:
        return self._last is None or self._last.is_on(path)

    def dialogue(self, frame: CallInput) -> Past:
        """As memory would hold it, for a conversation that has no user."""
        start, self._last = self._spoken, frame.path[-1]
        if start < len(frame.path):
            times = times_of(frame.path[start:])
            for entry, said in said_from(frame.path, start, frame.settings.context.prune):
                at = from_seconds(times[entry.position - start] or 0).astimezone(frame.zone)
                for episode in episodes.spoken([(entry.id, said)], None, at):
                    self._dialogue.add(replace(episode, number=entry.position))
            self._spoken = len(frame.path)
        return self._dialogue

    def rows(self, frame: CallInput, epoch: Epoch, query: str, room: int, *, seen: Callable[[], str] | None) -> str:
        """The rows that have the query's words. With `seen`, nobody asked: only an id or most of the words will do."""
        wanted, found = set(terms(query[:QUERY_LENGTH])), dict[int, str]()
        room -= tokens.count(frame.wording.results) + 12
        for entry, record, named in self._hits(frame, epoch, query[:QUERY_LENGTH], is_asked=seen is None):
            rows = _best_rows(record, named or wanted)
            if len(found) >= MAX_RESULTS:
                break
            if not rows or _is_stale(frame, entry, record) or (seen and _are_in(rows, seen())):
                continue
            body = "\n".join([*(clip(row, ROW_LENGTH) for row in rows), f"[… handle {entry.handle}]"])
            text = f"{frame.wording.roles['tool']}: {indented(f'{record.called(CALL_TOKENS)} → {body}')}"
            if (size := tokens.count(text)) <= room:
                found[entry.position], room = text, room - size
        return (
            block("recalled", "\n".join([frame.wording.results, *(found[at] for at in sorted(found))])) if found else ""
        )

    def _hits(
        self, frame: CallInput, epoch: Epoch, query: str, is_asked: bool
    ) -> Iterator[tuple[Entry, ToolUse, set[str]]]:
        """The best first, and the newest among equals. Each comes with the ids of the query that it has."""
        if (index := self._indexed(frame, epoch)) is None:
            return
        wanted, match, results = set(terms(query)), index.match(query), list(self._results.items())
        holders = {code: set(index.holding(code).tolist()) for code in filter(_is_id, wanted)}
        holders = {code: having for code, having in holders.items() if len(having) <= MAX_RESULTS}  # or it picks none
        ranked = sorted(match.bm25.nonzero()[0].tolist(), key=lambda at: (match.coverage[at], at), reverse=True)
        for at in ranked[: 4 * MAX_RESULTS]:
            entry, record = results[at]
            named = {code for code, having in holders.items() if at in having}
            by_words = match.coverage[at] >= MIN_COVERAGE and len(wanted) >= MIN_WORDS and at == ranked[0]
            if is_asked or ((named or by_words) and not shows_file(record.call)):
                yield entry, record, named

    def _indexed(self, frame: CallInput, epoch: Epoch) -> "Index | None":
        start, self._last = min(self._read, epoch.cut), frame.path[-1]
        is_out = [e for e in frame.path[start:] if _is_out(e, epoch) and e not in self._results]
        new = {e: record for e, record in frame.records(is_out[0].position) if _is_out(e, epoch)} if is_out else {}
        new, self._read = {entry: new[entry] for entry in is_out if entry in new}, epoch.cut
        if new:
            from cerne.search.index import Index

            self._index = self._index or Index()
            self._index.add(f"{record.call.arguments} {record.result.text[:INDEXED_LENGTH]}" for record in new.values())
            self._results |= new
        return self._index


def _is_out(entry: Entry, epoch: Epoch) -> bool:
    edit = epoch.edit_at.get(entry.position)
    is_cut = entry.position < epoch.cut or entry.form.cut or (edit is not None and not edit.note)
    return is_cut and entry.message.role == "tool" and not entry.hidden


def _best_rows(record: ToolUse, wanted: Set[str]) -> list[str]:
    """Those with the most of the wanted terms, in their order. If the call itself has them all, the first ones."""
    rows = [piece for row in record.rows for piece in _pieces(row)]
    wanted = wanted - set(terms(record.call.arguments))
    counts = [len(wanted & set(terms(row))) for row in rows] if wanted else []
    best = max(counts, default=0)
    return (
        [row for row, count in zip(rows, counts, strict=True) if count == best][:MAX_ROWS] if best else rows[:MAX_ROWS]
    )


def _pieces(row: str) -> list[str]:
    step = ROW_LENGTH - 100  # they overlap, so that a value at the edge of one is whole in the next
    return [row[start : start + ROW_LENGTH] for start in range(0, max(len(row) - 100, 1), step)]


def _are_in(rows: list[str], visible: str) -> bool:
    """Whether the view has their values already, in whatever layout."""
    return all(value in visible for row in rows for value in exact_values(row) or [row])


def _is_stale(frame: CallInput, entry: Entry, record: ToolUse) -> bool:
    if not record.read:
        return False
    shown = files_shown(record.call)
    for _, later in frame.records(entry.position + 1):
        is_newer = later.read == record.read and not later.failed and not is_unchanged(later.result.text)
        if is_newer or (shown and any(is_same_file(one, other) for one in shown for other in later.written)):
            return True
    return False


def _is_id(term: str) -> bool:
    is_year = len(term) == 4 and term.startswith(("19", "20"))
    return is_code(term) or (term.isdigit() and len(term) >= 4 and not is_year)
