"""What an operator asks about a tenant's memory: figures, parked jobs and the audit trail."""

import time
from collections import Counter
from itertools import groupby

import sqlalchemy as sa

from cerne.clock import from_seconds
from cerne.memory import statements
from cerne.memory.episodes import TOOL
from cerne.memory.jobs import Stage
from cerne.memory.results import AuditRecord, ParkedJob, Stats
from cerne.memory.timeline import Statement, replay
from cerne.store import Store
from cerne.store.tables import memory as tables

_OWNERS, _JOBS, _AUDIT, _EPISODES = tables.owners, tables.jobs, tables.audit, tables.episodes


def stats(store: Store, whose: sa.ColumnElement[bool], embedder: str | None) -> Stats:
    count, waiting = sa.func.count, _JOBS.c.due_at.is_not(None)
    lacking = (_EPISODES.c.vector.is_(None) | (_EPISODES.c.embedder != embedder)) if embedder else sa.false()
    turns = sa.select(count(), count().filter(lacking)).select_from(_EPISODES.join(_OWNERS))
    queue = sa.select(
        count().filter(waiting),
        count().filter(waiting, _JOBS.c.error.is_not(None)),
        count().filter(~waiting),
        sa.func.min(_JOBS.c.queued_at).filter(waiting),
    ).select_from(_JOBS.join(_OWNERS))
    with store.read() as connection:
        users = connection.execute(sa.select(count()).select_from(_OWNERS).where(whose)).scalar_one()
        episodes, unembedded = connection.execute(turns.where(whose, _EPISODES.c.role != TOOL)).one()
        queued, failing, parked, oldest = connection.execute(queue.where(whose)).one()
        tally = _tally(connection, whose)
    stated = tally["stated"] or 1
    return Stats(
        users=users,
        episodes=episodes,
        facts=tally["fact"],
        instructions=tally["instruction"],
        unembedded=unembedded,
        queued=queued,
        failing=failing,
        parked=parked,
        lag_seconds=round(max(time.time() - oldest, 0.0), 3) if oldest else 0.0,
        duplicate_rate=round(tally["repeated"] / stated, 4),
        contradiction_rate=round(tally["contradicting"] / stated, 4),
    )


def _tally(connection: sa.Connection, whose: sa.ColumnElement[bool]) -> Counter[str]:
    query = sa.select(_OWNERS.c.id, *statements.COLUMNS).join_from(tables.statements, _OWNERS).where(whose)
    tally: Counter[str] = Counter()
    for _, rows in groupby(connection.execute(query.order_by(_OWNERS.c.id)), key=lambda row: row[0]):
        said = [Statement(*row[1:]) for row in rows]
        versions = replay(said)
        tally.update(version.fact().kind for version in versions if version.status == "current")
        tally["stated"] += len(said)
        tally["repeated"] += sum(len(version.statements) - 1 for version in versions)
        tally["contradicting"] += len({version.ended_by.id for version in versions if version.ended_by})
    return tally


def parked(store: Store, whose: sa.ColumnElement[bool]) -> list[ParkedJob]:
    query = sa.select(_OWNERS.c.user_id, _JOBS).join_from(_JOBS, _OWNERS).where(whose, _JOBS.c.due_at.is_(None))
    with store.read() as connection:
        return [
            ParkedJob(row.user_id, Stage(row.stage).name.lower(), row.attempts, row.error, from_seconds(row.queued_at))
            for row in connection.execute(query.order_by(_JOBS.c.queued_at))
        ]


def audit(store: Store, which: sa.ColumnElement[bool], limit: int) -> list[AuditRecord]:
    query = sa.select(_AUDIT, _OWNERS.c.user_id).outerjoin_from(_AUDIT, _OWNERS, _AUDIT.c.owner == _OWNERS.c.id)
    with store.read() as connection:
        rows = connection.execute(query.where(which).order_by(_AUDIT.c.id.desc()).limit(limit)).mappings()
        return [
            AuditRecord(
                from_seconds(row["at"]),
                row["action"],
                row["actor"],
                row["user_id"],
                row["count"],
                tuple(row["items"].split()),
            )
            for row in rows
        ]
