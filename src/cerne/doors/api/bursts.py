"""Waiting for the rest of a burst of messages, so that it is answered once."""

from functools import partial
from typing import Annotated

import anyio
from anyio.to_thread import run_sync
from fastapi import Request
from pydantic import Field

from cerne.doors.api.fields import Model, Name, Query, Session, User
from cerne.doors.api.routing import Exact, Tenant, new_router
from cerne.doors.http.access import RUNNING_SESSION

router = new_router("context")

MAX_SECONDS = 60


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


@router.post("/wait", response_model=Waited)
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
