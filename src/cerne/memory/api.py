"""One tenant's memory: the public face of this package."""

import logging
import secrets
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from cerne import wire
from cerne.clock import from_seconds
from cerne.dialects import read_messages
from cerne.errors import InputError, NotFoundError
from cerne.lang.wording import wording_for
from cerne.log.messages import Message
from cerne.memory import episodes, export, manual, overview
from cerne.memory.episodes import Episode, local
from cerne.memory.jobs import Queue, Stage, spans_of
from cerne.memory.lines import Line, Voice
from cerne.memory.offering import Offering
from cerne.memory.owners import Owner, owners_where
from cerne.memory.past import held_at
from cerne.memory.recall import Search, Seen
from cerne.memory.results import AuditRecord, Authority, Counts, Erasure, Fact, ParkedJob, Recall, Recalled, Stats
from cerne.memory.service import MemoryService
from cerne.memory.view import MemoryView
from cerne.offers import Change, Question, Retrieval
from cerne.speech import Claim
from cerne.store.tables import memory as tables
from cerne.store.tables.base import within
from cerne.text.language import language_of
from cerne.tooluse.records import ToolUse, with_calls

_FLUSH_POLL_SECONDS = 0.01

logger = logging.getLogger("cerne")


class Memory:
    def __init__(self, service: MemoryService, tenant: str) -> None:
        self._service = service
        self._store = service.store
        self.tenant = tenant

    # Writing

    def add(self, messages: Sequence[Any], *, user: str, session: str | None = None, at: datetime | None = None) -> int:
        """Store new messages, in any dialect, and return how many were speech. Facts follow in the background.

        With `at`, repeating a call adds nothing.
        """
        owner, when = self._owner(user), local(at, self._service.zone)
        call = (owner.id, str(session or ""), str(when.timestamp()) if at else secrets.token_hex(8))
        read = read_messages(messages)
        said = [
            (self._store.keyed_hash(*call, str(number), message.role, message.text)[:16], told)
            for number, (message, told) in enumerate(zip(read, with_calls(read, self._service.rules), strict=True))
        ]
        spoken = episodes.spoken(said, str(session or ""), when)
        with self._store.write():
            stored = episodes.save(owner, self._service.queue, spoken)
            if self._service.reader:
                self._service.reader.added(owner, spoken)
        self.wake()
        return stored

    def record(
        self,
        said: Sequence[tuple[str, Message | ToolUse]],
        *,
        user: str,
        session: str | None,
        at: datetime,
        earlier: Sequence[Message] = (),
    ) -> int:
        """For the engine: store messages by their ids in the log, inside its transaction. Call `wake` after it."""
        spoken = episodes.spoken(said, str(session or ""), local(at, self._service.zone), earlier)
        return episodes.save(self._owner(user), self._service.queue, spoken, ends_live=True)

    def take_back(self, ids: Sequence[str], *, user: str) -> None:
        """For the engine: drop turns that were refused, or replaced by an edit. They stay in the log."""
        episodes.drop(self._owner(user), ids)

    def wake(self) -> None:
        self._service.start()

    def flush(self, *, timeout: float | None = None) -> bool:
        """Do and await the background work that is due. False if time ran out. Failed jobs show in `stats`."""
        deadline, reader = None if timeout is None else time.monotonic() + timeout, self._service.reader
        if reader and not reader.flush(self.tenant, deadline):
            return False
        while self._service.queue.is_busy(self._whose()):
            if deadline is not None and time.monotonic() >= deadline:
                return False
            if not self._service.processor.step():
                time.sleep(_FLUSH_POLL_SECONDS)
        return True

    def remember(
        self,
        text: str,
        *,
        user: str,
        attribute: str | None = None,
        authority: Authority = "operator",
        at: datetime | None = None,
    ) -> list[Fact]:
        """Store a fact or an instruction at once. With `attribute`, the text is its value.

        What a model asks to remember is "inferred": it replaces nothing that a person said, and is never an order.
        """
        claims = manual.understood(manual.checked(text), attribute, self.history(user=user), self._service.attributes)
        facts = manual.write(self._owner(user), self._embedding, claims, authority, local(at, self._service.zone))
        self.wake()
        return facts

    def edit(self, id: str, text: str, *, user: str, at: datetime | None = None, expected: str | None = None) -> Fact:
        """Replace a fact with the operator's version, which is pinned. The old one stays in the history.

        With `expected`, the edit is refused unless the fact is still current, with that text.
        """
        with self._store.write() as connection:
            old = manual.hold(connection, self._owner(user), id, expected)
            claims = manual.edited(old, manual.checked(text), self._service.attributes)
            when = local(at, self._service.zone) if at else max(local(None, self._service.zone), old.confirmed_at)
            new = manual.write(self._owner(user), self._embedding, claims, "operator", when, old.speaker)[-1]
        self.wake()
        return new

    def release(self, id: str, *, user: str) -> None:
        """Let the user change a pinned fact. What they said against it meanwhile now counts."""
        with self._store.write() as connection:
            fact = manual.hold(connection, self._owner(user), id)
            if fact.pinned and fact.status == "current":
                claim = Claim(fact.kind, fact.attribute, fact.value, fact.text, fact.text, fact.single)
                when = max(local(None, self._service.zone), fact.confirmed_at)
                manual.write(self._owner(user), self._embedding, [claim], "operator", when, fact.speaker, "release")
        self.wake()

    def withdraw(self, id: str, *, user: str) -> Fact:
        """End a fact that is wrong. Nothing is erased: it stays in the history, and what was said stays as it was."""
        fact = manual.find(self.history(user=user), id)
        if fact.status == "current":
            manual.withdraw(self._owner(user), fact, max(local(None, self._service.zone), fact.confirmed_at))
        return manual.find(self.history(user=user), id)

    # Reading

    def recall(self, query: str, *, user: str, budget: int = 1000, now: datetime | None = None) -> Recall:
        """What is relevant to the query, within `budget` tokens. `now` anchors "last week", and never filters."""
        if not isinstance(budget, int) or budget < 0:
            raise InputError("The budget is a number of tokens, zero or more.")
        with self._service.views.of(self._owner(user)) as view:
            search = self._search(view, query, now)
            if search is None:
                return Recall()
            chosen = search.choose(self._service.settings.threshold, budget)
        view.owner.audit("recall", "recall", [line.item.id for line in chosen.lines])
        return Recall(chosen.text, tuple(map(_recalled, chosen.lines)), chosen.tokens, tuple(search.notices))

    def relevance(self, query: str, *, user: str, now: datetime | None = None) -> float:
        """The best item's relevance, from 0 to 1: what `memory.threshold` is compared with."""
        with self._service.views.of(self._owner(user)) as view:
            search = self._search(view, query, now)
        return search.relevance if search else 0.0

    def facts(self, *, user: str, as_of: datetime | None = None) -> list[Fact]:
        """The facts and standing instructions that hold now, or that held at `as_of`. The oldest first."""
        if as_of is None:
            return [fact for fact in self.history(user=user) if fact.status == "current"]
        then = local(as_of, self._service.zone).timestamp()
        return [fact for fact in self.history(user=user) if held_at(fact, then)]

    def history(self, *, user: str, attribute: str | None = None) -> list[Fact]:
        """Every version, the oldest first."""
        with self._service.views.of(self._owner(user)) as view:
            return [fact for fact in view.facts.all if attribute in (None, fact.attribute)]

    def gather(self, question: Question, *, customer_data: bool = True) -> Retrieval:
        """For the engine: the offers for one call. Without `customer_data`, standing instructions only."""
        if not question.user:
            return Retrieval()
        service = self._service
        with service.views.of(self._owner(question.user)) as view:
            offering = Offering(view, question, service.settings, service.zone)
            gathered = offering.gather(service.embeddings, service.attributes, customer_data)
        view.owner.audit("recall", "context", [line.item.id for line in offering.offered])
        return gathered

    def changes(self, question: Question) -> list[Change]:
        """For the engine: the offers in view that no longer hold."""
        if not question.user:
            return []
        with self._service.views.of(self._owner(question.user)) as view:
            return Offering(view, question, self._service.settings, self._service.zone).changes()

    # Erasing. Each of these also reaches the log, and the same user in the tenant's compartments.

    def forget(self, id: str, *, user: str, dry_run: bool = False) -> Erasure:
        """Erase a fact with the sentences that state it and the mentions of its value, or a turn with its facts.

        A dry run changes nothing, and lists what would go.
        """
        return self._erased(self._service.eraser.item(self._owner(user), id, dry_run))

    def forget_text(self, text: str, *, user: str, dry_run: bool = False) -> Erasure:
        """Erase a phrase wherever it occurs, with any fact whose value holds it."""
        return self._erased(self._service.eraser.text(self._owner(user), text, dry_run))

    def forget_user(self, user: str, *, dry_run: bool = False, must_exist: bool = False) -> Erasure:
        """If nothing was held about them, the result is false or, with `must_exist`, a NotFoundError is raised."""
        erasure = self._erased(self._service.eraser.user(self._owner(user), dry_run))
        if not erasure and must_exist:
            raise NotFoundError("Nothing was erased: this tenant holds nothing about a user with that id.")
        if not (erasure or dry_run):
            logger.warning("Nothing was erased: tenant %r holds nothing about a user with that id.", self.tenant)
        return erasure

    # Operating

    def users(self) -> list[str]:
        return [owner.user for owner in owners_where(self._store, tables.owners.c.tenant == self.tenant)]

    def compartments(self, *, user: str | None = None) -> list[str]:
        """The tenant's compartments that hold memory, each of which is read as a tenant of its own."""
        query = sa.select(tables.owners.c.tenant).where(self._whose(user), tables.owners.c.tenant != self.tenant)
        with self._store.read() as connection:
            return sorted(connection.scalars(query.distinct()))

    def export(self, *, user: str) -> wire.Json:
        """All that memory holds about a user, as plain JSON values."""
        return export.export(self._owner(user), self._service.reader)

    def restore(self, data: wire.Json, *, user: str | None = None) -> Counts:
        """Import what `export` gave, for its own user or for `user`. Doing so twice adds nothing."""
        service = self._service
        counts = export.restore(self._store, self.tenant, user, service.queue, data, service.embeds, service.reader)
        self.wake()
        return counts

    def rebuild(self, *, user: str | None = None) -> int:
        """Queue every stored turn to be read and indexed again, and return how many. Edits and erasures stay."""
        total = 0
        for owner in owners_where(self._store, self._whose(user)):
            with self._store.write() as connection:
                version = owner.advance(connection)
                query = sa.select(tables.episodes.c.number).where(tables.episodes.c.owner == owner.id)
                numbers = sorted(connection.scalars(query))
                self._service.queue.add(connection, owner, Stage.EXTRACT, spans_of(numbers or [version]))
                owner.audit("rebuild", "operator", count=len(numbers))
                owner.drop_if_empty(connection)
            total += len(numbers)
        self.wake()
        return total

    def stats(self, *, user: str | None = None) -> Stats:
        return overview.stats(self._store, self._whose(user), self._service.embeddings.identity)

    def audit(self, *, user: str | None = None, limit: int = 100) -> list[AuditRecord]:
        """The newest first. A forgotten user's records are still found by their id."""
        which = tables.audit.c.tenant == self.tenant if user is None else tables.audit.c.owner == self._owner(user).id
        return overview.audit(self._store, which, max(limit, 0))

    def parked(self) -> list[ParkedJob]:
        """Jobs that kept failing, and wait for `retry`."""
        reader = self._service.reader
        return overview.parked(self._store, self._whose()) + (reader.parked(self.tenant) if reader else [])

    def retry(self) -> int:
        """Make every parked or failing job due now, and return how many."""
        reader = self._service.reader
        count = self._service.queue.retry(self._whose()) + (reader.retry(self.tenant) if reader else 0)
        self.wake()
        return count

    def work(self, *, once: bool = False) -> None:
        """Be a worker for every tenant of the store, until the engine closes or, with `once`, nothing is due."""
        self._service.work(once=once)

    def _owner(self, user: str) -> Owner:
        return Owner.of(self._store, self.tenant, user)

    def _whose(self, user: str | None = None) -> sa.ColumnElement[bool]:
        """The queue and the figures cover the tenant's compartments too, so that no failure there goes unseen."""
        owned = within(tables.owners.c.tenant, self.tenant)
        return owned if user is None else owned & (tables.owners.c.user_id == user)

    def _search(self, view: MemoryView, query: str, now: datetime | None) -> Search | None:
        if not isinstance(query, str):
            raise InputError(f"A query is a string, not {type(query).__name__}.")
        if not (view.episodes or view.facts.current) or not query.strip():
            return None
        when, wording = local(now, self._service.zone), wording_for(language_of(query))
        return Search(view, self._service.embeddings, query, Voice(wording, when, self._service.zone), Seen())

    @property
    def _embedding(self) -> Queue | None:
        return self._service.queue if self._service.embeds else None

    def _erased(self, erasure: Erasure) -> Erasure:
        if not erasure.dry_run:
            self._service.views.clear()
            self._store.scrub()
        return erasure


def _recalled(line: Line) -> Recalled:
    item = line.item
    if isinstance(item, Episode):
        return Recalled(item.id, "episode", line.text, from_seconds(item.at), line.relevance)
    return Recalled(item.id, item.kind, line.text, item.valid_from, line.relevance)
