"""Errors as HTTP responses, in the shape that the caller's SDK expects."""

from typing import Any

import httpx2
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Scope

from cerne.dialects import GEMINI, SPLICERS
from cerne.dialects.gemini import KEY_HEADER
from cerne.errors import BudgetError, CerneError, InputError, NotFoundError, StoreError, TakenOverError, UpstreamError
from cerne.text import wire

GEMINI_PATHS = ("/v1beta/", "/v1alpha/", "/upload/v1")
_STATUSES = {
    InputError: 400,
    NotFoundError: 404,
    TakenOverError: 409,
    BudgetError: 422,
    UpstreamError: 502,
    StoreError: 503,
}


class Refusal(HTTPException):
    """A request that the server turns away before any work."""


def explain(error: Exception) -> tuple[int, str]:
    """A status and a message. The text of an error from outside Cerne could quote a credential, so it is left out."""
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, CerneError):
        return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500), error.text
    if isinstance(error, httpx2.TimeoutException):
        return 504, f"The upstream did not answer in time ({type(error).__name__})."
    if isinstance(error, httpx2.RequestError):
        return 502, f"The connection to the upstream failed ({type(error).__name__})."
    if isinstance(error, TimeoutError):
        return 503, str(error)
    return 500, f"Cerne failed with {type(error).__name__}. The server's log has the details."


def error_response(scope: Scope, error: Exception) -> Response:
    status, message = explain(error)
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if isinstance(error, UpstreamError | TakenOverError):
        headers["x-should-retry"] = "false"  # the SDKs would pay for the same rounds again
        status = 409 if speaks_gemini(scope) else status  # Google's know only statuses, and retry any 5xx
    shape = "anthropic" if speaks_anthropic(scope) else "gemini" if speaks_gemini(scope) else "chat"
    body = SPLICERS[shape].error_body(status, message)
    if isinstance(error, TakenOverError):
        headers["x-cerne-taken-over"], body["error"]["code"] = "true", "taken_over"
    return Response(wire.dump(body).lstrip(), status, headers, "application/json")


async def _on_error(request: Request, error: Exception) -> Response:
    return error_response(request.scope, error)


HANDLERS: dict[Any, Any] = {CerneError: _on_error, Refusal: _on_error}
"""An application's exception handlers."""


def speaks_gemini(scope: Scope) -> bool:
    path: str = scope["path"]
    if path.startswith(GEMINI_PATHS) or GEMINI.routed(path) is not None:
        return True
    # Its stable version shares `/v1` with the others, so only the way of giving the key tells them apart.
    has_its_key = b"&key=" in b"&" + scope["query_string"] or any(n == KEY_HEADER for n, _ in scope["headers"])
    return has_its_key and path.startswith(("/v1/models", "/v1/files", "/v1/cachedContents"))


def speaks_anthropic(scope: Scope) -> bool:
    path: str = scope["path"]
    return path.startswith(("/v1/messages", "/api/")) or any(n == b"anthropic-version" for n, _ in scope["headers"])
