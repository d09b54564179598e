"""Forgetting, on request. One transaction reaches the log and the case. Keyed hashes keep the text out."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

import sqlalchemy as sa

from cerne.case import file as files
from cerne.case import marks, notes, turns
from cerne.case.file import CaseFile, Subject
from cerne.case.keeper import Keeper
from cerne.case.note import Note, same
from cerne.case.results import Erasure, Fact
from cerne.errors import InputError, NotFoundError
from cerne.log.entries import ConversationOwner
from cerne.log.episode import LOOKUP, TOOL, Episode
from cerne.log.erasure import ErasedItem, LogEraser, OvertakenError, excerpts
from cerne.store import Store
from cerne.store.backends import DamageError
from cerne.store.tables import cases, conversations, entries, jobs
from cerne.text.dates import from_seconds
from cerne.text.folding import fold
from cerne.text.redaction import ERASED, Redactor

MIN_PHRASE = 3
"""A shorter value, such as a size "M", means other things elsewhere. Only the sentences that state it go."""
MAX_PHRASE = 10_000


class _DryRunError(Exception):
    """Rolls the transaction back."""


@dataclass(slots=True)
class Target:
    phrases: set[str] = field(default_factory=set)
    notes: set[str] = field(default_factory=set)
    """By id."""
    spared: set[str] = field(default_factory=set)

    def take(self, chosen: Sequence[Note], known: Sequence[Note]) -> "Target":
        """The notes with their values and sentences, but not another fact that only shares a word."""
        self.notes |= {note.id for note in chosen}
        others = [note for note in known if note.id not in self.notes and note.kind in marks.PERSONAL]
        for note in (note for note in chosen if note.kind != "person"):
            value = Redactor([note.value] if len(note.value) >= MIN_PHRASE else [])
            stays = any(each.quote == note.quote for each in others) and value(note.quote) != note.quote
            self.phrases |= {note.text, *value.phrases, *([] if stays else [note.quote])}
            if not _is_exact(note.value):
                alike = (each for each in others if each.attribute and _is_exact(each.value))
                self.spared |= {each.value for each in alike if value(each.value) != each.value}
        self.phrases -= {"", ERASED}
        return self


class Eraser:
    def __init__(self, keeper: Keeper, log: LogEraser, after: Callable[[], None]) -> None:
        """`after` clears what this process holds in memory."""
        self._keeper, self._store, self._log, self._after = keeper, keeper.store, log, after

    def user(self, subject: Subject, dry_run: bool) -> Erasure:
        return self._run(subject, lambda connection: self._erase_user(connection, subject), dry_run)

    def text(self, subject: Subject, text: str, dry_run: bool) -> Erasure:
        if not isinstance(text, str) or not 2 <= len(text.strip()) <= MAX_PHRASE:
            raise InputError(
                "The text to forget needs at least two characters, and at most {limit:,}.", limit=MAX_PHRASE
            )
        return self._erase(subject, lambda connection, known: Target({text.strip()}), dry_run)

    def item(self, subject: Subject, id: str, dry_run: bool) -> Erasure:
        def find(connection: sa.Connection, known: Sequence[Note]) -> Target:
            if named := [note for note in known if note.id == id]:  # with every other time that it was stated
                return Target().take([n for n in known if n.wording == named[0].wording], known)
            if versions := [note for note in notes.load(connection, subject.id) if note.entry == id]:
                return Target().take(versions, known)
            for turn in turns.load(connection, subject.id, entries.c.id == id):
                return Target({turn.text}).take(
                    [n for n in known if n.kind in marks.PERSONAL and id in n.sources], known
                )
            raise NotFoundError(
                "This user's memory has no fact, entry or turn with the id {id}.", id=repr(str(id)[:40])
            )

        return self._erase(subject, find, dry_run)

    def person(self, subject: Subject, name: str, dry_run: bool) -> Erasure:
        def find(connection: sa.Connection, known: Sequence[Note]) -> Target:
            theirs = [note for note in known if note.about and fold(note.about) == fold(str(name).strip())]
            if not theirs:
                raise NotFoundError("This user's case has no entry about a person of that name.")
            target = Target({theirs[0].about}).take(theirs, known)
            shared = {same(note.value) for note in known if note.id not in target.notes}  # as an allergy may be
            target.phrases -= {text for n in theirs if same(n.value) in shared for text in (n.value, n.text)}
            return target

        return self._erase(subject, find, dry_run)

    def _erase(
        self, subject: Subject, find: Callable[[sa.Connection, Sequence[Note]], Target], dry_run: bool
    ) -> Erasure:
        def work(connection: sa.Connection) -> Erasure:
            return self._redact(connection, subject, find(connection, notes.load(connection, subject.id)))

        return self._run(subject, work, dry_run)

    def _run(self, subject: Subject, work: Callable[[sa.Connection], Erasure], dry_run: bool) -> Erasure:
        """A dry run is the erasure itself, undone, so that its list cannot differ from what would go."""
        done: Erasure | None = None
        while done is None:
            with suppress(_DryRunError, OvertakenError), self._store.write() as connection:
                done = work(connection)
                if dry_run:
                    raise _DryRunError
        if not dry_run:
            self._keeper.views.clear()
            self._after()
            self._log.loaded.refresh(ConversationOwner(subject.tenant, subject.user))
            self._store.scrub()
        items = (item if dry_run else replace(item, before="") for item in done.items)
        return Erasure(done.episodes, done.statements, tuple(items), dry_run)

    def _hold_all(self, connection: sa.Connection, subject: Subject) -> list[CaseFile]:
        """The user's conversations and then their cases, in the order in which a call takes its locks."""
        self._log.hold(subject.tenant, subject.user or "")
        files.hold_or_create(self._store, connection, subject)  # so that no new conversation adds turns meanwhile
        return [file for id in _cases_of(connection, subject) if (file := files.hold(connection, id))]

    def _erase_user(self, connection: sa.Connection, subject: Subject) -> Erasure:
        known = list[Note]()
        with suppress(DamageError):  # what cannot be listed must still go
            held = self._hold_all(connection, subject)
            known = [note for file in held for note in notes.load(connection, file.subject.id)]
        ids = _cases_of(connection, subject)
        said = [turn for id in ids for turn in turns.load(connection, id) if turn.role != LOOKUP]
        logged = self._log.erase_user(subject.tenant, subject.user or "", [t.text for t in said if t.role != TOOL])
        marks.bury(self._store, subject, said, known)
        connection.execute(cases.delete().where(cases.c.tenant == subject.tenant, cases.c.user_id == subject.user))
        self._keeper.worker.queue.drop(jobs.c.subject.in_([subject.id, *ids]))
        if said or known or logged:
            files.add_to_audit(self._store, subject, "erase", "operator", count=len(said) + len(known))
        return Erasure(len(said), len(known), (*(_loss(subject, note, "erased") for note in known), *logged))

    def _redact(self, connection: sa.Connection, subject: Subject, target: Target) -> Erasure:
        redact, held = Redactor(target.phrases, target.spared), self._hold_all(connection, subject)
        logged = self._log.erase_text(subject.tenant, subject.user or "", redact)
        said, lost = list[Episode](), list[ErasedItem]()
        for file in held:
            said += self._redact_turns(connection, file, redact)
            lost += self._redact_notes(connection, file, target, redact)
            file.start_over()
            files.save(connection, file)
            self._keeper.worker.queue.forget_errors(file.subject.id)
            self._keeper.embed_soon(file.subject)
            files.drop_if_empty(connection, file.subject.id)
        changed = [item.id for item in lost if item.fate != "kept"]
        ids = [*changed, *(turn.id for turn in said)]
        if ids or logged:
            files.add_to_audit(self._store, subject, "erase", "operator", ids, len(ids))
        in_log = {item.id for item in logged}
        unlogged = (_turn_loss(subject, turn, redact) for turn in said if turn.id not in in_log)
        return Erasure(sum(turn.role != LOOKUP for turn in said), len(changed), (*lost, *logged, *unlogged))

    def _redact_turns(self, connection: sa.Connection, file: CaseFile, redact: Redactor) -> list[Episode]:
        changed = []
        for turn in turns.load(connection, file.subject.id):
            text, speaker, is_it = redact(turn.text), redact(turn.speaker), entries.c.turn == turn.turn
            if (text, speaker) == (turn.text, turn.speaker):
                continue
            changed.append(turn)
            if text.replace(ERASED, "").strip(" .,!?"):
                this = entries.update().where(entries.c.case_id == file.subject.id, is_it)
                connection.execute(this.values(text=text, speaker=speaker, vector=None, embedder=None))
            else:
                turns.remove(connection, file, is_it)
        marks.bury(self._store, file.subject, changed, ())
        return changed

    def _redact_notes(
        self, connection: sa.Connection, file: CaseFile, target: Target, redact: Redactor
    ) -> Iterator[ErasedItem]:
        gone, rewritten = list[Note](), list[Note]()
        for note in notes.load(connection, file.subject.id):
            left = replace(note, **{name: redact(getattr(note, name)) for name in ("value", "label", "about", "quote")})  # type: ignore[arg-type]
            left = replace(left, fields={name: redact(value) for name, value in note.fields.items()})
            if note.id in target.notes or (note.kind in marks.PERSONAL and left.value != note.value):
                gone.append(note)
                yield _loss(file.subject, note, "erased")
                continue
            if left != note:  # perhaps only in the sentence that it quotes
                rewritten.append(left)
            if _told(left) != _told(note) or left.fields != note.fields:
                yield _loss(file.subject, note, "redacted", left)
            elif note.value in target.spared:
                yield _loss(file.subject, note, "kept")
        notes.delete(connection, file, [*gone, *rewritten])  # so that their vectors go too
        notes.write(self._store, connection, file, rewritten)
        marks.bury(self._store, file.subject, (), gone)
        if gone or rewritten:
            notes.add_version(file, "erasure")


