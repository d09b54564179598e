"""How time and memory grow with one user's case. `python -m benchmarks.memory --orders 300 1200` runs it.

Each order is four messages in one long conversation, and one entry, which a script writes in the model's place.
The client sends only its newest message. Times are of this process's CPU. Memory is what Python has allocated for a
new engine, once it has served that user.
"""

import gc
import json
import re
import statistics
import tempfile
import time
import tracemalloc
from collections import defaultdict
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

import cerne
from cerne.background.llm import ChatModel

START = datetime(2025, 1, 6, 12, tzinfo=UTC)
THINGS = ("geladeira", "notebook", "sofá", "bicicleta", "cafeteira", "impressora", "colchão")
ORDERS_A_DAY, SAMPLES = 10, 10
CONFIRMED = re.compile(r"^\[(\d+)\] assistant: (Pedido .*)", re.MULTILINE)


def read_orders(_, body):
    new = body["messages"][-1]["content"].partition("<cerne-new>")[2]
    entries = [{"kind": "matter", "text": text, "turns": [int(turn)]} for turn, text in CONFIRMED.findall(new)]
    return {"choices": [{"message": {"role": "assistant", "content": json.dumps({"entries": entries})}}]}


def code_of(order):
    return f"PD-{10_000 + order}"


class Customer:
    def __init__(self):
        self.orders, self.now, self.times = 0, START, defaultdict(list)

    @contextmanager
    def timing(self, name):
        start = time.process_time()
        yield
        self.times[name].append((time.process_time() - start) * 1000)

    def say(self, engine, text, reply, name="prepare"):
        self.now += timedelta(seconds=20)
        request = {"model": "gpt-5.4", "messages": [{"role": "user", "content": text}]}
        with self.timing(name):
            turn = engine.prepare(request, user="maria", session="s", now=self.now)
        turn.record({"choices": [{"message": {"role": "assistant", "content": reply}}]})

    def order(self, engine):
        self.orders += 1
        thing, price = THINGS[self.orders % len(THINGS)], 100 + self.orders
        self.say(engine, f"Quanto custa {thing} do lote {self.orders}?", f"Sai por R$ {price},00. Posso fechar?")
        self.say(engine, "Pode fechar, por favor.", f"Pedido {code_of(self.orders)} feito: {thing}, R$ {price},00.")

    def ask_about(self, engine, order, name):
        self.say(engine, f"Quanto paguei no pedido {code_of(order)}?", "Vou conferir.", name)

    def fill(self, engine, orders):
        while self.orders < orders:
            self.order(engine)
            if self.orders % ORDERS_A_DAY == 0:
                engine.flush()
                self.now += timedelta(days=1)

    def sample(self, engine):
        for number in range(1, SAMPLES + 1):
            self.order(engine)
            self.ask_about(engine, number, "prepare_with_recall")
            with self.timing("update"):
                engine.cases.flush()
            self.now += timedelta(days=1)
            self.say(engine, "Bom dia, voltei.", "Bom dia!", "prepare_after_a_day")


def measure(orders, embedder):
    model = {"name": "script", "url": "http://model.invalid/v1"}
    settings = {"search": {"embedder": embedder}, "memory": {"worker": False}, "model": model}
    settings["case"] = {"daily_tokens": 10**9}
    customer = Customer()
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(ChatModel, "post", read_orders):
        store = Path(folder, "cerne.db")
        with cerne.Engine(store, settings=settings) as engine:
            start = time.process_time()
            customer.fill(engine, orders)
            figures = {"orders": orders, "all_orders_s": round(time.process_time() - start, 1)}
            figures["entries"] = len(engine.cases.get(user="maria").entries)
            customer.times.clear()
            customer.sample(engine)
        with cerne.Engine(store, settings=settings) as engine:
            customer.ask_about(engine, SAMPLES + 1, "first_prepare_of_an_engine")
        figures |= {f"{name}_ms": round(statistics.median(each), 1) for name, each in customer.times.items()}
        figures["store_mb"] = round(store.stat().st_size / 1e6, 1)
        with cerne.Engine(store, settings=settings) as engine:
            engine._embeddings.warm()
            figures["memory_mb"] = megabytes_kept(lambda: customer.ask_about(engine, SAMPLES + 2, "traced"))
    return figures


def megabytes_kept(work):
    tracemalloc.start()
    work()
    gc.collect()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return round(kept / 1e6, 1)
