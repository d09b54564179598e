"""The episodic layer: what was said, word for word, with its time and speaker."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import date, datetime, timedelta, tzinfo

import sqlalchemy as sa

from cerne.clock import moment
from cerne.errors import InputError
from cerne.log.attachments import spoken_text
from cerne.log.messages import Message
from cerne.memory.jobs import Queue, Span, Stage, spans_of
from cerne.memory.owners import Owner
from cerne.speech import mask_secrets, may_be_secret, secrets_in
from cerne.store.tables.memory import episodes
from cerne.tooluse.records import ToolUse

MAX_CHARACTERS = 50_000
MAX_SPEAKER = 64
TOOL = "tool"
"""The role of a record of what a tool did. Nothing is learned from one."""
ACTION_TOKENS = 200
YEARS = range(1900, 3000)
_SEARCHED = 4000  # characters of an earlier message, which is read again on each of the next calls
_IDS_AT_ONCE = _LOOK_BACK = 500
_EPOCH = date(1970, 1, 1).toordinal()
_INSERT = episodes.insert()
_KNOWN = sa.select(episodes.c.id).where(
    episodes.c.owner == sa.bindparam("owner"), episodes.c.id.in_(sa.bindparam("ids", expanding=True))
)


@dataclass(frozen=True, slots=True)
class Episode:
    id: str
    session: str
    role: str
    speaker: str
    text: str
    at: float
    utc_offset: int
    stored_at: float
    number: int = 0

    @property
    def asks(self) -> bool:
        return self.role != TOOL and "?" in self.text[-120:]

    @property
    def day(self) -> date:
        """Where the user was."""
        return date.fromordinal(_EPOCH + int((self.at + self.utc_offset) // 86_400))


COLUMNS = [episodes.c[field.name] for field in fields(Episode)]


def local(at: datetime | None, zone: tzinfo) -> datetime:
    """A time with an offset says where the user is. UTC says nothing, so the configured zone applies."""
    if not isinstance(at, datetime | None) or (at and at.year not in YEARS):
        raise InputError(f"A time must be a datetime in the years {YEARS[0]} to {YEARS[-1]}.")
    at = moment(at)
    return at if at.utcoffset() else at.astimezone(zone)


def spoken(
    said: Iterable[tuple[str, Message | ToolUse]], session: str | None, at: datetime, earlier: Sequence[Message] = ()
) -> list[Episode]:
    """What the user and the assistant said themselves, and what tools did. System text and lookups are neither.

    `earlier` has the messages just before these, for the secrets in them that a reply or a call may repeat.
    """
    offset, now, said = int((at.utcoffset() or timedelta()).total_seconds()), time.time(), list(said)
    given = secrets_given([*earlier, *(each for _, each in said if isinstance(each, Message))])
    return [
        Episode(id, session or "", role, speaker(name), kept(text, given), at.timestamp(), offset, now)
        for id, (role, name, text) in ((id, _told(each)) for id, each in said)
        if text
    ]


def secrets_given(messages: Sequence[Message]) -> set[str]:
    """A plain word is left out: it would be masked where it is only that word."""
    asked = ["", *(message.text for message in messages)]
    said = ((each.speech[:_SEARCHED], asked[at]) for at, each in enumerate(messages) if each.role == "user")
    return {secret for text, before in said for secret in secrets_in(text, asked=before) if not secret.isalpha()}


def _told(said: Message | ToolUse) -> tuple[str, str | None, str]:
    if isinstance(said, ToolUse):
        return TOOL, None, said.line(ACTION_TOKENS) if said.is_action else ""
    return said.role, said.name, spoken_text(said) if said.role in ("user", "assistant") else ""


def kept(text: str, secrets: Iterable[str] = ()) -> str:
    return mask_secrets(text if len(text) <= MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]}…", known=secrets)


def speaker(name: str | None) -> str:
    return " ".join((name or "")[:MAX_SPEAKER].split())


def save(owner: Owner, queue: Queue, said: Sequence[Episode], *, ends_live: bool = False) -> int:
    """Store the turns and their jobs together, less those already known or once erased. Returns how many were speech.

    With `ends_live`, the last is being said now, not resent: a user who was forgotten can give their name again.
    """
    if not said:
        return 0
    with owner.store.write() as connection:
        version = owner.advance(connection, len(said))
        said = list(_without_secret_answers(connection, owner, said, version - len(said) + 1))
        marks = [owner.mark(episode.text) for episode in said]
        erased = owner.buried(connection, marks[:-1] if ends_live else marks)
        new = {episode.id: episode for episode, mark in zip(said, marks, strict=True) if mark not in erased}
        ids = list(new)
        for start in range(0, len(ids), _IDS_AT_ONCE):
            for known in connection.scalars(_KNOWN, {"owner": owner.id, "ids": ids[start : start + _IDS_AT_ONCE]}):
                del new[known]
        if not new:
            owner.drop_if_empty(connection)
            return 0
        numbers = range(version - len(new) + 1, version + 1)
        rows = [
            {column.name: getattr(episode, column.name) for column in COLUMNS}
            | {"owner": owner.id, "number": number, "version": version}
            for number, episode in zip(numbers, new.values(), strict=True)
        ]
        connection.execute(_INSERT, rows)
        queue.add(connection, owner, Stage.EXTRACT, spans_of(numbers))
        owner.audit("record", "user", list(new))
    return sum(episode.role != TOOL for episode in new.values())


def drop(owner: Owner, ids: Sequence[str]) -> None:
    with owner.store.write() as connection:
        owner.advance(connection)
        if connection.execute(episodes.delete().where(episodes.c.owner == owner.id, episodes.c.id.in_(ids))).rowcount:
            owner.start_over(connection)
        owner.drop_if_empty(connection)


def _without_secret_answers(
    connection: sa.Connection, owner: Owner, said: Sequence[Episode], first_number: int
) -> Iterator[Episode]:
    """A bare "Xk29!mmq" is a secret only because of the message before it, which an earlier call may have stored."""
    last: dict[str, Episode] = {}
    for episode in said:
        text = episode.text
        if episode.role == "user" and may_be_secret(text):
            previous = last.get(episode.session) or before(connection, owner, replace(episode, number=first_number))
            if previous and previous.role != TOOL:
                text = mask_secrets(text, asked=previous.text)
        last[episode.session] = episode
        yield episode if text == episode.text else replace(episode, text=text)


def load(connection: sa.Connection, owner: Owner, *conditions: sa.ColumnElement[bool]) -> list[Episode]:
    query = sa.select(*COLUMNS).where(episodes.c.owner == owner.id, *conditions).order_by(episodes.c.number)
    return [Episode(*row) for row in connection.execute(query)]


def among(spans: Sequence[Span]) -> sa.ColumnElement[bool]:
    """The outer range is what the database can find by its index."""
    outer = episodes.c.number.between(min(spans)[0], max(last for _, last in spans))
    return outer & sa.or_(*(episodes.c.number.between(*span) for span in spans))


def before(connection: sa.Connection, owner: Owner, episode: Episode) -> Episode | None:
    """The turn just before it in its session."""
    recent = episodes.c.number.between(episode.number - _LOOK_BACK, episode.number - 1)
    earlier = (episodes.c.owner == owner.id, recent, episodes.c.session == episode.session)
    row = connection.execute(sa.select(*COLUMNS).where(*earlier).order_by(episodes.c.number.desc()).limit(1)).first()
    return Episode(*row) if row else None
