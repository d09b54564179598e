"""What is kept of a call's requests: all of them, but for credentials and what was erased."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import sqlalchemy as sa

from cerne.call.services import Services
from cerne.dialects.base import Dialect
from cerne.log import requests
from cerne.log.entries import Conversation
from cerne.log.messages import Message
from cerne.log.requests import Piece
from cerne.plan.input import CallInput
from cerne.text.redaction import ERASED
from cerne.text.wire import Json

NOT_KEPT = "[not kept]"
_CREDENTIAL = re.compile(r"(?i)authorization|headers|secret|password|credential|(?:api|access)[_-]?key|(?:^|_)token$")
_SCHEMAS = ("parameters", "input_schema", "schema")
_ORIGIN = re.compile(r"(\w+://)(?:[^/?#]*@)?([^/?#]*)")


def kept(
    services: Services, connection: sa.Connection, conversation: Conversation, inputs: CallInput, body: Json | None
) -> bytes:
    """`body` is what Cerne made of the request, if that differs."""
    dialect = inputs.request.dialect
    client = _pieces(inputs.request.body, dialect)
    sides = client, client if body is None else _pieces(body, dialect)
    # What Cerne makes comes from the log, so only the client's own messages can bring back what was erased.
    theirs = set(map(id, client)) if conversation.may_have_tombstones else set()

    def safe(piece: Piece) -> Piece:
        return _masked(_as_logged(services, conversation, dialect, piece) if id(piece) in theirs else piece, dialect)

    return requests.keep(connection, conversation, inputs.id, dialect.name, sides, safe)


def keep_instead(
    services: Services, connection: sa.Connection, conversation: Conversation, call: str, dialect: Dialect, body: Json
) -> None:
    is_guarded = services.eraser.tombstones(conversation.owner) is not None
    guard: Callable[[Piece], Piece] = partial(_as_logged, services, conversation, dialect) if is_guarded else dict
    requests.keep_instead(
        connection, conversation.id, call, _pieces(body, dialect), lambda each: _masked(guard(each), dialect)
    )


def _pieces(body: Json, dialect: Dialect) -> list[Piece]:
    pieces: list[Piece] = []
    for key, value in body.items():
        if value and isinstance(value, list) and key in (dialect.history_key, "tools"):
            groups = ([tool] for tool in value) if key == "tools" else dialect.groups(value)
            pieces += [{"key": key, "items": group} for group in groups]
        else:
            pieces.append({"key": key, "value": value})
    return pieces


def _as_logged(services: Services, conversation: Conversation, dialect: Dialect, piece: Piece) -> Piece:
    """The log's version of a message that something was erased from. One that the log never checked is left out."""
    if piece["key"] != dialect.history_key:
        return piece
    given = dialect.read(piece["items"]) if "items" in piece else [dialect.user(str(piece["value"]))]
    services.log.fingerprint(given)

    def logged(message: Message) -> Message:
        copies = conversation.by_fingerprint.get(message.fingerprint, [])
        if copies and not copies[-1].form.overrides_client:
            return message
        if copies:
            found = copies[-1].message
            return (
                message
                if found.body == message.body
                else found
                if found.dialect == dialect.name
                else dialect.translate(found)
            )
        is_checked = message.role == "system" or not services.eraser.tombstones(conversation.owner)
        return message if is_checked else dialect.translate(Message(message.role, ERASED, answers=message.answers))

    left = list(map(logged, given))
    return piece if left == given else {"key": piece["key"], "items": dialect.join(left)}


def _masked(piece: Piece, dialect: Dialect) -> Piece:
    """A gateway's key can be a parameter, and a remote tool's can be in its headers or its address."""
    key = piece["key"]
    if key == dialect.history_key:
        return piece
    return {"key": key, **{name: _without_credentials(key, piece[name]) for name in piece.keys() - {"key"}}}


def _without_credentials(key: str, value: Any) -> Any:
    if value and _CREDENTIAL.search(key) and isinstance(value, str | dict):
        return NOT_KEPT
    if isinstance(value, list):
        return [_without_credentials(key, each) for each in value]
    if isinstance(value, dict) and key not in _SCHEMAS:
        return {name: _without_credentials(name, each) for name, each in value.items()}
    if isinstance(value, str) and key in ("url", "server_url") and (origin := _ORIGIN.match(value)):
        return f"{origin[1]}{origin[2]}/{NOT_KEPT}"
    return value
