"""What the pages need from the log and a report does not say. Callers get the ids from their tenant's log."""

from collections.abc import Collection

import sqlalchemy as sa

from cerne.log.epoch import Epoch
from cerne.store import Store
from cerne.store.records import restore
from cerne.store.tables.conversations import calls, epochs


def latest_calls(store: Store, conversations: Collection[str]) -> list[str]:
    """The id of each conversation's newest report."""
    newest = sa.select(sa.func.max(calls.c.number)).where(calls.c.conversation.in_(conversations))
    with store.read() as connection:
        query = sa.select(calls.c.id).where(calls.c.number.in_(newest.group_by(calls.c.conversation)))
        return list(connection.scalars(query))


def digesting_epochs(store: Store, conversation: str) -> set[int]:
    """The epochs that put more of the history into the digest. The others only tidied."""
    with store.read() as connection:
        bodies = connection.scalars(sa.select(epochs.c.body).where(epochs.c.conversation == conversation))
        cuts = {epoch.number: epoch.cut for epoch in (restore(Epoch, body) for body in bodies.all())}
    return {number for number, cut in cuts.items() if cut > cuts.get(number - 1, 0)}
