"""The queue. A worker leases jobs for a while; if it dies, the lease runs out and another takes them."""

import secrets
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import sqlalchemy as sa

from cerne.memory.owners import Owner
from cerne.store import Store
from cerne.store.tables.memory import jobs, owners

JOB_SIZE = 32
MAX_ATTEMPTS = 6
FIRST_RETRY_SECONDS = 2.0  # and four times longer after each failure
LEASE_SECONDS = 30.0
_DIED = "The worker stopped before it finished."

Span = tuple[int, int]


class Stage(IntEnum):
    """In order of urgency, so that facts wait for no embedder."""

    EXTRACT = 1
    EMBED = 2
    MODEL = 3
    """Only older stores hold these. The case's update does that work."""


@dataclass(frozen=True, slots=True)
class Batch:
    """Jobs of one stage and one owner, under one lease."""

    owner: Owner
    stage: Stage
    spans: list[Span]
    lease: str
    attempts: int

    @property
    def rows(self) -> sa.ColumnElement[bool]:
        return (jobs.c.owner == self.owner.id) & (jobs.c.stage == self.stage) & (jobs.c.lease == self.lease)


def spans_of(numbers: Sequence[int]) -> list[Span]:
    """Ascending episode numbers, in ranges of a job's size."""
    groups = (numbers[start : start + JOB_SIZE] for start in range(0, len(numbers), JOB_SIZE))
    return [(group[0], group[-1]) for group in groups]


class Queue:
    def __init__(self, store: Store) -> None:
        self._store = store
        insert = store.insert(jobs)
        wider = sa.case((jobs.c.last > insert.excluded.last, jobs.c.last), else_=insert.excluded.last)
        again = {"last": wider, "due_at": insert.excluded.due_at, "lease": sa.null(), "attempts": 0, "error": sa.null()}
        self._add = insert.on_conflict_do_update(index_elements=["owner", "stage", "first"], set_=again)

    def add(self, connection: sa.Connection, owner: Owner, stage: Stage, spans: Iterable[Span]) -> None:
        now = time.time()
        shared = {"owner": owner.id, "stage": int(stage), "queued_at": now, "due_at": now, "attempts": 0}
        if rows := [{**shared, "first": first, "last": last} for first, last in spans]:
            connection.execute(self._add, rows)

    def take(self, stages: Iterable[Stage] = Stage) -> Batch | None:
        for stage in stages:
            due = sa.select(jobs).where(jobs.c.stage == int(stage), jobs.c.due_at <= time.time())
            with self._store.read() as connection:  # an idle worker takes no write lock
                if not connection.execute(due.limit(1)).first():
                    continue
            with self._store.write() as connection:
                if batch := self._lease(connection, stage, due.with_for_update(skip_locked=True)):
                    return batch
        return None

    def finish(self, connection: sa.Connection, batch: Batch) -> None:
        connection.execute(jobs.delete().where(batch.rows))

    def fail(self, batch: Batch, error: str) -> None:
        delay = FIRST_RETRY_SECONDS * 4 ** (batch.attempts - 1)
        due = time.time() + delay if batch.attempts < MAX_ATTEMPTS else None
        self._update(batch.rows, due_at=due, lease=None, error=error)

    def release(self, batch: Batch) -> None:
        """Give the jobs back, as if they had not been taken."""
        self._update(batch.rows, due_at=time.time(), lease=None, attempts=batch.attempts - 1)

    def retry(self, whose: sa.ColumnElement[bool]) -> int:
        failed = jobs.c.owner.in_(sa.select(owners.c.id).where(whose)) & jobs.c.error.is_not(None)
        return self._update(failed, due_at=time.time(), lease=None, attempts=0, error=None)

    def is_busy(self, whose: sa.ColumnElement[bool]) -> bool:
        """Whether any job is due or running. Those that wait to be retried, or are parked, do not count."""
        active = jobs.c.lease.is_not(None) | (jobs.c.due_at <= time.time())
        with self._store.read() as connection:
            return bool(connection.execute(sa.select(jobs.c.stage).join(owners).where(whose, active).limit(1)).first())

    def _lease(self, connection: sa.Connection, stage: Stage, due: sa.Select[Any]) -> Batch | None:
        while oldest := connection.execute(due.order_by(jobs.c.due_at).limit(1)).first():
            mine = (jobs.c.owner == oldest.owner) & (jobs.c.stage == int(stage))
            if oldest.attempts < MAX_ATTEMPTS:
                break
            self._update(mine & (jobs.c.first == oldest.first), due_at=None, lease=None, error=_DIED)
        else:
            return None
        spans = [(oldest.first, oldest.last)]
        if not oldest.attempts:  # one that has failed runs alone, so that it holds up no other
            others = due.where(mine, jobs.c.attempts == 0, jobs.c.first > oldest.first)
            end = oldest.first + 2 * JOB_SIZE
            near = others.where(jobs.c.first < end, jobs.c.last < end)
            spans += [(row.first, row.last) for row in connection.execute(near)]
        lease, attempts = secrets.token_hex(8), oldest.attempts + 1
        until = time.time() + LEASE_SECONDS
        taken = mine & jobs.c.first.in_([first for first, _ in spans])
        self._update(taken, due_at=until, lease=lease, attempts=attempts)
        who = connection.execute(sa.select(owners).where(owners.c.id == oldest.owner)).one()
        return Batch(Owner(self._store, who.tenant, who.user_id, who.id), stage, spans, lease, attempts)

    def _update(self, rows: sa.ColumnElement[bool], **values: object) -> int:
        with self._store.write() as connection:
            return connection.execute(jobs.update().where(rows).values(**values)).rowcount
