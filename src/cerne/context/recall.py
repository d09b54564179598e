"""Finding again what was left out, when a new message names it or the model asks for it."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from cerne import tokens
from cerne.context.epoch import Epoch
from cerne.context.settle import differs
from cerne.conversation.entries import Entry
from cerne.digest.excerpts import call_lines
from cerne.digest.values import clip, sentences
from cerne.digest.wording import Wording
from cerne.search.analyser import is_code, terms

MAX_POSTINGS = 64
MAX_HITS, MAX_BY_WORDS, MAX_LEADS = 4, 1, 2
MAX_LINES, LINE_LENGTH = 8, 500
WHOLE_LENGTH = 600  # a message this short comes back whole
QUERY_LENGTH = 2000
INDEXED_LENGTH = 2_000_000
VISIBLE_LENGTH = 20_000
MIN_COVERAGE = 0.45
TELLING_LENGTH = 6  # one word alone must be at least this long
RARE_SHARE = 0.1


@dataclass
class Postings:
    """Which entries have each term. An entry is analysed once, and only after it has been left out."""

    indexed: set[Entry] = field(default_factory=set)
    entries: dict[str, list[Entry]] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    epoch: str | None = None
    _visible: set[str] = field(default_factory=set)
    _seen: set[str] = field(default_factory=set)

    def terms_in(self, texts: Iterable[str]) -> set[str]:
        """Of the view, which within an epoch only grows."""
        now = set(texts)
        if not self._visible <= now:
            self._visible, self._seen = set(), set()
        for text in now - self._visible:
            self._seen.update(terms(text[:VISIBLE_LENGTH]))
        self._visible = now
        return self._seen

    def cover(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if entry in self.indexed or entry.hidden or entry.form.erased:
                continue
            self.indexed.add(entry)
            text = entry.message.text if entry.form.cut or entry.form.text is None else entry.form.text
            for term in set(terms(" ".join([text[:INDEXED_LENGTH], *(c.arguments for c in entry.message.calls)]))):
                self.counts[term] += 1
                having = self.entries.setdefault(term, [])
                having.append(entry)
                if len(having) > MAX_POSTINGS:  # the first mention is often the one that explains
                    del having[1]


@dataclass(frozen=True, slots=True)
class Found:
    entry: Entry
    text: str


@dataclass(frozen=True)
class Recalling:
    path: list[Entry]
    epoch: Epoch
    postings: Postings
    wording: Wording
    _weights: dict[str, float] = field(default_factory=dict)

    def named_in(self, message: str, visible: Iterable[str], room: int) -> list[Found]:
        """What a user's message clearly refers to and the view lacks. An id is enough; words must mostly agree."""
        wanted = self._known(message)
        codes = set(filter(_is_id, wanted))
        is_rare = max(4, RARE_SHARE * len(self.postings.indexed))
        rare = {term for term in wanted if self.postings.counts[term] <= is_rare and len(term) > 3}
        if not (codes or rare):
            return []
        enough = MIN_COVERAGE * self._score(set(terms(message[:QUERY_LENGTH])))
        rarest = sorted(rare, key=lambda term: (self.postings.counts[term], term))[:MAX_LEADS]
        hits = self._ranked(wanted, leads=codes.union(rarest if self._score(wanted) >= enough else ()))
        by_id = [hit for hit in hits if hit[1] & codes][:MAX_HITS]
        by_words = [hit for hit in hits[:MAX_BY_WORDS] if self._score(hit[1]) >= enough and hit not in by_id]
        by_words = [hit for hit in by_words if len(hit[1]) > 1 or len(min(hit[1])) >= TELLING_LENGTH]
        if not (by_id or by_words):
            return []
        seen = self.postings.terms_in(visible)
        by_words = [hit for hit in by_words if hit[1] & (rare - seen) and hit[0] not in self.outdated]
        return self._excerpts([*by_id, *by_words], codes, seen, room)

    def search(self, query: str, room: int) -> list[Found]:
        wanted = self._known(query)
        return self._excerpts(self._ranked(wanted, leads=wanted), set(), set(), room)

    @cached_property
    def outdated(self) -> set[Entry]:
        """Results that a later read contradicted, and what the agent went on to say in the same turn."""
        keyed = [entry for entry in self.path if entry.form.key and entry.message.role == "tool"]
        latest = {entry.form.key: entry for entry in keyed}
        outdated = set()
        for result in keyed:
            if (newest := latest[result.form.key]) is not result and differs(result, newest):
                outdated.add(result)
                for entry in self.path[result.position + 1 : min(result.position + 8, newest.position)]:
                    if entry.opens_turn:
                        break
                    outdated |= {entry} if entry.message.role == "assistant" else set()
        return outdated

    def _known(self, query: str) -> set[str]:
        epoch, postings = self.epoch, self.postings
        if postings.epoch != epoch.id:
            postings.cover([*self.path[: epoch.cut], *(self.path[edit.position] for edit in epoch.edits)])
            postings.epoch = epoch.id
        postings.cover(entry for entry in self.path[epoch.cut :] if entry.form.cut)
        return {term for term in terms(query[:QUERY_LENGTH]) if term in postings.entries} if postings.entries else set()

    def _is_left_out(self, entry: Entry) -> bool:
        edit = self.epoch.edit_at.get(entry.position)
        is_digested = entry.position < self.epoch.cut and entry.position not in self.epoch.kept
        return entry.is_on(self.path) and (is_digested or entry.form.cut or (edit is not None and not edit.note))

    def _weight(self, term: str) -> float:
        if term not in self._weights:
            self._weights[term] = math.log(1 + len(self.postings.indexed) / max(self.postings.counts[term], 1))
        return self._weights[term]

    def _score(self, matched: set[str]) -> float:
        return math.fsum(map(self._weight, matched))

    def _ranked(self, wanted: set[str], leads: set[str]) -> list[tuple[Entry, set[str]]]:
        """The entries that have one of the leads, each with the wanted terms that it has, the best first."""
        having = self.postings.entries
        matched = {entry: set[str]() for term in leads for entry in having[term] if self._is_left_out(entry)}
        for term in wanted if matched else ():
            for entry in matched.keys() & having[term]:
                matched[entry].add(term)
        return sorted(matched.items(), key=lambda hit: (self._score(hit[1]), hit[0].position), reverse=True)

    def _excerpts(self, hits: list[tuple[Entry, set[str]]], codes: set[str], seen: set[str], room: int) -> list[Found]:
        found: dict[Entry, str] = {}
        said: set[str] = set()
        for hit, matched in hits[: 4 * MAX_HITS]:
            for entry in self._with_answer(hit):
                lines = _lines(entry, matched & codes or matched)
                news = set(terms("\n".join(lines))) - seen - said
                text = f"{self._label(entry)}: " + "\n  ".join(lines)
                if entry not in found and news and len(found) < 2 * MAX_HITS and (size := tokens.count(text)) <= room:
                    found[entry], room = text, room - size
                    said |= news
        return [Found(entry, found[entry]) for entry in sorted(found, key=lambda entry: entry.position)]

    def _with_answer(self, entry: Entry) -> list[Entry]:
        """A question is worth little without its answer, and a call without its result."""
        following = self.path[entry.position + 1 : entry.position + 8]
        if entry.message.calls:
            ids = {call.id for call in entry.message.calls}
            return [e for e in following if e.message.answers in ids and self._is_left_out(e)] or [entry]
        reply = next(
            (e for e in following if e.opens_turn or (e.message.role == "assistant" and not e.message.calls)), None
        )
        is_answer = entry.opens_turn and reply and not reply.opens_turn and reply not in self.outdated
        return [entry, reply] if reply and is_answer and self._is_left_out(reply) else [entry]

    def _label(self, entry: Entry) -> str:
        label = self.wording.roles[entry.message.role]
        if entry.message.role == "tool":
            calls = (
                call
                for earlier in self.path[max(0, entry.position - 50) : entry.position]
                for call in earlier.message.calls
            )
            label = next((call_lines(call)[0] for call in calls if call.id == entry.message.answers), label)
        return f"{label} [{self.wording.replaced}]" if entry in self.outdated else label


