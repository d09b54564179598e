"""Customers whose calls overlap, through the real loop on two replicas. One seed decides every step: no threads."""

import json
import random
from dataclasses import dataclass, field

import cerne
from cerne.dialects import DIALECTS
from cerne.loop.exchange import UpstreamExchange
from cerne.loop.steps import Caller, Head, Policy, Read, Send, Work
from tests.fake_provider import FakeProvider, Refusal, Reply, ToolCall
from tests.loop.speakers import ORDER, body_for

SETTINGS = {"search": {"embedder": "none"}, "memory": {"worker": False}}
POISON = "[poison]"
WINDOW = 3  # turns
KEEPS = ("nothing", "window", "nothing", "all", "window", "nothing", "refused")


@dataclass
class Customer:
    name: str
    dialect: str
    keeps: str
    """Either "nothing"; a "window" of finished turns, as n8n does; "all" of them; or "refused" messages too."""
    history: list = field(default_factory=list)
    starts: list = field(default_factory=list)
    """Where each turn begins in the history."""
    arrived: list = field(default_factory=list)
    """Its texts in the order of their last arrival."""
    accepted: list = field(default_factory=list)
    replies: list = field(default_factory=list)
    under_way: int = 0

    @property
    def waits_for_replies(self):
        return self.keeps in ("all", "refused")

    def remembered(self):
        start = self.starts[-WINDOW:][0] if self.keeps == "window" and self.starts else 0
        return [] if self.keeps == "nothing" else self.history[start:]

    def expected(self):
        """A client that keeps a history decides the order."""
        return [text for text in self.arrived if text in self.accepted] if self.keeps == "nothing" else self.accepted


class Simulation:
    def __init__(self, location, seed):
        self.random, self.location = random.Random(seed), location
        self.replicas = [self._engine(), self._engine()]
        self.provider = FakeProvider(self._model)
        names = list(DIALECTS)
        self.customers = [
            Customer(f"{seed}-{n}", names[(seed + n) % len(names)], keeps) for n, keeps in enumerate(KEEPS)
        ]
        self.tasks, self.events, self.written, self.is_calm = [], set(), 0, False

    def run(self, messages):
        for customer in self.customers:
            if customer.keeps == "window":  # until it has a turn, nothing tells it from one that keeps nothing
                self.last_word(customer)
        self.is_calm = False
        while self.written < messages or self.tasks:
            if self.written < messages and self.random.random() < 0.2:
                self._write(self.random.choice(self.customers))
            elif self.random.random() < 0.01 or (self.written > messages / 2 and "restart" not in self.events):
                self._restart()
            elif self.tasks:
                task = self.random.choice(self.tasks)
                if next(task, "done") == "done":
                    self.tasks.remove(task)

    def last_word(self, customer):
        """The request that one more message makes, while nothing goes wrong."""
        self.is_calm = True
        for _ in self._turn(customer, self._text("tchau")):
            pass
        return self.provider.requests[-1]

    def close(self):
        for engine in self.replicas:
            engine.close()

    def _engine(self):
        return cerne.Engine(self.location, settings=SETTINGS)

    def _restart(self):
        """Its calls die with it."""
        self.events.add("restart")
        self.replicas.pop(0).close()
        self.replicas.append(self._engine())

    def _text(self, kind):
        self.written += 1
        return f"<{self.written}> {kind}"

    def _write(self, customer):
        if customer.waits_for_replies and customer.under_way:
            return
        if customer.waits_for_replies and len(customer.starts) > 1 and self.random.random() < 0.3:
            self.events.add("edit")
            del customer.history[customer.starts.pop() :], customer.accepted[-1], customer.replies[-1]
        kinds = self.random.choices(["oi", "pedido", POISON], [5, 3, 1], k=self.random.choice([1, 1, 3]))
        for kind in kinds[: 1 if customer.waits_for_replies else None]:
            self.events.update(["burst"] * customer.under_way)
            customer.under_way += 1
            self.tasks.append(self._turn(customer, self._text(kind)))

    def _model(self, request):
        if POISON in request.text:
            return Reply("The content was refused.", status=400)
        if not self.is_calm and self.random.random() < 0.12:
            return Reply(status=self.random.choice([429, 500]))
        return (
            ToolCall("get_order", {"id": len(self.provider.requests)})  # the same id would make older turns stale
            if request.last_text.endswith("pedido")
            else f"ok {len(self.provider.requests)}"
        )

    def _turn(self, customer, text):
        dialect = DIALECTS[customer.dialect]
        history, turn = customer.remembered(), [{"role": "user", "content": text}]
        while True:
            status, response = yield from self._call(customer, [*history, *turn], text if len(turn) == 1 else None)
            self.events.add(status)
            if status == 400:
                assert POISON in text, f"{text} was refused: {response}"
                customer.history += turn * (customer.keeps == "refused")
                break
            if status == 200:
                reply = dialect.reply(response)
                turn += dialect.join([reply, *(dialect.result(call, f"entregue ({call.id})") for call in reply.calls)])
                if not reply.calls:
                    customer.accepted.append(text)
                    customer.replies.append(reply.text)
                    customer.starts.append(len(customer.history))
                    customer.history += turn
                    break
            yield  # a finished turn is stored at once, but others run before a retry and while a tool does
        customer.under_way -= 1

    def _call(self, customer, messages, arriving):
        """Others run while the provider thinks. The client may hang up then, and tries again later."""
        engine, dialect = self.random.choice(self.replicas), DIALECTS[customer.dialect]
        body = body_for(customer.dialect, messages, tools=False)
        body = dialect.with_tools(body, [dialect.define("get_order", "Look an order up.", ORDER)])
        caller = Caller(customer.name, "s")
        steps, result = (
            UpstreamExchange(engine, dialect, lambda _: caller, Policy()).run(json.dumps(body).encode()),
            None,
        )
        if arriving:
            customer.arrived = [*(text for text in customer.arrived if text != arriving), arriving]
        while not isinstance(step := steps.send(result), Head):
            if isinstance(step, Work):
                result = step.job()
            elif isinstance(step, Send):
                status, unread = self._respond(customer.dialect, step.body)
                result = Head(status, [])
                yield
                if engine not in self.replicas or (not self.is_calm and self.random.random() < 0.08):
                    return "hang-up", None
            elif isinstance(step, Read):
                result, unread = unread, b""
        return step.status, json.loads(next(steps))

    def _respond(self, dialect, body):
        try:
            return 200, json.dumps(self.provider.respond(dialect, json.loads(body))).encode()
        except Refusal as refusal:
            assert refusal.status != 400 or POISON.encode() in body or "bound to" in str(refusal), (refusal, body)
            return refusal.status, json.dumps(refusal.body(dialect)).encode()
