"""The log in the store. Conversations are cached, and every write checks that no other replica wrote first."""

import math
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate
from typing import Any, TypeVar

import sqlalchemy as sa

from cerne.errors import StoreError
from cerne.log import words
from cerne.log.entries import Conversation, ConversationOwner, ConversationState, Entry, SentAs
from cerne.log.messages import Message, chain, chain_id, identity
from cerne.log.tombstones import ANY_MARK, owners_of
from cerne.lru import Lru
from cerne.store import Store
from cerne.store.records import decoding, restore
from cerne.store.tables import conversations, entries
from cerne.text import wire

T = TypeVar("T")
Revive = Callable[[str, bytes], Message]
"""Reads a stored body in the named dialect."""
Link = Callable[[sa.Connection], Mapping[int, Mapping[str, Any]]]
"""Gives entries, by their numbers, the columns that make them turns of a case."""

CACHED_BYTES = 48_000_000
KNOWN_TAKEOVERS = 100_000
ATTEMPTS = 4
PREFIXES_TRIED = 64

_LOCK = sa.select(conversations.c.id).where(conversations.c.id == sa.bindparam("key")).with_for_update()
# A version goes back when the database does, as after a failover.
_CONTINUES = (conversations.c.generation == sa.bindparam("same")) & (conversations.c.version >= sa.bindparam("seen"))
_IN_TREE = entries.c["id", "number", "parent", "fingerprint", "dialect", "hidden", "body", "form", "at"]
_IS_NEWS = entries.c.version > sa.case((_CONTINUES, sa.bindparam("seen")), else_=0)
_NEWS = (  # one statement, so that no other replica's write or erasure falls between the state and its entries
    sa.select(conversations.c.generation, conversations.c.version.label("latest"), conversations.c.state, *_IN_TREE)
    .add_columns(ANY_MARK.label("has_tombstones"))
    .outerjoin_from(conversations, entries, (entries.c.conversation == conversations.c.id) & _IS_NEWS)
    .where(conversations.c.id == sa.bindparam("key"))
)
_ADVANCE = sa.update(conversations).where(
    conversations.c.id == sa.bindparam("key"),
    conversations.c.version == sa.bindparam("seen"),
    conversations.c.generation == sa.bindparam("same"),
)
_IS_IN_TREE = entries.c.number.is_not(None)
_KNOWN_IDS = (
    sa.select(entries.c.id).where(entries.c.id.in_(sa.bindparam("ids", expanding=True)), _IS_IN_TREE).distinct()
)
_others = entries.alias()
_NEWEST = sa.select(sa.func.max(_others.c.number)).where(_others.c.conversation == entries.c.conversation)
_HOLDERS = (
    sa.select(entries.c.number, entries.c.conversation, _NEWEST.scalar_subquery().label("newest"))
    .where(entries.c.id == sa.bindparam("id"), _IS_IN_TREE)
    .limit(PREFIXES_TRIED)
)
_CONTENT = ("dialect", "body", "form", "version")
"""The columns of an entry that can change."""
_CHANGE_ENTRY = sa.update(entries).where(
    entries.c.conversation == sa.bindparam("key"), entries.c.number == sa.bindparam("which")
)


class _Overtaken(Exception):
    """Another process wrote to the conversation after it was read."""


