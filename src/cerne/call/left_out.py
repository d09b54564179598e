"""What was left out of a conversation, made searchable, and kept in this process between its calls."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from cerne.case.recall.lines import Style
from cerne.case.recall.offering import SUBJECT_SHARE, Offering
from cerne.case.recall.past import Past
from cerne.case.recall.search import Search, Seen
from cerne.case.turns import ACTION_TOKENS
from cerne.case.view import CaseView
from cerne.log.entries import Conversation, Entry
from cerne.log.episode import MAX_CHARACTERS, TOOL, Episode, said_in
from cerne.log.epoch import Epoch
from cerne.log.offers import Offer, Question, Retrieval
from cerne.plan.cache import PlanCache
from cerne.plan.case import said_from, times_of
from cerne.plan.input import CallInput
from cerne.plan.view import View
from cerne.search.analyser import terms
from cerne.text import tokens
from cerne.text.blocks import block, indented
from cerne.text.values import clip, exact_values, is_code
from cerne.tools.use.reads import files_shown, is_same_file, is_unchanged, name_words, shows_file
from cerne.tools.use.records import ToolUse

if TYPE_CHECKING:
    from cerne.search.index import Index

MAX_RESULTS, MAX_ROWS, ROW_LENGTH = 4, 8, 500
QUERY_LENGTH, INDEXED_LENGTH = 2000, 2_000_000
CALL_TOKENS, BLOCK_TOKENS = 60, 12
MIN_COVERAGE, MIN_WORDS = 0.6, 2
FIRST_ROWS, RECENT_MESSAGES = 1, 20
ANY_RELEVANCE = 0.01

Hit = tuple[Entry, ToolUse, set[str]]
"""A result, with the terms that pick its rows."""


@dataclass(frozen=True)
class Visible:
    view: View
    offers: Sequence[Offer]

    @cached_property
    def everything(self) -> str:
        texts = (each.text for part in (self.view.shown, self.view.offers, self.offers) for each in part)
        return "\n".join([self.view.epoch.digest, *texts])

    @cached_property
    def recent_terms(self) -> set[str]:
        """Of what was said and called, before the newest message."""
        said = (each.entry.message for each in self.view.shown[-RECENT_MESSAGES:-1])
        return {term for message in said if message.role != "tool" for term in terms(message.full_text[:QUERY_LENGTH])}


class LeftOut:
    """It follows one branch, and an entry is analysed once, after it has been left out."""

    def __init__(self) -> None:
        self._dialogue = Past()
        self._spoken = self._read = 0
        self._last: Entry | None = None
        self._results: dict[int, ToolUse] = {}  # by position
        self._by_subject: dict[str, deque[int]] = {}
        self._index: Index | None = None
        self._lock = threading.Lock()

    def follows(self, path: list[Entry]) -> bool:
        last = self._last
        return last is None or (last.position < len(path) and path[last.position].id == last.id)

    def exchanges(self, inputs: CallInput, question: Question, case: CaseView | None) -> Retrieval:
        """What the newest message calls for, by its words alone."""
        style = Style(inputs.language, inputs.options.now, is_memory=False, is_beside_case=question.has_case)
        with self._lock:
            return Offering(
                self._caught_up(inputs, case), question, style, None, inputs.settings.memory.threshold
            ).gather()

    def search(self, inputs: CallInput, query: str, room: int, case: CaseView | None) -> str:
        """What the model asks for, where one shared word will do."""
        style = Style(inputs.language, inputs.options.now, is_memory=False)
        if case and any(entry.form.is_summary for entry in inputs.path):  # only the case has what came before it
            with case.lock:
                return Search(case, None, query, style, Seen()).choose(ANY_RELEVANCE, room).text
        with self._lock:
            return Search(self._caught_up(inputs, case), None, query, style, Seen()).choose(ANY_RELEVANCE, room).text

    def _caught_up(self, inputs: CallInput, case: CaseView | None) -> Past:
        """The dialogue of this branch, with the notes of its case if it has one of its own."""
        start, self._last = self._spoken, inputs.path[-1]
        times = times_of(inputs.path[start:])
        for entry, said in said_from(inputs.path, start, inputs.settings.context.prune):
            seconds = times[entry.position - start]
            at = None if seconds is None else datetime.fromtimestamp(seconds, inputs.zone)
            if isinstance(said, ToolUse):
                episode = Episode.of(entry.id, TOOL, said.line(ACTION_TOKENS) if said.is_action else "", at)
            else:
                episode = Episode.of(entry.id, said.role, said_in(said)[:MAX_CHARACTERS], at, name=said.name)
            if episode.text:
                self._dialogue.add(replace(episode, turn=entry.position))
        self._spoken = max(start, len(inputs.path))
        if case and not case.file.subject.is_personal:
            with case.lock:
                self._dialogue.take_notes_of(case)
        return self._dialogue

    def rows(self, inputs: CallInput, epoch: Epoch, query: str, room: int, *, seen: Visible | None) -> str:
        """The rows that have the query's words. With `seen`, nobody asked, so the query must clearly name them."""
        wording, found = inputs.wording, dict[int, str]()
        with self._lock:
            hits = list(self._hits(inputs, epoch, query[:QUERY_LENGTH], is_asked=seen is None))
            hits += self._of_subject(inputs, query[:QUERY_LENGTH], seen) if seen else ()
        room -= tokens.count(wording.results) + BLOCK_TOKENS if hits else 0
        for entry, use, wanted in hits:
            rows = _best_rows(use, wanted) if len(found) < MAX_RESULTS else []
            if (
                not rows
                or entry.position in found
                or (seen and _are_in([*rows, use.call.arguments], seen.everything))
                or _is_stale(inputs, entry, use)
            ):
                continue
            body = "\n".join([*(clip(row, ROW_LENGTH) for row in rows), f"[… handle {entry.handle}]"])
            text = f"{wording.roles['tool']}: {indented(f'{use.called(CALL_TOKENS)} → {body}')}"
            if (size := tokens.count(text)) <= room:
                found[entry.position], room = text, room - size
        return block("recalled", "\n".join([wording.results, *(found[at] for at in sorted(found))])) if found else ""

    def _hits(self, inputs: CallInput, epoch: Epoch, query: str, is_asked: bool) -> Iterator[Hit]:
        """The best first, and the newest among equals."""
        if (index := self._indexed(inputs, epoch)) is None:
            return
        wanted, match, results = set(terms(query)), index.match(query), list(self._results.items())
        holders = {code: set(index.holding(code).tolist()) for code in wanted if is_code(code, short_numbers=True)}
        holders = {code: having for code, having in holders.items() if len(having) <= MAX_RESULTS}  # or it picks none
        ranked = sorted(match.bm25.nonzero()[0].tolist(), key=lambda at: (match.coverage[at], at), reverse=True)
        for at in ranked[: 4 * MAX_RESULTS]:
            position, use = results[at]
            named = {code for code, having in holders.items() if at in having}
            by_words = match.coverage[at] >= MIN_COVERAGE and len(wanted) >= MIN_WORDS and at == ranked[0]
            if position < len(inputs.path) and (is_asked or ((named or by_words) and not shows_file(use.call))):
                yield inputs.path[position], use, named or wanted

    def _of_subject(self, inputs: CallInput, query: str, seen: "Visible") -> Iterator[Hit]:
        """The lookups of a tool whose name has a word of the message, when the last turns were about other things."""
        words = set(terms(query))
        named = words & self._by_subject.keys()
        if len(named) >= SUBJECT_SHARE * len(words) and named and (subjects := named - seen.recent_terms):
            for position in sorted({at for subject in subjects for at in self._by_subject[subject]}, reverse=True):
                if position < len(inputs.path):
                    yield inputs.path[position], self._results[position], set()

    def _indexed(self, inputs: CallInput, epoch: Epoch) -> "Index | None":
        unread = inputs.path[min(self._read, epoch.cut) :]
        wanted = {entry.position for entry in unread if _is_out(entry, epoch)} - self._results.keys()
        self._read, self._last = epoch.cut, inputs.path[-1]
        if wanted:
            from cerne.search.index import Index

            new = {entry.position: use for entry, use in inputs.records(min(wanted)) if entry.position in wanted}
            self._index = self._index or Index()
            self._index.add(f"{use.call.arguments} {use.result.text[:INDEXED_LENGTH]}" for use in new.values())
            self._results |= new
            for position, use in new.items():
                for subject in terms(" ".join(name_words(use.call.name)[1:])) if not shows_file(use.call) else ():
                    self._by_subject.setdefault(subject, deque(maxlen=MAX_RESULTS)).append(position)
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
        [row for row, count in zip(rows, counts, strict=True) if count == best][:MAX_ROWS]
        if best
        else rows[:FIRST_ROWS]
    )