def _cases_of(connection: sa.Connection, subject: Subject) -> Sequence[str]:
    theirs = sa.select(cases.c.id).where(cases.c.tenant == subject.tenant, cases.c.user_id == subject.user)
    return connection.scalars(theirs).all()


def _is_exact(value: str) -> bool:
    return any(letter.isdigit() or letter == "@" for letter in value)


def _told(note: Note) -> str:
    return f"{note.about}: {note.text}" if note.about else note.text


def _loss(
    subject: Subject, note: Note, fate: Literal["erased", "redacted", "kept"], left: Note | None = None
) -> ErasedItem:
    kind, id = (Fact.of(note).kind, note.id) if note.is_fact else ("case", note.entry)
    return ErasedItem(kind, id, fate, subject.tenant, _told(note), _told(left) if left else "", at=note.at)  # type: ignore[arg-type]


def _turn_loss(subject: Subject, turn: Episode, redact: Redactor) -> ErasedItem:
    before, after = excerpts(turn.text, redact(turn.text))
    where = TOOL if turn.role == LOOKUP else turn.role, turn.session or None, from_seconds(turn.at)
    return ErasedItem("message", turn.id, "redacted", subject.tenant, before, after, *where)


def tenants_holding(store: Store, user: str) -> list[str]:
    """Across the whole store. Only for its operator, never for a tenant."""
    query = sa.union(*(sa.select(each.c.tenant).where(each.c.user_id == user) for each in (cases, conversations)))
    with store.read() as connection:
        return sorted(connection.scalars(query))
