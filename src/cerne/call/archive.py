"""Reading the log back: conversations, reports, unanswered questions and whatever a handle stands for."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Any, get_args

import sqlalchemy as sa

from cerne.call.rule_use import RuleUse, rule_use
from cerne.call.services import Services
from cerne.call.unanswered import Unanswered, UnansweredList
from cerne.dialects import dialect_named
from cerne.errors import InputError, NotFoundError
from cerne.log.calls import Sides, stored_call
from cerne.log.entries import HANDLE_LENGTH, Conversation, ConversationOwner, Entry
from cerne.log.messages import Message, traces
from cerne.log.report import Item, Report, StoredCall
from cerne.log.requests import Side, kept_in, requests_of
from cerne.plan.explain import Explanation
from cerne.plan.rebuild import EARLIER
from cerne.store.tables import calls, conversations, entries
from cerne.text import wire
from cerne.text.dates import from_seconds

_HANDLE = re.compile(rf"({EARLIER})?(\d{{12}})")


@dataclass(frozen=True, slots=True)
class ConversationInfo:
    id: str
    tenant: str
    user: str | None
    session: str | None
    started_at: datetime
    active_at: datetime
    calls: int


class Archive:
    """One tenant's log."""

    def __init__(self, services: Services) -> None:
        self._services, self._store = services, services.log.store
        self._owned = conversations.c.tenant == services.tenant

    def conversations(
        self, *, user: str | None = None, limit: int | None = 50, offset: int = 0
    ) -> list[ConversationInfo]:
        """The most recently active first. With `limit=None`, all of them."""
        return self._find(sa.true() if user is None else conversations.c.user_id == user, limit, offset)

    def conversation(self, id: str) -> ConversationInfo:
        for found in self._find(conversations.c.id == id, 1, 0):
            return found
        raise NotFoundError("There is no conversation {id}.", id=repr(id[:64]))

    def messages(self, id: str) -> list[tuple[datetime, Message]]:
        """The main branch, as the client sent it."""
        conversation = self._open(id)
        with self._services.log.reading(conversation):
            return [(from_seconds(entry.at), entry.message) for entry in conversation.main_path() if not entry.hidden]

    def reports(self, conversation: str) -> list[Report]:
        """The oldest first."""
        return [
            self._call(row).report for row in self._rows(calls.c.conversation == self.conversation(conversation).id)
        ]

    def report(self, id: str) -> Report:
        return self._named(id).report

    def request(self, id: str, *, side: Side = "provider") -> wire.Json:
        """The whole body of a call's request: as the "client" sent it, or as the "provider" got it.

        "cerne" is the one that Cerne prepared, which shadow mode did not send. Credentials and erased text are gone.
        """
        if side not in get_args(Side):
            raise InputError('`side` must be "client", "provider" or "cerne".')
        for _, body in self.requests([self.report(id)]):
            return body(side)
        raise NotFoundError("This call was made by an earlier release, which did not keep requests.")

    def requests(self, reports: Sequence[Report]) -> Iterator[tuple[Report, Callable[[Side], wire.Json]]]:
        """Each of one conversation's reports whose requests were kept, and its bodies, which share their items."""
        by_id = {report.id: report for report in reports}
        with self._store.read() as connection:
            stored = kept_in(connection, self.conversation(reports[0].conversation).id) if reports else {}
        for id, made in requests_of(stored, by_id):
            yield by_id[id], partial(made.body, is_original=by_id[id].shadow or bool(by_id[id].fallback))

    def calls(self, conversation: str) -> list[tuple[StoredCall, Sides]]:
        """For the inspector: each call with its figures, the oldest first."""
        id = self.conversation(conversation).id
        return [(self._call(row), Sides.of(row)) for row in self._rows(calls.c.conversation == id)]

    def tree(self, id: str) -> tuple[list[Entry], list[Entry]]:
        """For the inspector: every entry by its number, and the main branch."""
        conversation = self._open(id)
        with self._services.log.reading(conversation):
            return list(conversation.entries), conversation.main_path()

    def unanswered(self, *, limit: int = 50, offset: int = 0) -> list[Unanswered]:
        """Questions that found no knowledge, and still do. The commonest first."""
        still = UnansweredList(self._store, self._services.tenant).grouped(self._services.knowledge.is_answered)
        return list(islice(still, offset, offset + limit))

    def rules(self, *, days: int = 30) -> list[RuleUse]:
        """List the rules with how often each applied, the least used first."""
        return rule_use(self._services, days)

    def dismiss_unanswered(self, text: str) -> int:
        """Take a question off that list until it is asked again. Returns how often it was there."""
        return UnansweredList(self._store, self._services.tenant).dismiss(text)

    def expand(self, handle: str, *, user: str | None = None, session: str | None = None) -> str:
        owner = conversations.c.tenant == self._services.tenant, conversations.c.user_id == user
        prefix = _parsed(handle)[1]
        query = (
            sa.select(entries.c.conversation, entries.c.number)
            .join(conversations)
            .where(*owner, conversations.c.session == session, entries.c.id.between(prefix, prefix + "f" * 22))
        )
        with self._store.read() as connection:
            row = connection.execute(query.limit(1)).first()
        if row is None:
            return expanded([], handle)
        conversation = self._open(row.conversation)
        with self._services.log.reading(conversation):
            return expanded(conversation.path_to(next(iter(conversation.entries[row.number :]), None)), handle)

    def expire(self, now: datetime | None = None) -> int:
        """Apply the retention settings to every tenant, and return how many conversations went."""
        return self._services.retention.run(now)

    def _find(self, which: sa.ColumnElement[bool], limit: int | None, offset: int) -> list[ConversationInfo]:
        count = sa.select(sa.func.count()).where(calls.c.conversation == conversations.c.id).scalar_subquery()
        query = sa.select(conversations, count.label("calls")).where(self._owned, which)
        query = query.order_by(conversations.c.touched_at.desc(), conversations.c.id).limit(limit).offset(offset)
        with self._store.read() as connection:
            return [
                ConversationInfo(
                    r.id, r.tenant, r.user_id, r.session, from_seconds(r.started_at), from_seconds(r.active_at), r.calls
                )
                for r in connection.execute(query)
            ]

    def _open(self, id: str) -> Conversation:
        info = self.conversation(id)
        return self._services.log.conversation(id, ConversationOwner(info.tenant, info.user, info.session))

    def _rows(self, which: sa.ColumnElement[bool]) -> list[Any]:
        query = (
            sa.select(*(each for each in calls.c if each is not calls.c.requests))
            .join(conversations)
            .where(self._owned, which)
        )
        with self._store.read() as connection:
            return list(connection.execute(query.order_by(calls.c.number)))

    def _named(self, id: str) -> StoredCall:
        for row in self._rows(calls.c.id == id):
            return self._call(row)
        raise NotFoundError("There is no report {id}. It may have expired.", id=repr(id[:64]))

    def _call(self, row: Any) -> StoredCall:
        call = stored_call(row)
        call.report.explain = lambda: self._items(call)
        return call

    def _items(self, call: StoredCall) -> list[Item]:
        report, basis, services, asked = call.report, call.basis, self._services, None
        for _, body in self.requests([report]):
            asked = services.decoder.decode(body("client"), report.dialect).messages
            services.log.fingerprint(asked)
        conversation = self._open(report.conversation)
        with services.log.reading(conversation):
            path = conversation.path_to(None if basis.head is None else conversation.entries[basis.head])
            epoch, fixed = (
                services.calls.epoch(conversation, basis.epoch),
                services.calls.fixed(conversation, basis.fixed),
            )
            path = [entry.as_of(basis.version) for entry in path]
            return Explanation(path, epoch, fixed, basis, dialect_named(report.dialect), asked).items()


def expanded(path: list[Entry], handle: str) -> str:
    """The original of what a handle stands for."""
    is_range, prefix = _parsed(handle)
    entry = next((entry for entry in reversed(path) if entry.id.startswith(prefix)), None)
    if entry is None:
        raise NotFoundError("Nothing in this conversation has the handle {handle}.", handle=repr(handle))
    if not is_range:
        return _original(entry.message)
    return "\n".join(f"{e.message.role}: {_original(e.message)}" for e in path[: entry.position + 1] if not e.hidden)


def _original(message: Message) -> str:
    return "\n".join(filter(None, [message.full_text, *traces(message)]))


def _parsed(handle: str) -> tuple[bool, str]:
    if not (found := _HANDLE.fullmatch(str(handle).strip())):
        raise NotFoundError("{handle} is not a handle.", handle=repr(str(handle)[:40]))
    return bool(found[1]), f"{int(found[2]):0{HANDLE_LENGTH}x}"
