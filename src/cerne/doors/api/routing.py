"""What every route shares: the key is checked before the body is read, and every error has one shape."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

import anyio.to_thread
from fastapi import APIRouter, Depends, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from fastapi.security import APIKeyHeader, HTTPBearer
from pydantic import BaseModel
from starlette.types import Receive, Scope, Send

from cerne.doors.http.access import in_utf8
from cerne.doors.http.errors import Refusal
from cerne.doors.http.keys import admit, tenant_of
from cerne.engine import Engine
from cerne.errors import InputError
from cerne.loop.steps import read_body
from cerne.store.keys import Role
from cerne.text import wire

PREFIX = "/cerne/v1"
ROLE = "x-cerne-role"
PROBLEMS_SHOWN = 5
Tenant = Annotated[Engine, Depends(tenant_of)]


class Problem(BaseModel):
    message: str
    type: str


class Error(BaseModel):
    error: Problem


def documented(descriptions: dict[int | str, str]) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Error, "description": text} for status, text in descriptions.items()}


ERRORS = documented(
    {
        400: "The request is malformed. The message names the field.",
        401: "The server has keys, and the request has no valid one.",
        404: "This tenant has no such thing.",
        "4XX": "403: the key's role, a web page or an unknown host. 413: too large a body. 415: it is not JSON.",
        503: "The store is locked, full or unreachable.",
    }
)
# These two only describe the keys in the OpenAPI document. `Access` checks them.
_KEYS = (
    APIKeyHeader(name="X-Cerne-Key", scheme_name="key", description="Needed if the server has keys.", auto_error=False),
    HTTPBearer(scheme_name="bearer", description="The same key, as a bearer token.", auto_error=False),
)


class Exact(JSONResponse):
    """JSON in which lone surrogates and huge integers survive."""

    def render(self, content: Any) -> bytes:
        return wire.dump(content).lstrip()


class _Parsed(Request):
    """Its body is read within the proxy's limits, and off the event loop."""

    async def parse(self) -> None:
        kind = self.headers.get("content-type", "").partition(";")[0].strip().lower()
        if kind != "application/json":
            raise Refusal(415, "Send the body as JSON, with Content-Type: application/json.")
        self._parsed = await anyio.to_thread.run_sync(read_body, await self.body())

    async def json(self) -> wire.Json:
        return self._parsed


class _Route(APIRoute):
    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Starlette's own 405 would name this route's method, and not the others of its path."""
        if scope["method"] not in (self.methods or ()):
            allowed = ", ".join(scope["app"].openapi()["paths"][self.path_format]).upper()
            raise Refusal(405, f"This path takes {allowed}.", {"allow": allowed})
        await super().handle(scope, receive, send)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def checked(given: Request) -> Response:
            given.scope["query_string"] = in_utf8(given.scope["query_string"])
            request = _Parsed(given.scope, given.receive)
            admit(request, (self.openapi_extra or {})[ROLE])
            if len(request.query_params) < len(request.query_params.multi_items()):
                raise InputError("A query parameter is repeated.")
            if self.body_field:
                await request.parse()
            try:
                return await handle(request)
            except RequestValidationError as error:
                raise InputError(" ".join(map(_explained, error.errors()[:PROBLEMS_SHOWN]))) from None

        return checked


def new_router() -> APIRouter:
    return APIRouter(
        prefix=PREFIX,
        responses=ERRORS,
        dependencies=[Security(key) for key in _KEYS],
        route_class=_Route,
        default_response_class=Exact,
        generate_unique_id_function=lambda route: route.name,
    )


def add_route(router: APIRouter, route: str, role: Role, endpoint: Callable[..., Any], **options: Any) -> None:
    """The only way to add a route, so that none lacks a role. `_Route` has it in `openapi_extra`."""
    method, path = route.removesuffix("?").split()
    tag = path.split("/")[1]
    router.add_api_route(path, endpoint, methods=[method], tags=[tag], openapi_extra={ROLE: role}, **options)


def _explained(problem: wire.Json) -> str:
    field = ".".join(str(part)[:40] for part in problem["loc"][1:]) or "body"
    return f"{field}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."
