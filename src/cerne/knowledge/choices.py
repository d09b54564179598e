"""What a team has decided about its base, beside its documents."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import sqlalchemy as sa

from cerne.knowledge.documents import DocumentStore
from cerne.knowledge.readers.file import Layout
from cerne.store.records import restore
from cerne.store.tables import bases
from cerne.text import wire


@dataclass(slots=True)
class Choices:
    layouts: dict[str, Layout] = field(default_factory=dict)
    """How each upload is read, by its name without the extension."""
    accepted: list[str] = field(default_factory=list)
    """The keys of the findings that are no fault."""


def choices_of(shelf: DocumentStore) -> Choices:
    with shelf.store.read() as connection:
        stored = connection.scalar(sa.select(bases.c.choices).where(bases.c.tenant == shelf.tenant))
    return restore(Choices, stored) if stored else Choices()


@contextmanager
def choosing(shelf: DocumentStore) -> Iterator[Choices]:
    with shelf.writing() as (connection, _):
        yield (choices := choices_of(shelf))
        connection.execute(bases.update().where(bases.c.tenant == shelf.tenant).values(choices=wire.dump(choices)))
