"""Messages that a customer sends in quick succession, held in the store until the last one takes them all."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from cerne.call.services import Services
from cerne.log.entries import ConversationOwner

T = TypeVar("T")
R = TypeVar("R")

MAX_HELD = 30
REMEMBERED_IDS = 100
_BLOB = "burst"


@dataclass(slots=True)
class Held:
    text: str
    key: str
    """A hash of the message's id, if it has one."""
    at: float | None


@dataclass(slots=True)
class Burst:
    held: list[Held] = field(default_factory=list)
    ticket: str = ""
    """Of the caller that came last."""
    taken: list[str] = field(default_factory=list)
    """The keys of the last messages that were handed over."""


class Bursts:
    """Call `join`, wait, and call `take`. If a caller dies in between, its message goes with the next one."""

    def __init__(self, services: Services) -> None:
        self._services = services

    def join(
        self, text: str, *, user: str, session: str, id: str | None = None, at: float | None = None, replaces: str = ""
    ) -> str | None:
        """A ticket for `take`. None if a message with this `id` was already handed over. `at` orders the messages.

        An edit `replaces` the message with that id, if it is still held.
        """
        key, ticket = self._services.log.store.keyed_hash("message", id) if id else "", secrets.token_hex(8)

        def add(burst: Burst) -> str | None:
            if key in burst.taken:
                return None
            if replaces:
                old = self._services.log.store.keyed_hash("message", replaces)
                burst.held, burst.taken = [each for each in burst.held if each.key != old], [*burst.taken, old]
            if not key or all(each.key != key for each in burst.held):
                burst.held.append(Held(text, key, at))
            burst.ticket = ticket
            return ticket

        return self._change(user, session, add)

    def take(self, ticket: str | None, *, user: str, session: str) -> list[str]:
        """The burst's messages, or none if a later caller will take them. One that never pauses is cut into parts.

        With no ticket, whatever is held is taken.
        """

        def hand_over(burst: Burst) -> list[str]:
            if ticket not in (None, burst.ticket) and len(burst.held) < MAX_HELD:
                return []
            held, burst.held = burst.held, []
            burst.taken = [*burst.taken, *(each.key for each in held if each.key)][-REMEMBERED_IDS:]
            if all(each.at is not None for each in held):
                held.sort(key=lambda each: each.at or 0)
            return [each.text for each in held]

        return self._change(user, session, hand_over)

    def _change(self, user: str, session: str, change: Callable[[Burst], T]) -> T:
        return change_record(
            self._services, ConversationOwner(self._services.tenant, user, session), _BLOB, Burst, change
        )


def change_record(services: Services, owner: ConversationOwner, key: str, kind: type[R], change: Callable[[R], T]) -> T:
    """Change a record that is kept beside a conversation. It is saved if `change` returns something."""
    log, calls = services.log, services.calls
    conversation = log.of_session(owner)

    def work() -> T:
        record = calls.blob(kind, conversation, key) or kind()
        result = change(record)
        if result:  # else nothing changed, and a user who was erased meanwhile must not come back
            with log.saving(conversation) as connection:
                calls.save_blob(connection, conversation, key, record)
        return result

    return log.change(conversation, work)
