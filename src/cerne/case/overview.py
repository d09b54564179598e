"""What an operator asks about a tenant's memory: figures, failing jobs and the audit trail."""

import time

import sqlalchemy as sa

from cerne.background.jobs import error_in
from cerne.case.note import Note
from cerne.case.results import AuditRecord, Fact, FailingJob, Stats
from cerne.store import Store
from cerne.store.records import restore
from cerne.store.tables import audit, cases, entries, jobs, notes
from cerne.text.dates import from_seconds


def stats(store: Store, whose: sa.ColumnElement[bool], its_jobs: sa.ColumnElement[bool], embedder: str | None) -> Stats:
    count, is_waiting = sa.func.count, jobs.c.due_at.is_not(None)
    lacks_vector = (entries.c.vector.is_(None) | (entries.c.embedder != embedder)) if embedder else sa.false()
    turns = sa.select(count(), count().filter(lacks_vector)).join_from(entries, cases)
    queue = sa.select(
        count().filter(is_waiting),
        count().filter(is_waiting, jobs.c.error.is_not(None)),
        count().filter(~is_waiting),
        sa.func.min(jobs.c.due_at),
    )
    stated = sa.select(notes.c.body).join(cases).where(whose, notes.c.kind.in_(("detail", "rule")))
    with store.read() as connection:
        users = connection.execute(sa.select(count()).select_from(cases).where(whose)).scalar_one()
        episodes, unembedded = connection.execute(turns.where(whose, entries.c.role.in_(("user", "assistant")))).one()
        queued, failing, parked, oldest = connection.execute(queue.where(its_jobs)).one()
        facts = [note for body in connection.scalars(stated) if (note := restore(Note, body)).is_fact]
    current = [note for note in facts if Fact.of(note).status == "current"]
    ended = sum(note.fate != "current" for note in facts)
    repeats = sum(note.refreshed_at is not None for note in facts)
    return Stats(
        users=users,
        episodes=episodes,
        facts=sum(note.kind == "detail" for note in current),
        instructions=sum(note.kind == "rule" for note in current),
        unembedded=unembedded,
        queued=queued,
        failing=failing,
        parked=parked,
        lag_seconds=round(max(time.time() - oldest, 0.0), 3) if oldest else 0.0,
        duplicate_rate=round(repeats / (len(facts) + repeats or 1), 4),
        contradiction_rate=round(ended / (len(facts) + repeats or 1), 4),
    )


def failing(store: Store, its_jobs: sa.ColumnElement[bool]) -> list[FailingJob]:
    whose = sa.func.coalesce(cases.c.user_id, cases.c.session, "").label("whose")
    query = sa.select(jobs, whose).outerjoin_from(jobs, cases, cases.c.id == jobs.c.subject)
    with store.read() as connection:
        rows = connection.execute(query.where(its_jobs, jobs.c.error.is_not(None)).order_by(jobs.c.queued_at))
        return [
            FailingJob(
                row.whose,
                row.kind,
                row.attempts,
                error_in(row.error) or "",
                from_seconds(row.queued_at),
                row.due_at is None,
            )
            for row in rows
        ]


def audit_trail(store: Store, which: sa.ColumnElement[bool], limit: int) -> list[AuditRecord]:
    query = sa.select(audit, cases.c.user_id).outerjoin_from(audit, cases, audit.c.owner == cases.c.id)
    with store.read() as connection:
        rows = connection.execute(query.where(which).order_by(audit.c.id.desc()).limit(limit)).mappings()
        return [
            AuditRecord(
                from_seconds(r["at"]),
                r["action"],
                r["actor"],
                r["user_id"],
                r["count"],
                tuple(r["items"].split()),
                r["key_name"],
            )
            for r in rows
        ]
