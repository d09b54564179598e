"""Writing a document or a rule, changing one, and taking one out of use."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from fastapi import Response

from cerne.doors.ui.visit import Form, Uploaded, Visit, Visiting, new_router
from cerne.errors import InputError, NotFoundError

if TYPE_CHECKING:
    from cerne.knowledge import Document

router = new_router()

FIELDS = ("title", "condition", "valid_from", "valid_until", "scope", "when", "priority", "conflict_group", "need")


@router.get("/knowledge/edit")
def editor(visit: Visiting, id: str = "", version: str = "") -> Response:
    history = visit.engine.knowledge.history(id) if id else []
    typed = _as_typed(_chosen(history, version)) if history else dict.fromkeys((*FIELDS, "id", "version", "text"), "")
    return visit.page("editor", form=typed, shown=_mark(visit, history), problem="")


@router.post("/knowledge/edit")
def save(visit: Visiting, upload: Uploaded) -> Response:
    """A form that is refused comes back as it was typed."""
    form, history = upload.fields, []
    with suppress(NotFoundError):
        history = visit.engine.knowledge.history(" ".join(form["id"].split()))
    try:
        id = _revise(visit, form, history) if form["version"] else _add(visit, form, history)
    except InputError as error:
        return visit.page("editor", form=form, shown=_mark(visit, history), problem=error.text)
    return visit.done("saved", "/knowledge/document", id=id)


@router.post("/knowledge/withdraw")
def withdraw(visit: Visiting, form: Form) -> Response:
    visit.engine.knowledge.withdraw(form["id"], version=form["version"] or None)
    if form["conflict"]:
        return visit.done("unused", "/knowledge/conflicts")
    return visit.done("unused", "/knowledge/document", id=form["id"])


def _add(visit: Visit, form: Mapping[str, str], history: list["Document"]) -> str:
    if history:
        raise InputError("There is a document '{id}' already. Edit it, or choose another id.", id=form["id"])
    fields: dict[str, Any] = {name: form[name] for name in FIELDS}
    return visit.engine.knowledge.add(form["text"], id=form["id"], **fields).id


def _revise(visit: Visit, form: Mapping[str, str], history: list["Document"]) -> str:
    """Only what was changed is passed on, since a form shows an exact moment as its day."""
    before = _as_typed(_chosen(history, form["version"]))
    if form["shown"] != _mark(visit, history):
        raise InputError("Someone changed this document meanwhile. Look at its versions, or save again.")
    changed = {name: form[name] for name in FIELDS if form[name] != before[name]}
    visit.engine.knowledge.revise(form["id"], form["version"], form["text"], **changed)
    return form["id"]


def _chosen(history: list["Document"], version: str) -> "Document":
    """By default, the one in force, or else the last."""
    if not (named := [each for each in history[::-1] if version in ("", each.version)]):
        raise NotFoundError("There is no such page.")
    return next((each for each in named if each.status == "in_force"), named[0])


def _mark(visit: Visit, history: list["Document"]) -> str:
    return visit.mark(*((each.version, each.status, each.added_at) for each in history))


def _as_typed(document: "Document") -> dict[str, str]:
    typed = {name: str(getattr(document, name) or "") for name in (*FIELDS, "id", "version", "text")}
    for name in ("scope", "when"):
        typed[name] = ", ".join(f"{key}={'|'.join(values)}" for key, values in getattr(document, name).items())
    typed["need"] = "required" if document.need == "required" else ""
    return typed | {name: typed[name][:10] for name in ("valid_from", "valid_until")}
