"""Forgetting, on request. It reaches every copy in one transaction, and leaves keyed hashes to keep the text out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import sqlalchemy as sa

from cerne.errors import InputError, NotFoundError
from cerne.memory import episodes, statements
from cerne.memory.jobs import Queue, Stage, spans_of
from cerne.memory.owners import Owner, owners_where
from cerne.memory.results import Counts
from cerne.memory.timeline import Statement, same
from cerne.store.tables import memory as tables
from cerne.store.tables.base import within
from cerne.text.redaction import ERASED, Redactor

MIN_PHRASE = 3
"""A shorter value, such as a size "M", means other things elsewhere. Only the sentences that state it go."""
_TEXTS = ("value", "text", "quote", "speaker")


class ErasableLog(Protocol):
    """The conversation log, as erasure needs it. Each method is called inside the erasing transaction."""

    def tenants_of(self, tenant: str, user: str) -> list[str]:
        """The tenant's compartments in which the user has conversations."""

    def erase_user(self, tenant: str, user: str) -> object: ...

    def erase_text(self, tenant: str, user: str, texts: Sequence[str]) -> object:
        """Redact these from the user's log, digests and reports, ignoring case and accents."""


@dataclass(slots=True)
class _Target:
    phrases: set[str] = field(default_factory=set)
    values: set[tuple[str, str]] = field(default_factory=set)
    """Attributes and values, in any version."""
    turn: str | None = None

    def covers(self, statement: Statement) -> bool:
        named = (statement.attribute, same(statement.value)) in self.values
        return named or (self.turn is not None and statement.source == self.turn)


class MemoryEraser:
    def __init__(self, queue: Queue, log: ErasableLog | None, *, embeds: bool) -> None:
        self._queue = queue
        self._log = log
        self._embeds = embeds

    def reach(self, owner: Owner) -> list[Owner]:
        """The same user, in the tenant and in each of its compartments."""
        in_tenant = within(tables.owners.c.tenant, owner.tenant)
        held = owners_where(owner.store, in_tenant, tables.owners.c.user_id == owner.user)
        logged = self._log.tenants_of(owner.tenant, owner.user) if self._log else []
        tenants = {owner.tenant, *logged, *(each.tenant for each in held)}
        return [Owner.of(owner.store, tenant, owner.user) for tenant in sorted(tenants)]

    def user(self, owner: Owner) -> Counts:
        with owner.store.write() as connection:
            return sum((self._erase_user(connection, each) for each in self.reach(owner)), Counts())

    def item(self, owner: Owner, id: str) -> Counts:
        with owner.store.write() as connection:
            reached = self.reach(owner)
            target = next(filter(None, (_find(connection, each, id) for each in reached)), None)
            if target is None:
                raise NotFoundError(f"This user's memory has no fact or turn with the id '{id}'.")
            return self._erase(connection, reached, target)

    def text(self, owner: Owner, text: str) -> Counts:
        if not isinstance(text, str) or len(text.strip()) < 2:
            raise InputError("The text to forget needs at least two characters.")
        with owner.store.write() as connection:
            return self._erase(connection, self.reach(owner), _Target({text.strip()}))

    def _erase_user(self, connection: sa.Connection, owner: Owner) -> Counts:
        if self._log:  # the log first, in the order in which a turn takes its locks
            self._log.erase_user(owner.tenant, owner.user)
        owner.advance(connection)
        turns, said = episodes.load(connection, owner), _with_text(statements.load(connection, owner))
        owner.bury(connection, [owner.mark(turn.text) for turn in turns])
        owner.bury(connection, [statements.value_mark(owner, each) for each in said])
        connection.execute(tables.owners.delete().where(tables.owners.c.id == owner.id))
        owner.audit("erase", "operator", count=len(turns) + len(said))
        return Counts(len(turns), len(said))

    def _erase(self, connection: sa.Connection, reached: list[Owner], target: _Target) -> Counts:
        for owner in reached:
            for statement in filter(target.covers, statements.load(connection, owner)):
                target.phrases |= {statement.quote, statement.text}
                target.phrases |= {statement.value} if len(statement.value) >= MIN_PHRASE else set()
        target.phrases -= {"", ERASED}
        total, redact = Counts(), Redactor(target.phrases)
        for owner in reached:
            if self._log:
                self._log.erase_text(owner.tenant, owner.user, sorted(target.phrases))
            total += self._redact(connection, owner, target, redact)
        return total

    def _redact(self, connection: sa.Connection, owner: Owner, target: _Target, redact: Redactor) -> Counts:
        version = owner.advance(connection)
        turns = _redact_turns(connection, owner, redact)
        said = _redact_statements(connection, owner, target, redact)
        if self._embeds:
            self._queue.add(connection, owner, Stage.EMBED, spans_of([turn.number for turn in turns] or [version]))
        owner.start_over(connection)
        ids = [*said, *(turn.id for turn in turns)]
        owner.audit("erase", "operator", ids, count=len(ids))
        owner.drop_if_empty(connection)
        return Counts(len(turns), len(said))


def _with_text(said: Iterable[Statement]) -> list[Statement]:
    return [statement for statement in said if statement.kind != "blank"]


def _find(connection: sa.Connection, owner: Owner, id: str) -> _Target | None:
    for statement in _with_text(statements.load(connection, owner)):
        if statement.id == id:
            return _Target(values={(statement.attribute, same(statement.value))})
    for turn in episodes.load(connection, owner, tables.episodes.c.id == id):
        return _Target({turn.text}, turn=turn.id)
    return None


def _redact_turns(connection: sa.Connection, owner: Owner, redact: Redactor) -> list[episodes.Episode]:
    table, changed = tables.episodes, []
    for turn in episodes.load(connection, owner):
        text, speaker = redact(turn.text), redact(turn.speaker)
        if (text, speaker) == (turn.text, turn.speaker):
            continue
        row = (table.c.owner == owner.id, table.c.number == turn.number)
        rewrite = table.update().values(text=text, speaker=speaker, vector=None, embedder=None)
        connection.execute((rewrite if text.replace(ERASED, "").strip(" .,!?") else table.delete()).where(*row))
        owner.bury(connection, [owner.mark(turn.text)])
        changed.append(turn)
    return changed


def _redact_statements(connection: sa.Connection, owner: Owner, target: _Target, redact: Redactor) -> list[str]:
    table, changed, gone = tables.statements, [], []
    for statement in statements.load(connection, owner):
        texts = {name: redact(getattr(statement, name)) for name in _TEXTS}
        if any(text != getattr(statement, name) for name, text in texts.items()):
            row = (table.c.owner == owner.id, table.c.id == statement.id)
            connection.execute(table.update().where(*row).values(vector=None, embedder=None, **texts))
            changed.append(statement.id)
        if statement.kind != "blank" and (target.covers(statement) or ERASED in texts["value"]):
            gone.append(statement)
    statements.blank(connection, owner, [statement.id for statement in gone])
    owner.bury(connection, [statements.value_mark(owner, statement) for statement in gone])
    return list(dict.fromkeys([*(statement.id for statement in gone), *changed]))
