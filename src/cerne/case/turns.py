"""A case's turns. Each is a row of the log, which may also stand in a conversation's tree."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import fields
from datetime import datetime
from itertools import islice
from typing import Any

import sqlalchemy as sa

from cerne.case.file import CaseFile
from cerne.log.episode import LOOKUP, TOOL, Episode, masked, said_in, secrets_given
from cerne.log.messages import Message
from cerne.store.tables import entries
from cerne.text.values import both_ends
from cerne.tools.use.reads import holds_plan
from cerne.tools.use.records import ToolUse

Told = tuple[str, Message | ToolUse, datetime | None]
"""A message's id, the message or the record of its call, and when it was sent."""

ACTION_TOKENS, PLAN_TOKENS, LOOKUP_TOKENS = 200, 500, 100
READ_TOKENS = {"user": 1500, "assistant": 600}
"""The most of one turn that the model reads."""
IDS_AT_ONCE = 500
COLUMNS = [entries.c[field.name] for field in fields(Episode)]
IN_NO_CASE = dict.fromkeys(
    (
        *("case_id", "turn", "session", "role", "speaker", "text"),
        *("utc_offset", "stored_at", "is_covered", "revision", "embedder", "vector"),
    )
)


def episodes_of(told: Sequence[Told], session: str | None, earlier: Sequence[Message] = ()) -> Iterator[Episode]:
    """`earlier` has the messages just before these, since a question can make its answer a secret."""
    known = secrets_given([*earlier, *(said for _, said, _ in told if isinstance(said, Message))])
    before = earlier[-1] if earlier else None
    for id, said, at in told:
        if isinstance(said, ToolUse):
            role, limit = (TOOL, ACTION_TOKENS) if said.is_action else (LOOKUP, LOOKUP_TOKENS)
            line = said.line(PLAN_TOKENS if holds_plan(said.call) else limit)
            yield Episode.of(id, role, masked(line, known=known), at, session or "")
        elif text := said_in(said):
            asked = before.text if before and before.role != "tool" and said.role == "user" else ""
            yield Episode.of(id, said.role, masked(text, asked=asked, known=known), at, session or "", said.name)
        before = said if isinstance(said, Message) else None


def as_read(turn: Episode) -> str:
    return both_ends(turn.text, READ_TOKENS[turn.role]) if turn.role in READ_TOKENS else turn.text


def load(connection: sa.Connection, case: str, *which: sa.ColumnElement[bool]) -> list[Episode]:
    query = sa.select(*COLUMNS).where(entries.c.case_id == case, *which).order_by(entries.c.turn)
    return [Episode(*row) for row in connection.execute(query)]


def unknown(connection: sa.Connection, case: str, turns: Iterable[Episode]) -> list[Episode]:
    new = {turn.id: turn for turn in turns}
    ids = iter(list(new))
    while some := list(islice(ids, IDS_AT_ONCE)):
        # By id alone, which has an index: with the case in the query, SQLite would scan all of its turns.
        for id, its_case in connection.execute(
            sa.select(entries.c.id, entries.c.case_id).where(entries.c.id.in_(some))
        ):
            if its_case == case:
                new.pop(id, None)
    return list(new.values())


def columns_of(file: CaseFile, turn: Episode) -> dict[str, Any]:
    own = {name: getattr(turn, name) for name in ("turn", "session", "role", "speaker", "text", "utc_offset")}
    return own | {"stored_at": turn.stored_at, "case_id": file.subject.id, "revision": file.revision}


def insert(connection: sa.Connection, file: CaseFile, turns: Sequence[Episode]) -> None:
    """Turns that came from no call, and so have no row yet."""
    if turns:
        connection.execute(
            entries.insert(), [columns_of(file, each) | {"id": each.id, "at": each.at} for each in turns]
        )


def mark_covered(connection: sa.Connection, file: CaseFile, numbers: Collection[int]) -> None:
    if numbers:
        this = entries.update().where(entries.c.case_id == file.subject.id, entries.c.turn == sa.bindparam("which"))
        connection.execute(
            this.values(is_covered=True, revision=file.revision), [{"which": n} for n in sorted(numbers)]
        )


def remove(connection: sa.Connection, file: CaseFile, which: sa.ColumnElement[bool]) -> list[str]:
    """Take turns out of the case, and return their ids. One that is in a conversation stays there."""
    chosen = (entries.c.case_id == file.subject.id, which)
    ids = list(connection.scalars(sa.select(entries.c.id).where(*chosen)))
    if ids:
        connection.execute(entries.delete().where(*chosen, entries.c.conversation.is_(None)))
        connection.execute(entries.update().where(*chosen).values(IN_NO_CASE))
        file.start_over()
    return ids
