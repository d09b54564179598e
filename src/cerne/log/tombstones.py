"""Recognising what was erased when a client resends or pastes it, by keyed hashes that hold none of it."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from functools import cache, cached_property, reduce
from itertools import groupby
from operator import itemgetter, or_
from typing import Any, NamedTuple

import sqlalchemy as sa

from cerne.lang.phrases import PASTED
from cerne.log.entries import ConversationOwner, Entry
from cerne.log.messages import Message
from cerne.lru import Lru
from cerne.store import Store
from cerne.store.tables import tombstones
from cerne.text.folding import fold
from cerne.text.redaction import ERASED, Redactor, is_json, known_in, squeezed

_LINE = re.compile(r"[^\n]+")
_ESCAPED_LINE = re.compile(r"\\n|(?P<said>(?:[^\\]|\\[^n])++)")


class QuotedLine(NamedTuple):
    start: int
    end: int
    said: str


def quoted_lines(text: str) -> list[QuotedLine]:
    """What each side said, without the labels. Empty if the text is no pasted history."""
    return [line for line in (_in_json(text) if is_json(text) else _in_transcript(text)) if line.said.strip()]


def without_lines(text: str, is_erased: Callable[[str], bool]) -> str:
    """With a mark in place of each erased line. One that ends the message is what is being said now, and stays."""
    lines, parts, done = quoted_lines(text), [], 0
    is_closing = bool(lines) and not text.lstrip().startswith("{")
    for line in lines[:-1] if is_closing else lines:
        if is_erased(line.said):
            parts += [text[done : line.start], ERASED]
            done = line.end
    return "".join([*parts, text[done:]])


def _in_transcript(text: str) -> Iterator[QuotedLine]:
    first = _label().search(text)
    for line in _LINE.finditer(text, first.start() if first else len(text)):
        start = label.end() if (label := _label().match(text, line.start())) else line.start()
        yield QuotedLine(start, line.end(), text[start : line.end()])


def _in_json(text: str) -> Iterator[QuotedLine]:
    for field in _field().finditer(text):
        for line in _ESCAPED_LINE.finditer(text, *field.span("said")):
            if line["said"]:
                yield QuotedLine(*line.span(), json.loads(f'"{line[0]}"', strict=False))


@cache
def _label() -> re.Pattern[str]:
    stamp = r"(?:\d[\d/:, .T-]{3,30}[^\w\n]{0,3})?"
    return re.compile(rf"(?im)^[^\w\n]{{0,4}}{stamp}(?:{PASTED.chat_side.source})[* ]{{0,2}}:[* ]*")


@cache
def _field() -> re.Pattern[str]:
    return re.compile(rf'(?i)(?<!\\)"(?:content|{PASTED.chat_side.source})"\s*:\s*"(?P<said>(?:[^"\\]++|\\.)*+)"')


LOADED_MARKS = 300_000
_EVERYTHING = "everything"  # the user was erased whole
_MARKS = sa.select(tombstones.c.mark).where(tombstones.c.owner.in_(sa.bindparam("owners", expanding=True)))
ANY_MARK = _MARKS.exists()
"""Takes the parameters that `owners_of` gives."""


class Tombstones:
    """One user's. It recognises what `marks` stand for, and adds new ones to the store."""

    def __init__(self, store: Store, owner: ConversationOwner, marks: Set[str] = frozenset()) -> None:
        self._marks = marks
        self._store, self._owners = store, owners_of(store, owner)
        self._own = self._owners["owners"][0]
        # Lines and phrases are hashed with their tenant, never with a compartment.
        self._salts = [_hashed(store, name, owner) for name in store.names_of(owner.tenant) if "/" not in name]

    @property
    def is_of_whole_user(self) -> bool:
        return _EVERYTHING in self._marks

    def bury_all(self, rows: Sequence[Any]) -> None:
        self._add(self._own, {_EVERYTHING, *self._marks_of(rows, rows)})

    def bury(self, gone: Iterable[Any], rows: Sequence[Any]) -> None:
        self._add(self._own, self._marks_of(gone, rows))

    def bury_phrases(self, redact: Redactor) -> None:
        self._add(self._own, {marks[0] for marks in map(self._phrases, redact.keys())})

    def bury_lines(self, texts: Iterable[str]) -> None:
        self._add(self._own, {self._lines(key)[0] for text in texts for key in line_keys(text)})

    def has_line(self, line: str) -> bool:
        return any(self._has(self._lines(key)) for key in line_keys(line))

    def bury_said(self, texts: Sequence[str]) -> None:
        """What only memory held of a user who is erased whole."""
        self._add(self._own, {_EVERYTHING} if texts else set())
        self.bury_lines(texts)

    def resent(self, head: Entry | None, messages: Sequence[Message]) -> set[int]:
        """Which of these messages, which are new to the log and follow `head`, were erased before."""
        spoken, found = _spoken_from(messages), set[int]()
        previous, follows_erased = (head.anchor.fingerprint, head.form.erased) if head else ("", False)
        for index, message in enumerate(messages):
            if index < spoken:
                is_old = message.fingerprint in self._marks or self._is_of_erased_user(message, follows_erased)
            elif not follows_erased:  # alone, it is taken for a retry only if it never had an answer
                is_old = not previous and self._unanswered(message.fingerprint) in self._marks
            else:
                is_last = index == len(messages) - 1
                is_old = (self._pair(previous, message.fingerprint) if is_last else message.fingerprint) in self._marks
            found.update([index] * is_old)
            previous, follows_erased = message.fingerprint, is_old
        return found

    def redactor_for(self, text: str) -> Redactor | None:
        """For the erased phrases that it holds, if any."""
        lengths = self._lengths
        found = set(known_in(text, lengths, lambda key: self._has(self._phrases(key))) if lengths else ())
        return Redactor(found) if found else None

    @cached_property
    def _lengths(self) -> set[int]:
        return {int(mark.partition(":")[0]) for mark in self._marks if ":" in mark}

    def _is_of_erased_user(self, message: Message, follows_erased: bool) -> bool:
        """A reply to an erased message, or the same words in another form."""
        if _EVERYTHING not in self._marks:
            return False
        if follows_erased and message.role in ("assistant", "tool"):
            return True
        return message.role != "tool" and self._has(self._lines(squeezed(fold(message.speech))))

    def _marks_of(self, gone: Iterable[Any], rows: Sequence[Any]) -> set[str]:
        by_number, parents, marks = {row.number: row for row in rows}, {row.parent for row in rows}, set[str]()
        for row in gone:
            before = by_number.get(row.parent)
            while before is not None and before.hidden:
                before = by_number.get(before.parent)
            previous = before.fingerprint if before else ""
            marks |= {row.fingerprint, self._pair(previous, row.fingerprint)}
            if before is None and row.number not in parents:
                marks.add(self._unanswered(row.fingerprint))
        return marks

    def _add(self, owner: str, marks: set[str]) -> None:
        if marks:
            with self._store.write() as connection:
                insert = self._store.insert(tombstones).on_conflict_do_nothing()
                connection.execute(insert, [{"owner": owner, "mark": mark} for mark in sorted(marks)])

    def _pair(self, previous: str, fingerprint: str) -> str:
        return self._store.keyed_hash("pair", previous, fingerprint)

    def _unanswered(self, fingerprint: str) -> str:
        return self._store.keyed_hash("unanswered", fingerprint)

    def _has(self, marks: list[str]) -> bool:
        return not self._marks.isdisjoint(marks)

    def _lines(self, key: str) -> list[str]:
        return [self._store.keyed_hash("line", salt, key) for salt in self._salts]

    def _phrases(self, key: str) -> list[str]:
        """With its length, so that a search hashes few stretches of a text."""
        return [f"{len(key)}:{self._store.keyed_hash('phrase', salt, key)}" for salt in self._salts]


