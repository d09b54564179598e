"""What a route takes: `visit: Visiting` for who is looking, `form: Form` if it writes, and `page` for a long list."""

import hmac
from collections import defaultdict
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from math import ceil
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar
from zoneinfo import ZoneInfo

import anyio.to_thread
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from cerne.doors.http.access import tenant_of
from cerne.doors.http.errors import Refusal, explain
from cerne.doors.ui.rendering import HEADERS, PREFIX, render, url
from cerne.engine import Engine
from cerne.errors import CerneError, InputError
from cerne.lang.texts import say
from cerne.text.dates import moment

if TYPE_CHECKING:
    from cerne.engine import Engine


MAX_FORM_BYTES = 65_536
_BAD_ADDRESS = "This address is not valid."
T = TypeVar("T")
SIZE = 50
PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]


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

    def page(self, template: str, **values: Any) -> Response:
        return render(self.request, template, {"visit": self, "zone": self.zone, **values})

    def done(self, what: str, path: str, **query: object) -> Response:
        """After a change, so that reloading the page does not repeat it."""
        return RedirectResponse(url(path, **query, done=what), 303, HEADERS)


Visiting = Annotated[Visit, Depends(Visit)]


@dataclass(frozen=True, slots=True)
class Upload:
    """A form, with its one file if it has any."""

    fields: Mapping[str, str]
    """A field that was not sent is empty."""
    name: str = ""
    content: bytes = b""


async def _upload(visit: Visiting) -> Upload:
    """The server's own limit on a body applies."""
    try:
        async with visit.request.form(max_files=1) as form:
            fields = defaultdict(str, {name: value for name, value in form.items() if isinstance(value, str)})
            visit.check(fields)
            file = next((value for value in form.values() if not isinstance(value, str)), None)
            return Upload(fields, file.filename or "", await file.read()) if file else Upload(fields)
    except (Refusal, CerneError):
        raise
    except (HTTPException, ValueError):
        raise InputError("This form cannot be read. Reload the page and try again.") from None


async def _form(visit: Visiting) -> Mapping[str, str]:
    if len(await visit.request.body()) > MAX_FORM_BYTES:
        raise Refusal(413, "This form is too large.")
    return (await _upload(visit)).fields


Form = Annotated[Mapping[str, str], Depends(_form)]
Uploaded = Annotated[Upload, Depends(_upload)]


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
    values = {"visit": None, "status": status, "message": say(message), "gave_key": gave_key}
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


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    rows: Sequence[T]
    number: int
    has_more: bool
    last: int | None = None
    """None when the list was not counted."""


def page_of(rows: Sequence[T], number: int, size: int = SIZE) -> Page[T]:
    """A number past the end gives the last page, since the list may have shrunk."""
    last = max(ceil(len(rows) / size), 1)
    number = min(number, last)
    return Page(rows[(number - 1) * size : number * size], number, number < last, last)


def fetch_page(fetch: Callable[..., Sequence[T]], number: int, size: int = SIZE) -> Page[T]:
    rows = fetch(limit=size + 1, offset=(number - 1) * size)
    return Page(rows[:size], number, len(rows) > size)
