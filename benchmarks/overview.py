"""How long the inspector's search and overview take on many conversations: `python -m benchmarks.overview`.

A hundred conversations go through the engine. Their rows are then copied under other users, to make up the number.
"""

import argparse
import random
import tempfile
from collections.abc import Iterator
from datetime import timedelta
from hashlib import md5
from pathlib import Path
from typing import Any

import sqlalchemy as sa

import cerne
from benchmarks.inspector import SETTINGS, THINGS, time_pages
from cerne.log import words
from cerne.store.tables import metadata
from cerne.text.dates import moment

PLAYED = 100
NAMES = ("Maria", "João", "Ana", "Pedro", "Luíza", "Carlos", "Beatriz", "Rafael", "Helena", "Tiago")
MODELS = ("gpt-4o", "gpt-5.6", "claude-sonnet-4-5")
TABLES = ("conversations", "case_files", "messages", "notes", "calls", "unanswered")
SEARCHES = {
    "a common name": "Maria",
    "a rare word": "GELADEIRA",
    "a phone number": "(41) 99990-0003",
    "a session id": "wa-5541999900007",
    "three common words": "quanto custa tapete",
    "nothing": "bicicleta",
}


def phone(number: int) -> str:
    return f"55419999{number:05}"


def play(engine: cerne.Engine, number: int, turns: int) -> None:
    rng, user = random.Random(number), phone(number)
    start = moment() - timedelta(days=rng.uniform(1, 28))
    for index, asked in enumerate(_questions(rng, number, turns)):
        request = {"model": MODELS[number % len(MODELS)], "messages": [{"role": "user", "content": asked}]}
        turn = engine.prepare(request, user=user, session=f"wa-{user}", now=start + timedelta(minutes=index))
        reply = f"Temos sim. Custa R$ {rng.randrange(20, 900)}, pode ser parcelado, e chega em até 5 dias úteis."
        usage = {"prompt_tokens": turn.report.tokens_after, "completion_tokens": 25}
        turn.record({"choices": [{"message": {"role": "assistant", "content": reply}}], "usage": usage})
    engine.memory.remember(NAMES[number % len(NAMES)], attribute="name", user=user)
    if number % 10 == 0:
        engine.cases.add("promise", "Enviar o orçamento", due=start.date(), user=user)


def _questions(rng: random.Random, number: int, turns: int) -> Iterator[str]:
    yield f"Oi, meu nome é {NAMES[number % len(NAMES)]}."
    for index in range(1, turns):
        thing = "geladeira" if number == index == 1 else rng.choice(THINGS)
        yield f"Quanto custa o item {rng.randrange(10_000, 99_999)}, {thing}, e quando chega aqui em casa?"


def multiply(engine: cerne.Engine, copies: int) -> None:
    for table in (metadata.tables[f"cerne_{name}"] for name in TABLES):
        with engine.store.write() as connection:
            rows = [row._asdict() for row in connection.execute(sa.select(table))]
            for copy in range(1, copies if rows else 0):
                connection.execute(table.insert(), [_copied(table.name, row, copy) for row in rows])


def _copied(table: str, row: dict[str, Any], copy: int) -> dict[str, Any]:
    row = row | {
        key: md5(f"{copy}{row[key]}".encode(), usedforsecurity=False).hexdigest()
        for key in ("id", "conversation", "case_id")
        if row.get(key)
    }
    if table == "cerne_calls":
        del row["number"]
    row.pop("row", None)
    if row.get("user_id"):
        user = phone(int(row["user_id"][-5:]) + PLAYED * copy)
        row |= {"user_id": user} | ({"session": f"wa-{user}"} if row.get("session") else {})
    if table == "cerne_conversations":
        row["words"] = words.of_ids(row["id"], row["user_id"], row["session"])
    return row


def fill(engine: cerne.Engine, conversations: int, turns: int) -> None:
    for thing in THINGS:
        engine.knowledge.add(f"Quanto custa o item {thing} e quando chega: de R$ 20 a R$ 900, em 5 dias.", id=thing)
    for number in range(PLAYED):
        play(engine, number, turns)
    engine.flush()
    multiply(engine, conversations // PLAYED)
    with engine.store.write() as connection:
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("ANALYZE")  # as the server would have by now


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=10_000)
    parser.add_argument("--turns", type=int, default=10, help="in each")
    parser.add_argument("--store", help="a file or a PostgreSQL URL, which is filled if it is empty")
    parser.add_argument("--csv", action="store_true", help="also time the overview's CSV")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        store = arguments.store or Path(folder) / "cerne.db"
        with cerne.Engine(store, settings=SETTINGS) as engine:
            if not engine.log.conversations():
                fill(engine, arguments.conversations, arguments.turns)
        with cerne.Engine(store, settings=SETTINGS) as engine:  # a new one, so that the first visit is cold
            pages = {"list": "/ui", "overview": "/ui/overview"}
            pages |= {f"search, {name}": f"/ui?q={query}" for name, query in SEARCHES.items()}
            pages |= {"users by name": "/ui/memory?q=maria"} | ({"CSV": "/ui/overview.csv"} if arguments.csv else {})
            time_pages(engine, pages)


if __name__ == "__main__":
    main()
