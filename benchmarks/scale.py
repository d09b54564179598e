"""Time per call, resident memory and the store's size, at the usual size and at ten times it.

    python -m benchmarks.scale [--store URL] [--users 1000 10000] [--turns 500 5000]

The store must be empty, and is left full; by default it is a temporary SQLite file. One user's 100 turns go through
the engine, and SQL copies their rows for the others. Vectors are synthetic, and no model or socket is involved.
A call is `prepare` and `record`, with memory on. Each row is measured in a new process.
"""

import argparse
import multiprocessing
import random
import resource
import sys
import tempfile
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

import numpy as np
import sqlalchemy as sa

import cerne
from benchmarks.proxy import QUESTIONS, THINGS, prose
from cerne.case.file import Subject
from cerne.log.entries import ConversationOwner
from cerne.search.embeddings import Embeddings
from cerne.search.index import unit
from cerne.store import Store
from cerne.store.tables import metadata

TURNS_EACH = 100
USERS_AT_ONCE = 200
LONG_CALLS = 60
ACTIVE_USERS = 40
START = datetime(2026, 3, 2, tzinfo=UTC)
SYSTEM = {"role": "system", "content": "You are a shop's assistant."}


class SyntheticEmbedder:
    """A text's vector is the sum of its longer words', so that like texts are close."""

    words = np.random.default_rng(1).standard_normal((4096, 384), np.float32)

    def embed(self, texts, *, urgent):
        chosen = ([zlib.crc32(word.encode()) % 4096 for word in text.split() if len(word) > 3] for text in texts)
        return [unit(self.words[rows or [0]].sum(axis=0)) for rows in chosen]

    def close(self):
        pass


@contextmanager
def open_engine(location, worker=False):
    with (
        mock.patch.object(Embeddings, "_create", lambda *_: SyntheticEmbedder()),
        cerne.Engine(location, settings={"memory": {"worker": worker}}) as engine,
    ):
        yield engine


def exchange(chance):
    asked = f"{chance.choice(QUESTIONS).format(chance.choice(THINGS))} The reference is {chance.randrange(10**6)}."
    said = asked if chance.random() < 0.25 else prose(chance, 1)
    return [{"role": "user", "content": said}, {"role": "assistant", "content": prose(chance, 2)}]


def call(engine, user, chance, seconds, history=None):
    """Milliseconds on the clock, and of this thread's CPU. With no history, the client sends only its new message."""
    question, reply = exchange(chance)
    request = {"model": "gpt-4o", "messages": [SYSTEM, *(history or ()), question]}
    start = np.array([time.perf_counter(), time.thread_time()])
    turn = engine.prepare(request, user=user, session="s", now=START + timedelta(seconds=seconds))
    turn.record({"choices": [{"message": reply, "finish_reason": "stop"}]})
    took = ([time.perf_counter(), time.thread_time()] - start) * 1000
    if history is not None:
        history += [question, reply]
    return took


def median(calls):
    return "{:.1f} ms ({:.1f} CPU)".format(*np.median(calls, axis=0))


def add_users(engine, numbers):
    """Each gets the rows of user "0", under keys of their own."""
    columns = [sa.Column(name, sa.Text) for name in ("user_id", "conversation", "case_id")]
    others = sa.Table("others", sa.MetaData(), *columns, prefixes=["TEMPORARY"])

    def keys(user):
        conversation = engine._services.log.of_session(ConversationOwner("default", user, "s")).id
        return {
            "user_id": user,
            "conversation": conversation,
            "case_id": Subject.of_user(engine.store, "default", user).id,
        }

    for start in range(0, len(numbers), USERS_AT_ONCE):
        with engine.store.write() as connection:
            others.create(connection)
            connection.execute(others.insert(), [keys(str(n)) for n in numbers[start : start + USERS_AT_ONCE]])
            for statement in copying(others, keys("0")):
                connection.execute(statement)
            others.drop(connection)
    if engine.store.backend.engine.name == "postgresql":
        with engine.store.read() as connection:
            connection.exec_driver_sql("ANALYZE")  # as the server would have, while the store grew


def copying(others, original):
    links = {
        "cerne_conversations": ("id", "conversation"),
        "cerne_case_files": ("id", "case_id"),
        "cerne_memory_audit": ("owner", "case_id"),
    }
    for table in metadata.sorted_tables:
        name = next((name for name in ("conversation", "case_id") if name in table.c), None)
        column, key = links.get(table.name, (name, name))
        if key is None:
            continue
        link = table.c[column]
        values = {c.name: others.c.get(c.name, c) for c in table.c if c is not table.autoincrement_column}
        values[link.name] = others.c[key]
        if table.name in ("cerne_calls", "cerne_memory_audit"):  # their ids are unique in the whole store
            values["id"] = table.c.id + "-" + others.c.user_id
        rows = sa.select(*values.values()).select_from(others.join(table, link == original[key]))
        yield table.insert().from_select(list(values), rows.order_by(others.c[key]))


