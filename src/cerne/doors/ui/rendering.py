"""From a template to a response that a browser will treat as inert."""

import hashlib
import re
from collections.abc import Mapping
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from fastapi import Request, Response

from cerne.doors.ui.language import Language
from cerne.text.redaction import ERASED
from cerne.text.wire import well_formed

if TYPE_CHECKING:
    from jinja2 import Environment

PREFIX = "/ui"
LANGUAGE_COOKIE = "cerne_language"
_BETWEEN_TAGS = re.compile(r">[^<]+")
YEAR = 365 * 86_400
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",  # "no-referrer" would blank the Origin of forms, which the guard reads
    "cache-control": "no-store",
}


def language_of(request: Request) -> Language:
    """The switch comes first, then the choice that it left in a cookie, then the browser's preference."""
    chosen = (request.query_params.get("lang"), request.cookies.get(LANGUAGE_COOKIE))
    return Language.preferred(",".join([*filter(None, chosen), request.headers.get("accept-language", "")]))


def render(request: Request, template: str, values: Mapping[str, Any], status: int = 200) -> Response:
    language = language_of(request)

    def here(**changes: object) -> str:
        kept = {name: value for name, value in request.query_params.items() if name not in ("lang", "done", "again")}
        path = request.url.path.removeprefix(PREFIX) if request.method == "GET" else ""
        return url(path, **(kept | changes))

    html = _environment().get_template(f"{template}.html").render(values, say=language, _=language.text, here=here)
    if ERASED in html:  # between tags only, since a form must give back what is stored
        html = _BETWEEN_TAGS.sub(lambda text: text[0].replace(ERASED, language.trace(ERASED)), html)
    response = Response(well_formed(html), status, HEADERS | {"content-language": language.tag}, "text/html")
    if request.query_params.get("lang") == language.code:
        response.set_cookie(LANGUAGE_COOKIE, language.code, YEAR, path=PREFIX, httponly=True, samesite="lax")
    return response


def url(path: str = "", /, **query: object) -> str:
    """Names that users chose go in the query, where a slash or a dot means nothing."""
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")}, errors="replace")
    return f"{PREFIX}{path}?{given}" if given else f"{PREFIX}{path}"


@cache
def asset(name: str) -> bytes:
    return resources.files(__package__).joinpath("static", name).read_bytes()


@cache
def _asset_url(name: str) -> str:
    return url(f"/{name}", v=hashlib.blake2b(asset(name), digest_size=4).hexdigest())


@cache
def _environment() -> "Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"url": url, "asset_url": _asset_url}
    return environment
