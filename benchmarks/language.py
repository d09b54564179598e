"""Speed of reading a user's message, and of searching tools.

    python -m benchmarks.language [--tools FILE]

FILE is a JSON list of tool definitions, or an MCP `tools/list` result. Search by words alone is timed beside the
default. Times are of the processor, in milliseconds.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from cerne.config.search import SearchSettings
from cerne.search.embeddings import Embeddings
from cerne.speech import claims_in, mask_secrets
from cerne.toolbox import ToolIndex

CASES = Path(__file__).parent.parent / "tests/speech/cases"
LOG_LINE = "2026-03-02 10:00:00 INFO worker-3 finished job 48213 in 0.25 s, token budget ok\n"


def messages() -> list[str]:
    lines = (line for path in sorted(CASES.glob("*.txt")) for line in path.read_text("utf-8").splitlines())
    return [turn for line in lines for turn in line.rpartition(" => ")[0].split(" // ") if turn and "[[" not in turn]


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
        "first message": median_ms(claims_in, said[:1]),
        "message, patterns still compiling": median_ms(claims_in, said),
        "message": median_ms(claims_in, said),
        "1 MiB paste": median_ms(claims_in, [paste] * 3),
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
        figures[f"search {label}"] = median_ms(index.search, said[1::8])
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
