"""What a client says in its URL, because it can set no header, is moved into headers before anything else reads it."""

from urllib.parse import unquote

from starlette.types import ASGIApp, Receive, Scope, Send

from cerne.background.loan import key_from
from cerne.doors.http.errors import error_response, speaks_gemini
from cerne.errors import InputError

PREFIX = b"/user/"
_USER = b"x-cerne-user"


class Address:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            # In place, so that a server which logs its requests has no key or id to log.
            scope.update(_with_key(_with_ids(scope)))
        except InputError as error:
            return await error_response(scope, error)(scope, receive, send)
        return await self._app(scope, receive, send)


def _with_ids(scope: Scope) -> Scope:
    """`/user/maria;session=42/v1/…` says what `X-Cerne-User: maria;session=42` does."""
    path: bytes = (scope.get("raw_path") or b"").partition(b"?")[0]
    if not path.startswith(PREFIX):
        return scope
    ids, _, rest = path.removeprefix(PREFIX).partition(b"/")
    rest, semicolon, moved = rest.partition(b";")  # Google's Python SDK puts these at the end of the whole path
    ids += semicolon + moved
    if not ids.partition(b";")[0] or not rest.startswith((b"v1", b"openai/", b"upload/", b"api/")):
        raise InputError("A base URL with ids is written like /user/maria;session=42, before the provider's /v1.")
    given = [value for name, value in scope["headers"] if name == _USER]
    headers = [*(header for header in scope["headers"] if header[0] != _USER), (_USER, b";".join([ids, *given]))]
    return {**scope, "raw_path": b"/" + rest, "path": "/" + unquote(rest.decode("latin-1")), "headers": headers}


def _with_key(scope: Scope) -> Scope:
    if not speaks_gemini(scope):
        return scope
    query, headers = key_from(scope["query_string"].decode("latin-1"))
    return {**scope, "query_string": query.encode("latin-1"), "headers": [*headers, *scope["headers"]]}
