"""Signing in and out. The cookie stands for the key in the inspector alone, and ends with it."""

import time
from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from cerne.doors.http.errors import Refusal
from cerne.doors.http.keys import require
from cerne.doors.ui.rendering import HEADERS, PREFIX
from cerne.doors.ui.visit import COOKIE, MAX_FORM_BYTES, cookie_for, new_router, sign_in_page
from cerne.lang.texts import say
from cerne.store.keys import ticket_of

SESSION_SECONDS = 12 * 3600
router = new_router(needs_key=False)


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    """The guard has refused any other site's form."""
    if len(body := await request.body()) > MAX_FORM_BYTES:
        raise Refusal(413, "This form is too large.")
    form = dict(parse_qsl(body.decode(errors="replace")))
    back = form["back"] if form.get("back", "").startswith(PREFIX) else PREFIX
    ticket = ticket_of(form.get("key", "").strip())
    if (key := request.app.state.access.key_of(ticket)) is None:
        return sign_in_page(request, say("This key is wrong"), back)
    try:
        require(key, "read")
    except Refusal as refusal:
        return sign_in_page(request, refusal.detail, back)
    response = RedirectResponse(back, 303, HEADERS)
    is_tls = request.headers.get("origin", "").startswith("https:")  # as the browser sees it, past a reverse proxy
    cookie = cookie_for(request.app.state.access.store, ticket, int(time.time()) + SESSION_SECONDS)
    response.set_cookie(COOKIE, cookie, SESSION_SECONDS, path=PREFIX, secure=is_tls, httponly=True, samesite="lax")
    return response


@router.post("/sign-out")
async def sign_out() -> Response:
    response = RedirectResponse(PREFIX, 303, HEADERS)
    response.delete_cookie(COOKIE, path=PREFIX)
    return response
