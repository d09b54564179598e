"""The model that a tenant's background work may use: under a daily cap, with back-off, and with every token counted.

    if model := models.of(tenant):
        answer = model.ask(system, prompt, purpose="case")

`PausedError` means that nothing was spent, and says when to try again. Other failures are an `UpstreamError`.
"""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import sqlalchemy as sa

from cerne.background.llm import Answer, ChatModel, MalformedError, RefusedError, StatusError
from cerne.background.loan import Loan
from cerne.config.tenants import Tenants
from cerne.errors import UpstreamError
from cerne.lang.texts import say
from cerne.log.messages import Usage
from cerne.log.report import ABOUT_CONTENT
from cerne.lru import Lru
from cerne.store import Store
from cerne.store.tables import spending
from cerne.text import tokens, wire
from cerne.text.dates import from_seconds

DAY = 86_400
MAX_TENANTS = 10_000
FIRST_PAUSE_SECONDS, MAX_PAUSE_SECONDS = 15.0, 3600.0
RESERVE = 0.25
"""The share of the daily cap that is kept for hand-offs."""
_BUSY = (429, 503, 529)
_COUNTS = ("calls", "input", "output", "cache_read", "cache_write")


class PausedError(UpstreamError):
    """The cap is reached, or the provider asked for a pause."""

    def __init__(self, message: str, until: float) -> None:
        super().__init__(message)
        self.until = until
        """In seconds since 1970."""


@dataclass(frozen=True, slots=True)
class Spent:
    day: str
    purpose: str
    model: str
    calls: int
    usage: Usage


class Models:
    """For every tenant of one engine."""

    def __init__(self, store: Store, tenants: Tenants) -> None:
        self.store, self.tenants = store, tenants
        self.pauses: Lru[str, tuple[float, float]] = Lru(MAX_TENANTS)
        """For each tenant, when its pause ends and how long that is."""
        self.schemaless: Lru[tuple[str, str], bool] = Lru(MAX_TENANTS)
        """The URL and name of each model that has refused structured output."""
        self.stand_in: ChatModel | None = None
        """Answers in place of any other model. The demo's scripted replies come this way."""
        self._loans: Lru[str, Loan] = Lru(MAX_TENANTS)
        self._under_way, self._lock = Counter[str](), threading.Lock()

    @contextmanager
    def sending(self, tenant: str, size: int) -> Iterator[int]:
        """Gives the tokens of the tenant's requests under way, this one included, which the store has yet to count."""
        with self._lock:
            self._under_way[tenant] += size
            total = self._under_way[tenant]
        try:
            yield total
        finally:
            with self._lock:
                self._under_way -= Counter({tenant: size})

    def lend(self, tenant: str, loan: Loan) -> None:
        self._loans.put(tenant, loan)

    def last_loan(self, tenant: str) -> Loan | None:
        return self._loans.get(tenant)

    def of(self, tenant: str) -> "BackgroundModel | None":
        """For work on the tenant's own text: the configured `[model]`, or else what its last call lent."""
        is_forbidden = self.tenants.of(tenant).case.enabled is False
        return None if is_forbidden else self.through(tenant, self.last_loan(tenant))

    def through(self, tenant: str, loan: Loan | None, *, is_urgent: bool = False) -> "BackgroundModel | None":
        """The configured `[model]`, or else this loan and no other."""
        if self.stand_in:
            return BackgroundModel(self, tenant, self.stand_in, is_urgent)
        settings = self.tenants.of(tenant)
        if settings.model:
            return BackgroundModel(self, tenant, ChatModel.configured(settings.model), is_urgent)
        return BackgroundModel(self, tenant, ChatModel(loan, settings.case.timeout), is_urgent) if loan else None

    def spent(self, tenant: str, days: int = 1) -> list[Spent]:
        """In the last UTC days. The newest first."""
        keys = (spending.c.day, spending.c.purpose, spending.c.model)
        whose = spending.c.tenant == tenant
        query = sa.select(*keys, *(sa.func.sum(spending.c[count]) for count in _COUNTS))
        query = query.where(whose, spending.c.day > _day(max(0, time.time() - days * DAY))).group_by(*keys)
        with self.store.read() as connection:
            rows = connection.execute(query.order_by(spending.c.day.desc(), *keys[1:])).all()
        return [Spent(row.day, row.purpose, row.model, int(row[3]), Usage(*map(int, row[4:]))) for row in rows]


