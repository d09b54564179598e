"""Preparing a call, recording its reply, and the digest on its own."""

from typing import Annotated, Any, Literal

from fastapi import Request
from pydantic import Field, StrictBool

from cerne.call.turn import Turn
from cerne.dialects import detect, dialect_named
from cerne.doors.api.fields import Model, Name, Query, Session, Tokens, User
from cerne.doors.api.histories import from_n8n
from cerne.doors.api.reports import Report
from cerne.doors.api.routing import MISSING, Exact, Tenant, documented, new_router
from cerne.errors import NotFoundError
from cerne.text import wire

router = new_router("context")

_QUESTION = {"model": "gpt-5.4-mini", "messages": [{"role": "user", "content": "Oi, sou a Maria."}]}
_REPLY = {"choices": [{"message": {"role": "assistant", "content": "Olá, Maria!"}}]}


class Call(Model):
    request: Annotated[wire.Json, Field(examples=[_QUESTION])]
    """The body that you would have sent to the provider."""
    user: User | None = None
    """With none, there is no long-term memory."""
    session: Session | None = None
    """With none, nothing is added from a log that the request does not contain."""
    budget: Tokens | None = None
    scope: dict[Name, Name] | None = None
    dialect: Literal["chat", "responses", "anthropic"] | None = None
    """By default, the one that the request's shape shows."""
    words: Query | None = None
    """What the person said, where the newest message wraps it in a template."""


class CallToPrepare(Call):
    strict: StrictBool = True
    """If false, a request that cannot fit comes back as small as it can be, with `report.over_budget`."""


class AnsweredCall(Call):
    response: Annotated[wire.Json, Field(examples=[_REPLY])]
    """The provider's whole response."""
    status: Annotated[int, Field(ge=200, le=599)] = 200
    """The provider's HTTP status. From 300, the call is recorded as refused."""
    report: Name | None = None
    """The id of the report that `/prepare` gave. By default, the newest call with this request and no answer yet."""


class Prepared(Model):
    request: wire.Json
    """In the same dialect, ready to send."""
    changed: bool
    report: Report


class Recorded(Model):
    conversation: str
    report: str
    """The id of the report that holds the reply's usage."""


class ItemsToDigest(Model):
    items: Annotated[list[Any], Field(examples=[[{"type": "human", "content": "Meu pedido é o 48213."}]])]
    """Messages of one dialect or of n8n, or any other JSON values."""
    budget: Annotated[Tokens, Field(ge=50)] = 1000
    case: StrictBool = False
    """Have the tenant's model write the state. The call then waits for it, and spends tokens."""


class Digested(Model):
    text: str
    """Ready for a prompt. Empty if there is nothing to say."""
    sections: dict[str, list[str]]
    """The same lines by section. Empty for items that are not messages."""
    tokens_before: int
    tokens: int
    maker: str
    """Either "built-in" or the model's name."""
    notices: tuple[str, ...]


class Handle(Model):
    handle: Name
    user: User | None = None
    session: Session | None = None


class Original(Model):
    text: str


@router.post("/prepare", response_model=Prepared, responses=documented({422: "The required items exceed the budget."}))
def prepare(call: CallToPrepare, engine: Tenant, http: Request) -> Exact:
    """Turn a provider's request into the one to send. Its new messages join the log."""
    turn = _prepared(call, engine, http, strict=call.strict)
    return Exact({"request": turn.request, "changed": turn.changed, "report": turn.report.to_dict(items=False)})


@router.post("/record", responses=MISSING)
def record(call: AnsweredCall, engine: Tenant, http: Request) -> Recorded:
    """Log a reply, given with your own request as `/prepare` got it. Any replica can take this call."""
    dialect = dialect_named(call.dialect) if call.dialect else detect(call.request)
    if call.status < 300:
        dialect.reply(call.response)  # a bad response is refused before the request is logged
    turn = engine.resume(
        call.request, user=call.user, session=call.session, scope=call.scope, dialect=call.dialect, report=call.report
    )
    if turn is None and call.report:
        raise NotFoundError(f"No call with this request has the report {call.report[:64]!r}.")
    turn = turn or _prepared(call, engine, http, strict=False, fallback="unprepared")
    if turn.report.status != 200:  # else this is a retry of `/record` itself
        turn.record(call.response) if call.status < 300 else turn.refuse(call.status, wire.text(call.response))
    return Recorded(conversation=turn.report.conversation, report=turn.report.id)


@router.post("/digest")
def digest(given: ItemsToDigest, engine: Tenant) -> Digested:
    """Fit a history, or any JSON items, into a budget. Nothing is stored."""
    wire.check_depth(given.items)
    made = engine.digest(from_n8n(given.items), budget=given.budget, case=given.case)
    return Digested(**{name: getattr(made, name) for name in Digested.model_fields})


@router.post("/expand", responses=MISSING)
def expand(given: Handle, engine: Tenant) -> Original:
    """Get back something that was left out of this user's session."""
    return Original(text=engine.expand(given.handle, user=given.user, session=given.session))


def _prepared(call: Call, engine: Tenant, http: Request, *, strict: bool, fallback: str | None = None) -> Turn:
    return engine.prepare(
        call.request,
        user=call.user,
        session=call.session,
        budget=call.budget or http.app.state.budget,
        scope=call.scope,
        dialect=call.dialect,
        strict=strict,
        local=False,
        words=call.words,
        fallback=fallback,
    )
