"""One target under atheris, which takes the process over: python -m fuzz.driver TARGET FINDINGS LIBFUZZER_ARGUMENTS"""

import importlib
import json
import random
import sys
import traceback
from pathlib import Path

import atheris

ODD = [None, True, 0, -1, 1.5, 1e308, float("nan"), 10**30, "", " ", "\0", "\ud800", "a\nb", [], [[]], [1], {}, [{}]]


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Changed bytes are seldom still JSON, so most mutations change one value of one line instead."""
    chance, lines = random.Random(seed), data[1:].split(b"\n")
    at = chance.randrange(len(lines))
    if chance.random() < 0.75:
        prefix = b"data: " if lines[at].startswith(b"data: ") else b""
        try:
            lines[at] = prefix + json.dumps(_changed(json.loads(lines[at].removeprefix(prefix)), chance)).encode()
            return (data[:1] + b"\n".join(lines))[:max_size]
        except (ValueError, RecursionError):
            pass
    return atheris.Mutate(data, max_size)


def _changed(value, chance):
    holders = [[value]]
    places = []
    for holder in holders:
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            holders += [holder[key]] if isinstance(holder[key], dict | list) else []
    (holder, key), (other, other_key), roll = chance.choice(places), chance.choice(places), chance.random()
    borrowed = json.loads(json.dumps(other[other_key]))
    if roll < 0.15 and holder is not holders[0]:
        del holder[key]
    elif roll < 0.3 and isinstance(holder, list):
        holder.insert(chance.randrange(len(holder) + 1), json.loads(json.dumps(holder[key])))
    else:
        holder[key] = borrowed if roll < 0.5 else chance.choice(ODD)
    return holders[0][0]


def main(name: str, findings: str, *arguments: str) -> None:
    with atheris.instrument_imports(include=["cerne", "yaml", "fuzz"], enable_loader_override=False):
        targets = importlib.import_module("fuzz.targets")

    def test(data: bytes) -> None:
        """Goes on after a failure, and keeps the shortest input for each place that fails."""
        try:
            targets.attempt(name, data)
        except Exception as error:  # noqa: BLE001 - that is the finding
            frames = traceback.extract_tb(error.__traceback__)
            place = [frame for frame in frames if {"cerne", "targets.py"} & set(Path(frame.filename).parts)][-1]
            path = Path(findings, f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}")
            if not path.exists() or len(data) < path.stat().st_size:
                path.write_bytes(data)

    atheris.Setup([sys.argv[0], *arguments], test, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
