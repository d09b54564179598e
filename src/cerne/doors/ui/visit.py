"""Who is looking, and what they may change. A route takes `visit: Visiting`, and `form: Form` if it writes."""

import hmac
from collections import defaultdict
from collections.abc import Callable, Coroutine, Mapping
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import parse_qsl
from zoneinfo import ZoneInfo

import anyio.to_thread
from fastapi import APIRouter, Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute

from cerne.doors.http.access import tenant_of
from cerne.doors.http.errors import Refusal, explain
from cerne.doors.ui.rendering import HEADERS, PREFIX, render, url
from cerne.engine import Engine
from cerne.errors import CerneError, InputError
from cerne.text.clock import moment

if TYPE_CHECKING:
    from cerne.engine import Engine

MAX_FORM_BYTES = 65_536
_BAD_ADDRESS = "This address is not valid."


class Visit:
    def __init__(self, request: Request, engine: Annotated[Engine, Depends(tenant_of)]) -> None:
        self.request, self.engine = request, engine
        self.zone = ZoneInfo(engine.settings.memory.timezone)

    @property
    def today(self) -> date:
        return moment().astimezone(self.zone).date()

    @property
    def token(self) -> str:
        """Shows that a form came from one of this tenant's pages, which no other site can read. Replicas share it."""
        return self.engine.store.keyed_hash("inspector form", self.engine.tenant)

    def check(self, fields: Mapping[str, str]) -> None:
        if not hmac.compare_digest(fields["token"].encode(), self.token.encode()):
            raise Refusal(403, "This form did not come from the inspector. Reload the page and try again.")
        if any("\0" in value for value in fields.values()):
            raise InputError("A text cannot contain a null character.")

    def mark(self, *shown: object) -> str:
        """Stands in a form for what its page showed. A browser would rewrite the line breaks of the text itself."""
        return self.engine.store.keyed_hash("shown", *map(str, shown))

    def inside(self, compartment: str) -> "Engine":
        """The name is appended to the visitor's own, so it cannot lead to another tenant."""
        return self.engine.for_tenant(f"{self.engine.tenant}/{compartment}") if compartment else self.engine

    def compartment_of(self, tenant: str) -> str:
        return tenant[len(self.engine.tenant) + 1 :]

    def page(self, template: str, **values: Any) -> Response:
        return render(self.request, template, {"visit": self, "zone": self.zone, **values})

    def done(self, what: str, path: str, **query: object) -> Response:
        """After a change, so that reloading the page does not repeat it."""
        return RedirectResponse(url(path, **query, done=what), 303, HEADERS)


Visiting = Annotated[Visit, Depends(Visit)]


async def _form(visit: Visiting) -> Mapping[str, str]:
    """A field that was not sent is empty."""
    body = bytearray()
    async for piece in visit.request.stream():
        body += piece
        if len(body) > MAX_FORM_BYTES:
            raise Refusal(413, "This form is too large.")
    fields = defaultdict(str, parse_qsl(body.decode(errors="replace")))
    visit.check(fields)
    return fields


Form = Annotated[Mapping[str, str], Depends(_form)]


class _PageRoute(APIRoute):
    """Answers an error with a page, where the rest of the server answers with JSON."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handler(request: Request) -> Response:
            try:
                if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
                    raise InputError(_BAD_ADDRESS)
                return await handle(request)
            except (CerneError, Refusal, RequestValidationError) as error:
                return await anyio.to_thread.run_sync(_error_page, request, error)

        return handler


def _error_page(request: Request, error: Exception) -> Response:
    status, message = (400, _BAD_ADDRESS) if isinstance(error, RequestValidationError) else explain(error)
    gave_key = any(name in request.headers for name in ("authorization", "x-cerne-key"))
    values = {"visit": None, "status": status, "message": message, "gave_key": gave_key}
    response = render(request, "error", values, status)
    if isinstance(error, Refusal):
        response.headers.update(error.headers or {})
    is_browser = "text/html" in request.headers.get("accept", "")
    if status == 401 and gave_key and is_browser and "again" not in request.query_params:
        # Asked for a password again, a browser would hide the page that says why.
        response.headers["www-authenticate"] = 'Bearer realm="Cerne", error="invalid_token"'
    return response


def new_router() -> APIRouter:
    return APIRouter(prefix=PREFIX, route_class=_PageRoute)
