"""A tenant's calls over some days, added up by the database, and the background work of those days."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from cerne.background.models import Spent
from cerne.case.results import Promise
from cerne.diagnose.cost import Charge, Tariff, bought, total
from cerne.log.calls import Sides, stored_call
from cerne.log.entries import SentAs
from cerne.log.report import UNBILLED
from cerne.log.words import said_in
from cerne.store.records import restore
from cerne.store.tables import FIGURES, SIDES, calls, conversations, entries, unanswered
from cerne.text.dates import from_seconds, moment

if TYPE_CHECKING:
    from cerne.engine import Engine

BATCH = 2000
YEARS = range(1971, 3000)
_FIGURES = [calls.c[name] for name in FIGURES]


@dataclass(frozen=True, slots=True)
class Tally:
    """Calls to one model with one outcome."""

    model: str
    outcome: str
    calls: int
    rounds: int
    """Those that were hidden rounds."""
    with_usage: int
    everything: Charge
    cerne: Charge
    reported: Charge

    @property
    def sent(self) -> Charge:
        return self.everything if self.outcome == "shadow" else self.cerne

    @property
    def saved(self) -> float:
        return self.everything.cost - self.sent.cost


class Totals:
    def __init__(self, tallies: Sequence[Tally]) -> None:
        self._tallies = tallies
        self.calls = sum(each.calls for each in tallies)
        self.rounds = sum(each.rounds for each in tallies)
        self.billed = self.calls - self.count(*UNBILLED)
        self.with_usage = sum(each.with_usage for each in tallies)
        self.everything = total(each.everything for each in tallies)
        self.sent = total(each.sent for each in tallies)
        self.reported = total(each.reported for each in tallies)
        self.saved = self.everything.cost - self.sent.cost
        self.saved_in_shadow = self.sent.cost - sum(each.cerne.cost for each in tallies)

    def count(self, *outcomes: str) -> int:
        return sum(each.calls for each in self._tallies if each.outcome in outcomes)

    def by_model(self) -> list[tuple[str, "Totals"]]:
        groups = defaultdict(list)
        for each in self._tallies:
            groups[each.model].append(each)
        return sorted(((model, Totals(group)) for model, group in groups.items()), key=lambda pair: -pair[1].calls)


class Period:
    """From the start of `first` to the end of `last`, in the operator's time zone."""

    def __init__(self, engine: "Engine", first: date, last: date) -> None:
        if first > last or first.year not in YEARS or last.year not in YEARS:
            raise ValueError(first, last)
        self._engine, self.first, self.last = engine, first, last
        zone = ZoneInfo(engine.settings.memory.timezone)
        self.start, self.end = (datetime.combine(day, time(), zone) for day in (first, last + timedelta(days=1)))
        self._owned = conversations.c.tenant == engine.tenant
        self._during = self._since(self.start.timestamp())

    @cached_property
    def tariff(self) -> Tariff:
        """For the models that these calls and the background work used."""
        models = [each.model for each in (*self._sums, *self._spent)]
        return Tariff(models, self._engine.settings.profiles, partly=True)

    @cached_property
    def totals(self) -> Totals:
        return Totals([self._tally(row, [row._mapping.get(f"{side}_band", 0) for side in SIDES]) for row in self._sums])

    @cached_property
    def _sums(self) -> Sequence[Any]:
        """Calls on each side of a step in some price are added up apart, so that each sum has one rate."""
        models = self._rows(sa.select(calls.c.model).where(self._during).distinct())  # any tenant's, which is quicker
        steps = Tariff((row.model for row in models), self._engine.settings.profiles).steps
        keys = [*calls.c["model", "outcome", "cache_seconds"], *(_band(side, steps) for side in SIDES if steps)]
        query = self._calls(
            self._during,
            *keys,
            sa.func.count().label("calls"),
            sa.func.count().filter(calls.c.hidden_round > 0).label("rounds"),
            sa.func.count().filter(calls.c.reported_input > 0).label("with_usage"),
            *(sa.func.sum(figure).label(figure.name) for figure in _FIGURES),
        )
        return self._rows(query.group_by(*(sa.literal_column(key.name) for key in keys)))

    @cached_property
    def background(self) -> list[tuple[Spent, Charge]]:
        """It is counted by UTC day, and priced at the rate of its average prompt."""
        charge = self.tariff.charge
        return [(each, charge(each.model, each.usage, each.usage.input // each.calls)) for each in self._spent]

    def background_by_purpose(self) -> dict[tuple[str, str], tuple[int, Charge]]:
        """For each model and purpose, its calls and their charge."""
        sums: dict[tuple[str, str], tuple[int, Charge]] = {}
        for spent, charge in self.background:
            count, before = sums.get((spent.model, spent.purpose), (0, Charge()))
            sums[spent.model, spent.purpose] = count + spent.calls, total([before, charge])
        return sums

    @cached_property
    def kept_since(self) -> datetime | None:
        """If reports of this period may have expired, the moment from which they have not."""
        horizon = moment() - timedelta(days=self._engine.settings.context.report_days)
        oldest = self._rows(sa.select(calls.c.at).join(conversations).where(self._owned).order_by(calls.c.at).limit(1))
        since = from_seconds(oldest[0].at) if oldest else moment()
        start, end = self.start.timestamp(), min(since, self.end).timestamp() - 1
        overlaps = self._owned, conversations.c.started_at < end, conversations.c.active_at >= start
        spoke = sa.exists().where(entries.c.conversation == conversations.c.id, entries.c.at.between(start, end))
        unreported = sa.select(conversations.c.id).where(*overlaps, spoke)
        if start < end and self._rows(unreported.limit(1)):
            return since
        return min(horizon, since) if self.start < min(horizon, since) else None

    @cached_property
    def bought(self) -> dict[str, int]:
        """On the newest calls that Cerne made larger."""
        query = self._calls(
            self._during & (calls.c.cerne_input > calls.c.everything_input), calls.c.body, calls.c.usage
        )
        return bought(map(stored_call, self._rows(query.order_by(calls.c.at.desc()).limit(BATCH))))

    def each_call(self) -> Iterator[tuple[Any, Tally]]:
        """The oldest first, with its user and conversation. No connection is held between batches."""
        left = self._during
        while rows := self._rows(self._listing(left).order_by(calls.c.at, calls.c.number).limit(BATCH)):
            yield from ((row, self._tally(row, (None, None, None))) for row in rows)
            at, number = rows[-1].at, rows[-1].number
            left = self._since(at) & ((calls.c.at > at) | (calls.c.number > number))

    def calls_that(self, outcomes: Sequence[str], *, limit: int, offset: int) -> Sequence[Any]:
        query = self._listing(self._during & calls.c.outcome.in_(outcomes))
        return self._rows(query.order_by(calls.c.at.desc()).limit(limit).offset(offset))

    @cached_property
    def unanswered_count(self) -> int:
        return int(self._rows(self._questions(sa.func.count()))[0][0])

    def unanswered(self, limit: int | None = None) -> Iterator[tuple[Any, str]]:
        """The questions that found no knowledge when they were asked, the newest first."""
        its_entry = (entries.c.conversation == unanswered.c.conversation) & (entries.c.number == unanswered.c.entry)
        columns = unanswered, *conversations.c["tenant", "user_id", "session"]
        said = (sa.select(entries.c[name]).where(its_entry).scalar_subquery().label(name) for name in ("body", "form"))
        for row in self._rows(self._questions(*columns, *said).order_by(unanswered.c.at.desc()).limit(limit)):
            yield row, restore(SentAs, row.form or b"{}").words or said_in(row.body)

    def overdue(self, today: date) -> list[Promise]:
        """The promises that were due by the period's end, or by yesterday, and are still open."""
        return self._engine.cases.promises(due_by=min(self.last, today - timedelta(days=1)))

    def _questions(self, *columns: Any) -> sa.Select[Any]:
        during = unanswered.c.at >= self.start.timestamp(), unanswered.c.at < self.end.timestamp()
        return sa.select(*columns).join_from(unanswered, conversations).where(self._owned, *during)

    @cached_property
    def _spent(self) -> list[Spent]:
        today, days = moment().astimezone(UTC).date(), [self.first, self.last]
        days += [today] if self.start <= moment() < self.end else []  # in UTC, it may be another day by now
        spent = self._engine.cases.spent(days=max((today - min(days)).days + 1, 1))
        return [each for each in spent if min(days) <= date.fromisoformat(each.day) <= max(days)]

    def _since(self, start: float) -> sa.ColumnElement[bool]:
        return (calls.c.at >= start) & (calls.c.at < self.end.timestamp())

    def _calls(self, which: sa.ColumnElement[bool], *columns: Any) -> sa.Select[Any]:
        return sa.select(*columns).join_from(calls, conversations).where(self._owned, which)

    def _listing(self, which: sa.ColumnElement[bool]) -> sa.Select[Any]:
        return self._calls(
            which,
            *calls.c[
                "number", "id", "conversation", "at", "model", "outcome", "status", "hidden_round", "cache_seconds"
            ],
            *conversations.c["tenant", "user_id", "session"],
            sa.literal(1).label("calls"),
            (calls.c.hidden_round > 0).label("rounds"),
            (calls.c.reported_input > 0).label("with_usage"),
            *_FIGURES,
        )

    def _tally(self, row: Any, prompts: Sequence[int | None]) -> Tally:
        sides = zip(Sides.of(row), prompts, strict=True)
        charges = (self.tariff.charge(row.model, usage, prompt, row.cache_seconds) for usage, prompt in sides)
        return Tally(row.model, row.outcome, row.calls, int(row.rounds), int(row.with_usage), *charges)

    def _rows(self, query: sa.Select[Any]) -> Sequence[Any]:
        with self._engine.store.read() as connection:
            return connection.execute(query).all()


def _band(side: str, steps: Sequence[int]) -> sa.Label[int]:
    """The smallest size of prompt that has the same rates as this side's."""
    size = calls.c[f"{side}_input"]
    return sa.case(*((size > step, step + 1) for step in reversed(steps)), else_=0).label(f"{side}_band")
