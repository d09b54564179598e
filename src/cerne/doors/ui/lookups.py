"""What the pages need from the log and a report does not say. Callers get the ids from their tenant's log."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import sqlalchemy as sa

from cerne.log.epoch import Epoch
from cerne.store import Store
from cerne.store.records import restore
from cerne.store.tables import calls, cases, conversations, entries, epochs, within

if TYPE_CHECKING:
    from cerne.engine import Engine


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


def places(engine: "Engine", turns: Collection[str], role: str = "") -> dict[str, tuple[str, int]]:
    """The conversation and the entry of each of these turns that is still in the tenant's log; or of one role's."""
    query = sa.select(entries.c.id, entries.c.conversation, entries.c.number).join(conversations)
    query = query.where(entries.c.id.in_(set(turns)), within(conversations.c.tenant, engine.tenant))
    query = query.where(entries.c.role == role) if role else query
    with engine.store.read() as connection:
        return {id: (conversation, number) for id, conversation, number in connection.execute(query)}


def case_of(engine: "Engine", user: str) -> str | None:
    """The key of the case that hangs from this user's memory."""
    whose = cases.c.tenant == engine.tenant, cases.c.user_id == user, cases.c.is_personal
    with engine.store.read() as connection:
        key: str | None = connection.scalar(sa.select(cases.c.id).where(*whose))
    return key
