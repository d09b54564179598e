"""Expiry. It follows the real clock at which things were stored, so importing old history does not expire it."""

import sqlalchemy as sa

from cerne.config.memory import MemorySettings
from cerne.memory import statements
from cerne.memory.owners import Owner, owners_where
from cerne.memory.results import Counts
from cerne.memory.timeline import Statement, replay
from cerne.store import Store
from cerne.store.tables import memory as tables

DAY = 86_400


def expire(store: Store, settings: MemorySettings, now: float) -> Counts:
    """One user at a time, so that no transaction is long."""
    old_turn = tables.episodes.c.stored_at < now - settings.episode_days * DAY
    due = [tables.owners.c.id.in_(sa.select(tables.episodes.c.owner).where(old_turn))]
    lives = [settings.fact_days, settings.instruction_days, *(each.days for each in settings.attributes.values())]
    if shortest := min(filter(None, lives), default=None):
        old = (tables.statements.c.stored_at < now - shortest * DAY, tables.statements.c.kind != "blank")
        due.append(tables.owners.c.id.in_(sa.select(tables.statements.c.owner).where(*old)))
    total = sum((_expire(owner, settings, now, old_turn) for owner in owners_where(store, sa.or_(*due))), Counts())
    with store.write() as connection:
        before = f"{max(int((now - settings.audit_days * DAY) * 1e9), 0):016x}"
        connection.execute(tables.audit.delete().where(tables.audit.c.id < before))
    if total != Counts():
        store.scrub()
    return total


def _expire(owner: Owner, settings: MemorySettings, now: float, old_turn: sa.ColumnElement[bool]) -> Counts:
    with owner.store.write() as connection:
        owner.advance(connection)
        delete = tables.episodes.delete().where(tables.episodes.c.owner == owner.id, old_turn)
        turns = list(connection.scalars(delete.returning(tables.episodes.c.id)))
        said = _lapsed(statements.load(connection, owner), settings, now)
        if turns or said:
            statements.blank(connection, owner, said)
            owner.start_over(connection)
            owner.audit("expire", "retention", [*said, *turns])
        owner.drop_if_empty(connection)
    return Counts(len(turns), len(said))


def _lapsed(said: list[Statement], settings: MemorySettings, now: float) -> list[str]:
    """A fact's statements go together, once the newest is old. A retraction stays while its fact does."""

    def is_old(statement: Statement) -> bool:
        own = settings.attributes.get(statement.attribute)
        usual = settings.instruction_days if statement.kind == "instruction" else settings.fact_days
        days = (own and own.days) or usual
        return days is not None and statement.stored_at < now - days * DAY

    needed = set()
    for version in replay(said):
        if not all(map(is_old, version.statements)):
            needed |= {statement.id for statement in version.statements}
            needed |= {version.ended_by.id} if version.ended_by and version.status == "withdrawn" else set()
    return [each.id for each in said if each.kind != "blank" and each.id not in needed and is_old(each)]
