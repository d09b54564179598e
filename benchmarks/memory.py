"""Speed of memory: recording a turn, and recalling for a user with 10,000 turns as other users' data grows tenfold.

    python -m benchmarks.memory [--store LOCATION] [--turns 10000] [--embedder none] [--peer PYTHON]
    python -m benchmarks.memory --orders 300 1200 [--embedder none]

`--orders` instead shows how time and memory grow with one user's case: see `benchmarks/growth.py`.
`--peer` is an interpreter that has mem0ai, sentence-transformers and the model's files. Mem0 then stores the same
turns with the same embedding model, without a language model, and answers the same queries.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

START = datetime(2025, 1, 6, 12, tzinfo=UTC)
QUERIES, SITTING, OTHER_USERS_TURNS = 200, 20, 200
MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

THINGS = [
    "fatura", "boleto", "geladeira", "notebook", "sofá", "bicicleta", "cafeteira", "impressora", "colchão",
    "roteador", "mochila", "teclado", "ventilador", "panela", "tênis", "monitor", "luminária", "cadeira", "relógio",
    "câmera", "fogão", "tapete", "espelho", "violão", "barraca",
]  # fmt: skip
TROUBLES = [
    "chegou com defeito", "veio na cor errada", "atrasou mais de uma semana", "foi cobrado em dobro",
    "parou de funcionar ontem", "está sem a nota fiscal", "não coube na sala", "faz um barulho estranho",
    "veio sem o manual", "sumiu do aplicativo", "subiu de preço mês passado", "precisa de assistência técnica",
]  # fmt: skip
WISHES = [
    "Queria trocar por outro modelo", "Preciso do estorno ainda hoje", "Dá para agendar uma visita",
    "Gostaria de falar com o gerente", "Posso retirar na loja do centro", "Aceito um cupom de desconto",
    "Meu vizinho teve o mesmo problema", "Já mandei as fotos por e-mail", "Vou viajar e tenho pressa",
]  # fmt: skip
STEPS = ["Abri um chamado", "Acionei a transportadora", "Pedi o reembolso", "Reservei outra unidade", "Avisei a loja"]


def turns(count: int, seed: int) -> list[dict[str, str]]:
    pick, said = random.Random(seed), []
    for _ in range(count // 2):
        thing, other = pick.sample(THINGS, 2)
        trouble = f"Comprei {thing} e {other}, e o item {pick.choice(TROUBLES)}. {pick.choice(WISHES)}."
        answer = f"{pick.choice(STEPS)} sobre {thing}, protocolo {pick.randrange(10**6)}. Retorno em até três dias."
        said += [{"role": "user", "content": trouble}, {"role": "assistant", "content": answer}]
    return said


def queries(seed: int) -> list[str]:
    """All different, within a seed and between seeds, so that each is embedded."""
    every = [f"O que houve com {thing}, que {trouble}?" for thing in THINGS for trouble in TROUBLES]
    return [query + "?" * seed for query in random.Random(seed).sample(every, QUERIES)]


def timed(call: Callable[[Any], object], inputs: Iterable[Any]) -> dict[str, float]:
    seconds = []
    for value in inputs:
        start = time.perf_counter()
        call(value)
        seconds.append(time.perf_counter() - start)
    cuts = statistics.quantiles(seconds, n=20)
    return {"p50_ms": round(cuts[9] * 1000, 2), "p95_ms": round(cuts[18] * 1000, 2)}


def cerne(location: str, count: int, embedder: str) -> dict[str, object]:
    from cerne import Engine

    engine = Engine(location, settings={"search": {"embedder": embedder}, "memory": {"worker": False}})

    def fill(user: str, said: list[dict[str, str]]) -> None:
        for day, start in enumerate(range(0, len(said), SITTING)):
            memory.add(said[start : start + SITTING], user=user, session=f"s{day}", at=START + timedelta(day))

    def recall(query: str) -> None:
        found.append(bool(memory.recall(query, user="maria").text))

    memory, found = engine.memory, []
    start = time.perf_counter()
    fill("maria", turns(count, 0))
    memory.flush()
    figures: dict[str, object] = {"turns": count, "indexed_per_s": round(count / (time.perf_counter() - start))}
    start = time.perf_counter()
    recall(queries(0)[0])
    figures["first_recall_ms"] = round((time.perf_counter() - start) * 1000)
    done = 0
    for seed, total in enumerate((count, 10 * count), 1):
        for other in range(done, done := total // OTHER_USERS_TURNS):  # stored and queued, but not embedded
            fill(f"other-{other}", turns(OTHER_USERS_TURNS, other + 1))
        figures[f"recall_beside_{total}_turns"] = timed(recall, queries(seed))
    figures["answered"] = round(100 * statistics.fmean(found), 1)
    figures["record"] = timed(lambda turn: memory.add([turn], user="maria", session="new"), turns(QUERIES, -1))
    engine.close()
    return figures


def mem0(folder: str, count: int) -> dict[str, object]:
    from mem0 import Memory

    unused_model = {"api_key": "none", "openai_base_url": "http://model.invalid/v1"}
    memory = Memory.from_config({
        "embedder": {"provider": "huggingface", "config": {"model": MODEL, "embedding_dims": 384}},
        "vector_store": {"provider": "qdrant", "config": {"path": folder, "embedding_model_dims": 384}},
        "llm": {"provider": "openai", "config": unused_model},
        "history_db_path": f"{folder}/history.db",
    })  # fmt: skip
    record = timed(lambda turn: memory.add([turn], user_id="maria", infer=False), turns(count, 0))
    recall = timed(lambda query: memory.search(query, filters={"user_id": "maria"}), queries(1))
    return {"turns": count, "recall": recall, "record": record}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--store", help="an empty store, to throw away after; by default a temporary SQLite file")
    parser.add_argument("--turns", type=int, default=10_000)
    parser.add_argument("--embedder", default="local")
    parser.add_argument("--orders", type=int, nargs="+")
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.orders:
        from benchmarks import growth

        for orders in options.orders:
            print(json.dumps(growth.measure(orders, options.embedder)), flush=True)
        return
    with tempfile.TemporaryDirectory() as folder:
        if options.as_peer:
            print(json.dumps({"with": "mem0", **mem0(folder, options.turns)}))
            return
        figures = cerne(options.store or f"{folder}/cerne.db", options.turns, options.embedder)
        print(json.dumps({"with": "cerne", **figures}), flush=True)
        if options.peer:
            quiet = {"MEM0_TELEMETRY": "False", "MEM0_DIR": folder, "HF_HUB_OFFLINE": "1", "DO_NOT_TRACK": "1"}
            command = [str(options.peer), "-m", "benchmarks.memory", "--as-peer", "--turns", str(options.turns)]
            sys.exit(subprocess.run(command, env=os.environ | quiet, check=False).returncode)


if __name__ == "__main__":
    main()
