"""When a document starts and stops holding, from the dates in its file."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime, time, tzinfo

from cerne.errors import InputError
from cerne.lang.grammar import grammar_of
from cerne.text.dates import possible_orders, written_date
from cerne.text.language import language_of


@dataclass(frozen=True, slots=True)
class Calendar:
    zone: tzinfo
    order: str = "auto"
    """"dmy" or "mdy". With "auto", a date that could be either is refused."""

    def judging_by(self, values: Iterable[object], prose: str = "", day_first: bool = False) -> "Calendar":
        """With the order that one file's dates show, or else the setting, or else its language."""
        allowed = [orders for value in values if isinstance(value, str) and (orders := possible_orders(value))]
        shown = {order for orders in allowed if len(orders) == 1 for order in orders}
        if len(shown) == 1:
            return replace(self, order=shown.pop())
        is_open = allowed and not shown and self.order == "auto"
        return (
            replace(self, order="dmy") if is_open and (day_first or grammar_of(language_of(prose)).day_first) else self
        )

    def seconds(self, value: object, *, end: bool) -> float:
        """A day stands for its first moment, or with `end` for its last."""
        moment = self.read(value) if isinstance(value, str) else value
        if not isinstance(moment, date):
            raise InputError(f"'{value}' is not a date. Write it like 2026-03-31")
        if not isinstance(moment, datetime):
            moment = datetime.combine(moment, time(23, 59, 59, 999_000) if end else time.min)
        moment = min(
            max(moment, datetime(1970, 1, 2, tzinfo=moment.tzinfo)), datetime(9999, 12, 30, tzinfo=moment.tzinfo)
        )
        return (moment if moment.tzinfo else moment.replace(tzinfo=self.zone)).timestamp()

    def read(self, text: str) -> date | None:
        """None when the text is no date. Spreadsheets add midnight to a day, so that counts as the day."""
        try:
            found = self._read(text.strip())
        except InputError:
            raise
        except ValueError:
            return None
        is_day = isinstance(found, datetime) and not found.tzinfo and found.time() == time.min
        return found.date() if is_day else found

    def _read(self, text: str) -> datetime:
        orders = sorted(possible_orders(text)) if self.order == "auto" else [self.order]
        try:
            found = written_date(text, orders[0] if orders else "dmy")
        except ValueError:
            return datetime.fromisoformat(text.upper())
        if len(orders) > 1:
            raise InputError(
                f"'{text}' could be day/month or month/day. Write it like 2026-03-31, or set knowledge.date_order"
            )
        return found
