"""A change to a stored version, which stays its file's and keeps all that the change does not name."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cerne.errors import InputError, NotFoundError
from cerne.knowledge.documents import DocumentStore, stated, version_of
from cerne.knowledge.drafts import FIELDS, Calendar, draft
from cerne.knowledge.writer import Writer
from cerne.store.tables import documents
from cerne.text.dates import from_seconds


def revise(
    shelf: DocumentStore,
    writer: Writer,
    calendar: Calendar,
    id: str,
    version: str,
    text: str,
    fields: Mapping[str, Any],
) -> None:
    if not (rows := [row for row in shelf.rows([id]) if row.version == version]):
        raise NotFoundError("There is no document '{id}' in version {version}.", id=id, version=version)
    row, now = max(rows, key=lambda row: row.number), time.time()
    old = version_of(row)
    kept = {name: value for name, value in stated(old.details).items() if name in FIELDS}
    kept |= {name: at and from_seconds(at) for name in ("valid_from", "valid_until") for at in [getattr(old, name)]}
    try:
        new = draft(text, {**kept, **fields, "id": id}, calendar, row=old.details.row)
    except InputError as error:
        raise InputError("The document '{id}' was not added: {error}.", id=id, error=error) from None
    is_ahead_of_it = (new.valid_from or 0) > now >= (old.valid_from or 0)
    if writer.save({id: [replace(new, origin=row.origin)]}).updated and not is_ahead_of_it:
        shelf.withdraw(documents.c.key == old.key)
