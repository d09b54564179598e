"""A message as a case holds it: what was said or done, as plain text with its secrets masked."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone, tzinfo

from cerne.errors import InputError
from cerne.log.messages import Message, spoken_text
from cerne.speech import mask_secrets, secrets_in
from cerne.text.dates import moment

MAX_CHARACTERS, MAX_SPEAKER = 50_000, 64
TOOL, LOOKUP = "tool", "lookup"
"""The roles of a call's record: one that changed something, and any other. A lookup is never recalled."""
YEARS = range(1900, 3000)
_SEARCHED = 4000  # characters of an earlier message, which is read again on each of the next calls
_EPOCH = date(1970, 1, 1).toordinal()


@dataclass(frozen=True, slots=True)
class Episode:
    id: str
    session: str
    role: str
    speaker: str
    text: str
    at: float
    utc_offset: int | None
    """Where the user was. None if nobody saw it sent, and then `at` is only when it arrived."""
    stored_at: float
    turn: int = 0
    """Its number in its case."""
    conversation: str | None = None

    @classmethod
    def of(
        cls, id: str, role: str, text: str, at: datetime | None, session: str = "", name: str | None = ""
    ) -> "Episode":
        offset = int((at.utcoffset() or timedelta()).total_seconds()) if at else None
        speaker, now = " ".join((name or "")[:MAX_SPEAKER].split()), time.time()
        return cls(id, session, role, speaker, text, at.timestamp() if at else now, offset, now)

    @property
    def asks(self) -> bool:
        return self.role != TOOL and "?" in self.text[-120:]

    @property
    def day(self) -> date:
        return date.fromordinal(_EPOCH + int((self.at + (self.utc_offset or 0)) // 86_400))

    @property
    def when(self) -> datetime | None:
        if self.utc_offset is None:
            return None
        return datetime.fromtimestamp(self.at, timezone(timedelta(seconds=self.utc_offset)))


def local(at: datetime | None, zone: tzinfo) -> datetime:
    """A time with an offset says where the user is. UTC says nothing, so the configured zone applies."""
    if not isinstance(at, datetime | None) or (at and at.year not in YEARS):
        raise InputError("A time must be a datetime in the years {first} to {last}.", first=YEARS[0], last=YEARS[-1])
    at = moment(at)
    return at if at.utcoffset() else at.astimezone(zone)


def masked(text: str, *, asked: str = "", known: Iterable[str] = ()) -> str:
    return mask_secrets(text if len(text) <= MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]}…", asked=asked, known=known)


def said_in(message: Message) -> str:
    """Empty for what nobody said, such as a system message."""
    return spoken_text(message) if message.role in ("user", "assistant") else ""


def secrets_given(messages: Sequence[Message]) -> set[str]:
    """Those that a reply or a call may repeat. A plain word is left out: it would be masked where it is only that."""
    asked = ["", *(message.text for message in messages)]
    said = ((each.speech[:_SEARCHED], asked[at]) for at, each in enumerate(messages) if each.role == "user")
    return {secret for text, before in said for secret in secrets_in(text, asked=before) if not secret.isalpha()}
