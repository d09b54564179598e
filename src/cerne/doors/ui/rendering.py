"""Responses that stay inert: a page that runs no script, and a CSV that a spreadsheet cannot take for formulas."""

import codecs
import csv
import hashlib
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from importlib import resources
from itertools import islice
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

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
Record = Mapping[str, object]
TEXT_LENGTH = 500
ROWS_AT_ONCE = 500
# Where a cell may begin with a formula. Spreadsheets set to Portuguese also split a line at each semicolon.
_FORMULA = re.compile(r"(?:^|(?<=;))(?=[\s\"]*[=+\-@＝＋－＠])")


def language_of(request: Request) -> Language:
    """The switch comes first, then the choice that it left in a cookie, then the browser's preference."""
    chosen = (request.query_params.get("lang"), request.cookies.get(LANGUAGE_COOKIE))
    return Language.preferred(",".join([*filter(None, chosen), request.headers.get("accept-language", "")]))


def render(request: Request, template: str, values: Mapping[str, Any], status: int = 200) -> Response:
    language = language_of(request)

    def here(**changes: object) -> str:
        kept = {name: value for name, value in request.query_params.items() if name not in ("lang", "done")}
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


def spreadsheet(name: str, columns: Sequence[str], records: Iterable[Record]) -> StreamingResponse:
    """A column that a record lacks is empty."""
    download = {"content-disposition": f'attachment; filename="{name}.csv"'}
    return StreamingResponse(_pieces(columns, iter(records)), headers=HEADERS | download, media_type="text/csv")


def _pieces(columns: Sequence[str], records: Iterator[Record]) -> Iterator[bytes]:
    yield codecs.BOM_UTF8  # without it, Excel misreads accents
    rows: list[Sequence[object]] = [columns]
    while rows:
        csv.writer(file := io.StringIO()).writerows(rows)
        yield well_formed(file.getvalue()).encode()
        rows = [[_cell(record.get(name)) for name in columns] for record in islice(records, ROWS_AT_ONCE)]


def _cell(value: object) -> object:
    if isinstance(value, str):
        text = value[:TEXT_LENGTH]
        return text if text.isalnum() else _FORMULA.sub("'", " ".join(text.replace("\0", " ").split()))
    return f"{value:.10f}".rstrip("0").rstrip(".") if isinstance(value, float) else value
