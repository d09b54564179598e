"""A customer, the three ways in which clients send history, and what a store holds afterwards."""

import json
import re
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

import cerne
from cerne.store import Store
from cerne.store.tables import metadata
from tests.fake_provider import FakeProvider

START = datetime(2026, 3, 2, 12, tzinfo=UTC)
SYSTEM = {"role": "system", "content": "Você atende os clientes de uma loja."}
QUIET = {"search": {"embedder": "none"}, "memory": {"worker": False}, "tools": {"add_to_toolless": True}}
WINDOWS = {"whole": 100_000, "window": 6, "newest": 0}


def quiet_engine(location, **settings):
    return cerne.Engine(location, settings=QUIET | settings)


def answer_to(text):
    return f"Sobre “{text}”: já consultei o sistema, e a entrega segue dentro do prazo combinado com a transportadora."


def noting(**patterns):
    """A model for the case, which notes each attribute wherever a user's new turn matches its pattern's group."""

    def read(request):
        turns = re.findall(r"^\[(\d+)\] user: (.*)", request.last_text.partition("<cerne-new>")[2], re.MULTILINE)
        entries = [
            {"kind": "detail", "attribute": name, "text": f"{name}: {found[1]}", "turns": [int(number)]}
            for number, said in turns
            for name, pattern in patterns.items()
            if (found := re.search(pattern, said))
        ]
        return json.dumps({"entries": entries})

    return read


def take_turn(engine, request, *, user="maria", session="wa-1", seconds=0, **options):
    """One call, which the strict provider must accept. Returns the request as it was sent."""
    turn = engine.prepare(request, user=user, session=session, now=START + timedelta(seconds=seconds), **options)
    turn.record(FakeProvider().script(answer_to(request["messages"][-1]["content"])).respond("chat", turn.request))
    return turn.request


class Chat:
    def __init__(self, sends="whole"):
        self.window, self.history = WINDOWS[sends], []

    def request(self, text):
        recent = self.history[-self.window :] if self.window else []
        return {"model": "gpt-4o", "messages": [SYSTEM, *recent, {"role": "user", "content": text}]}

    def keep(self, text):
        self.history += [{"role": "user", "content": text}, {"role": "assistant", "content": answer_to(text)}]

    def say(self, engine, text, **options):
        sent = take_turn(engine, self.request(text), seconds=len(self.history), **options)
        self.keep(text)
        return sent

    @property
    def texts(self):
        return [message["content"] for message in self.history]


def logged(engine, user="maria"):
    (conversation,) = engine.log.conversations(user=user)
    return [message.text for _, message in engine.log.messages(conversation.id)]


def remembered(engine, user="maria"):
    with engine.store.read() as connection:
        cases, messages = metadata.tables["cerne_case_files"], metadata.tables["cerne_messages"]
        query = sa.select(messages.c.text).join(cases).where(cases.c.user_id == user)
        return list(connection.scalars(query.order_by(messages.c.turn)))


def rows_of(location):
    with Store(location, as_is=True) as store, store.snapshot() as connection:
        return {name: set(map(tuple, connection.execute(table.select()))) for name, table in metadata.tables.items()}
