"""Who is remembered, and one user's memory as a timeline that can be edited and erased."""

from fastapi import Response

from cerne.errors import InputError
from cerne.server.ui.paging import PageNumber, page_of
from cerne.server.ui.visit import Form, Visit, Visiting, new_router
from cerne.speech import fold

router = new_router()

USERS = 25


@router.get("/memory")
def users(visit: Visiting, q: str = "", page: PageNumber = 1) -> Response:
    compartments, wanted = ["", *map(visit.compartment_of, visit.engine.memory.compartments())], fold(q.strip())
    known = [(user, each) for each in compartments for user in visit.inside(each).memory.users()]
    found = page_of(sorted(pair for pair in known if wanted in fold(pair[0])), page, USERS)
    facts = {(user, each): visit.inside(each).memory.facts(user=user) for user, each in found.rows}
    return visit.page("users", page=found, facts=facts, q=q)


@router.get("/memory/user")
def timeline(visit: Visiting, user: str, compartment: str = "", page: PageNumber = 1) -> Response:
    history = visit.inside(compartment).memory.history(user=user)
    return visit.page(
        "timeline",
        user=user,
        compartment=compartment,
        page=page_of(history[::-1], page),
        current=[fact for fact in history if fact.status == "current"],
        by_id={fact.id: fact for fact in history},
    )


@router.post("/memory/edit")
def edit(visit: Visiting, form: Form) -> Response:
    visit.inside(form["compartment"]).memory.edit(form["id"], form["text"], user=form["user"])
    return _back(visit, form, "edited")


@router.post("/memory/forget")
def forget(visit: Visiting, form: Form) -> Response:
    visit.engine.memory.forget(form["id"], user=form["user"])
    return _back(visit, form, "forgotten")


@router.post("/memory/forget-user")
def forget_user(visit: Visiting, form: Form) -> Response:
    if form["confirm"].strip() != form["user"].strip():
        raise InputError("Nothing was erased: the id that you typed is not this user's.")
    visit.engine.forget(user=form["user"], must_exist=True)
    return visit.done("erased", "/memory")


def _back(visit: Visit, form: Form, what: str) -> Response:
    return visit.done(what, "/memory/user", user=form["user"], compartment=form["compartment"])
