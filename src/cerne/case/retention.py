"""Expiry. It follows the real clock at which things were stored, so importing old history does not expire it."""

import logging
import threading
import time
from datetime import datetime, timedelta

import sqlalchemy as sa

from cerne.case import file as files
from cerne.case import notes, turns
from cerne.case.file import CaseFile
from cerne.case.keeper import Keeper
from cerne.case.note import Note
from cerne.errors import CerneError
from cerne.log import requests
from cerne.log.episode import LOOKUP
from cerne.store.tables import audit, calls, cases, conversations, entries
from cerne.store.tables import notes as note_table
from cerne.text.dates import moment

EVERY_SECONDS = 3600
BATCH = 200
IN_NO_TREE = dict.fromkeys(
    ("conversation", "number", "parent", "fingerprint", "dialect", "hidden", "body", "form", "words", "version")
)

logger = logging.getLogger("cerne")


class Retention:
    """For every tenant, in small transactions, so that calls do not wait for it."""

    def __init__(self, keeper: Keeper) -> None:
        self._keeper, self._store, self._settings = keeper, keeper.store, keeper.settings
        self._next_at = 0.0

    def run_soon(self) -> None:
        """In the background, at most once an hour."""
        if time.monotonic() >= self._next_at:
            self._next_at = time.monotonic() + EVERY_SECONDS
            threading.Thread(target=self._try, name="cerne-retention", daemon=True).start()

    def run(self, now: datetime | None = None) -> int:
        """Returns how many conversations went."""
        now, context = moment(now), self._settings.context
        self._expire_calls(calls.c.touched_at < _before(now, context.report_days))
        is_idle = conversations.c.touched_at < _before(now, context.retention_days)
        count = sum(self._expire_conversation(id, is_idle) for id in self._ids(conversations, is_idle))
        changed = [self._expire_case(id, now) for id in self._ids(cases, self._may_have_expired(now))]
        oldest = f"{max(int(_before(now, self._settings.memory.audit_days) * 1e9), 0):016x}"
        self._delete(audit, audit.c.id < oldest)
        self._keeper.worker.queue.drop_orphans()
        if any(changed):
            self._store.scrub()
        return count

    def _try(self) -> None:
        try:
            self.run()
        except CerneError as error:
            if not self._store.closed:
                logger.warning("Retention did not run, and will be tried again in an hour. %s", error)

    def _ids(self, table: sa.Table, which: sa.ColumnElement[bool], limit: int | None = None) -> list[str]:
        with self._store.read() as connection:
            return list(connection.scalars(sa.select(table.c.id).where(which).limit(limit)))

    def _delete(self, table: sa.Table, which: sa.ColumnElement[bool]) -> None:
        while ids := self._ids(table, which, BATCH):
            with self._store.write() as connection:
                connection.execute(table.delete().where(table.c.id.in_(ids), which))

    def _expire_calls(self, is_old: sa.ColumnElement[bool]) -> None:
        for id in self._ids(conversations, conversations.c.id.in_(sa.select(calls.c.conversation).where(is_old))):
            with self._store.write() as connection:
                requests.delete_calls(connection, id, is_old)

    def _expire_conversation(self, id: str, is_idle: sa.ColumnElement[bool]) -> bool:
        """What a user said, and what was done for them, stays in their case as masked text. All else goes."""
        its_own = entries.c.conversation == id
        with self._store.write() as connection:
            if not connection.scalar(
                sa.select(conversations.c.id).where(conversations.c.id == id, is_idle).with_for_update()
            ):
                return False
            its_cases = sa.select(entries.c.case_id).where(its_own, entries.c.case_id.is_not(None)).distinct()
            for file in filter(None, (files.hold(connection, case) for case in connection.scalars(its_cases).all())):
                if file.subject.is_personal:
                    stays = (its_own, entries.c.case_id == file.subject.id, entries.c.role != LOOKUP)
                    connection.execute(entries.update().where(*stays).values(IN_NO_TREE))
                else:
                    turns.remove(connection, file, sa.true())
                file.start_over()
                files.save(connection, file)
            connection.execute(conversations.delete().where(conversations.c.id == id))
        return True

    def _may_have_expired(self, now: datetime) -> sa.ColumnElement[bool]:
        has_old_turns = cases.c.id.in_(sa.select(entries.c.case_id).where(self._is_old(now)))
        has_no_turns = ~sa.exists().where(entries.c.case_id == cases.c.id)
        facts_expire = any(
            each.memory.fact_days or each.memory.instruction_days or any(a.days for a in each.case.attributes.values())
            for each in (self._settings, *self._keeper.models.tenants.named.values())
        )
        has_notes = sa.exists().where(note_table.c.case_id == cases.c.id)
        return has_old_turns | has_no_turns | (has_notes if facts_expire else sa.false())

    def _is_old(self, now: datetime) -> sa.ColumnElement[bool]:
        return entries.c.stored_at < _before(now, self._settings.memory.episode_days)

    def _expire_case(self, id: str, now: datetime) -> bool:
        with self._store.write() as connection:
            if (file := files.hold(connection, id)) is None:
                return False
            said = turns.remove(connection, file, self._is_old(now))
            has_turns = bool(connection.scalar(sa.select(sa.exists().where(entries.c.case_id == id))))
            gone = [note for note in notes.load(connection, id) if self._has_expired(file, note, has_turns, now)]
            notes.delete(connection, file, gone)
            if ids := [*(note.id for note in gone), *said]:
                file.state.edition += 1
                files.save(connection, file)
                files.add_to_audit(self._store, file.subject, "expire", "retention", ids)
            files.drop_if_empty(connection, id)
        return bool(ids)

    def _has_expired(self, file: CaseFile, note: Note, has_turns: bool, now: datetime) -> bool:
        """A user's facts have lifetimes of their own. Other entries last as long as the turns, or the promise."""
        settings = self._keeper.models.tenants.of(file.subject.tenant)
        memory, stated_at = settings.memory, (note.refreshed_at or note.stored_at).timestamp()
        if note.is_fact and file.subject.is_personal:
            own = settings.case.attributes.get(note.attribute)
            days = (own and own.days) or (memory.instruction_days if note.kind == "rule" else memory.fact_days)
            return days is not None and stated_at < _before(now, days)
        if has_turns:
            return False
        if (note.kind, note.status, note.fate) == ("promise", "open", "current"):  # overdue, it is still owed a while
            grace = timedelta(days=self._settings.context.retention_days)
            return note.due + grace < now.date() if note.due else stated_at < _before(now, memory.episode_days)
        days = memory.episode_days if file.subject.is_personal else self._settings.context.retention_days
        return stated_at < _before(now, days)


def _before(now: datetime, days: int) -> float:
    return now.timestamp() - days * 86_400
