"""Flagging a reply, and its test. A model is called only by a form that has shown its cost."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fastapi import Response

from cerne.config.sections import ModelSettings
from cerne.diagnose.flags import shelf
from cerne.doors.ui.rendering import HEADERS
from cerne.doors.ui.visit import Form, PageNumber, Uploaded, Visit, Visiting, new_router, page_of
from cerne.errors import InputError
from cerne.text.wire import well_formed

if TYPE_CHECKING:
    from cerne.diagnose.cost import Estimate
    from cerne.diagnose.flags.rerun import Examiner

router = new_router()

_CHOICES = ("model", "budget", "prompt")


class _UnapprovedError(Exception):
    def __init__(self, estimate: "Estimate") -> None:
        self.estimate = estimate


@router.post("/conversations/flag")
def flag(visit: Visiting, form: Form) -> Response:
    checks = {name: form[name].splitlines() for name in ("must_say", "must_not_say")}
    flagged = shelf.flag_reply(visit.engine, form["id"], form["should"], tool=form["tool"], **checks)
    return visit.done("saved", f"/tests/{flagged.id}")


@router.post("/conversations/unflag")
def unflag(visit: Visiting, form: Form) -> Response:
    shelf.remove_test(visit.engine, form["id"])
    return visit.done("saved", "/tests")


@router.get("/tests")
def tests(visit: Visiting, page: PageNumber = 1) -> Response:
    return visit.page("tests", page=page_of(shelf.list_tests(visit.engine), page))


@router.get("/tests/{id}")
def test(visit: Visiting, id: str) -> Response:
    return _page(visit, id, {})


@router.get("/tests/{id}/file")
def file(visit: Visiting, id: str) -> Response:
    test = shelf.export_test(visit.engine, id)
    named = {"content-disposition": f'attachment; filename="{test["id"]}.json"'}
    text = well_formed(json.dumps(test, ensure_ascii=False, indent=2))
    return Response(f"{text}\n", headers=HEADERS | named, media_type="application/json")


@router.post("/tests/{id}/run")
def run(visit: Visiting, id: str, upload: Uploaded) -> Response:
    """The answers are not stored, so this answers with the page instead of a redirect."""
    from cerne.diagnose.flags.blame import blame
    from cerne.diagnose.flags.rerun import Changes, run_tests

    form, frozen = upload.fields, shelf.stored_test(visit.engine, id).test
    typed = {name: form[name].replace("\r\n", "\n") for name in _CHOICES}
    if (budget := typed["budget"].strip()) and not (budget.isdecimal() and len(budget) < 10 and int(budget)):
        raise InputError("`budget` must be a positive whole number of tokens, not {value}.", value=repr(budget[:20]))
    examiner = _examiner(visit, typed["model"].strip(), is_approved=bool(form["approved"]))
    try:
        if form["action"] == "blame":
            return _page(visit, id, typed, blame=blame(visit.engine, id, examiner))
        changes = Changes(prompt=typed["prompt"], budget=int(budget) if budget else None)
        return _page(visit, id, typed, reruns=run_tests(visit.engine, [frozen], examiner, changes))
    except _UnapprovedError as stop:
        return _page(visit, id, typed, estimate=stop.estimate, action=form["action"])


def _examiner(visit: Visit, name: str, *, is_approved: bool) -> "Examiner":
    """Any model at the endpoint that keeps the cases."""
    from cerne.diagnose.flags.rerun import Examiner

    if (background := visit.engine._background_model()) is None:
        raise InputError("There is no model to ask. Add [model] to the settings, or use `cerne test`.")
    chat = background.chat

    def endpoint(name: str) -> ModelSettings:
        return ModelSettings(name=name, url="").model_copy(update={"api": chat.route.dialect})

    def approve(estimate: "Estimate") -> None:
        if not is_approved:
            raise _UnapprovedError(estimate)

    return Examiner(
        endpoint=endpoint,
        model=name or None,
        approve=approve,
        connect=lambda model: replace(chat, route=chat.route.for_call(chat.route.options, model.name)),
    )


def _page(visit: Visit, id: str, typed: Mapping[str, str], **values: Any) -> Response:
    stored, configured = shelf.stored_test(visit.engine, id), visit.engine.settings.model
    test = stored.test
    form = typed or {"model": configured.name if configured else test.model, "prompt": test.history.system}
    shown = {"estimate": None, "blame": None, "reruns": None} | values
    return visit.page("test", test=test, conversation=stored.conversation, form=form, **shown)
