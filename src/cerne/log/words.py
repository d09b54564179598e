"""The words by which an operator finds a conversation: those of its ids, and of what each side said."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import sqlalchemy as sa

from cerne import wire
from cerne.store import Store
from cerne.store.records import decoding
from cerne.store.tables.conversations import conversations, entries, words
from cerne.text.folding import fold

IDS = -1
"""The number of the row that holds the user's and the session's id."""
MAX_CHARACTERS = 20_000  # read from each end of a message
LAST_DIGITS = 8
"""What every spelling of a phone number shares, with or without the country, the area or a mobile's ninth digit."""

_WORD = re.compile(r"[^\W_]+")
_COMPOUND = re.compile(r"[^\W_]+(?:[-_./@:,'][^\W_]+)*")
_NUMBER = re.compile(r"\d(?:[ ().+/\u2010-\u2015-]{0,3}\d){7,}")
_WHOLE_NUMBER = re.compile(rf"[ (+]*{_NUMBER.pattern}")
_GROUP = re.compile(r"\d+")
_SPEAKERS = ("user", "assistant")
_ADD = sa.insert(words)


def words_of(text: str) -> str:
    """Each once, folded, and after a space. "wa-12" also counts as its parts, and a long number as its last digits."""
    text = fold(text if len(text) <= 2 * MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]} {text[-MAX_CHARACTERS:]}")
    found = [*_COMPOUND.findall(text), *_WORD.findall(text), *_endings(text)]
    return "".join(f" {word}" for word in dict.fromkeys(found))


def terms_of(query: str) -> list[str]:
    """What must all be in `words_of`. Each is the start of a word."""
    query = fold(query).strip()
    found = list(_endings(query))[-1:] if _WHOLE_NUMBER.fullmatch(query) else _COMPOUND.findall(query)
    return [f" {term}" for term in dict.fromkeys(found)]


def said_in(body: bytes) -> str:
    """The speech in a message's wire items, in any dialect, with its speaker's name. Tool traffic has none."""
    with decoding("message"):
        items = [item for item in wire.load(body) if isinstance(item, dict) and item.get("role") in _SPEAKERS]
    return "\n".join(text for item in items for key in ("name", "content") for text in _texts(item.get(key)))


def add(connection: sa.Connection, conversation: str, texts: Iterable[tuple[int, str]]) -> None:
    rows = [{"conversation": conversation, "number": number, "words": words_of(text)} for number, text in texts]
    if rows := [row for row in rows if row["words"] or row["number"] == IDS]:
        connection.execute(_ADD, rows)


def ids_of(conversation: str, user: str | None, session: str | None) -> tuple[int, str]:
    return IDS, "\n".join(filter(None, (user, session, conversation)))


def renew(connection: sa.Connection, conversation: str) -> None:
    """From the entries as they now are. The caller's transaction holds the conversation."""
    connection.execute(sa.delete(words).where(words.c.conversation == conversation))
    owner = sa.select(conversations.c.user_id, conversations.c.session).where(conversations.c.id == conversation)
    said = sa.select(entries.c.number, entries.c.body).where(entries.c.conversation == conversation, ~entries.c.hidden)
    for user, session in connection.execute(owner).all():
        texts = [(number, said_in(body)) for number, body in connection.execute(said)]
        add(connection, conversation, [ids_of(conversation, user, session), *texts])


def catch_up(store: Store, which: sa.ColumnElement[bool]) -> None:
    """For conversations that an earlier release stored."""
    is_known = sa.exists().where(words.c.conversation == conversations.c.id, words.c.number == IDS)
    with store.read() as connection:
        unknown = connection.scalars(sa.select(conversations.c.id).where(which, ~is_known)).all()
    for id in unknown:
        with store.write() as connection:
            connection.execute(sa.select(conversations.c.id).where(conversations.c.id == id).with_for_update()).all()
            renew(connection, id)


def _endings(text: str) -> Iterator[str]:
    """A number may end at any of its gaps, as in "99990-0003 99990-0004"."""
    for number in _NUMBER.findall(text):
        digits = ""
        for group in _GROUP.findall(number):
            digits = (digits + group)[-LAST_DIGITS:]
            if len(digits) == LAST_DIGITS:
                yield digits


def _texts(content: Any) -> Iterator[str]:
    for part in content if isinstance(content, list) else [content]:
        text = part.get("text") if isinstance(part, dict) else part
        if isinstance(text, str):
            yield text
