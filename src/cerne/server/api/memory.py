"""What outlives a conversation. A user's id goes in the body or the query, where any character is safe."""

from typing import Annotated, Any

from pydantic import Field

from cerne import wire
from cerne.memory import Authority, Counts, Fact, Recall, Stats
from cerne.memory.manual import MAX_CHARACTERS
from cerne.server.api.fields import NO_NUL, Model, Moment, Name, Query, Session, Tokens, User, UserInQuery
from cerne.server.api.histories import from_n8n
from cerne.server.api.routing import MISSING, Exact, new_router
from cerne.server.tenant import Tenant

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


class NewFact(Wording):
    attribute: Name | None = None
    """With one, such as "plan", the text is its value."""
    authority: Authority = "operator"
    """Use "inferred" for what a model wrote: it replaces nothing that a person said, and is never an order."""


class Stored(Model):
    stored: int


class Facts(Model):
    facts: list[Fact]


@router.post("/messages")
def add_messages(said: Said, engine: Tenant) -> Stored:
    """Store messages that did not pass through `/prepare`. Their facts follow in the background."""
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
def edit_fact(id: Name, new: Wording, engine: Tenant) -> Fact:
    """Replace a fact. The old one stays in the history."""
    return engine.memory.edit(id, new.text, user=new.user)


@router.post("/facts/{id}/release", status_code=204, responses=MISSING)
def release_fact(id: Name, user: UserInQuery, engine: Tenant) -> None:
    """Let the user change a value that the operator set."""
    engine.memory.release(id, user=user)


@router.delete("/facts/{id}", responses=MISSING)
def forget_fact(id: Name, user: UserInQuery, engine: Tenant) -> Counts:
    """Erase a fact or a recalled turn, from memory and from the log."""
    return engine.memory.forget(id, user=user)


@router.get("/export", response_model=wire.Json)
def export_user(user: UserInQuery, engine: Tenant) -> Exact:
    """All that memory holds about a user."""
    return Exact(engine.memory.export(user=user))


@router.delete("/user", status_code=204)
def forget_user(user: UserInQuery, engine: Tenant) -> None:
    """Erase a user from memory and from the log, with its digests and reports."""
    engine.forget(user=user)


@router.get("/stats")
def memory_stats(engine: Tenant, user: UserInQuery | None = None) -> Stats:
    """How much is stored, and how far behind the background work is."""
    return engine.memory.stats(user=user)
