"""Erasing a text from cases. A whole user needs nothing here: their case goes with the rows that it hangs from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from cerne import wire
from cerne.case import rows
from cerne.case.rows import CaseRow
from cerne.case.state import CaseEntry, CaseTurn, CaseVersion
from cerne.log.erasure import LogEraser
from cerne.log.losses import ErasedItem
from cerne.memory import episodes
from cerne.store import Store
from cerne.store.failures import DamageError
from cerne.store.tables.cases import cases, turns, versions
from cerne.text.redaction import Redactor
from cerne.text.values import terms_of


@dataclass(frozen=True, slots=True)
class LogAndCaseEraser:
    """What memory's erasure reaches beyond its own tables, inside its transaction."""

    store: Store
    log: LogEraser

    def tenants_of(self, tenant: str, user: str) -> list[str]:
        return self.log.tenants_of(tenant, user)

    def erase_user(self, tenant: str, user: str) -> list[ErasedItem]:
        try:
            entries = [entry for row in self._rows(tenant, user) for entry in row.case.entries]
        except DamageError:  # a case that cannot be listed must still go
            entries = []
        return [*self.log.erase_user(tenant, user), *(_loss(tenant, entry, None) for entry in entries)]

    def keep_out(self, tenant: str, user: str, said: Sequence[str]) -> None:
        self.log.keep_out(tenant, user, said)

    def erase_text(self, tenant: str, user: str, redact: Redactor) -> list[ErasedItem]:
        lost = self.log.erase_text(tenant, user, redact)
        with self.store.write() as connection:
            for found in self._rows(tenant, user):
                lost += self._erase(connection, rows.hold_or_create(self.store, connection, found.subject), redact)
        return lost

    def _rows(self, tenant: str, user: str) -> list[CaseRow]:
        return rows.where(self.store, cases.c.tenant == tenant, cases.c.user_id == user)

    def _erase(self, connection: sa.Connection, row: CaseRow, redact: Redactor) -> list[ErasedItem]:
        id, owner, old = row.subject.id, row.subject.owner, row.case
        said = episodes.load(connection, owner) if owner else []
        touched = {episode.id for episode in said if redact(episode.text) != episode.text}
        for turn in rows.turns_of(self.store, id):
            if (clean := _redacted(turn, redact)) != turn:
                this = turns.update().where(turns.c.case_id == id, turns.c.number == turn.number)
                connection.execute(this.values(body=wire.dump(clean)))
                touched.add(turn.id)
        every = [old, *rows.versions_of(self.store, id)]
        if not touched and all(_without(version, redact, touched) == version for version in every):
            return []
        connection.execute(versions.delete().where(versions.c.case_id == id))
        rows.add_version(connection, row, _without(old, redact, touched), "erasure")
        rows.overtake(row)
        rows.save(connection, row)
        left = {entry.id: entry for entry in row.case.entries}
        return [_loss(row.subject.tenant, each, left.get(each.id)) for each in old.entries if left.get(each.id) != each]


def _without(case: CaseVersion, redact: Redactor, touched: set[str]) -> CaseVersion:
    terms = frozenset().union(*terms_of(" ".join(redact.phrases)))

    def is_rewording(entry: CaseEntry) -> bool:
        return not (touched.isdisjoint(entry.sources) or terms.isdisjoint(frozenset().union(*terms_of(entry.text))))

    redacted = (replace(each, text=redact(each.text), about=redact(each.about)) for each in case.entries)
    notices = tuple(notice for notice in case.notices if redact(notice) == notice)
    return replace(case, entries=tuple(entry for entry in redacted if not is_rewording(entry)), notices=notices)


def _loss(tenant: str, entry: CaseEntry, left: CaseEntry | None) -> ErasedItem:
    before, after = (": ".join(filter(None, (each.about, each.text))) if each else "" for each in (entry, left))
    return ErasedItem("case", entry.id, "redacted" if left else "erased", tenant, before, after, at=entry.at)


def _redacted(turn: CaseTurn, redact: Redactor) -> CaseTurn:
    text, speaker = redact(turn.text), redact(turn.speaker)
    return replace(turn, text=text, speaker=speaker, is_whole=turn.is_whole and text == turn.text)
