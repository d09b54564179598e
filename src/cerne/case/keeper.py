"""The background work on every tenant's cases. A call only adds its turns, and never waits."""

import logging
import time
from collections.abc import Callable, Sequence
from typing import Any

import sqlalchemy as sa

from cerne.background import BackgroundModel, Models, PausedError
from cerne.case import export, rows
from cerne.case.prefix import SentPrefix
from cerne.case.queue import MAX_BATCH_TOKENS, CaseQueue
from cerne.case.rows import CaseRow, Subject
from cerne.case.turns import turn_from
from cerne.case.update import Updater
from cerne.clock import moment
from cerne.errors import CerneError, StoreError
from cerne.loan import Loan
from cerne.lru import Lru
from cerne.memory import MemoryService, episodes
from cerne.memory.jobs import Stage
from cerne.memory.owners import OvertakenError, Owner
from cerne.memory.results import ParkedJob
from cerne.memory.worker import Worker
from cerne.store.tables import memory as tables
from cerne.store.tables.base import within
from cerne.store.tables.cases import cases
from cerne.wire import Json

WORKERS = 4
MAX_LOANS = 10_000
MAX_PREFIX_TOKENS = 2_000_000  # of all the requests that are held
ADDED_BATCH_TOKENS = MAX_BATCH_TOKENS // 3
_FLUSH_POLL_SECONDS = 0.02

logger = logging.getLogger("cerne")


class Keeper:
    def __init__(self, models: Models, memory: MemoryService) -> None:
        self.models, self.memory, self.store, self.settings = models, memory, models.store, models.settings
        case, configured = self.settings.case, self.settings.model
        self.queue = CaseQueue(self.store, case.quiet_seconds, configured.timeout if configured else case.timeout)
        self._updater = Updater(self.queue, memory, case.max_tokens)
        self._loans: Lru[str, Loan] = Lru(MAX_LOANS)
        self.prefixes: Lru[str, SentPrefix] = Lru(MAX_PREFIX_TOKENS)
        self._workers = [Worker(self.step, name="cerne-case") for _ in range(WORKERS)]

    def lend(self, subject: Subject, loan: Loan) -> None:
        """A case goes to the upstream that its own calls use, even where a tenant has several."""
        self._loans.put(subject.id, loan)

    def wake(self, *, is_due: bool = True) -> None:
        """Lent credentials are in this process alone, so no worker apart could use them."""
        if self.settings.memory.worker or not self.settings.model:
            for worker in self._workers:
                if is_due or not worker.is_running:
                    worker.wake()

    def step(self, *which: sa.ColumnElement[bool]) -> bool:
        """Run one update. False when none is due."""
        row = self.queue.take(lambda tenant: self.models.of(tenant) is not None, *which)
        if row is None or (model := self.models.of(row.subject.tenant, self._loans.get(row.subject.id))) is None:
            return False
        try:
            self._updater.run(row, model, self._prefix_for(row, model))
        except OvertakenError:
            self.queue.give_back(row)
        except PausedError as error:
            self.queue.give_back(row, str(error), error.until)
        except Exception as error:  # noqa: BLE001 - whatever it was, the case keeps it and is tried again
            if self.store.closed:
                raise StoreError(f"The store {self.store.name} is closed.") from None
            cause = str(error) if isinstance(error, CerneError) else type(error).__name__  # others may quote the user
            logger.warning("A case's update failed, attempt %d: %s", row.attempts, cause)
            self.queue.give_back(row, cause)
        return True

    def _prefix_for(self, row: CaseRow, model: BackgroundModel) -> SentPrefix | None:
        prefix = self.prefixes.get(row.subject.id)
        is_usable = prefix and prefix.is_warm and (prefix.generation, prefix.loan) == (row.generation, model.chat.route)
        return prefix if is_usable else None

    def catch_up(
        self,
        *which: sa.ColumnElement[bool],
        wanted: Callable[[CaseRow], bool] = lambda row: True,
        deadline: float | None = None,
        in_background: bool = False,
    ) -> bool:
        """Update these cases now. False if time ran out. One that fails says so, and waits for its retry."""
        ids = self.queue.hurry(lambda row: wanted(row) and self.models.of(row.subject.tenant) is not None, *which)
        if in_background:  # so that a slow model cannot hold this thread past the deadline
            self.serve()
        elif len(ids) > 1:
            self.wake()
        for id in ids:
            while self.queue.is_busy(id):
                if deadline is not None and time.monotonic() >= deadline:
                    return False
                if not (
                    self.memory.processor.step([Stage.EXTRACT]) or (not in_background and self.step(cases.c.id == id))
                ):
                    time.sleep(_FLUSH_POLL_SECONDS)
        return True

    def close(self) -> None:
        """An update under way is left to its lease."""
        for worker in self._workers:
            worker.stop(wait=False)

    # What long-term memory asks of it.

    def added(self, owner: Owner, said: Sequence[episodes.Episode]) -> None:
        if not (said and (self.settings.model or self.settings.case.enabled or rows.load(self.store, owner.id))):
            return
        with self.store.write() as connection:
            new = episodes.load(connection, owner, tables.episodes.c.stored_at == said[0].stored_at)
            if new:
                row = rows.hold_or_create(self.store, connection, Subject.of_user(owner))
                row.progress.edition += 1
                self.queue.add(connection, row, [(turn_from(episode), 0) for episode in new], ADDED_BATCH_TOKENS)
                self.wake(is_due=False)

    def flush(self, tenant: str, deadline: float | None) -> bool:
        """Only for turns that were added to memory: a conversation under way keeps its own pace."""

        def wanted(row: CaseRow) -> bool:
            return row.progress.outside > row.progress.read or bool(row.progress.ends)

        return self.catch_up(within(cases.c.tenant, tenant), wanted=wanted, deadline=deadline)

    def parked(self, tenant: str) -> list[ParkedJob]:
        found = rows.where(
            self.store, within(cases.c.tenant, tenant), cases.c.error.is_not(None), cases.c.due_at.is_(None)
        )
        return [
            ParkedJob(row.subject.user or "", "model", row.attempts, row.error or "", moment(row.case.made_at))
            for row in found
        ]

    def retry(self, tenant: str) -> int:
        return self.queue.retry(within(cases.c.tenant, tenant))

    def serve(self) -> None:
        for worker in self._workers:
            worker.wake()

    def exported(self, owner: Owner) -> list[Json]:
        return export.exported(owner)

    def restore(self, connection: sa.Connection, owner: Owner, data: Any) -> None:
        export.restore(connection, owner, data, self.settings.case.max_tokens)

    def expire(self) -> None:
        """A user's case lasts as long as any of their turns."""
        has_turns = sa.exists().where(tables.episodes.c.owner == cases.c.owner)
        with self.store.write() as connection:
            connection.execute(cases.delete().where(cases.c.owner.is_not(None), ~has_turns))
