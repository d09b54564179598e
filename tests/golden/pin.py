"""A few conversations, played with a fixed secret and clock, and the last request of each as the model reads it.

After a change that is meant to alter them, run `python -m tests.golden.pin` and read the diff of requests/.
"""

import json
from pathlib import Path
from unittest.mock import patch

import cerne
from tests.context.client import Client, filler
from tests.fake_provider import FakeProvider, Reply, ToolCall

FOLDER = Path(__file__).with_name("requests")
DAY = 86_400
THINGS = ("invoice", "parcel", "coupon", "warranty", "address", "subscription", "voucher", "appointment")

# Model-written for `first_visit`.
ENTRIES = [
    {"kind": "detail", "attribute": "name", "text": "nome: Ana", "turns": [1]},
    {"kind": "detail", "attribute": "city", "text": "cidade: Recife", "turns": [1]},
    {"kind": "rule", "subject": "contato", "text": "Nunca me ligue.", "turns": [1]},
    {"kind": "matter", "text": "Pedido 5521 estornado, RF-9087", "status": "done", "turns": [3, 4]},
    {"kind": "promise", "text": "Enviar o comprovante do estorno", "due": "2026-03-03", "turns": [5]},
]


def first_visit(engine, dialect):
    client = Client(engine, dialect, user="ana", tools=["refund_order"])
    client.say("Oi, meu nome é Ana e moro em Recife. Nunca me ligue.", "Combinado, Ana.")
    refund = ("refund_order", {"id": "5521"}, {"estorno": "RF-9087"})
    client.use("Estorne o pedido 5521.", *refund, "Feito. Envio o comprovante até amanhã.")
    engine.flush()
    client.wait(3 * DAY)
    client.say("Agora é Curitiba de vez.", "Anotado.")
    return client


def returning_customer(engine, dialect):
    client = first_visit(engine, dialect)
    engine.knowledge.add("O prazo de troca é de 30 dias.", id="trocas")
    client.history, client.options["session"] = [], "later"
    client.wait(30 * DAY)
    client.say("Qual o prazo de troca?")
    return client


def tight_budget(engine, dialect):
    client = Client(engine, dialect, budget=700, tools=())
    client.say("Never leave parcels at the gate.")
    for number in range(32):
        client.say(f"Do you sell plant {number}?", filler(number, 16))
    client.say("That is all, thanks.")
    return client


def stale_and_repeated(engine, dialect):
    client = Client(engine, dialect, tools=["reset_password", "get_policy"])
    for days in (15, 15, 30):
        client.use("Reset it.", "reset_password", {"id": "me"}, {"sent": "link"}, "I sent a link to your mailbox.")
        client.use("The rule?", "get_policy", {"id": "returns"}, {"days": days}, f"You have {days} days.")
    client.chatter(2, words=6)
    client.wait(7200)
    client.say("What is my bill?")
    return client


def coding_agent(engine, dialect):
    client = Client(engine, dialect, budget=1100, coding_client=True, tools=["read_file", "bash"])
    reads = [[("read_file", {"path": f"src/m{n}.py"}, filler(n, 40))] for n in range(12)]
    edit = [("bash", {"command": "sed -i s/40/64/ src/m2.py"}, "")]
    tests = [("bash", {"command": "pytest -q"}, "FAILED tests/test_limit.py\n1 failed, 8 passed")]
    client.say("Raise the limit. Never push to main.", "Half way.", [*reads[:4], edit, tests])
    client.say("go on", "Done.", reads[4:])
    return client


def many_tools(engine, dialect):
    tools = [f"{verb}_{thing}" for thing in THINGS for verb in ("get", "list", "create", "cancel", "update")]
    client = Client(engine, dialect, tools=tools, serve_tools=True, budget=3000)
    client.say("Please cancel my subscription.")
    client.say("One more.", [Reply(calls=[ToolCall("cerne_search_tools", {"query": "create a voucher"})]), "Ready."])
    return client


PINNED = {
    "returning_with_a_case": (returning_customer, "anthropic", ENTRIES),
    "returning_with_no_model": (returning_customer, "chat", None),
    "tight_budget": (tight_budget, "chat", None),
    "stale_and_repeated": (stale_and_repeated, "responses", None),
    "coding_agent": (coding_agent, "anthropic", None),
    "many_tools": (many_tools, "chat", None),
}


def played(name):
    play, dialect, entries = PINNED[name]
    with FakeProvider().serving() as keeper:
        keeper.model = lambda request: json.dumps({"entries": entries})
        settings = {"search": {"embedder": "none"}, "memory": {"worker": False}}
        if entries:
            settings["model"] = {"name": "small", "url": keeper.openai_url}
        with patch("cerne.store.migrate.secrets") as secrets:
            secrets.token_hex.return_value = "5e" * 32
            engine = cerne.Engine(":memory:", settings=settings)
        with engine:
            last = play(engine, dialect).provider.requests[-1]
    return "\n----\n".join([f"dialect: {dialect}\ntools: {', '.join(last.tools) or 'none'}", *last.texts]) + "\n"


if __name__ == "__main__":
    for name in PINNED:
        (FOLDER / f"{name}.txt").write_text(played(name), "utf-8")
