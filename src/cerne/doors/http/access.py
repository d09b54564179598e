"""Whose conversation a request belongs to."""

import re
from collections.abc import Iterable
from urllib.parse import quote, unquote_to_bytes

from cerne.errors import InputError
from cerne.log.clients import client_of
from cerne.log.entries import RUNNING_SESSION
from cerne.loop.steps import Caller

MAX_ID_LENGTH = 200
CREDENTIAL_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_PARTS = ("user", "session", "key", "budget", "words", "speaker", "side")

# What a workflow sends when its expression finds no value. Taken as an id, it would join strangers' conversations.
_NO_VALUE = re.compile(r"undefined|null|None|\[object Object\]|=?\{\{.*")
_ESCAPES = re.compile(r"(?:%[0-9a-fA-F]{2})+")

HeaderMap = dict[str, str]


def header_map(headers: Iterable[tuple[bytes, bytes]]) -> HeaderMap:
    return {name.decode("latin-1"): _text(value).strip() for name, value in headers}


def parameters(header: str) -> list[tuple[str, str]]:
    """`maria;session=42` as pairs. A first part that names none of the parameters is the user."""
    parts = [part.strip() for part in header.split(";")]
    if not re.match(rf"({'|'.join(_PARTS)}|scope\.[^=]+)\s*=", parts[0], re.IGNORECASE):
        parts[0] = f"user={parts[0]}"
    pairs = (part.partition("=") for part in parts if part)
    return [(name.strip(), _unquoted(value.strip())) for name, _, value in pairs]


def identify(headers: HeaderMap) -> Caller:
    """By headers alone. The body's `user` is for the provider's abuse reports, and many people often share one."""
    given, scope = _packed(headers.get("x-cerne-user", ""))
    client = client_of(headers)
    user = _checked("user", given.get("user"))
    session = _checked("session", _unquoted(headers.get("x-cerne-session", "")) or given.get("session"))
    if client:
        # A subagent has a history of its own under its parent's session.
        session = session or _checked("session", client.session_in(headers))
        agent = _checked("agent", client.agent_in(headers))
        session = f"{session}/{agent}" if session and agent else session
    return Caller(
        user=user,
        session=session or (RUNNING_SESSION if user else None),
        budget=_budget(headers.get("x-cerne-budget") or given.get("budget")),
        scope=scope | _scope(headers.get("x-cerne-scope", "")) or None,
        coding_client=client is not None,
        words=_unquoted(headers.get("x-cerne-words", "")) or given.get("words"),
        speaker=_unquoted(headers.get("x-cerne-speaker", "")) or given.get("speaker"),
        side=_side(headers.get("x-cerne-side") or given.get("side")),
        delegated=client is not None and client.is_subagent(headers),
    )


def _packed(header: str) -> tuple[dict[str, str], dict[str, str]]:
    given: dict[str, str] = {}
    scope: dict[str, str] = {}
    for name, value in parameters(header):
        kind, _, key = name.partition(".")
        holder, key = (scope, key) if kind.lower() == "scope" and key else (given, name.lower())
        if key in holder or (holder is given and key not in _PARTS):
            raise InputError(
                "X-Cerne-User has an unknown or repeated part. Write it like maria;session=42, "
                "optionally with key=, budget=, words= and scope.NAME=. A semicolon inside a value is %3B."
            )
        holder[key] = value
    return given, scope


def _side(text: str | None) -> bool | None:
    if text and text.lower() not in ("true", "false"):
        raise InputError("X-Cerne-Side must be true or false, not {text}.", text=repr(text[:20]))
    return text.lower() == "true" if text else None


def _checked(what: str, value: str | None) -> str | None:
    if value and len(value) > MAX_ID_LENGTH:
        raise InputError("The {what} id is longer than {limit} characters.", what=what, limit=MAX_ID_LENGTH)
    if value and _NO_VALUE.fullmatch(value):
        raise InputError(
            "The {what} id is {value}, which looks like an expression that found no value.",
            what=what,
            value=repr(value),
        )
    return value or None


def _budget(text: str | None) -> int | None:
    if not text:
        return None
    if not re.fullmatch(r"[0-9]{1,9}", text) or not int(text):
        raise InputError(
            "X-Cerne-Budget must be a number of tokens in plain digits, like 6000, not {text}.", text=repr(text[:20])
        )
    return int(text)


def _scope(header: str) -> dict[str, str]:
    pairs = [part.partition("=") for part in re.split("[;,]", header) if part.strip()]
    if not all(name.strip() and value.strip() for name, _, value in pairs):
        raise InputError("X-Cerne-Scope must be written like brand=acme;country=br.")
    return {name.strip(): _unquoted(value.strip()) for name, _, value in pairs}


def in_utf8(query: bytes) -> bytes:
    """A query string that names the same user as a header with the same escapes."""
    return _ESCAPES.sub(lambda found: quote(_unquoted(found[0]), safe=""), query.decode("latin-1")).encode("latin-1")


def _unquoted(value: str) -> str:
    """Escapes that are not UTF-8 are Latin-1. Replacing them would make one user of Ren%E9 and Ren%EA."""
    return _ESCAPES.sub(lambda found: _text(unquote_to_bytes(found[0])), value)


def _text(value: bytes) -> str:
    """curl sends "João" as UTF-8, and Node as Latin-1."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode("latin-1")
