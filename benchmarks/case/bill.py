"""The whole bill of long threads, with the updates counted. Each call is priced under the cache, at its own time."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial

import cerne
from cerne.diagnose.compare.meter import Meter
from cerne.diagnose.cost import price_of
from cerne.dialects import CHAT
from cerne.dialects.decoder import Decoder
from cerne.plan.profiles import profile_of

SETUPS = ("everything", "built-in digest", "case")


def play(model, options, setup, row):
    settings = {"search": {"embedder": "none"}, "memory": {"worker": False}}
    if setup == "case":
        settings["model"] = model
    meter, price = Meter(profile_of(options.priced_as)), price_of(options.priced_as)
    decoder, bill = Decoder(), Counter()
    messages, times = row["messages"], [*map(datetime.fromisoformat, row["times"])]
    with cerne.Engine(":memory:", settings=settings) as engine:
        for index, message in enumerate(messages):
            if options.quiet and index and (times[index] - times[index - 1]).total_seconds() >= options.quiet:
                engine.flush()
            if message["role"] != "assistant":
                continue
            body = {"model": options.priced_as, "tools": row["tools"], "messages": messages[:index]}
            if setup != "everything":
                turn = engine.prepare(body, user="u", session="s", now=times[index])
                turn.record({"choices": [{"message": message}]})
                engine.memory.flush()  # the updates that are due by size
                body = turn.request
            usage = meter.measure(decoder.decode(body, CHAT.name, None), times[index], CHAT.message([message]))
            bill.update(input=usage.input, agent=price.dollars(usage))
        engine.flush()
        for spent in engine.cases.spent(days=2):
            bill.update(updates=spent.calls, read=spent.usage.input, written=spent.usage.output)
            bill.update(same=price.dollars(spent.usage), cheaper=price_of(options.cheaper).dollars(spent.usage))
        if failed := [case.error for case in engine.cases.all() if case.error]:
            raise SystemExit(f"An update failed, so the bill would be too low. {failed[0]}")
    return bill


def compare(rows, model, options):
    for setup in reversed(SETUPS):
        with ThreadPoolExecutor(8 if setup == "case" else 1) as pool:
            total = sum(pool.map(partial(play, model, options, setup), rows), Counter())
        mean = Counter({name: value / len(rows) for name, value in total.items()})
        print(
            f"{setup:16} agent: {mean['input']:9,.0f} tokens in, ${mean['agent']:.4f}"
            f" | {mean['updates']:.1f} updates: {mean['read']:,.0f} in, {mean['written']:,.0f} out"
            f" | total ${mean['agent'] + mean['same']:.4f}, or ${mean['agent'] + mean['cheaper']:.4f} with the cheaper",
            flush=True,
        )
