"""Finding conversations and users by an id, a name, a phone number or a word that was written."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import sqlalchemy as sa

from cerne.errors import InputError
from cerne.log.words import IDS, said_in, terms_of, words_of
from cerne.store.tables import memory
from cerne.store.tables.base import within
from cerne.store.tables.conversations import conversations, entries, words

if TYPE_CHECKING:
    from cerne.engine import Engine

MAX_QUERY, MAX_TERMS = 600, 12
MAX_NAMED = 2000  # users, in one query
BEFORE, AFTER = 8, 16  # words of an excerpt
_NAMING = ("name", "nickname", "phone", "email", "cpf", "username", "customer_id")


@dataclass(frozen=True, slots=True)
class Sighting:
    conversation: str
    entry: int | None
    """The newest message that has a term. None if only an id or a remembered name has."""
    excerpt: str


def checked_terms(query: str) -> list[str]:
    if len(query) > MAX_QUERY or len(terms := terms_of(query)) > MAX_TERMS:
        raise InputError(f"A search takes at most {MAX_TERMS} words and {MAX_QUERY} characters.")
    return terms


def find(engine: "Engine", terms: Sequence[str], *, limit: int, offset: int) -> list[Sighting]:
    """Those that have every term. A match on who it is comes first, and then the most recently active."""
    if not terms:
        return []
    engine.log.catch_up()
    has = [words.c.words.contains(term, autoescape=True) for term in terms]
    matching = (
        sa.select(
            words.c.conversation, sa.func.max(words.c.number).label("last"), sa.func.min(words.c.number).label("first")
        )
        .where(sa.or_(*has))
        .group_by(words.c.conversation)
        .having(*(sa.func.count().filter(each) > 0 for each in has if len(has) > 1))
        .subquery()
    )
    is_named = conversations.c.user_id.in_(sorted({user for _, user in named(engine, terms)})[:MAX_NAMED])
    query = (
        sa.select(conversations.c.id, matching.c.last)
        .outerjoin(matching, matching.c.conversation == conversations.c.id)
        .where(within(conversations.c.tenant, engine.tenant), matching.c.last.is_not(None) | is_named)
        .order_by(sa.case((is_named | (matching.c.first == IDS), 0), else_=1), conversations.c.touched_at.desc())
    )
    with engine.store.read() as connection:
        rows = connection.execute(query.order_by(conversations.c.id).limit(limit).offset(offset)).all()
        return [_sighting(connection, id, last, terms) for id, last in rows]


def named(engine: "Engine", terms: Sequence[str]) -> set[tuple[str, str]]:
    """The tenant and id of each user whose remembered name, phone or the like has the terms."""
    owners, said = memory.owners, memory.statements
    query = sa.select(owners.c.tenant, owners.c.user_id, said.c.value).join_from(said, owners)
    query = query.where(within(owners.c.tenant, engine.tenant), said.c.attribute.in_(_NAMING), said.c.kind == "fact")
    with engine.store.read() as connection:
        rows = connection.execute(query).all()
    matching = {value for value in {row.value for row in rows} if has_all(value, terms)}
    return {(tenant, user) for tenant, user, value in rows if value in matching}


def has_all(text: str, terms: Sequence[str]) -> bool:
    found = words_of(text)
    return all(term in found for term in terms)


def _sighting(connection: sa.Connection, id: str, number: int | None, terms: Sequence[str]) -> Sighting:
    body = connection.scalar(sa.select(entries.c.body).where(entries.c.conversation == id, entries.c.number == number))
    if body is None:
        return Sighting(id, None, "")
    said = said_in(body).split()
    spans = (words_of(" ".join(said[at : at + BEFORE])) for at in range(0, min(len(said), 4000), BEFORE // 2))
    start = BEFORE // 2 * next((at for at, span in enumerate(spans) if any(term in span for term in terms)), 0)
    start, end = max(start - BEFORE // 2, 0), start + AFTER
    return Sighting(id, number, "…" * (start > 0) + " ".join(said[start:end])[:300] + "…" * (end < len(said)))