class Log:
    def __init__(self, store: Store, revive: Revive) -> None:
        self.store = store
        self._revive = revive
        self._cache: Lru[str, Conversation] = Lru(CACHED_BYTES)
        self._taken_until: Lru[str, float] = Lru(KNOWN_TAKEOVERS)  # apart from the cache, which a failure clears
        self._opening = threading.Lock()
        insert = store.insert(entries)
        changes = {name: insert.excluded[name] for name in _CONTENT}
        self._put_entry = insert.on_conflict_do_update(index_elements=["conversation", "number"], set_=changes)

    def fingerprint(self, messages: Iterable[Message]) -> None:
        for message in [message for message in messages if not message.fingerprint]:
            message.fingerprint = self.store.keyed_hash(*identity(message))

    def of_session(self, owner: ConversationOwner) -> Conversation:
        return self.conversation(session_id(self.store, owner), owner)

    def of_request(self, owner: ConversationOwner, messages: list[Message], scope: Mapping[str, str]) -> Conversation:
        """With no session id: the conversation that this request continues, judged by its content alone."""
        root = int(self.store.keyed_hash("unnamed", wire.dump([owner.tenant, owner.user, sorted(scope.items())])), 16)
        prefixes = list(accumulate((message.fingerprint for message in messages), chain, initial=root))
        lengths = {chain_id(prefixes[n]): n for n in range(max(1, len(prefixes) - PREFIXES_TRIED), len(prefixes))}
        return self.conversation(self._continued(lengths, len(messages)) or secrets.token_hex(16), owner, root)

    def latest(self, owner: ConversationOwner, since: float) -> Conversation | None:
        """The conversation in which this user was last active, if that was after `since`."""
        theirs = conversations.c.tenant == owner.tenant, conversations.c.user_id == owner.user
        query = sa.select(conversations.c.id, conversations.c.session).where(
            *theirs, conversations.c.active_at >= since
        )
        with self.store.read() as connection:
            row = connection.execute(query.order_by(conversations.c.active_at.desc()).limit(1)).first()
        return self.conversation(row.id, ConversationOwner(owner.tenant, owner.user, row.session)) if row else None

    def conversation(self, id: str, owner: ConversationOwner, root: int | None = None) -> Conversation:
        with self._opening:
            conversation = self._cache.get(id) or self._cache.put(id, Conversation(id, owner, int(id, 16)), 1000)
        conversation.root = root or conversation.root
        return conversation

    def was_taken_over(self, owner: ConversationOwner, at: float) -> bool:
        """Whether a person had this session when this process last saw it. Does no I/O."""
        return at < (self._taken_until.get(session_id(self.store, owner)) or 0)

    def forget_cached(self) -> None:
        self._cache.clear()

    @contextmanager
    def reading(self, conversation: Conversation) -> Iterator[None]:
        """Hold the conversation, up to date."""
        with self._holding(conversation):
            self._refresh(conversation)
            yield

    @contextmanager
    def glancing(self, conversation: Conversation) -> Iterator[Conversation]:
        """As `reading`, for a caller that holds another conversation, and perhaps the turn to write.

        Whoever has this one may be waiting for either, so a busy one is read afresh and never waited for.
        """
        if conversation.lock.acquire(blocking=False):
            with self._releasing(conversation):
                self._refresh(conversation)
                yield conversation
        else:
            self._refresh(copy := Conversation(conversation.id, conversation.owner, conversation.root))
            yield copy

    def change(
        self, conversation: Conversation, work: Callable[[], T], was_just_read: Callable[[], bool] = lambda: False
    ) -> T:
        """Run `work` on the up-to-date conversation; again, if another replica or an erasure was faster.

        One that was just read is not read again at first, since saving it checks its version.
        """
        for attempt in range(ATTEMPTS):
            try:
                if attempt == 0:
                    with self._holding(conversation):
                        if not was_just_read():
                            self._refresh(conversation)
                        return work()
                with self._holding(conversation), self.store.write() as connection:
                    connection.execute(_LOCK, {"key": conversation.id}).all()  # this time, make the others wait
                    self._refresh(conversation)
                    return work()
            except _Overtaken:
                continue
            except StoreError as error:
                # Unless the database itself failed, a row may be missing because it was erased a moment ago.
                if attempt or error.__cause__:
                    raise
        raise StoreError("The conversation is being changed too fast by other processes. Try again.")

    @contextmanager
    def saving(
        self, conversation: Conversation, at: float | None = None, link: Link | None = None
    ) -> Iterator[sa.Connection]:
        """Write what changed. What the caller writes inside commits with it."""
        with self.store.write() as connection:
            self._advance(connection, conversation, at)
            self._write_entries(connection, conversation, link(connection) if link else {})
            yield connection
        conversation.saved = len(conversation.entries)
        conversation.touched.clear()

    @contextmanager
    def _holding(self, conversation: Conversation) -> Iterator[None]:
        conversation.lock.acquire()
        with self._releasing(conversation):
            yield

    @contextmanager
    def _releasing(self, conversation: Conversation) -> Iterator[None]:
        try:
            yield
        except BaseException:
            conversation.clear()  # it may hold changes that were never saved
            raise
        else:
            self._cache.put(conversation.id, conversation, conversation.weight + 1000)
            self._note_takeover(conversation)
        finally:
            conversation.lock.release()

    def _note_takeover(self, conversation: Conversation) -> None:
        if held := conversation.state.takeover:
            self._taken_until.put(conversation.id, held.until or math.inf)
        else:
            self._taken_until.discard(conversation.id)

    def _continued(self, lengths: dict[str, int], total: int) -> str | None:
        with self.store.read() as connection:
            ids = sorted(lengths, key=lengths.__getitem__)  # as a rule, a request adds only a few messages
            tries = (set(connection.scalars(_KNOWN_IDS, {"ids": some})) for some in (ids[-4:], ids))
            known = next(filter(None, tries), None)
            if not known:
                return None
            longest = max(known, key=lengths.__getitem__)
            rows = connection.execute(_HOLDERS, {"id": longest}).all()
        # Strangers who open with the same words must not pile up in one conversation.
        for row in rows:
            is_branch = lengths[longest] >= 3 and row.newest <= 3 * total + 20
            if row.number == row.newest or is_branch:
                return str(row.conversation)
        return None

    def _refresh(self, conversation: Conversation) -> None:
        known = {"key": conversation.id, "same": conversation.generation, "seen": conversation.version}
        with self.store.read() as connection:
            rows = connection.execute(_NEWS, known | owners_of(self.store, conversation.owner)).all()
        row = rows[0] if rows else None
        if (row and row.generation) != conversation.generation or (row and row.latest < conversation.version):
            conversation.clear()
        conversation.may_have_tombstones = row is None or row.has_tombstones
        if row is None or row.latest == conversation.version:
            return
        with decoding("message"):
            for stored in sorted((each for each in rows if each.id is not None), key=lambda each: each.number):
                self._load(conversation, stored)
        conversation.generation, conversation.version, conversation.last_whole = row.generation, row.latest, None
        conversation.knows_bases = False
        conversation.state, conversation.saved = restore(ConversationState, row.state), len(conversation.entries)
        self._note_takeover(conversation)

    def _load(self, conversation: Conversation, row: sa.Row[Any]) -> None:
        message, form = self._revive(row.dialect, row.body), restore(SentAs, row.form or b"{}")
        if row.number < len(conversation.entries):
            entry = conversation.entries[row.number]
            entry.message, entry.form = message, form
            if form.words:
                entry.set_words(form.words)
            entry.set_speaker(form.speaker)
        elif row.number == len(conversation.entries):
            parent = None if row.parent is None else conversation.entries[row.parent]
            conversation.attach(Entry(row.number, row.id, parent, row.fingerprint, message, row.at, row.hidden, form))
        else:
            raise StoreError("The store {name} is damaged: a conversation lacks a message.", name=self.store.name)

    def _advance(self, connection: sa.Connection, conversation: Conversation, at: float | None) -> None:
        row = {"version": conversation.version + 1, "state": wire.dump(conversation.state), "touched_at": time.time()}
        row |= {} if at is None else {"active_at": at}
        if conversation.generation is None:
            owner, conversation.generation = conversation.owner, secrets.token_hex(8)
            row |= {"id": conversation.id, "generation": conversation.generation}
            row |= {"tenant": owner.tenant, "user_id": owner.user, "session": owner.session}
            row |= dict.fromkeys(("started_at", "active_at"), at or time.time())
            insert = self.store.insert(conversations).on_conflict_do_nothing().returning(conversations.c.id)
            row["words"] = words.of_ids(conversation.id, owner.user, owner.session)
            written = len(connection.execute(insert, row).all())
        else:
            expected = {"key": conversation.id, "seen": conversation.version, "same": conversation.generation}
            written = connection.execute(_ADVANCE, row | expected).rowcount
        if not written:
            raise _Overtaken
        conversation.version += 1

    def _write_entries(
        self, connection: sa.Connection, conversation: Conversation, links: Mapping[int, Mapping[str, Any]]
    ) -> None:
        saved, unlinked = conversation.saved, dict.fromkeys(next(iter(links.values()), ()))
        if older := [{"key": conversation.id, "which": at, **link} for at, link in links.items() if at < saved]:
            connection.execute(_CHANGE_ENTRY, older)
        changed = [entry for entry in conversation.touched if entry.number < saved]
        if written := [*changed, *conversation.entries[saved:]]:
            rows = [{**_row_of(conversation, entry), **links.get(entry.number, unlinked)} for entry in written]
            connection.execute(self._put_entry, rows)


def session_id(store: Store, owner: ConversationOwner) -> str:
    return store.keyed_hash("session", wire.dump([owner.tenant, owner.user, owner.session]))


def _row_of(conversation: Conversation, entry: Entry) -> dict[str, Any]:
    message, parent = entry.message, entry.parent.number if entry.parent else None
    row = {name: getattr(entry, name) for name in ("number", "id", "fingerprint", "hidden", "at")}
    row |= {"conversation": conversation.id, "version": conversation.version, "parent": parent}
    row |= {"dialect": message.dialect, "body": message.body, "form": entry.form.dump()}
    is_indexed = entry.number >= conversation.saved and not entry.hidden and message.role != "tool"
    return row | {"words": words.of_message(message.body, entry.form.speaker) if is_indexed else None}
