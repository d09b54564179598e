"""How many planted errors the doctor finds, and how many false alarms it raises on the untouched conversations.

    python -m benchmarks.doctor THREADS.jsonl[.gz] ERRORS.json --model NAME --url URL

A line of THREADS has `messages` (OpenAI Chat, the system prompt first) and their `times`. ERRORS is a list of
{"thread", "message", "old", "new"}: an edit to one of the agent's messages, both counted from 0. A thread's errors
are planted together. One counts as found when a sign names its message as the agent's fault. Signs that blame
no reply, such as a climbing cost or a buried rule, count neither way.
"""

import argparse
import copy
import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from cerne.config.sections import ModelSettings
from cerne.diagnose.doctor import review
from cerne.diagnose.readers import Transcript

PATIENCE = 1800  # seconds


def planted(thread, errors):
    thread = copy.deepcopy(thread)
    for error in errors:
        message = thread["messages"][error["message"]]
        places = [(message, "content"), *((call["function"], "arguments") for call in message.get("tool_calls") or ())]
        holder, key = next((holder, key) for holder, key in places if error["old"] in (holder[key] or ""))
        holder[key] = holder[key].replace(error["old"], error["new"], 1)
    return thread


def signs(thread, model):
    """Each sign, under the number of the message that it blames."""
    times = [datetime.fromisoformat(each) for each in thread["times"][1:]]
    transcript = Transcript.of_request("thread", {"model": "gpt-5.4", "messages": thread["messages"]}, times=times)
    result = review(transcript, model=model)
    return [(each.messages[-1] + 1, each) for each in result.findings if each.read_by], result.discarded


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("threads", type=Path)
    parser.add_argument("errors", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--url", required=True)
    given = parser.parse_args()
    with (gzip.open if given.threads.suffix == ".gz" else open)(given.threads, "rt", encoding="utf-8") as lines:
        threads = [json.loads(line) for line in lines]
    errors = json.loads(given.errors.read_text("utf-8"))
    model = ModelSettings(name=given.model, url=given.url, key_env="OPENAI_API_KEY", timeout=PATIENCE)
    copies = [planted(thread, [e for e in errors if e["thread"] == number]) for number, thread in enumerate(threads)]
    with ThreadPoolExecutor(2 * len(threads)) as pool:
        results, discarded = zip(*pool.map(lambda thread: signs(thread, model), [*copies, *threads]), strict=True)
    report(errors, results[: len(threads)], results[len(threads) :])
    print(f"Discarded for their quotes: {sum(discarded)}")


def report(errors, in_copies, in_untouched):
    missed = [e for e in errors if not any(e["message"] == place for place, _ in in_copies[e["thread"]])]
    for error in missed:
        print(f"missed: thread {error['thread']}, message {error['message']}: {error['old']!r} → {error['new']!r}")
    wanted = {(error["thread"], error["message"]) for error in errors}
    others = [
        (number, place, sign)
        for number, found in enumerate(in_copies)
        for place, sign in found
        if (number, place) not in wanted
    ]
    alarms = [(number, place, sign) for number, found in enumerate(in_untouched) for place, sign in found]
    for label, listed in (("not planted", others), ("untouched", alarms)):
        for number, place, sign in listed:
            print(f"{label}: thread {number}, message {place}: {sign.code}: {sign.detail()}")
    print(f"Found {len(errors) - len(missed)} of {len(errors)} planted errors, beside {len(others)} others.")
    print(f"Signs in the {len(in_untouched)} untouched threads: {len(alarms)}")


if __name__ == "__main__":
    main()