def _lines(entry: Entry, wanted: set[str]) -> list[str]:
    """The whole of a short message. Of a long one, the lines with the wanted terms, under their table's header."""
    message = entry.message
    text = (
        message.speech
        if message.role == "user"
        else message.full_text
        if entry.form.cut
        else entry.form.text or message.full_text
    )
    if len(text) <= WHOLE_LENGTH:
        return [line for line in text.splitlines() if line.strip()]
    lines = [part for line in text.splitlines() for part in _pieces(line)]
    chosen = [number for number, line in enumerate(lines) if not wanted.isdisjoint(terms(line))][:MAX_LINES] or [0]
    titles = [number for number in range(chosen[0]) if " rows" in lines[number] and "[" in lines[number]][-1:]
    return [clip(lines[number], LINE_LENGTH) for number in sorted({*chosen, *titles, *(title + 1 for title in titles)})]


def _pieces(line: str) -> list[str]:
    if len(line) <= LINE_LENGTH:
        return [line]
    parts = sentences(line.replace("},", "},\n").replace("}, ", "},\n").replace("\\n", "\n"))
    step = LINE_LENGTH - 100  # they overlap, so that a value at the edge of one is whole in the next
    return [part[start : start + LINE_LENGTH] for part in parts for start in range(0, max(len(part) - 100, 1), step)]


def _is_id(term: str) -> bool:
    is_year = len(term) == 4 and term.startswith(("19", "20"))
    return is_code(term) or (term.isdigit() and len(term) >= 4 and not is_year)