def store_megabytes(location):
    with Store(location) as store, store.read() as connection:
        size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        is_server = connection.dialect.name == "postgresql"
        return connection.scalar(sa.text("SELECT pg_database_size(current_database())" if is_server else size)) / 1e6


def peak_megabytes():
    if (status := Path("/proc/self/status")).exists():  # Linux's getrusage counts the parent's memory too
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1000
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def visit_users(location, users, visits):
    """Users come back after a day, and send two messages."""
    chance, first, second, peaks = random.Random(users), [], [], []
    with open_engine(location) as engine:
        for user in map(str, chance.sample(range(1, users), visits)):
            first.append(call(engine, user, chance, 86_400 + users * 10))
            second.append(call(engine, user, chance, 86_410 + users * 10))
            peaks.append(peak_megabytes())
        engine.memory.work(once=True)
    memory = " / ".join(f"{peaks[visits * part // 3 - 1]:.0f}" for part in (1, 2, 3))
    return f"first call {median(first)}, next {median(second)}; resident after each third of {visits} users {memory} MB"


def history_of(turns):
    chance = random.Random(turns)
    return [message for _ in range(turns) for message in exchange(chance)]


def go_on(location, turns):
    """A replica meets a long conversation. Its client sends all of it, and then only what is new."""
    user, history, chance = f"long-{turns}", history_of(turns), random.Random(0)
    with open_engine(location) as engine:
        call(engine, "1", chance, 0)  # what any first call loads
        whole = [call(engine, user, chance, second, history) for second in range(LONG_CALLS)]
        newest = [call(engine, user, chance, LONG_CALLS + second) for second in range(LONG_CALLS)]
        peak = peak_megabytes()
        engine.memory.work(once=True)
    return (
        f"first call {median(whole[:1])}; then {median(whole[1:])} with the whole history, "
        f"{median(newest)} with the newest message; resident {peak:.0f} MB"
    )


def serve_turns(location, seed, ready, seconds):
    """Every replica serves any of the same users, and does its share of the background work."""
    chance, users, turns = random.Random(seed), [str(user) for user in range(1, ACTIVE_USERS + 1)], 0
    with open_engine(location, worker=True) as engine:
        for user in users:
            call(engine, user, chance, 10**7)
        ready.wait()
        end, cpu = time.monotonic() + seconds, time.process_time()
        while time.monotonic() < end:
            call(engine, chance.choice(users), chance, 10**7)
            turns += 1
        return turns / seconds, (time.process_time() - cpu) / turns * 1000


def apart(function, *arguments):
    """Runs it in a new process for each tuple of arguments."""
    with ProcessPoolExecutor(len(arguments), multiprocessing.get_context("spawn")) as pool:
        return [future.result() for future in [pool.submit(function, *each) for each in arguments]]


def measure_users(engine, location, sizes, visits):
    chance, loaded = random.Random(0), 1
    for second in range(TURNS_EACH):
        call(engine, "0", chance, second)
    engine.flush()
    for users in sorted(sizes):
        add_users(engine, range(loaded, users))
        loaded, size = users, store_megabytes(location)
        (figures,) = apart(visit_users, (location, users, min(visits, min(sizes) - 1)))
        print(f"{users:,} users: store {size:,.0f} MB; {figures}", flush=True)


def measure_conversations(engine, location, sizes):
    for turns in sizes:
        before, request = store_megabytes(location), {"model": "gpt-4o", "messages": [SYSTEM, *history_of(turns)]}
        engine.prepare(request, user=f"long-{turns}", session="s", now=START)
        engine.flush()
        size = store_megabytes(location) - before
        print(f"{turns:,} turns: store +{size:.1f} MB; {apart(go_on, (location, turns))[0]}", flush=True)


def measure_replicas(location, seconds):
    with multiprocessing.get_context("spawn").Manager() as manager:
        for replicas in (1, 2):
            ready = manager.Barrier(replicas, timeout=300)
            runs = apart(serve_turns, *[(location, 10 * replicas + n, ready, seconds) for n in range(replicas)])
            rate, cpu = np.sum(runs, axis=0)
            print(f"replicas: {replicas}, {rate:.0f} turns a second, {cpu / replicas:.1f} ms of CPU each", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--store", help="an empty PostgreSQL database, or a new file")
    parser.add_argument("--users", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--turns", type=int, nargs="+", default=[500, 5000])
    parser.add_argument("--visits", type=int, default=450, help="users served at each size; enough to fill the caches")
    parser.add_argument("--seconds", type=float, default=8, help="for each count of replicas")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        location = options.store or str(Path(folder, "cerne.db"))
        with open_engine(location) as engine:
            if engine.log.conversations(limit=1) or engine.memory.users():
                sys.exit(f"{engine.store.name} is not empty.")
            measure_users(engine, location, options.users, options.visits)
            measure_conversations(engine, location, options.turns)
        measure_replicas(location, options.seconds)


if __name__ == "__main__":
    main()
