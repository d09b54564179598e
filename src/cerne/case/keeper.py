"""What the tenants of one engine share: adding turns to cases, and the jobs that follow. A call never waits."""

import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from cerne.background.jobs import named
from cerne.background.models import Models
from cerne.background.worker import Worker
from cerne.case import file as files
from cerne.case import notes, schedule, turns
from cerne.case.embedding import embed
from cerne.case.file import CaseFile, Subject
from cerne.case.note import Draft, Note
from cerne.case.update import Updater
from cerne.case.view import CaseViews
from cerne.case.webhooks import Webhooks
from cerne.log.episode import Episode
from cerne.search.embeddings import Embeddings
from cerne.store.tables import cases, entries, jobs
from cerne.store.tables import notes as note_table


class Keeper:
    def __init__(self, models: Models, embeddings: Embeddings, worker: Worker) -> None:
        self.models, self.embeddings, self.worker = models, embeddings, worker
        self.store, self.settings = models.store, models.tenants.top
        self.zone = ZoneInfo(self.settings.memory.timezone)
        self.views = CaseViews(self.store, embeddings.identity)
        self.webhooks = Webhooks(self.store, models.tenants, worker)
        self.updater = Updater(models, self.views, self._after_update)
        worker.handlers["case"] = self.updater.run
        worker.handlers["embed"] = lambda job: embed(self.store, embeddings, job)

    def of(self, tenant: str) -> "Keeper":
        """The same keeper, with this tenant's settings."""
        own = copy.copy(self)
        own.settings = self.models.tenants.of(tenant)
        own.zone = ZoneInfo(own.settings.memory.timezone)
        return own

    @contextmanager
    def changing(self, subject: Subject) -> Iterator[tuple[sa.Connection, CaseFile]]:
        """Hold a case, which is made if need be, and save it at the end."""
        with self.store.write() as connection:
            file = files.hold_or_create(self.store, connection, subject)
            yield connection, file
            files.save(connection, file)

    def queue_update(self, file: CaseFile, *, waits: bool) -> None:
        """After new turns. With `waits`, silence too brings an update."""
        if self.can_update(file) and (file.state.batch_ends or waits):
            wait = 0 if file.state.batch_ends else self.settings.case.quiet_seconds
            self.worker.put("case", file.subject.id, file.subject.tenant, wait=wait)

    def add(self, subject: Subject, said: Sequence[Episode]) -> list[Episode]:
        """Turns that came from no call. Returns those that were new."""
        with self.changing(subject) as (connection, file):
            if new := turns.unknown(connection, subject.id, said):
                turns.insert(connection, file, self.admit(file, new))
            elif not file.state.last_turn:
                files.drop_if_empty(connection, subject.id)
        return new

    def admit(self, file: CaseFile, new: Sequence[Episode]) -> list[Episode]:
        """Number such turns, and queue their jobs. The caller holds the file, and stores them."""
        numbered = schedule.admit(file.state, new, schedule.Load())
        files.add_to_audit(self.store, file.subject, "record", "user", [turn.id for turn in new])
        self.embed_soon(file.subject)
        self.queue_update(file, waits=True)
        file.state.last_added = file.state.last_turn
        return numbered

    def take_back(self, subject: Subject, ids: Collection[str]) -> None:
        """Turns that were refused, or replaced by an edit. A note that other turns also bear out stays."""
        with self.store.write() as connection:
            file = files.hold(connection, subject.id)
            if file is None or not turns.remove(connection, file, entries.c.id.in_(ids)):
                return
            known = notes.load(connection, subject.id)
            if gone := _resting_on(known, set(ids)):
                gone_ids = {note.id for note in gone}
                draft = notes.draft_of(file, left := [note for note in known if note.id not in gone_ids])
                for note in reversed(left):
                    if note.replaced_by in gone_ids and note.entry not in draft.current:
                        draft.revive(note)
                notes.delete(connection, file, gone)
                notes.write(self.store, connection, file, draft.changed.values())
                notes.add_version(file, "edit")
            files.save(connection, file)
            files.drop_if_empty(connection, subject.id)

    def embeddings_for(self, subject: Subject) -> Embeddings | None:
        return self.embeddings if subject.has_vectors else None

    def embed_soon(self, subject: Subject) -> None:
        if self.embeddings.identity and subject.has_vectors:
            self.worker.put("embed", subject.id, subject.tenant)

    def can_update(self, file: CaseFile) -> bool:
        return self.updater.model_for(file) is not None

    def update_now(
        self,
        *which: sa.ColumnElement[bool],
        wanted: Callable[[CaseFile], bool] = lambda file: True,
        timeout: float | None = None,
    ) -> bool:
        """Have these cases' unread turns read, and wait. False if time ran out. One that fails waits for its retry."""
        for found in files.where(self.store, *which):
            if found.state.read < found.state.last_turn and wanted(found) and self.can_update(found):
                self._hurry(found.subject)
        theirs = jobs.c.subject.in_(sa.select(cases.c.id).where(*which))
        return self.worker.drain(["case"], theirs, timeout=timeout)

    def read_again(self, subject: Subject) -> int:
        """Queue all of a case's turns to be read and embedded again, and return how many there are."""
        with self.changing(subject) as (connection, file):
            for table in (entries, note_table):
                connection.execute(table.update().where(table.c.case_id == subject.id).values(embedder=None))
            count = connection.scalar(sa.select(sa.func.count()).where(entries.c.case_id == subject.id)) or 0
            file.state.read, file.state.batch_ends = 0, [file.state.last_turn]
            file.start_over()
            files.add_to_audit(self.store, subject, "rebuild", "operator", count=count)
            self.embed_soon(subject)
            if self.can_update(file):
                self.worker.put("case", subject.id, subject.tenant)
        return count

    def error_of(self, subject: Subject) -> str | None:
        return self.worker.queue.error_of("case", subject.id)

    def hand_off(self, subject: Subject, timeout: float) -> None:
        """A person is waiting, so this update neither waits out a failure nor stops at the cap's reserve."""
        self.updater.urgent.add(subject.id)
        try:
            self.worker.queue.retry(named("case", subject.id))
            self.update_now(cases.c.id == subject.id, timeout=timeout)
        finally:
            self.updater.urgent.discard(subject.id)

    def _after_update(self, file: CaseFile, draft: Draft) -> None:
        """What was said after the last batch still gets its update when the conversation goes quiet."""
        subject, state = file.subject, file.state
        self.webhooks.after_change(subject, draft)
        if draft.changed:
            self.embed_soon(subject)
        if state.pace == "eager" and state.read < state.last_turn and not state.batch_ends:
            wait = self.models.tenants.of(subject.tenant).case.quiet_seconds
            self.worker.put("case", subject.id, subject.tenant, wait=wait)

    def _hurry(self, subject: Subject) -> None:
        with self.store.write() as connection:
            if file := files.hold(connection, subject.id):
                schedule.close_batch(file.state, file.state.last_turn)
                files.save(connection, file)
                self.worker.put("case", subject.id, subject.tenant)


def _resting_on(known: Sequence[Note], turns: set[str]) -> list[Note]:
    """The notes whose news came from these turns alone. A matter also lists the sources of its earlier versions."""
    inherited = {note.replaced_by: set(note.sources) for note in known}
    own = ((note, set(note.sources) - inherited.get(note.id, set()) or set(note.sources)) for note in known)
    return [note for note, sources in own if note.by != "operator" and sources and sources <= turns]
