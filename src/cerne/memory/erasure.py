"""Forgetting, on request. It reaches every copy in one transaction, and leaves keyed hashes to keep the text out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

import sqlalchemy as sa

from cerne.clock import from_seconds
from cerne.errors import InputError, NotFoundError
from cerne.log.losses import ErasedItem, excerpts
from cerne.memory import episodes, statements
from cerne.memory.jobs import Queue, Stage, spans_of
from cerne.memory.manual import NOTE
from cerne.memory.owners import Owner, owners_where
from cerne.memory.results import Erasure
from cerne.memory.timeline import Statement, replay, same
from cerne.store.tables import memory as tables
from cerne.store.tables.base import within
from cerne.text.redaction import ERASED, Redactor

MIN_PHRASE = 3
"""A shorter value, such as a size "M", means other things elsewhere. Only the sentences that state it go."""
MAX_PHRASE = 10_000
_TEXTS = ("value", "text", "quote", "speaker")


class ErasableLog(Protocol):
    """The conversation log, as erasure needs it. Each method is called inside the erasing transaction."""

    def tenants_of(self, tenant: str, user: str) -> list[str]:
        """The tenant's compartments in which the user has conversations."""

    def erase_user(self, tenant: str, user: str) -> Sequence[ErasedItem]: ...

    def keep_out(self, tenant: str, user: str, said: Sequence[str]) -> None:
        """An erased user's turns, which the log may never have held, or no longer."""

    def erase_text(self, tenant: str, user: str, redact: Redactor) -> Sequence[ErasedItem]:
        """Redact the user's log, digests and reports."""


class _DryRunError(Exception):
    """Rolls the transaction back."""


@dataclass(slots=True)
class _Target:
    phrases: set[str] = field(default_factory=set)
    values: set[tuple[str, str]] = field(default_factory=set)
    """Attributes and values, in any version."""
    turn: str | None = None
    spared: set[str] = field(default_factory=set)

    def covers(self, statement: Statement) -> bool:
        named = (statement.attribute, same(statement.value)) in self.values
        return named or (self.turn is not None and statement.source == self.turn)

    def widen(self, said: Sequence[Statement]) -> None:
        """To the values and sentences of what it covers, but not into another fact that only shares a word."""
        others = [each for each in said if not self.covers(each) and each.kind != "retraction"]
        for statement in filter(self.covers, said):
            value = Redactor([statement.value] if len(statement.value) >= MIN_PHRASE else [])
            is_shared = any(each.quote == statement.quote for each in others)
            stays = is_shared and value(statement.quote) != statement.quote
            self.phrases |= {statement.text, *value.phrases, *([] if stays else [statement.quote])}
            if not _is_exact(statement.value):
                alike = (each for each in others if each.kind == "fact" and each.attribute != NOTE)
                self.spared |= {e.value for e in alike if _is_exact(e.value) and value(e.value) != e.value}
        self.phrases -= {"", ERASED}