class LoadedMarks:
    """The marks that this process has read, for the requests that must go out without the store."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: Lru[str, frozenset[str]] = Lru(LOADED_MARKS)

    def of(self, owner: ConversationOwner) -> Tombstones | None:
        """None if it knows of no erasure of this user's. Does no I/O."""
        known = [marks for key in self._keys(owner) if (marks := self._known.get(key))]
        return Tombstones(self._store, owner, reduce(or_, known)) if known else None

    def count(self, owner: ConversationOwner) -> int:
        return sum(len(self._known.get(key) or ()) for key in self._keys(owner))

    def refresh(self, owner: ConversationOwner) -> None:
        """Marks are only ever added, so their number says whether any is new."""
        if owner.user is None:
            return
        theirs = tombstones.c.owner.in_(self._keys(owner))
        with self._store.read() as connection:
            stored = connection.scalar(sa.select(sa.func.count()).where(theirs))
        if stored != self.count(owner):
            self.load(theirs)

    def load(self, *which: sa.ColumnElement[bool]) -> None:
        query = sa.select(tombstones.c.owner, tombstones.c.mark).where(*which).order_by(tombstones.c.owner)
        with self._store.read() as connection:
            for key, rows in groupby(connection.execute(query), itemgetter(0)):
                marks = frozenset(row.mark for row in rows)
                self._known.put(key, marks, len(marks))

    def _keys(self, owner: ConversationOwner) -> set[str]:
        return set(owners_of(self._store, owner)["owners"]) if owner.user else set()


def owners_of(store: Store, owner: ConversationOwner) -> dict[str, list[str]]:
    """Under each name that the tenant has had. New marks go under the first."""
    return {"owners": [_hashed(store, name, owner) for name in store.names_of(owner.tenant)]}


def _hashed(store: Store, tenant: str, owner: ConversationOwner) -> str:
    return store.keyed_hash("owner", tenant, owner.user or "")


def line_keys(text: str) -> set[str]:
    """Of each line, and of all of them on one."""
    lines = [squeezed(line) for line in fold(text).split("\n")]
    return {*lines, "".join(lines)} - {""}


def _spoken_from(messages: Sequence[Message]) -> int:
    """Where the closing run of the user's messages begins. What precedes it is history."""
    return next((at for at in range(len(messages), 0, -1) if messages[at - 1].role in ("assistant", "tool")), 0)
