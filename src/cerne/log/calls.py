"""What is stored about calls: their epochs, their reports, and figures in columns that the database can add up.

One request was sent, and its figures are the provider's, and the other's differ from those by Cerne's count.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import sqlalchemy as sa

from cerne.errors import StoreError
from cerne.log.entries import Conversation, Entry, WholeCall
from cerne.log.epoch import Epoch, Fixed
from cerne.log.messages import Usage
from cerne.log.report import StoredCall
from cerne.store import Store
from cerne.store.records import plain, restore
from cerne.store.tables import COUNTS, FIGURES, blobs, calls, epochs
from cerne.text import wire

CACHE_STEP = 128  # tokens: a provider that caches any prefix for free reads it in whole steps
MAX_MODEL = 200  # characters
MAX_COUNT = 10**12  # a provider can report anything, and a period's sum must fit the column


class Caching(Protocol):
    @property
    def cache_seconds(self) -> float: ...

    @property
    def cache_minimum(self) -> int: ...


class Sides(NamedTuple):
    everything: Usage
    """For the client's own request."""
    cerne: Usage
    reported: Usage
    """For the request that was really sent, which in shadow mode is the original. Empty if there was no report."""

    @classmethod
    def of(cls, row: Sequence[Any]) -> "Sides":
        """From a row that ends with the figures."""
        figures = [int(figure or 0) for figure in row[-len(FIGURES) :]]
        return cls(*(Usage(*figures[at : at + len(COUNTS)]) for at in range(0, len(FIGURES), len(COUNTS))))


def repeated_by(call: StoredCall, previous: Any, caching: Caching) -> int:
    report, repeats, lifetime = call.report, call.basis.repeats, call.basis.cache_seconds or caching.cache_seconds
    if previous is None or previous.model != report.model or report.at.timestamp() - previous.at >= lifetime:
        return 0
    repeated = int(previous.everything_input) if repeats is None else repeats
    return repeated if repeated >= caching.cache_minimum else 0


def columns_of(call: StoredCall, caching: Caching) -> dict[str, Any]:
    report = call.report
    figures = (getattr(usage, count) for usage in _sides_of(call, caching) for count in COUNTS)
    counts = {name: max(0, min(figure, MAX_COUNT)) for name, figure in zip(FIGURES, figures, strict=True)}
    what = {"at": report.at.timestamp(), "model": report.model[:MAX_MODEL], "outcome": report.outcome}
    what["cache_seconds"] = int(call.basis.cache_seconds)
    return what | {"status": report.status, "hidden_round": report.hidden_round} | counts


def _sides_of(call: StoredCall, caching: Caching) -> Sides:
    report, basis = call.report, call.basis
    if not report.is_billed:
        return Sides(Usage(), Usage(), Usage())
    usage = report.usage if report.usage and report.usage.input else Usage()
    own, ours = report.tokens_before + basis.held[0], report.tokens_after + basis.held[1]
    repeated, cached, writes = call.repeated, report.cached_tokens, caching.cache_seconds > 0
    expected = min(repeated, own if basis.cacheable is None else basis.cacheable) if report.shadow else cached
    if usage.input and not usage.cache_read and expected:
        # The provider missed a cache that should have been warm, so it would have missed the other one too.
        repeated, cached, writes = 0, 0, usage.cache_write > 0
    is_automatic = basis.cacheable is None and usage.input and not usage.cache_write
    step = CACHE_STEP if is_automatic and usage.cache_read % CACHE_STEP == 0 else 1

    def as_billed(size: int) -> int:
        """What the provider counts beyond Cerne, such as history that Cerne never saw, both requests would have."""
        counted = own if report.shadow else ours
        return (
            size + usage.input - counted if usage.input >= counted else round(size * (usage.input or counted) / counted)
        )

    def estimate(size: int, read: int, cacheable: int | None = None) -> Usage:
        cacheable = size if cacheable is None else min(cacheable, size)
        if cacheable < caching.cache_minimum:
            return Usage(size, usage.output)
        read = min(read, cacheable) // step * step
        return Usage(size, usage.output, read, cacheable - read if writes else 0)

    if report.fallback or (basis.is_unchanged and own == ours):
        same = usage if usage.input else estimate(own, repeated, basis.cacheable)
        return Sides(same, same, usage)
    # Without Cerne there would be no hidden rounds: the client's own call would have given the last round's reply.
    client = estimate(0 if report.hidden_round else as_billed(own), repeated, basis.cacheable)
    cerne = estimate(as_billed(ours), cached and as_billed(cached), None if basis.adds_marks else basis.cacheable)
    if not usage.input:
        return Sides(client, cerne, usage)
    return Sides(usage, cerne, usage) if report.shadow else Sides(client, usage, usage)


T = TypeVar("T")

RECENT_CALLS = 50

_ADD_CALL = sa.insert(calls)
_ADD_EPOCH = sa.insert(epochs)
_CHANGE_CALL = sa.update(calls).where(calls.c.id == sa.bindparam("call"))
_IS_EARLIER = calls.c.conversation == sa.bindparam("key")
_LAST_WHOLE = (
    sa.select(calls.c.at, calls.c.model, calls.c.everything_input)
    .where(_IS_EARLIER, calls.c.everything_input > 0)
    .order_by(calls.c.number.desc())
    .limit(1)
)
_LAST_BILLED = sa.select(sa.func.max(calls.c.number)).where(_IS_EARLIER, calls.c.cerne_input > 0).correlate(None)
_NOT_THE_REPLY = sa.update(calls).where(calls.c.number == _LAST_BILLED.scalar_subquery()).values(everything_output=0)