class MemoryEraser:
    def __init__(self, queue: Queue, log: ErasableLog | None, *, embeds: bool) -> None:
        self._queue = queue
        self._log = log
        self._embeds = embeds

    def owners_of(self, owner: Owner) -> list[Owner]:
        """The same user, in the tenant and in each of its compartments."""
        in_tenant = within(tables.owners.c.tenant, owner.tenant)
        held = owners_where(owner.store, in_tenant, tables.owners.c.user_id == owner.user)
        logged = self._log.tenants_of(owner.tenant, owner.user) if self._log else []
        tenants = {owner.tenant, *logged, *(each.tenant for each in held)}
        return [Owner.of(owner.store, tenant, owner.user) for tenant in sorted(tenants)]

    def user(self, owner: Owner, dry_run: bool) -> Erasure:
        """From a compartment too, it reaches the whole tenant."""
        top = Owner.of(owner.store, owner.tenant.partition("/")[0], owner.user)

        def work(connection: sa.Connection) -> list[Erasure]:
            return [self._erase_user(connection, each) for each in self.owners_of(top)]

        return _run(owner, work, dry_run)

    def item(self, owner: Owner, id: str, dry_run: bool) -> Erasure:
        def work(connection: sa.Connection) -> list[Erasure]:
            reached = self.owners_of(owner)
            target = next(filter(None, (_find(connection, each, id) for each in reached)), None)
            if target is None:
                raise NotFoundError(f"This user's memory has no fact or turn with the id '{id}'.")
            target.widen([said for each in reached for said in _with_text(statements.load(connection, each))])
            return [self._redact(connection, each, target) for each in reached]

        return _run(owner, work, dry_run)

    def text(self, owner: Owner, text: str, dry_run: bool) -> Erasure:
        if not isinstance(text, str) or not 2 <= len(text.strip()) <= MAX_PHRASE:
            raise InputError(f"The text to forget needs at least two characters, and at most {MAX_PHRASE:,}.")

        def work(connection: sa.Connection) -> list[Erasure]:
            return [self._redact(connection, each, _Target({text.strip()})) for each in self.owners_of(owner)]

        return _run(owner, work, dry_run)

    def _erase_user(self, connection: sa.Connection, owner: Owner) -> Erasure:
        # The log first, in the order in which a turn takes its locks.
        logged = self._log.erase_user(owner.tenant, owner.user) if self._log else []
        owner.advance(connection)
        turns, said = episodes.load(connection, owner), _with_text(statements.load(connection, owner))
        if self._log:
            self._log.keep_out(owner.tenant, owner.user, [turn.text for turn in turns if turn.role != episodes.TOOL])
        owner.bury(connection, [owner.mark(turn.text) for turn in turns])
        owner.bury(connection, [statements.value_mark(owner, each) for each in said])
        connection.execute(tables.owners.delete().where(tables.owners.c.id == owner.id))
        if turns or said or logged:
            owner.audit("erase", "operator", count=len(turns) + len(said))
        return Erasure(len(turns), len(said), (*_facts(owner, said, said, "erased"), *logged))

    def _redact(self, connection: sa.Connection, owner: Owner, target: _Target) -> Erasure:
        redact = Redactor(target.phrases, target.spared)
        logged = self._log.erase_text(owner.tenant, owner.user, redact) if self._log else []
        version, said = owner.advance(connection), statements.load(connection, owner)
        turns = _redact_turns(connection, owner, redact)
        gone, changed = _redact_statements(connection, owner, said, target, redact)
        if self._embeds:
            self._queue.add(connection, owner, Stage.EMBED, spans_of([turn.number for turn in turns] or [version]))
        owner.start_over(connection)
        ids = [*(each.id for each in changed), *(turn.id for turn in turns)]
        if ids or logged:
            owner.audit("erase", "operator", ids, count=len(ids))
        owner.drop_if_empty(connection)
        kept = _facts(owner, said, [each for each in said if each.value in target.spared], "kept")
        in_log = {item.id for item in logged}
        unlogged = (_turn(owner, turn, redact) for turn in turns if turn.id not in in_log)
        return Erasure(len(turns), len(changed), (*_facts(owner, said, gone, "erased"), *kept, *logged, *unlogged))


def _run(owner: Owner, work: Callable[[sa.Connection], list[Erasure]], dry_run: bool) -> Erasure:
    """A dry run is the erasure itself, undone, so that its list cannot differ from what would go."""
    with suppress(_DryRunError), owner.store.write() as connection:
        parts = work(connection)
        if dry_run:
            raise _DryRunError
    items = (item if dry_run else replace(item, before="") for part in parts for item in part.items)
    return Erasure(sum(p.episodes for p in parts), sum(p.statements for p in parts), tuple(items), dry_run)


def _is_exact(value: str) -> bool:
    return any(letter.isdigit() or letter == "@" for letter in value)


def _with_text(said: Iterable[Statement]) -> list[Statement]:
    return [statement for statement in said if statement.kind != "blank"]


def _find(connection: sa.Connection, owner: Owner, id: str) -> _Target | None:
    for statement in _with_text(statements.load(connection, owner)):
        if statement.id == id:
            return _Target(values={(statement.attribute, same(statement.value))})
    for turn in episodes.load(connection, owner, tables.episodes.c.id == id):
        return _Target({turn.text}, turn=turn.id)
    return None


def _facts(
    owner: Owner, said: Sequence[Statement], among: Sequence[Statement], fate: Literal["erased", "kept"]
) -> Iterator[ErasedItem]:
    ids = {statement.id for statement in among}
    for version in replay(said):
        if any(statement.id in ids for statement in version.statements):
            fact = version.fact()
            yield ErasedItem(fact.kind, fact.id, fate, owner.tenant, fact.text, at=fact.valid_from)


def _turn(owner: Owner, turn: episodes.Episode, redact: Redactor) -> ErasedItem:
    before, after = excerpts(turn.text, redact(turn.text))
    where = turn.role, turn.session or None, from_seconds(turn.at)
    return ErasedItem("message", turn.id, "redacted", owner.tenant, before, after, *where)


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


def _redact_statements(
    connection: sa.Connection, owner: Owner, said: Sequence[Statement], target: _Target, redact: Redactor
) -> tuple[list[Statement], list[Statement]]:
    """Those that are gone, and all that changed."""
    table, changed, gone = tables.statements, [], []
    for statement in said:
        texts = {name: redact(getattr(statement, name)) for name in _TEXTS}
        if is_changed := any(text != getattr(statement, name) for name, text in texts.items()):
            row = (table.c.owner == owner.id, table.c.id == statement.id)
            connection.execute(table.update().where(*row).values(vector=None, embedder=None, **texts))
        is_gone = statement.kind != "blank" and (target.covers(statement) or ERASED in texts["value"])
        gone += [statement] * is_gone
        changed += [statement] * (is_gone or is_changed)
    statements.blank(connection, owner, [statement.id for statement in gone])
    owner.bury(connection, [statements.value_mark(owner, statement) for statement in gone])
    return gone, changed
