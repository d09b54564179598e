"""What reaches the model, on recorded public data. No language model is involved.

    python -m benchmarks.quality FOLDER [SET ...] [--with NAME ...] [--headroom EXECUTABLE]

FOLDER holds the sets as KIND-NAME.jsonl or .jsonl.gz, in the shapes that docs/benchmarks.md gives. A contender is
skipped on the kinds of set that it has no answer to. `bm25` needs bm25s, and `mem0` needs mem0ai and
sentence-transformers; neither needs Cerne, so they can run from a venv of their own.
"""

import argparse
import gzip
import json
from contextlib import ExitStack
from pathlib import Path

from benchmarks.quality import contenders, history, retrieval, threads

MEASURES = {
    "history": history.measure,
    "thread": threads.measure,
    "memory": retrieval.memory,
    "knowledge": retrieval.knowledge,
    "rules": retrieval.rules,
    "tools": retrieval.tools,
    "facts": retrieval.facts,
}


def rows_of(path):
    data = path.read_bytes()
    return [json.loads(line) for line in (gzip.decompress(data) if path.suffix == ".gz" else data).splitlines()]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--with", dest="names", nargs="+", default=["cerne"], choices=contenders.BY_NAME)
    parser.add_argument("--headroom", type=Path, help="Headroom's executable")
    options = parser.parse_args()
    found = {path.name.partition(".")[0]: path for path in sorted(options.folder.glob("*.jsonl*"))}
    if missing := [name for name in options.sets if name not in found]:
        parser.error(f"{options.folder} has no set named {', '.join(missing)}")
    for name in options.names:
        with ExitStack() as stack:
            contender = contenders.BY_NAME[name](stack, options)
            for chosen in options.sets or found:
                kind = chosen.partition("-")[0]
                if kind in MEASURES and hasattr(contender, kind):
                    figures = MEASURES[kind](chosen, rows_of(found[chosen]), getattr(contender, kind))
                    shown = ", ".join(f"{figure} {value:.1f}" for figure, value in figures.items())
                    print(f"{chosen}, {name}: {shown}", flush=True)


if __name__ == "__main__":
    main()
