"""The requests of each call, kept as their difference from an earlier call's, so that a row holds only what is new.

A body is a row of *pieces*: one for each parameter, tool and message. A call's *steps* make its pieces. Each step is a
new piece, or the start and length of a run to copy from the earlier call's pieces followed by this call's own.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import sqlalchemy as sa

from cerne.log.entries import Conversation
from cerne.store.records import decoding, restore
from cerne.store.tables import calls, conversations
from cerne.text import wire
from cerne.text.wire import Json

Side = Literal["client", "provider", "cerne"]
Piece = dict[str, Any]
"""A body's `key`, with its `value` or with some of its `items`."""
Step = Piece | tuple[int, int]

BASES = 8  # a client's sub-agents and side calls take turns in one conversation


@dataclass(slots=True)
class Kept:
    dialect: str
    base: str | None
    """The id of the earlier call."""
    client: list[Step]
    cerne: list[Step]
    instead: list[Step] = field(default_factory=list)
    """A fallback that had to be edited. It copies from the client's pieces alone, and no later call copies from it."""

    def new_pieces(self) -> list[Piece]:
        return [step for step in (*self.client, *self.cerne, *self.instead) if isinstance(step, dict)]


@dataclass(frozen=True, slots=True)
class Requests:
    client: list[Piece]
    cerne: list[Piece]
    instead: list[Piece]

    def body(self, side: Side, *, is_original: bool) -> Json:
        """`is_original` says that the provider got the client's request, in shadow mode or as a fallback."""
        sent = self.instead or (self.client if is_original else self.cerne)
        body: Json = {}
        for piece in {"client": self.client, "cerne": self.cerne, "provider": sent}[side]:
            if "items" in piece:
                body.setdefault(piece["key"], []).extend(piece["items"])
            else:
                body[piece["key"]] = piece["value"]
        return body


def keep(
    connection: sa.Connection,
    conversation: Conversation,
    id: str,
    dialect: str,
    sides: tuple[Sequence[Piece], Sequence[Piece]],
    safe: Callable[[Piece], Piece],
) -> bytes:
    """What to store of the client's pieces and Cerne's. Each new one goes through `safe`."""
    bases, client = _bases(connection, conversation), _hashes(sides[0])
    cerne, wanted = client if sides[1] is sides[0] else _hashes(sides[1]), set(client)
    base = max(reversed(bases), key=lambda each: len(wanted.intersection(bases[each])), default=None)
    known = bases[base] if base else []
    steps = _steps(sides[0], client, known, safe), _steps(sides[1], cerne, known + client, safe)
    if base and 2 * len(wanted.intersection(known)) > len(set(known)):
        del bases[base]  # this call goes on from it
    conversation.bases = dict([*bases.items(), (id, client + cerne)][-BASES:])
    return wire.dump(Kept(dialect, base, *steps))


def keep_instead(
    connection: sa.Connection, conversation: str, id: str, pieces: Sequence[Piece], safe: Callable[[Piece], Piece]
) -> None:
    stored = kept_in(connection, conversation)
    if id in stored:
        client = _hashes(_made(stored, id).client)
        save(connection, id, replace(stored[id], instead=_steps(pieces, _hashes(pieces), client, safe)))


def kept_in(connection: sa.Connection, conversation: str) -> dict[str, Kept]:
    """By the call's id, the oldest first."""
    query = sa.select(calls.c.id, calls.c.requests).where(_has_requests(conversation)).order_by(calls.c.number)
    return {id: restore(Kept, data) for id, data in connection.execute(query)}


def save(connection: sa.Connection, id: str, kept: Kept) -> None:
    connection.execute(calls.update().where(calls.c.id == id).values(requests=wire.dump(kept)))


def requests_of(stored: dict[str, Kept], ids: Collection[str]) -> Iterator[tuple[str, Requests]]:
    """Those of these calls that were kept, the oldest first."""
    needed, made = set(ids), dict[str, Requests]()
    last_user: dict[str | None, str] = {}
    for id, kept in reversed(stored.items()):
        if id in needed and kept.base:
            needed.add(kept.base)
            last_user.setdefault(kept.base, id)
    for id, kept in ((id, kept) for id, kept in stored.items() if id in needed):
        with decoding("request"):
            known = made[kept.base].client + made[kept.base].cerne if kept.base else []
            client = _pieces(kept.client, known)
            made[id] = Requests(client, _pieces(kept.cerne, known + client), _pieces(kept.instead, client))
        if id in ids:
            yield id, made[id]
        if kept.base and last_user[kept.base] == id:
            del made[kept.base]


def delete_calls(connection: sa.Connection, conversation: str, which: sa.ColumnElement[bool]) -> None:
    """A call that stays takes over what it copied from one that goes."""
    # The new version tells every process to check its bases, and this write makes calls under way wait.
    this = conversations.update().where(conversations.c.id == conversation)
    connection.execute(this.values(version=conversations.c.version + 1))
    its_own = calls.c.conversation == conversation
    if connection.scalar(sa.select(sa.exists().where(its_own, ~which))):
        stored, going = (
            kept_in(connection, conversation),
            set(connection.scalars(sa.select(calls.c.id).where(its_own, which))),
        )
        orphans = {id for id, kept in stored.items() if kept.base in going and id not in going}
        for id, made in requests_of(stored, orphans):
            cerne = _steps(made.cerne, _hashes(made.cerne), _hashes(made.client), dict)
            save(connection, id, replace(stored[id], base=None, client=[*made.client], cerne=cerne))
    connection.execute(calls.delete().where(its_own, which))


def _has_requests(conversation: str) -> sa.ColumnElement[bool]:
    return (calls.c.conversation == conversation) & calls.c.requests.is_not(None)


def _bases(connection: sa.Connection, conversation: Conversation) -> dict[str, list[int]]:
    """The store is asked only if another process has written since this one did."""
    bases = conversation.bases
    if conversation.knows_bases:
        return bases
    conversation.knows_bases = True
    left = set(connection.scalars(sa.select(calls.c.id).where(calls.c.id.in_(bases)))) if bases else set()
    if left:
        return {id: hashes for id, hashes in bases.items() if id in left}
    stored = kept_in(connection, conversation.id)
    return {id: _hashes(made.client + made.cerne) for id, made in requests_of(stored, list(stored)[-BASES:])}


def _made(stored: dict[str, Kept], id: str) -> Requests:
    return next(requests_of(stored, [id]))[1]


def _hashes(pieces: Sequence[Piece]) -> list[int]:
    """They never leave the process, which then holds no second copy of anyone's text."""
    return [hash(wire.dump(piece)) for piece in pieces]


def _steps(pieces: Sequence[Piece], hashes: list[int], known: list[int], safe: Callable[[Piece], Piece]) -> list[Step]:
    places = dict(zip(reversed(known), range(len(known) - 1, -1, -1), strict=True))
    steps: list[Step] = []
    at = 0
    while at < len(hashes):
        if (start := places.get(hashes[at])) is None:
            steps.append(safe(pieces[at]))
            at += 1
            continue
        most = min(len(hashes) - at, len(known) - start)
        length = next((n for n in range(1, most) if hashes[at + n] != known[start + n]), most)
        steps.append((start, length))
        at += length
    return steps


def _pieces(steps: Sequence[Step], known: list[Piece]) -> list[Piece]:
    runs = ([step] if isinstance(step, dict) else known[step[0] : step[0] + step[1]] for step in steps)
    return [piece for run in runs for piece in run]
