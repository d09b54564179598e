"""What each ranking weight earns on a folder of labelled data, and better values for them.

    python -m benchmarks.weights FOLDER [SET ...] [--fit]

It scores the knowledge, memory and tools sets with each weight of cerne/search/relevance.py at zero in turn. With --fit
it moves one weight at a time while the mean of the figures rises, and prints the table. It writes nothing. A fit
flatters the sets that it was made on, so name some and check it on the others. No figure here measures codes, facts
that a message calls for, or the fit of a tool, so the tests are what guards those weights.
"""

import argparse
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import fmean

import cerne
from benchmarks.quality import contenders
from benchmarks.quality.__main__ import MEASURES, rows_of
from cerne.search import embeddings
from cerne.search.relevance import WEIGHTS

STEPS = (0.7, 1.4)
LEAST_GAIN = 0.2  # points; less is a question or two


class Loaded(contenders.Cerne):
    """Indexes each set once, and keeps every engine open."""

    def __init__(self, stack):
        super().__init__(stack, None)
        self.searches = {}

    def restart(self):
        return self.stack.enter_context(cerne.Engine(":memory:"))

    def load(self, kind, items, *more):
        if id(items) not in self.searches:
            self.searches[id(items)] = getattr(self, kind)(items, *more)
        return self.searches[id(items)]


def figures(loaded, kind, sets):
    scored = {name: MEASURES[kind](name, rows, partial(loaded.load, kind)) for name, rows in sets.items()}
    return {f"{name} {figure}": value for name, own in scored.items() for figure, value in own.items()}


def trying(measure, row, signal, value):
    kept, WEIGHTS[row][signal] = WEIGHTS[row][signal], value
    try:
        return measure()
    finally:
        WEIGHTS[row][signal] = kept


def ablate(measure, weights):
    usual = measure()
    print(", ".join(f"{figure} {value:.1f}" for figure, value in usual.items()))
    for row, signal in weights:
        changes = {figure: value - usual[figure] for figure, value in trying(measure, row, signal, 0).items()}
        shown = ", ".join(f"{figure} {change:+.1f}" for figure, change in changes.items() if abs(change) >= 0.05)
        print(f"  without {row} {signal}: {shown or 'no change'}", flush=True)


def fit(measure, weights):
    top, moved = fmean(measure().values()), True
    while moved:
        moved = False
        for row, signal in weights:
            values = [round(WEIGHTS[row][signal] * step, 3) for step in STEPS]
            mean, value = max((fmean(trying(measure, row, signal, value).values()), value) for value in values)
            if mean >= top + LEAST_GAIN:
                print(f"  {row} {signal} = {value}: the mean goes from {top:.1f} to {mean:.1f}", flush=True)
                top, moved, WEIGHTS[row][signal] = mean, True, value
    for row in dict(weights):
        print(f"{row!r}: {WEIGHTS[row]},")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--fit", action="store_true")
    options = parser.parse_args()
    found = {path.name.partition(".")[0]: path for path in sorted(options.folder.glob("*.jsonl*"))}
    if missing := [name for name in options.sets if name not in found]:
        parser.error(f"{options.folder} has no set named {', '.join(missing)}")
    embeddings.CACHED_QUERIES = 1_000_000  # so that no question is embedded twice
    for kind in ("knowledge", "memory", "tools"):
        if sets := {name: rows_of(found[name]) for name in options.sets or found if name.startswith(f"{kind}-")}:
            rows = [row for row in WEIGHTS if row.startswith(kind) and "by_words" not in row]  # those need no embedder
            weights = [(row, signal) for row in rows for signal in WEIGHTS[row]]
            with ExitStack() as stack:
                (fit if options.fit else ablate)(partial(figures, Loaded(stack), kind, sets), weights)


if __name__ == "__main__":
    main()
