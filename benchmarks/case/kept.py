"""Whether what a customer asks about later is in view, and whether the facts are right. Both match strings."""

from datetime import datetime
from functools import partial

import cerne
from benchmarks.quality import retrieval, threads


def questions(rows, model, options):
    for name, settings in (("case", {"model": model}), ("no model", {})):
        figures = threads.measure(name, rows, partial(threads.questions, settings=settings, flush=_flush))
        print(f"{name}: " + "; ".join(f"{figure} {value:,.1f}" for figure, value in figures.items()), flush=True)


def facts(cases, model, options):
    def learn(settings, sessions):
        with cerne.Engine(":memory:", settings=settings) as engine:
            for number, session in enumerate(sessions):
                at = datetime.fromisoformat(session["at"])
                engine.memory.add(session["messages"], user="u", session=f"s{number}", at=at)
            _flush(engine)
            return [fact.text for fact in engine.memory.facts(user="u")]

    for name, settings in (("case", {"model": model}), ("no model", {})):
        figures = retrieval.facts(name, cases, lambda sessions, settings=settings: learn(settings, sessions))
        print(f"{name}: {figures['passed']:.1f}% passed", flush=True)


def _flush(engine):
    engine.flush()
    if failed := [case.error for case in engine.cases.all() if case.error]:
        raise SystemExit(f"An update failed. {failed[0]}")
