"""Loading a file: a preview of what it would change, and then the load, with its progress.

The preview's form carries the file, so nothing is stored before the load, and any replica can take it.
"""

import base64
import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from fastapi import Response
from fastapi.responses import StreamingResponse
from markupsafe import Markup

from cerne.doors.ui.diff import changes
from cerne.doors.ui.knowledge import number_in
from cerne.doors.ui.rendering import HEADERS, language_of
from cerne.doors.ui.visit import Form, Uploaded, Visit, Visiting, new_router
from cerne.errors import CerneError, InputError
from cerne.lang.texts import say
from cerne.text.folding import fold

if TYPE_CHECKING:
    from cerne.knowledge import Ingested

router = new_router()

COLUMN = "column:"
SHOWN = 20
BEAT_SECONDS = 1.0
"""How often progress is shown. A load that ends sooner shows none."""
_COPY = re.compile(r"(?: ?\(\d+\)| ?- ?cop(?:ia|y)| cop(?:ia|y)(?: \d+)?)+$|^cop(?:ia de|y of) ")
_STAGES = {"Reading": say("Reading"), "Indexing": say("Indexing"), "Embedding": say("Embedding")}


@router.get("/knowledge/file")
def choose(visit: Visiting) -> Response:
    return visit.page("file", files=visit.engine.knowledge.files())


@router.post("/knowledge/file/withdraw")
def withdraw(visit: Visiting, form: Form) -> Response:
    visit.engine.knowledge.withdraw_file(form["id"])
    return visit.done("unused", "/knowledge/file")


@router.post("/knowledge/file")
def preview_or_load(visit: Visiting, upload: Uploaded) -> Response:
    knowledge, form = visit.engine.knowledge, upload.fields
    if not (name := upload.name or form["id"]):
        raise InputError("Choose a file.")
    content, files = upload.content if upload.name else _decoded(form["content"]), knowledge.files()
    names = [each.name for each in files]
    options = _options(form, _original_of(name, names) if upload.name else form["replaces"])
    # A form that is sent again later, or with other options, must not load what nobody has seen.
    shown, read = visit.mark(files, sorted(options.items())), partial(knowledge.upload, name, content, **options)
    if form["load"] and form["shown"] == shown:
        return _load(visit, name, read)
    values = {"name": name, "content": base64.b64encode(content).decode(), "options": options, "files": names}
    return visit.page("preview", shown=shown, is_stale=bool(form["load"]), **values, **_previewed(visit, read))


def _decoded(content: str) -> bytes:
    try:
        return base64.b64decode(content, validate=True)
    except ValueError:
        raise InputError("This form cannot be read. Reload the page and try again.") from None


def _options(form: Mapping[str, str], replaces: str) -> dict[str, Any]:
    columns = {name.removeprefix(COLUMN): role for name, role in form.items() if name.startswith(COLUMN) and role}
    dates = {name: form[name] or None for name in ("valid_from", "valid_until")}
    return {"replaces": replaces, "columns": columns, "header_row": number_in(form["header_row"]), **dates}


def _original_of(name: str, stored: list[str]) -> str:
    """The file that this one seems to be a copy of, as "precos (1).xlsx" is of "precos.xlsx"."""
    plain = _COPY.sub("", fold(PurePath(name).stem))
    alike = (each for each in stored if _COPY.sub("", fold(PurePath(each).stem)) == plain)
    return name if name in stored else next(alike, "")


def _previewed(visit: Visit, read: Callable[..., "Ingested"]) -> dict[str, Any]:
    from cerne.knowledge import Ingested

    try:
        outcome = read(dry_run=True)
    except CerneError as error:
        outcome = Ingested(errors=[error.text])
    old = {each.id: each.text for each in visit.engine.knowledge.documents()}
    new = {id: outcome.texts[id] for id in outcome.updated[:SHOWN]}
    return {
        "ingested": outcome,
        "updated": [(id, text, changes(old.get(id, ""), text)) for id, text in new.items()],
        "withdrawn": [(id, old.get(id, "")) for id in outcome.withdrawn[:SHOWN]],
        "most": SHOWN,
    }


def _load(visit: Visit, name: str, read: Callable[..., "Ingested"]) -> Response:
    """In a thread of its own, so that it finishes even if the browser leaves."""
    reached = [("Reading", 0, 1)]

    def load() -> Response:
        outcome = read(progress=lambda *step: reached.append(step))
        if outcome.errors:
            raise InputError(outcome.errors[0])
        return visit.done("loaded", "/knowledge/file")

    pool = ThreadPoolExecutor(1, "cerne-load")
    loading = pool.submit(copy_context().run, load)  # which names the key, for the audit trail
    pool.shutdown(wait=False)
    if wait([loading], BEAT_SECONDS).done:
        return loading.result()
    page = bytes(visit.page("loading", name=name).body).partition(b"<!-- progress -->")
    steps = (each.encode() for each in _progress(visit, loading, reached))
    pieces = (piece for part in ([page[0]], steps, [page[2]]) for piece in part)
    return StreamingResponse(pieces, headers=HEADERS | {"x-accel-buffering": "no"}, media_type="text/html")


def _progress(visit: Visit, loading: Future[Response], reached: list[tuple[str, int, int]]) -> Iterator[str]:
    """A line for each beat, of which the style sheet shows the last. Pages hold no script."""
    language, line = language_of(visit.request), Markup('<p>{} <progress value="{}" max="{}"></progress></p>')
    while not loading.done():
        stage, done, total = reached[-1]
        yield line.format(language.engine(_STAGES[stage]), done, total)
        wait([loading], BEAT_SECONDS)
    try:
        yield Markup('<meta http-equiv="refresh" content="0;url={}">').format(loading.result().headers["location"])
    except CerneError as error:
        yield Markup('<p class="banner bad" role="alert">{}</p>').format(language.engine(error.text))
