"""The queries that only the pages need. Callers get the ids that they pass from their tenant's log."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import sqlalchemy as sa

from cerne.case.note import Note
from cerne.errors import InputError
from cerne.log.calls import Sides, stored_call
from cerne.log.epoch import Epoch
from cerne.log.report import Report
from cerne.log.words import said_in, terms_of, words_of
from cerne.store import Store
from cerne.store.records import restore
from cerne.store.tables import FIGURES, calls, cases, conversations, entries, epochs, notes
from cerne.text.values import clip

if TYPE_CHECKING:
    from cerne.engine import Engine


MAX_QUERY, MAX_TERMS = 600, 12
MAX_NAMED = 2000  # users, in one query
SPAN, MAX_SCANNED = 12, 2000  # words of a message, in looking for an excerpt
MAX_EXCERPT = 160  # characters
_NAMING = ("name", "nickname", "phone", "email", "cpf", "username", "customer_id")


def latest_calls(store: Store, conversations: Collection[str]) -> dict[str, tuple[Report, Sides]]:
    """By conversation."""
    newest = sa.select(sa.func.max(calls.c.number)).where(
        calls.c.conversation.in_(conversations), calls.c.hidden_round == 0
    )
    query = sa.select(*calls.c[("conversation", "body", "usage", *FIGURES)])
    with store.read() as connection:
        rows = connection.execute(query.where(calls.c.number.in_(newest.group_by(calls.c.conversation))))
        return {row.conversation: (stored_call(row).report, Sides.of(row)) for row in rows}


def name_of(engine: "Engine", user: str) -> str | None:
    whose = cases.c.tenant == engine.tenant, cases.c.user_id == user, cases.c.is_personal
    query = (
        sa.select(notes.c.body).join_from(notes, cases).where(*whose, notes.c.attribute == "name", notes.c.is_current)
    )
    with engine.store.read() as connection:
        found = [restore(Note, body) for body in connection.scalars(query)]
    return next((note.value for note in found if not note.about), None)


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
    """The message that has the most terms, and of those the newest. None if only an id or a remembered name has."""
    excerpt: str


def checked_terms(query: str) -> list[str]:
    if len(query) > MAX_QUERY or len(terms := terms_of(query)) > MAX_TERMS:
        raise InputError("A search takes at most {n} words and {m} characters.", n=MAX_TERMS, m=MAX_QUERY)
    return terms


def search(engine: "Engine", terms: Sequence[str], *, limit: int, offset: int) -> list[Sighting]:
    """Those that have every term. A match on who it is comes first, then one message with them all, then the newest."""
    if not terms:
        return []
    has = [entries.c.words.contains(term, autoescape=True) for term in terms]
    in_ids = [conversations.c.words.contains(term, autoescape=True) for term in terms]
    known = _naming_words(engine)
    users = [sorted(user for user, words in known.items() if term in words)[:MAX_NAMED] for term in terms]
    in_who = [in_id | conversations.c.user_id.in_(each) for in_id, each in zip(in_ids, users, strict=True)]
    # With IN, PostgreSQL compares every pair once a common word's rows outgrow its memory.
    its_words = sa.exists().where(entries.c.conversation == conversations.c.id)
    has_all_terms = sa.and_(*(who | its_words.where(said) for who, said in zip(in_who, has, strict=True)))
    rank = sa.case((sa.and_(*in_who), 0), (its_words.where(*has), 1), else_=2)
    query = (
        sa.select(conversations.c.id)
        .where((conversations.c.tenant == engine.tenant), has_all_terms)
        .order_by(rank, conversations.c.touched_at.desc(), conversations.c.id)
    )
    with engine.store.read() as connection:
        ids = connection.scalars(query.limit(limit).offset(offset)).all()
        said = _best_with(connection, ids, has)
    return [
        Sighting(id, said[id][0], _excerpt(said[id][1], terms)) if id in said else Sighting(id, None, "") for id in ids
    ]


def named(engine: "Engine", terms: Sequence[str]) -> set[str]:
    """The id of each user whose remembered name, phone or the like has the terms."""
    return {user for user, words in _naming_words(engine).items() if all(term in words for term in terms)}


def _naming_words(engine: "Engine") -> dict[str, str]:
    query = sa.select(cases.c.user_id, notes.c.body).join_from(notes, cases)
    query = query.where(cases.c.tenant == engine.tenant, cases.c.is_personal, notes.c.attribute.in_(_NAMING))
    found: dict[str, str] = {}
    with engine.store.read() as connection:
        for user, body in connection.execute(query):
            found[user] = found.get(user, "") + words_of(restore(Note, body).value)
    return found


def has_all(text: str, terms: Sequence[str]) -> bool:
    found = words_of(text)
    return all(term in found for term in terms)


def _best_with(
    connection: sa.Connection, ids: Sequence[str], has: Sequence[sa.ColumnElement[bool]]
) -> dict[str, tuple[int, bytes]]:
    count = sum((sa.case((each, 1), else_=0) for each in has), sa.literal(0))
    place = sa.func.row_number().over(
        partition_by=entries.c.conversation, order_by=(count.desc(), entries.c.number.desc())
    )
    found = (
        sa.select(entries.c.row, place.label("place")).where(entries.c.conversation.in_(ids), sa.or_(*has)).subquery()
    )
    best = sa.select(*entries.c["conversation", "number", "body"]).join(found, found.c.row == entries.c.row)
    return {id: (number, body) for id, number, body in connection.execute(best.where(found.c.place == 1))}


def _excerpt(body: bytes, terms: Sequence[str]) -> str:
    """Spans overlap by half, so that a number with spaces in it is whole in one."""
    said = said_in(body).split()
    starts = range(0, min(len(said), MAX_SCANNED), SPAN // 2)
    spans = ((at, words_of(" ".join(said[at : at + SPAN]))) for at in starts)
    start, _ = max(spans, key=lambda span: sum(term in span[1] for term in terms), default=(0, ""))
    return "…" * (start > 0) + clip(" ".join(said[start : start + MAX_EXCERPT]), MAX_EXCERPT)
