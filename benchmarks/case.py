"""The whole bill of long threads, with the case's updates counted: python -m benchmarks.case THREADS --url URL

THREADS is a JSONL file, gzipped or not, whose lines have `tools`, `messages` and `times`. The agent's replies are the
recorded ones. Only the updates go to the model at URL. Every call is priced under the prompt cache, at its own time.
"""

import argparse
import gzip
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial
from pathlib import Path

import cerne
from cerne.diagnose.compare.meter import Meter
from cerne.diagnose.cost import price_of
from cerne.dialects import CHAT
from cerne.dialects.decoder import Decoder
from cerne.plan.profiles import profile_of

SETUPS = ("everything", "built-in digest", "case")


def play(options, setup, row):
    settings = {"search": {"embedder": "none"}, "memory": {"worker": False}}
    if setup == "case":
        settings["model"] = {"name": options.model, "url": options.url, "key_env": options.key_env, "timeout": 1800}
    meter, decoder, price, bill = (
        Meter(profile_of(options.priced_as)),
        Decoder(),
        price_of(options.priced_as),
        Counter(),
    )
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


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("threads", type=Path)
    parser.add_argument("--url", required=True, help="an OpenAI-compatible base URL")
    parser.add_argument("--model", default="gpt-5.4-mini", help="its name there")
    parser.add_argument("--key-env")
    parser.add_argument("--priced-as", default="gpt-5.4")
    parser.add_argument("--cheaper", default="gpt-5.4-mini", help="the updates are also priced as this model")
    parser.add_argument("--quiet", type=float, default=1800, help="case.quiet_seconds; 0 for no such updates")
    parser.add_argument("--rows", type=int)
    options = parser.parse_args()
    with (gzip.open if options.threads.suffix == ".gz" else open)(options.threads, "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines][: options.rows]
    for setup in reversed(SETUPS):
        with ThreadPoolExecutor(8 if setup == "case" else 1) as pool:
            total = sum(pool.map(partial(play, options, setup), rows), Counter())
        mean = Counter({name: value / len(rows) for name, value in total.items()})
        print(
            f"{setup:16} agent: {mean['input']:9,.0f} tokens in, ${mean['agent']:.4f}"
            f" | {mean['updates']:.1f} updates: {mean['read']:,.0f} in, {mean['written']:,.0f} out"
            f" | total ${mean['agent'] + mean['same']:.4f}, or ${mean['agent'] + mean['cheaper']:.4f} with the cheaper",
            flush=True,
        )


if __name__ == "__main__":
    main()
