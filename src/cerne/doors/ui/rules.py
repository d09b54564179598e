"""How often each rule applies, and splitting a prompt. A split is not stored: each form carries it to the next."""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Annotated

from fastapi import Query, Response

from cerne.case import audit
from cerne.diagnose.split import outcome
from cerne.diagnose.split.asking import TIMEOUT, sorting_of
from cerne.diagnose.split.sorting import Split
from cerne.diagnose.split.source import checked, prompt_in
from cerne.doors.ui.rendering import HEADERS
from cerne.doors.ui.visit import PageNumber, Uploaded, Visit, Visiting, new_router, page_of
from cerne.errors import InputError
from cerne.text import wire

router = new_router()


@router.get("/knowledge/rules")
def rules(visit: Visiting, days: Annotated[int, Query(ge=1, le=3660)] = 30, page: PageNumber = 1) -> Response:
    return visit.page("rules", page=page_of(visit.engine.log.rules(days=days), page), days=days)


@router.get("/knowledge/split")
def choose_prompt(visit: Visiting) -> Response:
    return visit.page("split", split=None, model=visit.engine._background_model())


@router.post("/knowledge/split")
def split_prompt(visit: Visiting, upload: Uploaded) -> Response:
    form = upload.fields
    prompt = prompt_in(upload.name, upload.content, form["node"] or None) if upload.name else checked(form["prompt"])
    sorting = wire.parse(form["sorting"]) if form["sorting"] else _sorted(visit, prompt)
    if not isinstance(sorting, dict):
        raise InputError("This form cannot be read. Reload the page and try again.")
    split = Split(prompt, sorting, _choices(form))
    sizes, is_loaded = outcome.proven(split), form["action"] == "load" and not split.open
    if form["action"] == "download" and not split.open:
        return _zipped(outcome.files_of(split))
    earlier = outcome.load(visit.engine, split) if is_loaded else []
    if is_loaded:
        audit.changed(visit.engine.store, visit.engine.tenant, visit.request.url.path, visit.about)
    shown = {"places": outcome.places(split), "notices": outcome.notices(split), "sorting": wire.text(sorting)}
    return visit.page("split", split=split, sizes=sizes, is_loaded=is_loaded, earlier=earlier, **shown)


def _sorted(visit: Visit, prompt: str) -> object:
    if (model := visit.engine._background_model()) is None:
        raise InputError("There is no model to sort the prompt. Add [model] to the settings.")
    patient = replace(model, chat=replace(model.chat, timeout=max(model.chat.timeout, TIMEOUT)), is_urgent=True)
    return sorting_of(prompt, partial(patient.ask, purpose="split"))


def _choices(form: Mapping[str, str]) -> dict[int, str]:
    given = ((name.removeprefix("wins"), choice) for name, choice in form.items() if name.startswith("wins"))
    return {int(number): choice for number, choice in given if number.isdecimal() and len(number) < 6}


def _zipped(files: Mapping[str, str]) -> Response:
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    download = {"content-disposition": 'attachment; filename="prompt-split.zip"'}
    return Response(data.getvalue(), headers=HEADERS | download, media_type="application/zip")
