"""What a route takes: `visit: Visiting` for who is looking, `form: Form` if it writes, and `page` for a long list."""

import hmac
import re
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from math import ceil
from typing import Annotated, Any, Generic, TypeVar
from zoneinfo import ZoneInfo

import anyio.to_thread
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from cerne.case import audit
from cerne.doors.http.errors import Refusal, explain
from cerne.doors.http.keys import Admitted, admit, admitted
from cerne.doors.ui import lookups
from cerne.doors.ui.rendering import HEADERS, PREFIX, render, url
from cerne.errors import CerneError, InputError
from cerne.lang.texts import say
from cerne.store import Store
from cerne.store.keys import Role
from cerne.text.dates import moment

MAX_FORM_BYTES = 65_536
_BAD_ADDRESS = "This address is not valid."
T = TypeVar("T")
SIZE = 50
LAST_PAGE = 1_000_000
PageNumber = Annotated[int, Query(ge=1, le=LAST_PAGE)]
COOKIE = "cerne_session"
_COOKIE = re.compile(r"(\w+)\.(\d{1,12})\.\w+", re.ASCII)
_CORRECTIONS = (
    "/cases/",
    "/conversations/",
    "/memory/edit",
    "/memory/release",
    "/memory/withdraw",
    "/knowledge/",
)


def role_for(method: str, path: str) -> Role:
    """A form that is not listed as a correction is for administrators."""
    if method == "GET":
        return "administer" if path == "/memory/erasure" else "read"
    return "correct" if path.startswith(_CORRECTIONS) else "administer"


def cookie_for(store: Store, ticket: str, until: int) -> str:
    """Signed, so that a copy ends when the browser's own does."""
    return f"{ticket}.{until}.{store.keyed_hash('inspector cookie', ticket, str(until))}"


def _ticket_in(request: Request) -> str:
    """Empty unless the cookie is this store's, and has not ended."""
    if not (parts := _COOKIE.fullmatch(request.cookies.get(COOKIE, ""))):
        return ""
    ticket, until = parts[1], int(parts[2])
    is_signed = hmac.compare_digest(parts[0], cookie_for(request.app.state.access.store, ticket, until))
    return ticket if is_signed and time.time() < until else ""


class Visit:
    def __init__(self, request: Request, who: Annotated[Admitted, Depends(admitted)]) -> None:
        self.request, self.engine, self.key = request, who.engine, who.key
        self._names: dict[str, str] = {}
        self.zone = ZoneInfo(self.engine.settings.memory.timezone)
        self.is_signed_in = bool(self.key) and COOKIE in request.cookies
        self.about = ""
        """The id that this request's form is about, or its file's name."""

    def may(self, method: str, path: str) -> bool:
        return self.key is None or self.key.may(role_for(method, path))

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

    def name_of(self, user: str | None) -> str | None:
        """The name that their case has for them, or else their id."""
        if user and user not in self._names:
            self._names[user] = lookups.name_of(self.engine, user) or user
        return user and self._names[user]

    def page(self, template: str, **values: Any) -> Response:
        return render(self.request, template, {"visit": self, "zone": self.zone, **values})

    def done(self, what: str, path: str, **query: object) -> Response:
        """After a change, so that reloading the page does not repeat it."""
        audit.changed(self.engine.store, self.engine.tenant, self.request.url.path, self.about)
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
        async with visit.request.form(max_files=1, max_part_size=sys.maxsize) as form:
            fields = defaultdict(str, {name: value for name, value in form.items() if isinstance(value, str)})
            visit.check(fields)
            file = next((value for value in form.values() if not isinstance(value, str)), None)
            visit.about = (file and file.filename) or fields["id"]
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

    needs_key = True

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handler(request: Request) -> Response:
            try:
                if "\0" in request.scope["path"] or b"%00" in request.scope["query_string"]:
                    raise InputError(_BAD_ADDRESS)
                if self.needs_key:
                    role = role_for(request.method, request.scope["path"].removeprefix(PREFIX))
                    admit(request, role, _ticket_in(request))
                return await handle(request)
            except (CerneError, Refusal, RequestValidationError) as error:
                return await anyio.to_thread.run_sync(_error_page, request, error)

        return handler


class _OpenRoute(_PageRoute):
    needs_key = False


def _error_page(request: Request, error: Exception) -> Response:
    status, message = (400, _BAD_ADDRESS) if isinstance(error, RequestValidationError) else explain(error)
    if status == 401:
        gave_key = any(name in request.headers for name in ("authorization", "x-cerne-key"))
        response = sign_in_page(request, say("This key is wrong") if gave_key else "")
    else:
        response = render(request, "error", {"visit": None, "status": status, "message": say(message)}, status)
    # A browser that is asked for a password hides the page.
    if isinstance(error, Refusal) and "text/html" not in request.headers.get("accept", ""):
        response.headers.update(error.headers or {})
    return response


def sign_in_page(request: Request, problem: str, back: str = "") -> Response:
    asked = f"{request.url.path}?{request.url.query}".rstrip("?") if request.method == "GET" else PREFIX
    response = render(request, "sign_in", {"visit": None, "problem": problem, "back": back or asked}, 401)
    response.headers["www-authenticate"] = 'Bearer realm="Cerne"'
    return response


def new_router(*, needs_key: bool = True) -> APIRouter:
    return APIRouter(prefix=PREFIX, route_class=_PageRoute if needs_key else _OpenRoute)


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
