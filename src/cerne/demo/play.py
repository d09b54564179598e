"""Playing the script through an engine, call by call, as a client that resends its whole history would."""

import random
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from cerne import wire
from cerne.clock import moment
from cerne.demo import script, shop
from cerne.dialects import CHAT
from cerne.engine import Engine
from cerne.log.messages import Call
from cerne.log.report import Report
from cerne.wire import Json

USER = "maria"
BUDGET = 6000
PAUSE = timedelta(seconds=45)


@dataclass(frozen=True)
class Demo:
    request: Json
    """The whole first conversation, as the client last sent it."""
    reports: dict[str, Report]
    """By the user's message that the call answers."""
    month_later: Report


def play(engine: Engine) -> Demo:
    for document in shop.DOCUMENTS:
        engine.knowledge.add(**document)
    rng, today = random.Random(7), moment()
    calls = list(_converse(engine, script.first_conversation(rng), today - timedelta(weeks=4), rng))
    engine.flush()
    *_, (_, _, month_later) = _converse(engine, script.second_conversation(), today, rng)
    engine.flush()
    return Demo(calls[-1][1], {asked: report for asked, _, report in calls}, month_later)


def _converse(
    engine: Engine, exchanges: list[script.Scene], now: datetime, rng: random.Random
) -> Iterator[tuple[str, Json, Report]]:
    session, tools = f"whatsapp-{secrets.token_hex(2)}", shop.tools()
    messages: list[Json] = [{"role": "system", "content": shop.SYSTEM}]
    for number, exchange in enumerate(exchanges):
        now += PAUSE
        for message in _messages(exchange, number, rng):
            if message["role"] == "assistant":
                request = {"model": shop.MODEL, "tools": tools, "messages": list(messages)}
                turn = engine.prepare(request, user=USER, session=session, budget=BUDGET, serve_tools=True, now=now)
                turn.record({"choices": [{"message": message}]})
                yield exchange.asked, request, turn.report
            messages.append(message)


def _messages(exchange: script.Scene, number: int, rng: random.Random) -> list[Json]:
    work = []
    if exchange.tool:
        arguments = {"cliente": "C-2291"} | ({"busca": exchange.search} if exchange.search else {})
        call = Call(f"call_{number}", exchange.tool, wire.text(arguments))
        work = [CHAT.assistant("", [call]), CHAT.result(call, shop.api_reply(exchange.data, rng))]
    return CHAT.join([CHAT.user(exchange.asked), *work, CHAT.assistant(exchange.reply)])
