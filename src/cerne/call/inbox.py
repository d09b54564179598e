"""What a gateway's events do to a conversation, and what the workflow should do about them."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import sqlalchemy as sa

from cerne.call.bursts import Bursts, change_record
from cerne.call.desk import Desk
from cerne.call.gateways import Event, events_in
from cerne.call.services import Services
from cerne.case.api import checked_text
from cerne.case.note import MAX_NAME
from cerne.errors import InputError, NotFoundError
from cerne.log.entries import RUNNING_SESSION, ConversationOwner
from cerne.log.episode import MAX_CHARACTERS
from cerne.store.tables import blobs, conversations
from cerne.text import wire

MAX_PART = 4096  # UTF-16 units, so that it fits however a gateway counts
MAX_QUOTE, QUOTABLE_ENTRIES = 300, 400
ECHO_SECONDS = 120
NAMELESS = "staff"
_WITH_A_PERSON = ("open", "snoozed")
_USER = re.compile(r"[\w.@:+-]{1,128}")


@dataclass(frozen=True, slots=True)
class Step:
    action: Literal["answer", "open", "note"]
    """Have the agent answer `text`; open Chatwoot's conversation; or post `text` there as a private note."""
    user: str
    session: str
    text: str = ""


@dataclass(slots=True)
class Thread:
    status: str = "pending"
    status_at: float = 0
    sent: dict[str, float] = field(default_factory=dict)
    """When each part of the agent's last replies was given out, by its hash."""


@dataclass(slots=True)
class Seen:
    """A message, with none of its words: hashes find those in the log, where erasure reaches them."""

    digest: str = ""
    first_line: str = ""
    length: int = 0
    is_customers: bool = False


class Inbox:
    """One conversation. Give each event to `arrive`. If that leaves a `ticket`, wait, and call `collect`."""

    def __init__(self, services: Services, user: str, session: str | None = None) -> None:
        self._services, self._desk, self._bursts = services, Desk(services), Bursts(services)
        self._user, self._session = user, session or RUNNING_SESSION
        self._ids: dict[str, Any] = {"user": user, "session": self._session}
        self._owner = ConversationOwner(services.tenant, user, self._session)
        self._hash = services.log.store.keyed_hash
        self.ticket: str | None = None

    def arrive(self, event: Event, *, minutes: float | None, give_back: str | None) -> list[Step]:
        checked_text("text", event.text, MAX_CHARACTERS, may_be_empty=True)
        before, thread = self._follow_status(event)
        speaker = event.speaker[:MAX_NAME] or NAMELESS
        if thread.status in _WITH_A_PERSON and (before not in _WITH_A_PERSON or not self._is_taken):
            self._take_over(speaker, None)
        elif thread.status not in (before, *_WITH_A_PERSON):
            self._desk.give_back(**self._ids)
        is_new = self._seen(event.edits or event.id).digest != self._hash(event.text)
        is_echo = thread.sent.get(self._hash(event.text), 0) > time.time() - ECHO_SECONDS
        if event.side == "customer" and event.text and (is_new or not event.edits):
            self._hold(event)
        elif event.side == "person" and is_new and not is_echo:
            is_current = event.status in ("", thread.status) and event.status != "resolved"
            if give_back and event.text.casefold() == give_back.casefold():
                self._desk.give_back(**self._ids)
            else:
                if is_current:
                    self._take_over(speaker, minutes)
                if event.text:
                    self._desk.add_reply(self._marked(event), speaker=speaker, **self._ids)
        if event.side and event.id and is_new:
            self._remember(event)
        if thread.status in _WITH_A_PERSON and before not in _WITH_A_PERSON:
            return self._briefing()
        return [Step("open", **self._ids)] if event.status == thread.status == "pending" and self._is_taken else []

    def collect(self) -> list[Step]:
        if self._is_taken:
            self._log_held()
        texts = self._bursts.take(self.ticket, **self._ids) if self.ticket else []
        return [Step("answer", text="\n".join(texts), **self._ids)] if texts else []

    def parts_of(self, reply: str) -> list[str]:
        """A takeover with no name is the agent's own hand-off, which it may still announce."""
        if self._desk.takeover(**self._ids).by:
            return []
        parts, now = list(_split(wire.well_formed(reply))), time.time()

        def note(thread: Thread) -> list[str]:
            thread.sent = {key: at for key, at in thread.sent.items() if at > now - ECHO_SECONDS}
            thread.sent |= {self._hash(part): now for part in parts}
            return parts

        return change_record(self._services, self._owner, "thread", Thread, note)

    @property
    def _is_taken(self) -> bool:
        return self._desk.takeover(**self._ids).taken_over

    def _follow_status(self, event: Event) -> tuple[str, Thread]:
        """The status before, and the thread after. Events come twice and out of order, so an older one is no news."""
        found: list[tuple[str, Thread]] = []

        def follow(thread: Thread) -> bool:
            found.append((thread.status, thread))
            if is_news := bool(event.status) and event.status_at >= thread.status_at:
                thread.status, thread.status_at = event.status, event.status_at
            return is_news

        change_record(self._services, self._owner, "thread", Thread, follow)
        return found[-1]

    def _take_over(self, speaker: str, minutes: float | None) -> None:
        self._desk.take_over(speaker=speaker, minutes=minutes, **self._ids)
        self._log_held()

    def _hold(self, event: Event) -> None:
        """A message is known by its id and its words together, since an edit may keep the id."""
        id = event.id and f"{event.id}:{self._hash(event.text)}"
        replaces = event.edits and f"{event.edits}:{self._seen(event.edits).digest}"
        ticket = self._bursts.join(self._marked(event), id=id, at=event.at, replaces=replaces, **self._ids)
        if self._is_taken:
            self._log_held()
        else:
            self.ticket = ticket

    def _log_held(self) -> None:
        for text in self._bursts.take(None, **self._ids):
            self._desk.add_reply(text, role="user", **self._ids)

    def _briefing(self) -> list[Step]:
        with suppress(NotFoundError):  # a new contact has no case
            if text := self._desk.handoff(**self._ids).text:
                return [Step("note", text=text, **self._ids)]
        return []

    def _marked(self, event: Event) -> str:
        return event.marked(quoted=self._words_of(event.quoted_id), edited=self._words_of(event.edits))

    def _remember(self, event: Event) -> None:
        def note(seen: Seen) -> bool:
            seen.digest, seen.first_line = self._hash(event.text), self._hash(event.text.partition("\n")[0])
            seen.length, seen.is_customers = len(event.text), event.side == "customer"
            return True

        change_record(self._services, self._owner, _key(self._services, event.edits or event.id), Seen, note)

    def _seen(self, id: str) -> Seen:
        conversation = self._services.log.of_session(self._owner)
        return (self._services.calls.blob(Seen, conversation, _key(self._services, id)) if id else None) or Seen()

    def _words_of(self, id: str) -> str:
        if not (seen := self._seen(id)).length:
            return ""
        with self._services.log.reading(conversation := self._services.log.of_session(self._owner)):
            texts = [entry.message.text for entry in conversation.main_path()[-QUOTABLE_ENTRIES:] if not entry.is_out]
        lines = ((text, line) for text in reversed(texts) for line in re.finditer(r"\S.*", text))
        found = (text[line.start() :] for text, line in lines if self._hash(line[0]) == seen.first_line)
        return next(found, "")[: min(seen.length, MAX_QUOTE)]


