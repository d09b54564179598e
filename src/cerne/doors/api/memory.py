"""What outlives a conversation. A user's id goes in the body or the query, where any character is safe."""

from typing import Annotated, Any

from fastapi import Response
from fastapi.encoders import jsonable_encoder
from pydantic import Field

from cerne.case.corrections import MAX_CHARACTERS
from cerne.case.erasure import MAX_PHRASE
from cerne.case.note import MAX_NAME, Authority
from cerne.case.results import Counts, Erasure, Fact, FailingJob, Recall, Stats
from cerne.doors.api.fields import NO_NUL, Model, Moment, Name, Query, Session, Tokens, User, UserInQuery
from cerne.doors.api.histories import from_n8n
from cerne.doors.api.routing import MISSING, Exact, Tenant, new_router
from cerne.errors import InputError, NotFoundError
from cerne.text import wire

router = new_router("memory", "/memory")


class OfUser(Model):
    user: Annotated[User, Field(examples=["maria"])]


class Said(OfUser):
    messages: Annotated[list[Any], Field(examples=[[{"role": "user", "content": "Moro em Curitiba."}]])]
    """In one dialect, or as n8n gives them."""
    session: Session | None = None
    at: Moment | None = None
    """When they were said. With it, repeating the call adds nothing."""


class MemoryQuery(OfUser):
    query: Query
    budget: Tokens = 1000
    now: Moment | None = None
    """Anchors "last week", and never filters."""


class Wording(OfUser):
    text: Annotated[str, Field(min_length=1, max_length=MAX_CHARACTERS, pattern=NO_NUL)]


class Rewording(Wording):
    expected: str | None = None
    """The fact's text as it was read. The edit is refused if it has changed since."""


class NewFact(Wording):
    attribute: Name | None = None
    """With one, such as "plan", the text is its value."""
    authority: Authority = "operator"
    """Use "inferred" for what a model wrote: it replaces nothing that a person said, and is never an order."""


class Forgetting(OfUser):
    """Give one of `id`, `text`, `person` and `everything`."""

    id: Name | None = None
    """Of a fact, or of a recalled turn."""
    text: Annotated[str, Field(min_length=2, max_length=MAX_PHRASE, pattern=NO_NUL)] | None = None
    person: Annotated[str, Field(min_length=1, max_length=MAX_NAME, pattern=NO_NUL)] | None = None
    """The name of someone whom the user spoke of."""
    everything: bool = False
    dry_run: bool = False
    """Changes nothing, and lists what would go."""


class Stored(Model):
    stored: int


class Facts(Model):
    facts: list[Fact]


class Failing(Model):
    jobs: list[FailingJob]


class Retried(Model):
    retried: int


@router.post("/messages")
def add_messages(said: Said, engine: Tenant) -> Stored:
    """Store messages that did not pass through `/prepare`. With a `[model]`, their facts follow later."""
    wire.check_depth(said.messages)
    return Stored(stored=engine.memory.add(from_n8n(said.messages), user=said.user, session=said.session, at=said.at))


@router.post("/recall")
def recall(query: MemoryQuery, engine: Tenant) -> Recall:
    """What is relevant to the query. The text is empty when nothing is."""
    return engine.memory.recall(**dict(query))


@router.get("/facts")
def list_facts(user: UserInQuery, engine: Tenant, history: bool = False) -> Facts:
    """The facts and standing instructions that hold now. With `history`, also those that have ended."""
    return Facts(facts=engine.memory.history(user=user) if history else engine.memory.facts(user=user))


@router.post("/facts")
def remember(fact: NewFact, engine: Tenant) -> Facts:
    """Store a fact or a standing instruction at once."""
    return Facts(facts=engine.memory.remember(**dict(fact)))


@router.patch("/facts/{id}", responses=MISSING)
def edit_fact(id: Name, new: Rewording, engine: Tenant) -> Fact:
    """Replace a fact. The old one stays in the history."""
    return engine.memory.edit(id, new.text, user=new.user, expected=new.expected)


@router.post("/facts/{id}/release", status_code=204, responses=MISSING)
def release_fact(id: Name, user: UserInQuery, engine: Tenant) -> None:
    """Let the user change a value that the operator set."""
    engine.memory.release(id, user=user)


@router.delete("/facts/{id}", responses=MISSING)
def forget_fact(id: Name, user: UserInQuery, engine: Tenant) -> Counts:
    """Erase a fact or a recalled turn, from memory and from the log."""
    return engine.memory.forget(id, user=user)


@router.post("/facts/{id}/withdraw", responses=MISSING)
def withdraw_fact(id: Name, whose: OfUser, engine: Tenant) -> Fact:
    """End a fact that is wrong. It stays in the history, and what was said stays as it was."""
    return engine.memory.withdraw(id, user=whose.user)


@router.post("/forget", responses=MISSING, response_model=Erasure)
def forget(what: Forgetting, engine: Tenant) -> Exact:
    """Erase a fact, a turn, a phrase, a person or a whole user, and list what went. If nothing did, it is a 404."""
    if (what.id is not None) + (what.text is not None) + (what.person is not None) + what.everything != 1:
        raise InputError("Say what to forget with one of: `id`, `text`, `person` or `everything`.")
    if what.id is not None:
        erasure = engine.memory.forget(what.id, user=what.user, dry_run=what.dry_run)
    elif what.text is not None:
        erasure = engine.memory.forget_text(what.text, user=what.user, dry_run=what.dry_run)
    elif what.person is not None:
        erasure = engine.memory.forget_person(what.person, user=what.user, dry_run=what.dry_run)
    else:
        erasure = engine.forget(user=what.user, dry_run=what.dry_run, must_exist=True)
    if not erasure:
        raise NotFoundError("Nothing was erased: no message or fact of this user's holds that text.")
    return Exact(jsonable_encoder(erasure))


@router.get("/export", response_model=wire.Json)
def export_user(user: UserInQuery, engine: Tenant) -> Exact:
    """All that memory holds about a user."""
    return Exact(engine.memory.export(user=user))


@router.delete("/user", status_code=204)
def forget_user(user: UserInQuery, engine: Tenant, response: Response) -> None:
    """Erase a user from memory and from the log. `X-Cerne-Erased` is `false` if nothing was held about them."""
    response.headers["x-cerne-erased"] = "true" if engine.forget(user=user) else "false"


@router.get("/stats")
def memory_stats(engine: Tenant, user: UserInQuery | None = None) -> Stats:
    """How much is stored, and how far behind the background work is."""
    return engine.memory.stats(user=user)


@router.get("/failing")
def failing_jobs(engine: Tenant) -> Failing:
    """Every background job whose last attempt failed: updates, embeddings and phrasings."""
    return Failing(jobs=engine.memory.failing())


@router.post("/retry")
def retry_jobs(engine: Tenant) -> Retried:
    """Make every failing job due now."""
    return Retried(retried=engine.memory.retry())
