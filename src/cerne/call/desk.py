"""`engine.cases`, with what reaches a case's conversation: taking it over, giving it back, and speaking in it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any, Literal

import sqlalchemy as sa

from cerne.call import casework, takeover
from cerne.call.overlap import RETRY_SECONDS
from cerne.call.services import Services
from cerne.case import audit, turns
from cerne.case import file as files
from cerne.case.api import Cases, checked_text, one_of
from cerne.case.note import MAX_NAME
from cerne.dialects import dialect_named
from cerne.errors import InputError
from cerne.log.entries import RUNNING_SESSION, Conversation, ConversationOwner, Entry, SentAs
from cerne.log.episode import MAX_CHARACTERS, local
from cerne.log.messages import Message
from cerne.store.tables import conversations
from cerne.text.dates import from_seconds

Side = Literal["assistant", "user"]
MAX_MINUTES = 525_600


@dataclass(frozen=True, slots=True)
class Takeover:
    taken_over: bool
    """Whether a person has the conversation, so that no model is called."""
    user: str | None
    session: str | None
    by: str = ""
    since: datetime | None = None
    until: datetime | None = None
    """When it lapses, unless the person writes again."""

    @classmethod
    def of(cls, conversation: Conversation) -> "Takeover":
        owner = conversation.owner
        if (held := conversation.taken_over(time.time())) is None:
            return cls(False, owner.user, owner.session)
        until = from_seconds(held.until) if held.until else None
        return cls(True, owner.user, owner.session, held.by, from_seconds(held.since), until)


class Desk(Cases):
    """With a user and no session, each of these means the conversation in which that user was last active."""

    def __init__(self, services: Services) -> None:
        super().__init__(services.keeper, services.tenant)
        self._log = services.log

    def takeover(self, *, user: str | None = None, session: str | None = None) -> Takeover:
        """Tell whether a person has the conversation."""
        with self._log.reading(conversation := self._conversations(user, session)[0]):
            return Takeover.of(conversation)

    def take_over(
        self, *, user: str | None = None, session: str | None = None, speaker: str = "", minutes: float | None = None
    ) -> Takeover:
        """Give the conversation to a person. The user's messages are logged, and no model is called."""
        name = checked_text("speaker", speaker, MAX_NAME, may_be_empty=True)
        if minutes is not None and not (isinstance(minutes, int | float) and 0 < minutes <= MAX_MINUTES):
            raise InputError("`minutes` must be a number above 0, and at most {limit:,}.", limit=MAX_MINUTES)
        conversation = self._conversations(user, session)[0]
        begin = partial(takeover.begin, self._keeper, conversation, time.time(), name, minutes)
        return self._save(conversation, "take_over", begin)

    def give_back(self, *, user: str | None = None, session: str | None = None) -> Takeover:
        """Let the agent answer again. With no session, in all of the user's conversations."""
        states = [self._give_back(each) for each in self._conversations(user, session)]
        return states[0]

    def add_reply(
        self,
        text: str,
        *,
        user: str | None = None,
        session: str | None = None,
        key: str | None = None,
        speaker: str = "",
        role: Side = "assistant",
    ) -> None:
        """Add what was said with no model: by a person on the agent's side or, with the role "user", to them.

        The same words twice in a row count once, since gateways deliver twice and echo what the agent sent.
        """
        checked_text("text", text, MAX_CHARACTERS)
        speaker = " ".join(checked_text("speaker", speaker, MAX_NAME, may_be_empty=True).split())
        message = dialect_named("chat").message([{"role": one_of("role", role, Side), "content": text}])
        self._log.fingerprint([message])
        conversation = self._conversations(user, session, key)[0]

        def work() -> None:
            if entry := _append(conversation, message, speaker, now := time.time()):
                if role == "assistant" and (held := conversation.taken_over(now)):
                    conversation.state.takeover = replace(held, active_at=now)
                with self._log.saving(conversation, now, partial(self._link, conversation, entry)):
                    self._audit(conversation, "record", entry.id)

        self._log.change(conversation, work)

    def _link(self, conversation: Conversation, entry: Entry, connection: sa.Connection) -> dict[int, dict[str, Any]]:
        """Makes it a turn of the case too."""
        if (subject := casework.subject_of(self._keeper, conversation)) is None:
            return {}
        told = [(entry.id, entry.message, local(None, self._keeper.zone))]
        said = list(turns.episodes_of(told, conversation.owner.session, entry.recent()))
        file = files.hold_or_create(self._store, connection, subject)
        admitted = self._keeper.admit(file, turns.unknown(connection, subject.id, said))
        files.save(connection, file)
        return {entry.number: turns.columns_of(file, admitted[0])} if admitted else {}

    def _give_back(self, conversation: Conversation) -> Takeover:
        with self._log.reading(conversation):
            if conversation.state.takeover is None:
                return Takeover.of(conversation)
        return self._save(conversation, "give_back", lambda: setattr(conversation.state, "takeover", None))

    def _save(self, conversation: Conversation, action: files.Action, change: Callable[[], None]) -> Takeover:
        def work() -> Takeover:
            with self._store.write():
                change()
                with self._log.saving(conversation):
                    self._audit(conversation, action, conversation.id)
                    return Takeover.of(conversation)

        return self._log.change(conversation, work)

    def _audit(self, conversation: Conversation, action: files.Action, id: str) -> None:
        """Also where there is no user, or no memory."""
        user = conversation.owner.user
        owner = files.Subject.of_user(self._store, self.tenant, user).id if user else ""
        audit.write(self._store, [audit.row(self.tenant, owner, action, "operator", [id], 1)])

    def _conversations(self, user: str | None, session: str | None, key: str | None = None) -> list[Conversation]:
        """The last active first. A new contact gets one."""
        tenant = self.tenant
        if key:
            subject = self._find(None, None, key)
            user, session = subject.user, subject.session
            if not (user or session):
                return [self._log.conversation(subject.id, ConversationOwner(tenant))]
        if not (user or session):
            raise InputError("Name the conversation by its user, its session or both.")
        user, session = (files.Subject.of_user(self._store, tenant, id).user if id else None for id in (user, session))
        query = sa.select(conversations.c.session).order_by(conversations.c.active_at.desc())
        query = query.where(conversations.c.tenant == tenant, conversations.c.user_id == user)
        with self._store.read() as connection:
            rows = connection.execute(query.where(conversations.c.session == session) if session else query).all()
        sessions = [row.session or RUNNING_SESSION for row in rows]
        named = dict.fromkeys(sessions or [session or RUNNING_SESSION])
        return [self._log.of_session(ConversationOwner(tenant, user, each)) for each in named]


def _append(conversation: Conversation, message: Message, speaker: str, at: float) -> Entry | None:
    """At the end of the main branch. None if it is there already."""
    last = next(reversed(conversation.main_path()), None)
    is_repeat = last and last.fingerprint == message.fingerprint and last.form.speaker in ("", speaker)
    if last and is_repeat and at - last.at < RETRY_SECONDS:
        return None
    sample = next((head.prompt_sample for head in conversation.state.heads if last and head.number == last.number), [])
    entry = conversation.append(last, message, at)
    entry.form = SentAs(is_aside=True)
    entry.set_speaker(speaker)
    conversation.move_head(entry, sample)
    return entry
