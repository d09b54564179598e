"""A spread of conversations, played with a fixed secret and clock. Run this module to pin what they give now."""

import hashlib
import json
from pathlib import Path
from unittest.mock import patch

import cerne
from tests.context.client import Client, filler
from tests.fake_provider import Reply, ToolCall

PINNED = Path(__file__).with_name("pinned.json")
DIALECTS = ("chat", "responses", "anthropic")
THINGS = ("invoice", "parcel", "coupon", "warranty", "address", "subscription", "voucher", "appointment")


def customer(engine, dialect):
    engine.knowledge.add("O prazo de troca é de 15 dias.", id="trocas")
    client = Client(engine, dialect, user="ana", budget=2200, serve_tools=True)

    def say(*words, **options):
        client.say(*words, **options)
        engine.flush()

    say("Oi, meu nome é Ana e moro em Recife. Nunca me ligue.", "Combinado, Ana.")
    say("Qual o prazo de troca?", "São 15 dias.")
    engine.knowledge.add("O prazo de troca é de 30 dias.", id="trocas")
    say("Estorne o pedido 5521.", "Feito.", steps=[[("refund_order", {"id": "5521"}, {"estorno": "RF-9087"})]])
    client.wait(3 * 86_400)
    say("Agora moro em Curitiba.")
    for number in range(14):
        say(f"E sobre {filler(number, 15)}?", filler(number + 1, 70))
    say("E o estorno do pedido?", [Reply(calls=[ToolCall("cerne_recall", {"query": "estorno"})]), "Foi aprovado."])
    client.history, client.options["session"] = [], "later"
    client.wait(30 * 86_400)
    say("Como ficou o estorno do pedido 5521?")
    return client


def agent(engine, dialect):
    client = Client(engine, dialect, budget=4000, coding_client=True)
    reads = [[("read_file", {"path": f"src/m{n}.py"}, filler(n, 260))] for n in range(10)]
    edit = [("bash", {"command": "sed -i s/40/64/ src/m8.py"}, "")]
    tests = [("bash", {"command": "pytest -q"}, f"{filler(3, 90)}\n1 failed")]
    client.say("Raise the limit. Never push to main.", "Half way.", [*reads, edit, tests])
    client.say(
        "go on", "Done.", [*reads[2:8], [("read_file", {"path": "src/m0.py"}, "File unchanged since last read.")]]
    )
    return client


def many_tools(engine, dialect):
    tools = [f"{verb}_{thing}" for thing in THINGS for verb in ("get", "list", "create", "cancel", "update")]
    client = Client(engine, dialect, tools=tools, serve_tools=True, budget=3000)
    client.say("Please cancel my subscription.")
    client.say("One more.", [Reply(calls=[ToolCall("cerne_search_tools", {"query": "create a voucher"})]), "Ready."])
    client.use("Go on.", "create_voucher", {"id": "1"}, "created")
    client.chatter(16)
    return client


def sliding_window(engine, dialect):
    client = Client(
        engine, dialect, window=7, budget=1500, records=False, model="gemma-3" if dialect == "chat" else None
    )
    client.say("The locker code is on the blue card, number 7731.")
    client.chatter(16)
    client.say("Which card has the locker code?")
    return client


def repeats(engine, dialect):
    client = Client(engine, dialect, session=None)
    for days in (15, 15, 30):
        client.use("Reset it.", "reset_password", {"id": "me"}, {"sent": "link"}, "I sent a link to your mailbox.")
        client.use("The rule?", "get_order", {"id": "rule"}, {"days": days, "trace_id": "a" * 32}, f"{days} days.")
    client.chatter(4)
    client.wait(7200)
    client.say("What is my bill?")
    return client


CONVERSATIONS = {each.__name__: each for each in (customer, agent, many_tools, sliding_window, repeats)}


def played(name, dialect):
    """For each call: its epoch's cause, its size, and hashes of the request's bytes and of the report."""
    with patch("cerne.store.migrate.secrets") as secrets:
        secrets.token_hex.return_value = "5e" * 32
        engine = cerne.Engine(":memory:", settings={"search": {"embedder": "none"}, "memory": {"worker": False}})
    with engine:
        return [_line(turn) for turn in CONVERSATIONS[name](engine, dialect).turns]


def _line(turn):
    report = turn.report.to_dict(texts=True) | {"id": "", "conversation": ""}
    report = {key: value for key, value in report.items() if key not in ("outcome", "status", "fallback")}
    hashes = (hashlib.sha256(json.dumps(each).encode()).hexdigest()[:12] for each in (turn.request, report))
    return " ".join([*hashes, str(turn.report.tokens_after), turn.report.epoch_reason or ""]).strip()


if __name__ == "__main__":
    pinned = {f"{name} {dialect}": played(name, dialect) for name in CONVERSATIONS for dialect in DIALECTS}
    PINNED.write_text(json.dumps(pinned, indent=1) + "\n")
