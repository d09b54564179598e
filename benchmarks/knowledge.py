"""Speed of knowledge: search and tokens per turn as the base grows, and bulk ingest against the embedder alone.

    python -m benchmarks.knowledge [--store LOCATION] [--sizes 100 10000 100000] [--peer PYTHON]

The large bases are filled with synthetic vectors; queries go through the real embedder, and none is asked twice.
`--peer` is an interpreter that has langchain-core and numpy. Its InMemoryVectorStore then searches as many vectors,
with no time counted for embedding.
"""

import argparse
import itertools
import json
import random
import statistics
import subprocess
import tempfile
import time
import tomllib
import uuid
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import numpy as np

from cerne import Engine
from cerne.knowledge import Knowledge
from cerne.log.offers import Question
from cerne.search.index import Vector, unit
from cerne.text import tokens

FAQS = tomllib.loads((Path(__file__).parents[1] / "tests/knowledge/faqs.toml").read_text(encoding="utf-8"))
ENTRIES = {
    f"{name}/{id}": each for name in ("loja", "clinica", "provedor") for id, each in FAQS[name]["entries"].items()
}
QUESTIONS = [text for entry in ENTRIES.values() for text in entry[1:]]
DIMENSIONS = 384

PEER = """
import statistics, sys, time, numpy
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.vectorstores import InMemoryVectorStore
store = InMemoryVectorStore(DeterministicFakeEmbedding(size=384))
store.add_texts([str(number) for number in range(int(sys.argv[1]))])
seconds = []
for vector in numpy.random.default_rng(0).normal(size=(5, 384)).tolist():
    start = time.perf_counter()
    store.similarity_search_by_vector(vector, k=3)
    seconds.append(time.perf_counter() - start)
print(round(statistics.median(seconds) * 1000, 1))
"""


def synthetic(texts: Sequence[str]) -> list[Vector | None]:
    return [unit(row) for row in np.random.default_rng(len(texts)).normal(size=(len(texts), DIMENSIONS))]


def filler(count: int) -> list[str]:
    """Words of Zipf's frequencies, with the FAQs' own spread among them, so that queries meet long posting lists."""
    pick = random.Random(count)
    real = sorted({word for entry in ENTRIES.values() for word in entry[0].lower().split() if word.isalpha()})
    syllables = [first + second for first in "bdfglmnprstv" for second in "aeiou"]
    words = real + ["".join(pick.choices(syllables, k=3)) for _ in range(5000)]
    pick.shuffle(words)
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    return [" ".join(pick.choices(words, cum_weights=weights, k=28)) + "." for _ in range(count)]


def load(knowledge: Knowledge, texts: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        rows = (json.dumps({"id": f"r{number}", "text": text}) for number, text in enumerate(texts))
        Path(folder, "rows.jsonl").write_text("\n".join(rows))
        return seconds_for(lambda: knowledge.sync(folder))


def seconds_for(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def milliseconds(work: Callable[[str], object], texts: Iterable[str]) -> dict[str, float]:
    cuts = statistics.quantiles([seconds_for(lambda text=text: work(text)) * 1000 for text in texts], n=20)
    return {"p50": round(cuts[9], 1), "p95": round(cuts[18], 1)}


def searching(engine: Engine, size: int) -> dict[str, object]:
    knowledge = engine.for_tenant(uuid.uuid4().hex).knowledge
    with mock.patch.object(engine._embeddings, "documents", synthetic):
        stored = load(knowledge, filler(size - len(ENTRIES)))
    for id, entry in ENTRIES.items():
        knowledge.add(entry[0], id=id)
    loaded = seconds_for(knowledge.warm)
    search = milliseconds(knowledge.search, QUESTIONS)
    turns = [knowledge.gather(Question(text, datetime.now(UTC), room=2000)).offers for text in QUESTIONS]
    sent = [sum(tokens.count(offer.text) for offer in offers) for offers in turns]
    knowledge.add("Um documento novo.", id="new")
    return {
        "chunks": size,
        "search_ms": search,
        "tokens_per_turn": {"mean": round(statistics.mean(sent)), "most": max(sent)},
        "store_s": round(stored, 1),
        "load_s": round(loaded, 2),
        "refresh_s": round(seconds_for(knowledge.warm), 3),
    }


def ingesting(engine: Engine, count: int) -> dict[str, object]:
    texts = filler(count)
    alone = seconds_for(lambda: engine._embeddings.documents(texts))
    whole = load(engine.for_tenant(uuid.uuid4().hex).knowledge, texts)
    return {"ingest_chunks_per_s": round(count / whole), "embedder_alone_per_s": round(count / alone)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--store", default=":memory:", help="a scratch store, which is left full")
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 10_000, 100_000])
    parser.add_argument("--ingested", type=int, default=2000, help="chunks for the bulk ingest")
    parser.add_argument("--peer")
    arguments = parser.parse_args()
    for size in arguments.sizes:
        with Engine(arguments.store) as engine:  # a new one, which has embedded no query yet
            if not engine._embeddings.warm():
                raise SystemExit(engine._embeddings.notice)
            figures = searching(engine, size)
        if arguments.peer:
            figures["langchain_search_ms"] = float(subprocess.check_output([arguments.peer, "-c", PEER, str(size)]))
        print(json.dumps(figures), flush=True)
    with Engine(arguments.store) as engine:
        engine._embeddings.warm()
        print(json.dumps(ingesting(engine, arguments.ingested)))


if __name__ == "__main__":
    main()