class CallStore:
    def __init__(self, store: Store, caching_of: Callable[[str], Caching]) -> None:
        self._store, self._caching_of = store, caching_of

    def epoch_of(self, conversation: Conversation, path: list[Entry]) -> Epoch:
        return self.epoch(conversation, next((entry.form.epoch for entry in reversed(path) if entry.form.epoch), ""))

    def epoch(self, conversation: Conversation, id: str) -> Epoch:
        known = conversation.epoch
        if not id or (known and known.id == id):
            return known if known and id else _NO_EPOCH
        epoch = conversation.epoch = self._need(Epoch, conversation, epochs, epochs.c.id == id)
        return epoch

    def fixed(self, conversation: Conversation, id: str) -> Fixed:
        return self._need(Fixed, conversation, blobs, blobs.c.key == id)

    def save_epoch(self, connection: sa.Connection, conversation: Conversation, epoch: Epoch) -> None:
        connection.execute(
            _ADD_EPOCH, {"conversation": conversation.id, "id": epoch.id, "body": wire.dump_record(plain(epoch))}
        )
        conversation.epoch = epoch

    def save_call(
        self,
        connection: sa.Connection,
        conversation: Conversation,
        call: StoredCall,
        fixed: Fixed,
        requests: bytes | None = None,
    ) -> None:
        if conversation.saved_fixed != fixed.id:
            blob = {"conversation": conversation.id, "key": fixed.id, "body": wire.dump(plain(fixed))}
            connection.execute(self._store.insert(blobs).on_conflict_do_nothing(), blob)  # it may have been redacted
            conversation.saved_fixed = fixed.id
        self._compare_with_earlier(connection, call, conversation.last_whole)
        row = {"id": call.report.id, "conversation": conversation.id, "touched_at": time.time(), "requests": requests}
        connection.execute(_ADD_CALL, row | (columns := self._columns(call)))
        conversation.last_whole = _as_whole(call, columns)

    def save_outcome(self, connection: sa.Connection, call: StoredCall, conversation: Conversation) -> None:
        usage, columns = call.report.usage and wire.dump(call.report.usage), self._columns(call)
        connection.execute(_CHANGE_CALL, {"call": call.report.id, "usage": usage} | columns)
        if last := conversation.last_whole:
            conversation.last_whole = _as_whole(call, columns) if last.id == call.report.id else None

    def recent(self, conversation: Conversation, id: str | None = None) -> list[StoredCall]:
        """The newest first; or only the one with this id."""
        query = sa.select(calls.c.body).where(calls.c.conversation == conversation.id)
        query = query.where(calls.c.id == id) if id else query.order_by(calls.c.number.desc()).limit(RECENT_CALLS)
        with self._store.read() as connection:
            return [restore(StoredCall, body) for body in connection.scalars(query).all()]

    def _compare_with_earlier(self, connection: sa.Connection, call: StoredCall, last: WholeCall | None) -> None:
        report, earlier = call.report, {"key": call.report.conversation}
        if report.hidden_round:
            connection.execute(_NOT_THE_REPLY, earlier)
        else:
            previous = last or connection.execute(_LAST_WHOLE, earlier).first()
            call.repeated = repeated_by(call, previous, self._caching_of(report.model))

    def _columns(self, call: StoredCall) -> dict[str, Any]:
        body = wire.dump_record(plain(call) | {"report": call.report.to_dict(items=False)})
        return {"body": body} | columns_of(call, self._caching_of(call.report.model))

    def blob(self, kind: type[T], conversation: Conversation, key: str) -> T | None:
        return self._load(kind, conversation, blobs, blobs.c.key == key)

    def save_blob(self, connection: sa.Connection, conversation: Conversation, key: str, record: object) -> None:
        body = wire.dump(record)
        insert = self._store.insert(blobs).values(conversation=conversation.id, key=key, body=body)
        connection.execute(insert.on_conflict_do_update(index_elements=["conversation", "key"], set_={"body": body}))

    def _load(
        self, kind: type[T], conversation: Conversation, table: sa.Table, which: sa.ColumnElement[bool]
    ) -> T | None:
        with self._store.read() as connection:
            body = connection.scalar(sa.select(table.c.body).where(table.c.conversation == conversation.id, which))
        return None if body is None else restore(kind, body)

    def _need(self, kind: type[T], conversation: Conversation, table: sa.Table, which: sa.ColumnElement[bool]) -> T:
        if (found := self._load(kind, conversation, table, which)) is None:
            raise StoreError(
                "Part of a conversation is missing from {name}: it was erased or is damaged.", name=self._store.name
            )
        return found


def _as_whole(call: StoredCall, columns: dict[str, Any]) -> WholeCall | None:
    whole = WholeCall(call.report.id, columns["at"], columns["model"], columns["everything_input"])
    return whole if whole.everything_input else None


def stored_call(row: Any) -> StoredCall:
    call = restore(StoredCall, row.body)
    call.report.usage = row.usage and restore(Usage, row.usage)
    return call


_NO_EPOCH = Epoch()