def deliveries(services: Services, body: wire.Json) -> Iterator[tuple[Inbox, Event]]:
    """Each event of a webhook's body, with the conversation that it belongs to."""
    if "entry" not in body and "event" not in body:
        raise InputError("body: it is no webhook of WhatsApp's Cloud API, Evolution API or Chatwoot.")
    for event in events_in(body):
        if event.edits and event.text and not event.user:
            user = _writer(services, event.edits)
            is_customers = user and Inbox(services, user)._seen(event.edits).is_customers
            event = replace(event, user=user, side="customer" if is_customers else "person")
        if _USER.fullmatch(event.user) and _USER.fullmatch(event.session):
            yield Inbox(services, event.user, event.session), event


def _writer(services: Services, id: str) -> str:
    """The customer in whose conversation this message was seen."""
    query = sa.select(conversations.c.user_id).join(blobs, blobs.c.conversation == conversations.c.id)
    query = query.where(conversations.c.tenant == services.tenant, blobs.c.key == _key(services, id))
    with services.log.store.read() as connection:
        return connection.scalar(query) or ""


def _key(services: Services, id: str) -> str:
    return services.log.store.keyed_hash("seen", id)


def _split(text: str) -> Iterator[str]:
    """At the end of a paragraph, a line, a sentence or a word: the first of these that fills half a part."""
    while text := text.strip():
        part = text[:MAX_PART].encode("utf-16-le")[: 2 * MAX_PART].decode("utf-16-le", "ignore")
        if part != text:
            ends = (part.rfind(gap) + len(gap) for gap in ("\n\n", "\n", ". ", " "))
            part = part[: next((end for end in ends if end > len(part) // 2), None)]
        yield part.rstrip()
        text = text[len(part) :]
