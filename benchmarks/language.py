"""Speed of masking a message's secrets, of finding what was pasted into it, and of searching tools.

    python -m benchmarks.language [--tools FILE]

FILE is a JSON list of tool definitions, or an MCP `tools/list` result. Search by words alone is timed beside the
default. Times are of the processor, in milliseconds.
"""

import argparse
import json
import statistics
import time
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path

from cerne.config.sections import SearchSettings
from cerne.search.embeddings import Embeddings
from cerne.speech import mask_secrets, own_words
from cerne.tools.index import ToolIndex

FAQS = Path(__file__).parents[1] / "tests/knowledge/faqs.toml"
LOG_LINE = "2026-03-02 10:00:00 INFO worker-3 finished job 48213 in 0.25 s, token budget ok\n"


def messages() -> list[str]:
    faqs = tomllib.loads(FAQS.read_text("utf-8"))
    entries = (entry for name in ("loja", "clinica", "provedor") for entry in faqs[name]["entries"].values())
    return [question for entry in entries for question in entry[1:]]


def median_ms(work: Callable[[str], object], texts: Iterable[str]) -> float:
    times = []
    for text in texts:
        start = time.process_time()
        work(text)
        times.append(time.process_time() - start)
    return round(statistics.median(times) * 1000, 3)


def speech(said: list[str]) -> dict[str, float]:
    paste = f"Never push.\n{LOG_LINE * (2**20 // len(LOG_LINE))}What went wrong?"
    return {
        "masking the first message": median_ms(mask_secrets, said[:1]),
        "masking a message": median_ms(mask_secrets, said),
        "own words of a 1 MiB paste": median_ms(own_words, [paste + "?" * n for n in range(3)]),
        "masking 1 MiB": median_ms(mask_secrets, [paste] * 3),
    }


def tools(definitions: object, said: list[str]) -> dict[str, float]:
    embeddings = Embeddings(SearchSettings())
    if not embeddings.warm():
        raise SystemExit(embeddings.notice)
    figures = {}
    for label, index in (("by words", ToolIndex()), ("by words and meaning", ToolIndex(embeddings))):
        index.add(definitions)
        figures[f"first search {label}"] = median_ms(index.search, said[:1])
        figures[f"search {label}"] = median_ms(index.search, said[1::2])
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tools", type=Path)
    options = parser.parse_args()
    said = messages()
    figures = speech(said) | (tools(json.loads(options.tools.read_bytes()), said) if options.tools else {})
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
