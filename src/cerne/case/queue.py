"""When a case is due for an update, and who has it. The case's own row is its place in the queue."""

import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from cerne import tokens
from cerne.case import rows
from cerne.case.rows import CaseRow
from cerne.case.state import OUTSIDE, CaseTurn
from cerne.memory.jobs import LEASE_SECONDS, MAX_ATTEMPTS, Stage
from cerne.store import Store
from cerne.store.tables.cases import cases
from cerne.store.tables.memory import jobs

MAX_BATCH_TOKENS = 12_000
TURN_OVERHEAD = 5  # tokens
FIRST_RETRY_SECONDS = 15.0  # and four times longer after each failure
DIED = "The worker stopped before it finished."

# The model overrules the rules, so they go first.
_WAITS_FOR_RULES = sa.exists().where(
    jobs.c.owner == cases.c.id, jobs.c.stage == int(Stage.EXTRACT), jobs.c.error.is_(None)
)


@dataclass(frozen=True, slots=True)
class CaseQueue:
    store: Store
    quiet_seconds: float
    model_seconds: float

    def add(self, connection: sa.Connection, row: CaseRow, said: Sequence[tuple[CaseTurn, int]], batch: int) -> None:
        """Each turn comes with its weight, or 0 for its own size. A batch is complete once it weighs `batch`."""
        progress, numbered, complete = row.progress, [], len(row.progress.ends)
        for turn, weight in said:
            size = tokens.count(turn.text) + TURN_OVERHEAD
            progress.fed, progress.size = progress.fed + 1, progress.size + size
            progress.weight += weight or size
            progress.outside = progress.fed if turn.conversation == OUTSIDE else progress.outside
            numbered.append(replace(turn, number=progress.fed))
            if (progress.weight >= batch and turn.role != "user") or progress.size >= MAX_BATCH_TOKENS:
                close_batch(row)
        rows.add_turns(connection, row.subject.id, numbered)
        is_parked = row.error is not None and row.due_at is None
        if row.lease is None and (row.error is None or (is_parked and len(progress.ends) > complete)):
            row.attempts = min(row.attempts, MAX_ATTEMPTS - 1)
            self.schedule(row)
        rows.save(connection, row)

    def schedule(self, row: CaseRow) -> None:
        wait = 0 if row.progress.ends else self.quiet_seconds
        row.lease, row.due_at = None, time.time() + wait if row.progress.fed > row.progress.read else None

    def hurry(self, wanted: Callable[[CaseRow], bool], *which: sa.ColumnElement[bool]) -> list[str]:
        """Make these cases due now, unless they wait for a retry, and return their ids."""
        ids = []
        for found in filter(wanted, rows.where(self.store, cases.c.due_at.is_not(None), *which)):
            with self.store.write() as connection:
                if row := rows.hold(self.store, found.subject):
                    close_batch(row)
                    if row.lease is None and row.error is None:
                        self.schedule(row)
                    rows.save(connection, row)
                    ids.append(row.subject.id)
        return ids

    def take(self, has_model: Callable[[str], bool], *which: sa.ColumnElement[bool]) -> CaseRow | None:
        """A tenant whose credentials this process lacks is left for another, or for its next call."""
        due = (cases.c.due_at <= time.time(), ~_WAITS_FOR_RULES, *which)
        with self.store.read() as connection:  # an idle worker takes no write lock
            tenants = list(filter(has_model, connection.scalars(sa.select(cases.c.tenant).where(*due).distinct())))
        if not tenants:
            return None
        oldest = sa.select(cases.c.id).where(*due, cases.c.tenant.in_(tenants[:500])).order_by(cases.c.due_at).limit(1)
        with self.store.write() as connection:
            while (id := connection.scalar(oldest.with_for_update(skip_locked=True))) and (
                row := rows.load(self.store, id)
            ):
                if row.attempts < MAX_ATTEMPTS:
                    return self._lease(connection, row)
                row.due_at, row.lease, row.error = None, None, DIED
                rows.save(connection, row)
        return None

    def give_back(self, taken: CaseRow, error: str | None = None, until: float | None = None) -> None:
        """With `until`, or with no error, the attempt does not count."""
        with self.store.write() as connection:
            row = rows.hold(self.store, taken.subject)
            if row is None or row.lease != taken.lease:
                return
            if error and until is None:
                delay = FIRST_RETRY_SECONDS * 4 ** (row.attempts - 1)
                row.due_at = time.time() + delay if row.attempts < MAX_ATTEMPTS else None
            else:
                row.due_at, row.attempts = until or time.time(), row.attempts - 1
            row.lease, row.error = None, error
            rows.save(connection, row)

    def retry(self, *which: sa.ColumnElement[bool]) -> int:
        failed = cases.update().where(cases.c.error.is_not(None), cases.c.lease.is_(None), *which)
        with self.store.write() as connection:
            return connection.execute(failed.values(due_at=time.time(), attempts=0, error=None)).rowcount

    def is_busy(self, id: str) -> bool:
        row = rows.load(self.store, id)
        return row is not None and (row.lease is not None or (row.due_at is not None and row.due_at <= time.time()))

    def _lease(self, connection: sa.Connection, row: CaseRow) -> CaseRow:
        if not row.progress.ends:
            close_batch(row)
        row.lease, row.attempts = secrets.token_hex(8), row.attempts + 1
        row.due_at = time.time() + LEASE_SECONDS + self.model_seconds
        rows.save(connection, row)
        return row


def close_batch(row: CaseRow) -> None:
    progress = row.progress
    if progress.fed > max([progress.read, *progress.ends[-1:]]):
        progress.ends.append(progress.fed)
    progress.weight = progress.size = 0
