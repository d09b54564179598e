"""The time of `prepare` for one new message on a long history, beside LangChain's trim_messages in the same run.

python -m benchmarks.prepare [--tokens N] [--store PATH_OR_URL]
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import time

import cerne
from benchmarks.proxy import PROSE
from cerne.text import tokens

CALLS = 60
SHELL = {"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}


def said(rng, sentences):
    return " ".join(rng.choices(PROSE, k=sentences))


def chat_step(rng, number):
    return [{"role": "assistant", "content": said(rng, 4)}, {"role": "user", "content": f"{said(rng, 2)} Why?"}]


def agent_step(rng, number):
    call = {"name": "bash", "arguments": json.dumps({"command": f"python step_{number}.py"})}
    reply = {"role": "assistant", "content": said(rng, 2), "tool_calls": [{"id": f"c{number}", "function": call}]}
    return [reply, {"role": "tool", "tool_call_id": f"c{number}", "content": said(rng, 18)}]


def bodies(step, size):
    """Each as a client would have it: parsed anew, and one step longer than the last."""
    rng = random.Random(1)
    messages = [{"role": "system", "content": said(rng, 20)}, {"role": "user", "content": "Please explain Python."}]
    total = calls = 0
    while calls < CALLS:
        messages += step(rng, len(messages))
        total += sum(tokens.count(message["content"]) for message in messages[-2:])
        if total >= size:
            calls += 1
            yield json.loads(json.dumps({"model": "gpt-5.6", "tools": [SHELL], "messages": messages}))


def trim(body):
    from langchain_core.messages import convert_to_openai_messages, trim_messages

    return convert_to_openai_messages(trim_messages(body["messages"], max_tokens=5000, token_counter="approximate"))


def timed(function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    return result, (time.perf_counter() - start) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=100_000)
    parser.add_argument("--store", default=":memory:")
    options = parser.parse_args()
    probe = "import time; start = time.perf_counter(); import cerne; print(time.perf_counter() - start)"
    print(f"import cerne: {float(subprocess.check_output([sys.executable, '-c', probe])):.3f} s")
    for name, step, session in (("chat", chat_step, "a"), ("agent", agent_step, "b"), ("agent", agent_step, None)):
        with cerne.Engine(options.store) as engine:
            runs = [timed(engine.prepare, body, session=session) for body in bodies(step, options.tokens)]
        peer = [timed(trim, body)[1] for body in bodies(step, options.tokens)]
        report, ours = runs[-1][0].report, [took for _, took in runs]
        print(
            f"{name}, {'with' if session else 'no'} session, "
            f"{report.tokens_before:,} -> {report.tokens_after:,} tokens: "
            f"median {statistics.median(ours[1:]):.2f} ms, first call {ours[0]:.0f} ms; "
            f"trim_messages {statistics.median(peer[1:]):.2f} ms"
        )


if __name__ == "__main__":
    main()