@dataclass(slots=True)
class BackgroundModel:
    """For one job. Its methods block, so never call them under a lock or in a transaction."""

    models: Models
    tenant: str
    chat: ChatModel
    is_urgent: bool = False
    """Whether a person is waiting, so that the reserve of the daily cap may be used."""
    _is_proven: bool = False

    @property
    def name(self) -> str:
        return self.chat.name

    def ask(self, system: str, prompt: str, *, purpose: str, schema: wire.Json | None = None) -> Answer:
        """`purpose` names the work in the count. With `schema`, the provider holds the answer to it, if it can.

        A RefusedError means that this very prompt is at fault, so that a part of it may pass.
        """
        route = (self.chat.route.url, self.name)
        if schema and not self.models.schemaless.get(route):
            try:
                return self.send(self.chat.body(system, prompt, schema), purpose=purpose)
            except StatusError as error:
                if error.status not in ABOUT_CONTENT:
                    raise
        try:
            answer = self.send(self.chat.body(system, prompt), purpose=purpose)
        except StatusError as error:
            if error.status in ABOUT_CONTENT and self._works(purpose):
                raise RefusedError(error.text) from None
            raise
        if schema:
            self.models.schemaless.put(route, True)
        return answer

    def _works(self, purpose: str) -> bool:
        """An empty balance or a bad key can be a 400 too. Then the most harmless prompt gets one as well."""
        if not self._is_proven:
            with suppress(StatusError, RefusedError, MalformedError):
                self.send(self.chat.body("Answer with one word.", "Ready?"), purpose=purpose)
        return self._is_proven

    def send(self, body: wire.Json, *, purpose: str) -> Answer:
        size = tokens.count(wire.text(body))
        with self.models.sending(self.tenant, size) as under_way:
            self._check(under_way)
            try:
                answer = self.chat.send(body)
            except StatusError as error:
                raise self._paused_by(error) if error.status in _BUSY else error from None
            except UpstreamError:
                self._count(purpose, Usage(size))  # a request that timed out may be billed all the same
                raise
            self._count(purpose, answer.usage)
        self.models.pauses.discard(self.tenant)
        self._is_proven = True
        if answer.stopped_by:
            raise RefusedError(
                "The model {name} did not finish its answer: {stopped_by}.",
                name=self.name,
                stopped_by=answer.stopped_by,
            )
        if not answer.text.strip():
            raise MalformedError("The model {name} answered with nothing.", name=self.name)
        return answer

    def _check(self, size: int) -> None:
        now, cap = time.time(), self.models.tenants.of(self.tenant).case.daily_tokens
        if (pause := self.models.pauses.get(self.tenant)) and now < pause[0]:
            raise PausedError(say("The model {name} is busy, and asked for a pause.", name=self.name), pause[0])
        today = (spending.c.tenant == self.tenant, spending.c.day == _day(now))
        with self.models.store.read() as connection:
            used = connection.scalar(sa.select(sa.func.sum(spending.c.input + spending.c.output)).where(*today))
        if (used or 0) + size > cap * (1 if self.is_urgent else 1 - RESERVE):
            message = say("Today's cap of {cap:,} tokens for background work is reached (case.daily_tokens).", cap=cap)
            raise PausedError(message, (now // DAY + 1) * DAY)

    def _paused_by(self, error: StatusError) -> PausedError:
        last = self.models.pauses.get(self.tenant)
        seconds = min(MAX_PAUSE_SECONDS, max(error.retry_after, 2 * last[1] if last else FIRST_PAUSE_SECONDS))
        until, _ = self.models.pauses.put(self.tenant, (time.time() + seconds, seconds))
        return PausedError(error.text, until)

    def _count(self, purpose: str, usage: Usage) -> None:
        store = self.models.store
        key = {"tenant": self.tenant, "day": _day(time.time()), "purpose": purpose, "model": self.name[:200]}
        counts = {"calls": 1} | {name: getattr(usage, name) for name in _COUNTS[1:]}
        more = {name: spending.c[name] + count for name, count in counts.items()}
        with store.write() as connection:
            insert = store.insert(spending).values(key | counts)
            connection.execute(insert.on_conflict_do_update(index_elements=list(key), set_=more))


def _day(seconds: float) -> str:
    return from_seconds(seconds).date().isoformat()
