"""Erasing a text from cases. A whole user needs nothing here: their case goes with the rows that it hangs from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from cerne import wire
from cerne.case import rows
from cerne.case.rows import CaseRow
from cerne.case.state import CaseEntry, CaseTurn
from cerne.log.erasure import LogEraser
from cerne.memory import episodes
from cerne.store import Store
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

    def erase_user(self, tenant: str, user: str) -> None:
        self.log.erase_user(tenant, user)

    def erase_text(self, tenant: str, user: str, texts: Sequence[str]) -> None:
        self.log.erase_text(tenant, user, texts)
        with self.store.write() as connection:
            for found in rows.where(self.store, cases.c.tenant == tenant, cases.c.user_id == user):
                self._erase(connection, rows.hold_or_create(self.store, connection, found.subject), texts)

    def _erase(self, connection: sa.Connection, row: CaseRow, texts: Sequence[str]) -> None:
        id, redact, owner = row.subject.id, Redactor(texts), row.subject.owner
        said = episodes.load(connection, owner) if owner else []
        touched = {episode.id for episode in said if redact(episode.text) != episode.text}
        terms = frozenset().union(*terms_of(" ".join(texts)))

        def is_rewording(entry: CaseEntry) -> bool:
            return not (touched.isdisjoint(entry.sources) or terms.isdisjoint(frozenset().union(*terms_of(entry.text))))

        redacted = (replace(e, text=redact(e.text), about=redact(e.about)) for e in row.case.entries)
        case = replace(row.case, entries=tuple(entry for entry in redacted if not is_rewording(entry)))
        connection.execute(versions.delete().where(versions.c.case_id == id))
        rows.add_version(connection, row, case, "erasure")
        for turn in rows.turns_of(self.store, id):
            if (clean := _redacted(turn, redact)) != turn:
                this = turns.update().where(turns.c.case_id == id, turns.c.number == turn.number)
                connection.execute(this.values(body=wire.dump(clean)))
        rows.overtake(row)
        rows.save(connection, row)


def _redacted(turn: CaseTurn, redact: Redactor) -> CaseTurn:
    text, speaker = redact(turn.text), redact(turn.speaker)
    return replace(turn, text=text, speaker=speaker, is_whole=turn.is_whole and text == turn.text)
