"""The case that a model keeps for each user, or for each session that has no user."""

from datetime import date
from typing import Annotated

from fastapi import Query
from pydantic import Field

from cerne.background.models import Spent
from cerne.case.note import MAX_NAME, MAX_TEXT, Kind, Status
from cerne.case.results import Briefing, Case, CaseEntry, Promise
from cerne.doors.api.fields import NO_NUL, Model, Name, Session, User
from cerne.doors.api.routing import MISSING, Tenant, new_router
from cerne.log.episode import MAX_CHARACTERS

router = new_router("case", "/case")

Wording = Annotated[str, Field(min_length=1, max_length=MAX_TEXT, pattern=NO_NUL)]
Person = Annotated[str, Field(max_length=MAX_NAME, pattern=NO_NUL)]


class Whose(Model):
    user: Annotated[User | None, Field(examples=["maria"])] = None
    session: Session | None = None
    """Names the case when there is no user."""


class NewEntry(Whose):
    kind: Kind
    text: Wording
    about: Person = ""
    """Whom it concerns. Empty for the user."""
    due: date | None = None
    until: date | None = None
    """The last day of an entry that holds only for a time."""


class Correction(Whose):
    text: Wording | None = None
    status: Status | None = None
    """Only a promise can be "broken"."""
    due: date | None = None
    clear_due: bool = False
    expected: CaseEntry | None = None
    """The entry as it was read. The edit is refused if it has changed since."""


class Move(Whose):
    to: Person
    """A person's name. Empty for the user."""


class HumanReply(Whose):
    text: Annotated[str, Field(min_length=1, max_length=MAX_CHARACTERS, pattern=NO_NUL)]
    speaker: Person = ""


class Versions(Model):
    versions: list[Case]


class Promises(Model):
    promises: list[Promise]


class Spending(Model):
    spent: list[Spent]


WhoseInQuery = Annotated[Whose, Query()]


@router.get("", responses=MISSING)
def get_case(whose: WhoseInQuery, engine: Tenant) -> Case:
    """The case, as text and as entries."""
    return engine.cases.get(**dict(whose))


@router.get("/versions", responses=MISSING)
def case_versions(whose: WhoseInQuery, engine: Tenant) -> Versions:
    """The last twenty, the oldest first."""
    return Versions(versions=engine.cases.versions(**dict(whose)))


@router.get("/promises")
def open_promises(engine: Tenant, due_by: date | None = None) -> Promises:
    """The open promises to every user, by due date."""
    return Promises(promises=engine.cases.promises(due_by=due_by))


@router.get("/spent")
def background_spending(engine: Tenant, days: Annotated[int, Field(ge=1, le=3660)] = 1) -> Spending:
    """The tokens that background model work took."""
    return Spending(spent=engine.cases.spent(days=days))


@router.post("/handoff", responses=MISSING)
def hand_off(whose: Whose, engine: Tenant) -> Briefing:
    """Update the case, and brief the person who takes over. It waits up to 30 seconds for the model."""
    return engine.cases.handoff(**dict(whose))


@router.post("/replies", status_code=204, responses=MISSING)
def add_human_reply(reply: HumanReply, engine: Tenant) -> None:
    """Add what a person said to the user. It counts as the agent's side."""
    engine.cases.add_reply(**dict(reply))


@router.post("/entries", responses=MISSING)
def add_entry(entry: NewEntry, engine: Tenant) -> Case:
    """Add an entry, which the model may close but not reword."""
    return engine.cases.add(**dict(entry))


@router.patch("/entries/{id}", responses=MISSING)
def edit_entry(id: Name, correction: Correction, engine: Tenant) -> Case:
    """Reword or close an entry, or set or clear its due date."""
    return engine.cases.edit(id, **dict(correction))


@router.post("/entries/{id}/move", responses=MISSING)
def move_entry(id: Name, move: Move, engine: Tenant) -> Case:
    """File an entry, or one of memory's facts, under another person."""
    return engine.cases.move(id, **dict(move))


@router.delete("/entries/{id}", responses=MISSING)
def remove_entry(id: Name, whose: WhoseInQuery, engine: Tenant) -> Case:
    """Take an entry out. Earlier versions keep it."""
    return engine.cases.remove(id, **dict(whose))