def _pieces(row: str) -> list[str]:
    step = ROW_LENGTH - 100  # they overlap, so that a value at the edge of one is whole in the next
    return [row[start : start + ROW_LENGTH] for start in range(0, max(len(row) - 100, 1), step)]


def _are_in(rows: list[str], visible: str) -> bool:
    """Whether the view has their values already, in whatever layout."""
    return all(value in visible for row in rows for value in exact_values(row) or [row])


def _is_stale(inputs: CallInput, entry: Entry, record: ToolUse) -> bool:
    if not record.read:
        return False
    shown = files_shown(record.call)
    for _, later in inputs.records(entry.position + 1):
        is_newer = later.read == record.read and not later.failed and not is_unchanged(later.result.text)
        if is_newer or (shown and any(is_same_file(one, other) for one in shown for other in later.written)):
            return True
    return False


@dataclass
class Warm:
    entries: list[Entry]
    """The conversation's own list, which is replaced when its entries are read anew."""
    left_out: LeftOut
    plans: PlanCache = field(default_factory=PlanCache)


class WarmConversations:
    def __init__(self) -> None:
        self._known: WeakKeyDictionary[Conversation, Warm] = WeakKeyDictionary()

    def of(self, conversation: Conversation, path: list[Entry]) -> Warm:
        """With the conversation held."""
        warm = self._known.get(conversation)
        if warm is None or warm.entries is not conversation.entries:
            warm = self._known[conversation] = Warm(conversation.entries, LeftOut())
        elif not warm.left_out.follows(path):
            warm.left_out = LeftOut()
        return warm
