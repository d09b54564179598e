"""A user's case inside the export of their memory."""

from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter, ValidationError

from cerne import wire
from cerne.case import rows
from cerne.case.rows import Subject
from cerne.case.state import MAX_NAME, MAX_TEXT, CaseVersion
from cerne.case.text import within_size
from cerne.errors import InputError
from cerne.memory.owners import Owner
from cerne.store.tables.memory import episodes, erasures


def exported(owner: Owner) -> list[wire.Json]:
    """Its versions, the oldest first."""
    return [wire.load(wire.dump(version)) for version in rows.versions_of(owner.store, owner.id)]


def restore(connection: sa.Connection, owner: Owner, data: Any, max_tokens: int) -> None:
    """The newest version, unless the user has a case here, or had anything erased here: it might bring that back."""
    try:
        versions = TypeAdapter(list[CaseVersion]).validate_python(data)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            f"The export is wrong at case.{'.'.join(map(str, problem['loc']))}: {problem['msg']}."
        ) from None
    has = (sa.select(sa.exists().where(table.c.owner == owner.id)) for table in (episodes, erasures))
    has_turns, has_erasures = (connection.scalar(query) for query in has)
    if not versions or not has_turns or has_erasures or rows.load(owner.store, owner.id):
        return
    case, row = versions[-1], rows.hold_or_create(owner.store, connection, Subject.of_user(owner))
    entries = [replace(entry, text=entry.text[:MAX_TEXT], about=entry.about[:MAX_NAME]) for entry in case.entries]
    rows.add_version(connection, row, replace(case, entries=tuple(within_size(entries, max_tokens))), case.maker)
    row.progress.fed = row.progress.read = row.progress.outside = 1  # all that it knows is from outside this log
    rows.save(connection, row)
