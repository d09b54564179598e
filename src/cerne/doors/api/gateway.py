"""A gateway's webhook, passed on as it came."""

from typing import Annotated, Any

import anyio
from anyio.to_thread import run_sync
from fastapi import Request
from pydantic import Field

from cerne.call.desk import MAX_MINUTES
from cerne.call.inbox import Inbox, Step, deliveries
from cerne.doors.api.context import MAX_SECONDS
from cerne.doors.api.fields import Model, Name
from cerne.doors.api.routing import Exact, Tenant


class Delivery(Model):
    body: Annotated[dict[str, Any], Field(examples=[{"entry": []}])]
    """From WhatsApp's Cloud API, Evolution API or Chatwoot's agent bot."""
    seconds: Annotated[float, Field(ge=0, le=MAX_SECONDS, examples=[0.1])] = 5
    """How long to wait for the customer's next message."""
    minutes: Annotated[float, Field(gt=0, le=MAX_MINUTES)] | None = None
    """A person who writes to the customer has the conversation until they have been silent this long."""
    give_back: Name | None = None
    """A message, such as "#bot", with which that person gives it back sooner."""


class Steps(Model):
    steps: list[Step]


async def receive(delivery: Delivery, engine: Tenant, http: Request) -> Exact:
    """Read a gateway's webhook, and say what to do: nothing for a repeat, or while a person has the conversation."""
    steps, waiting = list[Step](), list[Inbox]()

    def arrive() -> None:
        for inbox, event in deliveries(engine._services, delivery.body):
            steps.extend(inbox.arrive(event, minutes=delivery.minutes, give_back=delivery.give_back))
            if inbox.ticket:
                waiting.append(inbox)

    await run_sync(arrive)
    await anyio.sleep(delivery.seconds if waiting else 0)
    if not await http.is_disconnected():  # else they wait for its retry, or for the next message
        for inbox in waiting:
            steps += await run_sync(inbox.collect)
    return Exact({"steps": steps})
