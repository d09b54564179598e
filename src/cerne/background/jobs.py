"""The one queue of background work. A job says only where there is work: its handler finds out what is left to do.

A worker leases a job for a while. If it dies, the lease runs out and another takes the job.
"""

import secrets
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from cerne.lang.texts import Text, restored, say
from cerne.store import Store
from cerne.store.tables import jobs
from cerne.text import wire

Kind = Literal["embed", "chunks", "case", "phrasings", "webhook"]

LEASE_SECONDS = 30.0
MAX_ATTEMPTS = 6
FIRST_RETRY_SECONDS = 5.0  # and four times longer after each failure
UNPARK_SECONDS = 3600.0
"""New work gives a parked job one more attempt, this much later."""
ORPHAN_SECONDS = 86_400.0
DIED = say("The worker stopped before it finished.")


@dataclass(frozen=True, slots=True)
class Job:
    kind: Kind
    subject: str
    tenant: str
    asked: int
    attempts: int
    lease: str

    @property
    def row(self) -> sa.ColumnElement[bool]:
        return named(self.kind, self.subject) & (jobs.c.lease == self.lease)


def named(kind: Kind, subject: str) -> sa.ColumnElement[bool]:
    return (jobs.c.kind == kind) & (jobs.c.subject == subject)


class Queue:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._process = secrets.token_hex(8)
        insert = store.insert(jobs)
        new, is_parked = insert.excluded, jobs.c.due_at.is_(None)
        again = {
            "asked": jobs.c.asked + 1,
            "runner": new.runner,
            "attempts": sa.case((is_parked, MAX_ATTEMPTS - 1), else_=jobs.c.attempts),
            "due_at": sa.case(
                (is_parked, new.queued_at + UNPARK_SECONDS),
                (jobs.c.error.is_not(None), jobs.c.due_at),  # one that fails keeps its back-off
                else_=new.due_at,
            ),
        }
        self._put = insert.on_conflict_do_update(index_elements=["kind", "subject"], set_=again)

    def put(self, kind: Kind, subject: str, tenant: str, *, wait: float = 0, only_here: bool = False) -> None:
        """Joins the caller's transaction. `only_here` is for a job that needs credentials which this process holds."""
        now = time.time()
        row: dict[str, object] = {
            "kind": kind,
            "subject": subject,
            "tenant": tenant,
            "runner": self._process if only_here else None,
        }
        row |= {"asked": 0, "queued_at": now, "due_at": now + wait, "leased_until": 0, "attempts": 0}
        with self._store.write() as connection:
            connection.execute(self._put, row)

    def take(self, kinds: Collection[Kind], *which: sa.ColumnElement[bool]) -> Job | None:
        """Lease the job that has been due the longest."""
        now = time.time()
        due = sa.select(jobs).where(self._is_runnable(kinds), jobs.c.due_at <= now, jobs.c.leased_until <= now, *which)
        oldest = due.order_by(jobs.c.due_at).limit(1)
        with self._store.read() as connection:  # an idle worker takes no write lock
            if not connection.execute(oldest).first():
                return None
        with self._store.write() as connection:
            while row := connection.execute(oldest.with_for_update(skip_locked=True)).first():
                if row.attempts < MAX_ATTEMPTS:
                    job = Job(row.kind, row.subject, row.tenant, row.asked, row.attempts + 1, secrets.token_hex(8))
                    lease = {"lease": job.lease, "leased_until": now + LEASE_SECONDS, "attempts": job.attempts}
                    self._update(named(job.kind, job.subject), **lease)
                    return job
                self._release(named(row.kind, row.subject), due_at=None, error=_stored(DIED))
        return None

    def renew(self, leases: Collection[str]) -> None:
        self._update(jobs.c.lease.in_(leases), leased_until=time.time() + LEASE_SECONDS)

    def finish(self, job: Job, *, has_more: bool = False) -> None:
        """It stays if it was queued again meanwhile."""
        with self._store.write() as connection:
            if has_more:
                self._release(job.row, due_at=time.time(), attempts=0, error=None)
            elif not connection.execute(jobs.delete().where(job.row, jobs.c.asked == job.asked)).rowcount:
                self._release(job.row, attempts=0, error=None)

    def fail(self, job: Job, error: str) -> None:
        delay = FIRST_RETRY_SECONDS * 4 ** (job.attempts - 1)
        self._release(
            job.row, due_at=time.time() + delay if job.attempts < MAX_ATTEMPTS else None, error=_stored(error)
        )

    def postpone(self, job: Job, until: float, error: str | None = None) -> None:
        """The attempt does not count."""
        self._release(job.row, due_at=until, attempts=job.attempts - 1, error=_stored(error))

    def retry(self, *which: sa.ColumnElement[bool]) -> int:
        failed = sa.and_(jobs.c.error.is_not(None), jobs.c.leased_until <= time.time(), *which)
        return self._release(failed, due_at=time.time(), attempts=0, error=None)

    def forget_errors(self, subject: str) -> None:
        """After an erasure: a provider's error may quote what it was sent."""
        self.retry(jobs.c.subject == subject)

    def drop(self, *which: sa.ColumnElement[bool]) -> None:
        with self._store.write() as connection:
            connection.execute(jobs.delete().where(*which))

    def drop_orphans(self) -> None:
        """Jobs that only a process long gone could run. The next call that lends a model queues them again."""
        self.drop(jobs.c.runner != self._process, jobs.c.due_at < time.time() - ORPHAN_SECONDS)

    def is_busy(self, kinds: Collection[Kind], *which: sa.ColumnElement[bool]) -> bool:
        """Whether any such job is due or running. Those that wait to be retried, or are parked, do not count."""
        now = time.time()
        is_active = (jobs.c.leased_until > now) | (jobs.c.due_at <= now)
        with self._store.read() as connection:
            return bool(connection.scalar(sa.select(sa.exists().where(self._is_runnable(kinds), is_active, *which))))

    def error_of(self, kind: Kind, subject: str) -> str | None:
        with self._store.read() as connection:
            return error_in(connection.scalar(sa.select(jobs.c.error).where(named(kind, subject))))

    def _is_runnable(self, kinds: Collection[Kind]) -> sa.ColumnElement[bool]:
        return jobs.c.kind.in_(kinds) & (jobs.c.runner.is_(None) | (jobs.c.runner == self._process))

    def _release(self, rows: sa.ColumnElement[bool], **values: object) -> int:
        return self._update(rows, lease=None, leased_until=0, **values)

    def _update(self, rows: sa.ColumnElement[bool], **values: object) -> int:
        with self._store.write() as connection:
            return connection.execute(jobs.update().where(rows).values(**values)).rowcount


def error_in(column: str | None) -> str | None:
    """A failure is stored with its key and values. One that has none is stored as it reads."""
    return restored(wire.load(column.encode())) if column and column.startswith('{"type":') else column


def _stored(error: str | None) -> str | None:
    return wire.dump_record(error).decode() if isinstance(error, Text) else error
