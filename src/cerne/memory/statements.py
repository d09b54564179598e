"""Storing statements, which the semantic and procedural layers are made of, and auditing what each one changed."""

import secrets
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, fields, replace

import sqlalchemy as sa

from cerne.memory.episodes import Episode
from cerne.memory.owners import Owner
from cerne.memory.results import Action, Authority
from cerne.memory.timeline import Origin, Statement, Version, replay, same
from cerne.speech import Claim
from cerne.store.tables.memory import statements

ID_LENGTH = 12
COLUMNS = [statements.c[field.name] for field in fields(Statement)]


def load(connection: sa.Connection, owner: Owner) -> list[Statement]:
    return [Statement(*row) for row in connection.execute(sa.select(*COLUMNS).where(statements.c.owner == owner.id))]


def id_of(owner: Owner, source: str, kind: str, attribute: str, value: str) -> str:
    """It follows from the turn and the value, so processing a turn again adds nothing."""
    return owner.store.keyed_hash(owner.id, source, kind, attribute, same(value))[:ID_LENGTH]


def heard(owner: Owner, claim: Claim, episode: Episode, origin: Origin, order: float) -> Statement:
    """`order`, from 0 to 1, places it among the statements of its turn."""
    id = id_of(owner, episode.id, claim.kind, claim.attribute, claim.value)
    authority: Authority = "inferred" if claim.inferred else "user"
    statement = written(claim, authority, episode.speaker, episode.at, episode.number + order)
    return replace(statement, id=id, origin=origin, source=episode.id)


def written(claim: Claim, authority: Authority, speaker: str, at: float, position: float) -> Statement:
    """One that comes from no turn."""
    said = (claim.kind, claim.attribute, claim.value, claim.text, claim.quote, claim.single)
    id = secrets.token_hex(ID_LENGTH // 2)
    return Statement(id, *said, authority, "manual", speaker, None, at, position, time.time())


def value_mark(owner: Owner, statement: Statement) -> str:
    return owner.mark("value", statement.attribute, same(statement.value))


def unless_erased(owner: Owner, found: list[Statement], turns: Sequence[Episode]) -> list[Statement]:
    """A value stays forgotten in every turn stored before it was erased. The user may state it again later."""
    marks = [value_mark(owner, statement) for statement in found]
    stored = {turn.id: turn.stored_at for turn in turns}
    with owner.store.read() as connection:
        erased = owner.buried(connection, marks)
    return [each for each, mark in zip(found, marks, strict=True) if erased.get(mark, 0) < stored[each.source or ""]]


def write(
    connection: sa.Connection, owner: Owner, new: Sequence[Statement], actor: str, *, stale: Collection[str] = ()
) -> int:
    """Add those not yet stored, and drop the stale. The caller has advanced the owner in this transaction."""
    if not new and not stale:
        return 0
    known = {statement.id: statement for statement in load(connection, owner)}
    added = {statement.id: statement for statement in new if statement.id not in known}
    if stale:
        connection.execute(statements.delete().where(statements.c.owner == owner.id, statements.c.id.in_(stale)))
        owner.audit("erase", "rebuild", list(stale))
    if added:
        connection.execute(statements.insert(), [asdict(each) | {"owner": owner.id} for each in added.values()])
        before = [statement for statement in known.values() if statement.id not in stale]
        for action, ids in _effects(replay(before), replay([*before, *added.values()]), added).items():
            owner.audit(action, actor, ids)
    if added or stale:
        owner.statements_changed(connection)
    return len(added)


def blank(connection: sa.Connection, owner: Owner, ids: Collection[str]) -> None:
    """Empty the rows. They stay, so that a replaced value does not return and a rebuild does not find them anew."""
    replacing = statements.c.single & (statements.c.kind != "retraction")
    connection.execute(
        statements.update()
        .where(statements.c.owner == owner.id, statements.c.id.in_(ids))
        .values(kind="blank", value="", text="", quote="", vector=None, embedder=None)
        .values(single=replacing, attribute=sa.case((replacing, statements.c.attribute), else_=""))
    )
    owner.statements_changed(connection)


def _effects(before: list[Version], after: list[Version], added: Collection[str]) -> dict[Action, list[str]]:
    had_ended = {version.id for version in before if version.status != "current"}
    effects: dict[Action, list[str]] = defaultdict(list)
    for version in after:
        id, fresh = version.id, [statement.id for statement in version.statements if statement.id in added]
        if id in added:
            effects["overrule" if version.status == "overruled" else "learn"].append(id)
        if repeats := len(fresh) - (id in added):
            effects["repeat"] += [id] * repeats
        if version.status in ("replaced", "withdrawn") and id not in had_ended:
            effects["supersede"].append(id)
    return effects
