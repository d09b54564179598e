"""A call from start to end: waiting for a burst, preparing, recording the reply, and reading the report."""

from dataclasses import fields
from functools import partial
from typing import Annotated, Any, Literal

import anyio
from anyio.to_thread import run_sync
from fastapi import APIRouter, Request
from pydantic import Field, StrictBool, create_model

from cerne.call.turn import Turn
from cerne.dialects import detect, dialect_named
from cerne.doors.api.fields import Limit, Model, Name, Offset, Query, Session, Tokens, User, as_json
from cerne.doors.api.routing import Exact, Tenant, add_route, documented
from cerne.errors import NotFoundError, TakenOverError
from cerne.log import report as reports
from cerne.log.entries import RUNNING_SESSION
from cerne.text import wire

MAX_SECONDS = 60
_QUESTION = {"model": "gpt-5.4-mini", "messages": [{"role": "user", "content": "Oi, sou a Maria."}]}
_REPLY = {"choices": [{"message": {"role": "assistant", "content": "Olá, Maria!"}}]}


def _described(kind: Any, **more: Any) -> Any:
    """A dataclass as its `to_dict` writes it, for the OpenAPI document. A reason is written as a plain text."""

    def plain(leaf: Any) -> Any:
        return str if isinstance(leaf, type) and issubclass(leaf, str) else leaf

    own = {each.name: as_json(each.type, plain) for each in fields(kind) if each.repr}
    return create_model(kind.__name__, __base__=Model, **own, **more)


_Item = _described(reports.Item, text=(str | None, None), sent=(str | None, None))
Report = _described(
    reports.Report,
    tokens_before=int,
    tokens_after=int,
    over_budget=bool,
    items=(list[_Item] | None, None),  # type: ignore[valid-type]
)
Reports = create_model("Reports", reports=list[Report])  # type: ignore[valid-type]


class Call(Model):
    request: Annotated[wire.Json, Field(examples=[_QUESTION])]
    """The body that you would have sent to the provider."""
    user: User | None = None
    """With none, there is no long-term memory."""
    session: Session | None = None
    """With none, nothing is added from a log that the request does not contain."""
    budget: Tokens | None = None
    scope: dict[Name, Name] | None = None
    dialect: Literal["chat", "responses", "anthropic", "gemini"] | None = None
    """By default, the one that the request's shape shows."""
    words: Query | None = None
    """What the person said, where the newest message wraps it in a template."""
    speaker: Name | None = None
    """Their name, where several people write under one user."""
    side: StrictBool | None = None
    """Whether this is a side call, which is sent as it is and not stored. By default, its structure says."""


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
    taken_over: bool
    """If true, a person has the conversation: the message was logged, there is no request, and you stay silent."""
    request: wire.Json | None
    """In the same dialect, ready to send."""
    changed: bool
    report: Report | None  # type: ignore[valid-type]


class Recorded(Model):
    conversation: str
    report: str
    """The id of the report that holds the reply's usage."""


class Arrival(Model):
    user: User
    session: Session = RUNNING_SESSION
    """By default the proxy's, for a caller who names only the user."""
    text: Annotated[Query, Field(examples=["Oi"])]
    seconds: Annotated[float, Field(ge=0, le=MAX_SECONDS, examples=[0.1])] = 5
    """How long to wait for the user's next message."""
    id: Name | None = None
    """The gateway's id for the message. One that is delivered twice counts once."""
    at: Annotated[float, Field(allow_inf_nan=False)] | None = None
    """When it was sent, in any unit. If every message of a burst has it, it gives their order."""


class Waited(Model):
    answer: bool
    """If false, stay silent: another caller answers this message."""
    text: str
    """The whole burst, one message to a line, to be sent as the user's message."""
    messages: list[str]


def add_routes(router: APIRouter) -> None:
    too_large = documented({422: "The required items exceed the budget."})
    add_route(router, "POST /prepare", "call", prepare, response_model=Prepared, responses=too_large)
    add_route(router, "POST /record", "call", record)
    add_route(router, "POST /wait", "call", wait, response_model=Waited)
    add_route(router, "GET /conversations/{id}/reports", "read", list_reports, response_model=Reports)
    add_route(router, "GET /reports/{id}", "read", get_report, response_model=Report)


def prepare(call: CallToPrepare, engine: Tenant, http: Request) -> Exact:
    """Turn a provider's request into the one to send. Its new messages join the log."""
    try:
        turn = _prepared(call, engine, http, strict=call.strict)
    except TakenOverError:
        return Exact({"taken_over": True, "request": None, "changed": False, "report": None})
    report = turn.report.to_dict(items=False)
    return Exact({"taken_over": False, "request": turn.request, "changed": turn.changed, "report": report})


def record(call: AnsweredCall, engine: Tenant, http: Request) -> Recorded:
    """Log a reply, given with your own request as `/prepare` got it. Any replica can take this call."""
    dialect = dialect_named(call.dialect) if call.dialect else detect(call.request)
    if call.status < 300:
        dialect.reply(call.response)  # a bad response is refused before the request is logged
    turn = engine._resume(
        call.request,
        user=call.user,
        session=call.session,
        scope=call.scope,
        dialect=call.dialect,
        report=call.report,
        side=call.side,
    )
    if turn is None and call.report:
        raise NotFoundError(f"No call with this request has the report {call.report[:64]!r}.")
    turn = turn or _prepared(call, engine, http, strict=False, fallback="unprepared")
    if turn.report.status != 200:  # else this is a retry of `/record` itself
        turn.record(call.response) if call.status < 300 else turn.refuse(call.status, wire.text(call.response))
    return Recorded(conversation=turn.report.conversation, report=turn.report.id)


async def wait(arrival: Arrival, engine: Tenant, http: Request) -> Exact:
    """Hold a message for a few seconds. Of a burst's callers, on any replica, only the last is told to answer."""
    bursts, user, session, texts = engine.bursts, arrival.user, arrival.session, list[str]()
    if ticket := await run_sync(
        partial(bursts.join, arrival.text, user=user, session=session, id=arrival.id, at=arrival.at)
    ):
        await anyio.sleep(arrival.seconds)
        if not await http.is_disconnected():  # else they wait for its retry, or for the next message
            texts = await run_sync(partial(bursts.take, ticket, user=user, session=session))
    return Exact({"answer": bool(texts), "text": "\n".join(texts), "messages": texts})


def list_reports(id: Name, engine: Tenant, limit: Limit = 1000, offset: Offset = 0) -> Exact:
    """The oldest first, without their items."""
    return Exact({"reports": [each.to_dict(items=False) for each in engine.log.reports(id)[offset : offset + limit]]})


def get_report(id: Name, engine: Tenant, texts: bool = False) -> Exact:
    """Every item of one call, with its fate and the reason. With `texts`, also what came in and what went out."""
    return Exact(engine.log.report(id).to_dict(texts=texts))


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
        speaker=call.speaker,
        side=call.side,
        fallback=fallback,
    )
