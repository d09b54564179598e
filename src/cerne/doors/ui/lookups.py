"""The queries that only the pages need. Callers get the ids that they pass from their tenant's log."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import sqlalchemy as sa

from cerne.case.note import Note
from cerne.errors import InputError
from cerne.log.epoch import Epoch
from cerne.log.words import said_in, terms_of, words_of
from cerne.store import Store
from cerne.store.records import restore
from cerne.store.tables import calls, cases, conversations, entries, epochs, notes
from cerne.text.values import clip

if TYPE_CHECKING:
    from cerne.engine import Engine


MAX_QUERY, MAX_TERMS = 600, 12
MAX_NAMED = 2000  # users, in one query
SPAN, MAX_SCANNED = 12, 2000  # words of a message, in looking for an excerpt
MAX_EXCERPT = 160  # characters
_NAMING = ("name", "nickname", "phone", "email", "cpf", "username", "customer_id")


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
    query = query.where(entries.c.id.in_(set(turns)), (conversations.c.tenant == engine.tenant))
    query = query.where(entries.c.role == role) if role else query
    with engine.store.read() as connection:
        return {id: (conversation, number) for id, conversation, number in connection.execute(query)}


def case_of(engine: "Engine", user: str) -> str | None:
    """The key of the case that hangs from this user's memory."""
    whose = cases.c.tenant == engine.tenant, cases.c.user_id == user, cases.c.is_personal
    with engine.store.read() as connection:
        key: str | None = connection.scalar(sa.select(cases.c.id).where(*whose))
    return key


@dataclass(frozen=True, slots=True)
class Sighting:
    conversation: str
    entry: int | None
    """The newest message that has a term. None if only an id or a remembered name has."""
    excerpt: str


def checked_terms(query: str) -> list[str]:
    if len(query) > MAX_QUERY or len(terms := terms_of(query)) > MAX_TERMS:
        raise InputError("A search takes at most {n} words and {m} characters.", n=MAX_TERMS, m=MAX_QUERY)
    return terms


def search(engine: "Engine", terms: Sequence[str], *, limit: int, offset: int) -> list[Sighting]:
    """Those that have every term. A match on who it is comes first, and then the most recently active."""
    if not terms:
        return []
    has = [entries.c.words.contains(term, autoescape=True) for term in terms]
    in_ids = [conversations.c.words.contains(term, autoescape=True) for term in terms]
    # With IN, PostgreSQL compares every pair once a common word's rows outgrow its memory.
    its_words = sa.exists().where(entries.c.conversation == conversations.c.id)
    has_all_terms = sa.and_(*(in_id | its_words.where(said) for in_id, said in zip(in_ids, has, strict=True)))
    is_named = conversations.c.user_id.in_(sorted({user for _, user in named(engine, terms)})[:MAX_NAMED])
    is_who = is_named | sa.and_(*in_ids)
    query = (
        sa.select(conversations.c.id)
        .where((conversations.c.tenant == engine.tenant), is_named | has_all_terms)
        .order_by(sa.case((is_who, 0), else_=1), conversations.c.touched_at.desc(), conversations.c.id)
    )
    with engine.store.read() as connection:
        ids = connection.scalars(query.limit(limit).offset(offset)).all()
        said = _newest_with(connection, ids, sa.or_(*has))
    return [
        Sighting(id, said[id][0], _excerpt(said[id][1], terms)) if id in said else Sighting(id, None, "") for id in ids
    ]


def named(engine: "Engine", terms: Sequence[str]) -> set[str]:
    """The id of each user whose remembered name, phone or the like has the terms."""
    query = sa.select(cases.c.user_id, notes.c.body).join_from(notes, cases)
    query = query.where((cases.c.tenant == engine.tenant), cases.c.is_personal, notes.c.attribute.in_(_NAMING))
    with engine.store.read() as connection:
        rows = [(user, restore(Note, body).value) for user, body in connection.execute(query)]
    matching = {value for value in {value for _, value in rows} if has_all(value, terms)}
    return {user for user, value in rows if value in matching}


def has_all(text: str, terms: Sequence[str]) -> bool:
    found = words_of(text)
    return all(term in found for term in terms)


def _newest_with(
    connection: sa.Connection, ids: Sequence[str], has: sa.ColumnElement[bool]
) -> dict[str, tuple[int, bytes]]:
    last = sa.select(entries.c.conversation, sa.func.max(entries.c.number).label("number"))
    found = last.where(entries.c.conversation.in_(ids), has).group_by(entries.c.conversation).subquery()
    is_it = (entries.c.conversation == found.c.conversation) & (entries.c.number == found.c.number)
    rows = connection.execute(sa.select(found, entries.c.body).join_from(found, entries, is_it))
    return {id: (number, body) for id, number, body in rows}


def _excerpt(body: bytes, terms: Sequence[str]) -> str:
    """Spans overlap by half, so that a number with spaces in it is whole in one."""
    said = said_in(body).split()
    starts = range(0, min(len(said), MAX_SCANNED), SPAN // 2)
    spans = ((at, words_of(" ".join(said[at : at + SPAN]))) for at in starts)
    start = next((at for at, span in spans if any(term in span for term in terms)), 0)
    return "…" * (start > 0) + clip(" ".join(said[start : start + MAX_EXCERPT]), MAX_EXCERPT)
