"""How long the inspector's pages take on one very long conversation: `python -m benchmarks.inspector`."""

import argparse
import random
import statistics
import tempfile
import time
from datetime import timedelta
from pathlib import Path

from fastapi.testclient import TestClient

import cerne
from cerne.server.app import create_app
from cerne.text.dates import moment

SETTINGS = {"search": {"embedder": "none"}}
THINGS = ("luminária", "tapete", "cadeira", "panela", "cortina", "espelho", "almofada")


def converse(engine: cerne.Engine, turns: int) -> None:
    """As a client that sends only the newest message, and leaves the history to Cerne."""
    rng, start = random.Random(1), moment() - timedelta(days=3)
    for number in range(turns):
        thing, code = rng.choice(THINGS), rng.randrange(10_000, 99_999)
        asked = {"role": "user", "content": f"Quanto custa o item {code}, {thing}, e quando chega?"}
        reply = {"role": "assistant", "content": f"O item {code} custa R$ {rng.randrange(20, 900)} e chega em 5 dias."}
        now = start + timedelta(seconds=30 * number)
        turn = engine.prepare({"model": "gpt-5.4", "messages": [asked]}, session="long", now=now)
        turn.record({"choices": [{"message": reply}]})


def measure(engine: cerne.Engine) -> None:
    (info,) = engine.log.conversations()
    conversation, call = f"/ui/conversations/{info.id}", f"/ui/calls/{engine.log.reports(info.id)[-1].id}"
    pages = {"list": "/ui", "tokens and cost": conversation, "one call": call, "its items": f"{call}/items?count=9999"}
    pages |= {name: f"{conversation}/{name}" for name in ("messages", "calls.csv", "doctor")}
    print(f"{info.calls:,} calls")
    time_pages(engine, pages)


def time_pages(engine: cerne.Engine, pages: dict[str, str]) -> None:
    client = TestClient(create_app(engine), base_url="http://localhost")
    print(f"{'page':<28}{'first ms':>10}{'then ms':>10}{'CPU ms':>10}{'KB':>8}")
    for name, path in pages.items():
        times, cpu = [], 0.0
        for _ in range(4):
            started, cpu = time.perf_counter(), time.process_time()
            size = len(client.get(path).raise_for_status().content)
            times.append(1000 * (time.perf_counter() - started))
        spent = 1000 * (time.process_time() - cpu)  # in this process, on the last visit
        print(f"{name:<28}{times[0]:>10.0f}{statistics.median(times[1:]):>10.0f}{spent:>10.0f}{size / 1000:>8.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=5000)
    parser.add_argument("--store", type=Path, help="keep the conversation in this file, and use it again")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        store = arguments.store or Path(folder) / "cerne.db"
        if not store.exists():
            with cerne.Engine(store, settings=SETTINGS) as engine:
                converse(engine, arguments.turns)
        with cerne.Engine(store, settings=SETTINGS) as engine:  # a new one, so that the first visit is cold
            measure(engine)


if __name__ == "__main__":
    main()
