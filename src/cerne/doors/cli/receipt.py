"""What `cerne run` says when its client has ended: the money, the digests, and what was learned."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from cerne.case.notes import in_order
from cerne.case.schedule import SMALL_TOKENS
from cerne.diagnose.cost import Tariff, format_dollars
from cerne.doors.cli import common, repo
from cerne.engine import Engine
from cerne.errors import StoreError
from cerne.log.calls import Sides
from cerne.log.entries import EVERYWHERE
from cerne.log.epoch import Epoch
from cerne.log.messages import Usage
from cerne.log.report import Report
from cerne.store.records import restore
from cerne.store.tables import FIGURES, calls, cases, epochs
from cerne.text.values import clip

UPDATE_SECONDS = 45
LISTED, LINE_LENGTH = 8, 110


class Receipt:
    """For one run. `user` names the repository's case, if the run has one."""

    def __init__(self, engine: Engine, user: str | None) -> None:
        self._engine, self._user, self._began = engine, user, time.time()
        self._reports: set[str] = set()
        self._conversations: set[str] = set()
        self._spent_before = self._spent()

    def count(self, reports: Sequence[Report]) -> None:
        self._reports.update(report.id for report in reports)
        self._conversations.update(report.conversation for report in reports)

    def tell(self, options: str) -> None:
        """`options` lead the commands to the same store. The client's exit status outlives a store that fails."""
        try:
            if self._user:
                self._update_case(self._user)
            common.warn("\n".join([self._money(), *(self._learned(self._user, options) if self._user else ())]))
        except StoreError as error:
            common.warn(f"There is no receipt. {error}")

    def _update_case(self, user: str) -> None:
        """The client's key is lent only for this run. A short session is not worth an update, and is quoted."""
        keeper = self._engine._keeper
        with repo.viewing(self._engine, user) as view:
            file = view.file
        if (file.state.batch_ends or file.state.unread_tokens >= SMALL_TOKENS) and keeper.can_update(file):
            common.warn("Updating this repository's case. Ctrl-C leaves that to the next session.")
            with suppress(KeyboardInterrupt):
                keeper.update_now(cases.c.id == file.subject.id, timeout=UPDATE_SECONDS)
        if error := keeper.error_of(file.subject):
            common.warn(f"The case was not updated, so this session will be quoted. {error}")

    def _money(self) -> str:
        figures = (calls.c[name] for name in FIGURES)
        rows = self._rows(
            sa.select(*calls.c["id", "model", "outcome", "hidden_round", "cache_seconds"], *figures), calls
        )
        rows = [row for row in rows if row.id in self._reports]
        spent = {model: usage for model, usage in self._spent().items() if usage != self._spent_before.get(model)}
        tariff = Tariff({row.model for row in rows}.union(spent), self._engine.settings.profiles)
        alone = sum(tariff.charge(row.model, Sides.of(row).everything, seconds=row.cache_seconds).cost for row in rows)
        ours = sum(tariff.charge(row.model, Sides.of(row).cerne, seconds=row.cache_seconds).cost for row in rows)
        for model, usage in spent.items():  # at the rate of a short prompt, as an update's is
            before = self._spent_before.get(model, Usage())
            ours += tariff.charge(model, usage, 0).cost - tariff.charge(model, before, 0).cost
        shown = format_dollars if tariff.in_dollars else "{:,.0f} full-price tokens".format
        verb = "would have " * any(row.outcome == "shadow" for row in rows) + ("saved" if ours <= alone else "added")
        prices = "at API prices" if tariff.in_dollars else "since a model's price is not known"
        return (
            f"Cerne {verb} about {shown(abs(alone - ours))}: {shown(ours)} against {shown(alone)} for the client "
            f"alone, {prices}. Calls: {sum(not row.hidden_round for row in rows):,}. Digests: {self._digests():,}."
        )

    def _digests(self) -> int:
        """An epoch is named after the call that began it, and makes a digest if it cuts where none had."""
        rows = self._rows(sa.select(epochs), epochs)
        cuts = [(row.conversation, restore(Epoch, row.body).cut, row.id.split(".")[0] in self._reports) for row in rows]
        ours, older = (
            {(name, cut) for name, cut, is_ours in cuts if cut and is_ours == side} for side in (True, False)
        )
        return len(ours - older)

    def _learned(self, user: str, options: str) -> Iterator[str]:
        with repo.viewing(self._engine, user) as view:
            turns = [turn for turn in view.turns if turn.conversation in self._conversations]
            quoted = sum(t.role == "user" and t.stored_at >= self._began and t.id not in view.covered for t in turns)
        entries = [*self._new_entries(user, ""), *self._new_entries(EVERYWHERE, "everywhere, ")]
        if not (entries or quoted):
            return
        yield f"Learned for the next session. Entries: {len(entries)}. Messages of yours kept as quotes: {quoted}."
        yield from entries[:LISTED]
        sessions = dict.fromkeys(f" --session {(turn.conversation or '')[: repo.SESSION_LENGTH]}" for turn in turns)
        yield f"See it:             cerne repo show{options}"
        yield f"Undo it:            cerne repo undo{''.join(sessions)}{options}"
        yield f"Rules to AGENTS.md: cerne repo write{options}"

    def _new_entries(self, user: str, where: str) -> list[str]:
        with repo.viewing(self._engine, user) as view:
            new = [note for note in in_order(view.current.values()) if note.stored_at.timestamp() >= self._began]
        return [clip(f"  {note.entry} ({where}{note.kind}) {' '.join(note.text.split())}", LINE_LENGTH) for note in new]

    def _spent(self) -> dict[str, Usage]:
        """By model, on all background work since before the run began."""
        sums: dict[str, Usage] = {}
        for each in self._engine.cases.spent(days=int(time.time() // 86_400 - self._began // 86_400) + 1):
            sums[each.model] = sums.get(each.model, Usage()) + each.usage
        return sums

    def _rows(self, query: sa.Select[Any], table: sa.Table) -> Sequence[Any]:
        with self._engine.store.read() as connection:
            return connection.execute(query.where(table.c.conversation.in_(self._conversations))).all()
