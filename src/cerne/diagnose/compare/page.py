"""The comparison as one page of HTML."""

from collections.abc import Sequence
from importlib import resources
from math import ceil, floor, log10
from typing import Any

import jinja2

from cerne.diagnose.compare import rows
from cerne.diagnose.compare.result import TITLES, Outcome, Run
from cerne.diagnose.compare.scores import ARMS
from cerne.diagnose.compare.verdict import SideBySide
from cerne.diagnose.cost import format_dollars
from cerne.wire import well_formed

CHARTS, LISTED = 12, 50
WIDTH, HEIGHT = 400, 150


def page(comparison: SideBySide) -> str:
    source = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"dollars": format_dollars, "number": "{:,}".format}
    largest = sorted(comparison.conversations, key=lambda runs: -runs[0].usage.input)[:CHARTS]
    lost = [(runs[-1], call) for runs in comparison.conversations for call in runs[-1].calls if call.missing]
    failed = [attempt for attempt in comparison.scores.attempts if attempt.failures] if comparison.scores else []
    failed.sort(key=lambda attempt: attempt.arm != "digested")  # the controls are expected to fail
    html = environment.from_string(source).render(
        comparison=comparison,
        rows=rows,
        titles=TITLES,
        arms=ARMS,
        charts=[_chart(runs) for runs in largest],
        lost=lost,
        failed=failed,
        listed=LISTED,
        width=WIDTH,
        height=HEIGHT,
    )
    return well_formed(html)


def _chart(runs: Sequence[Run]) -> dict[str, Any]:
    peak = max(run.peak for run in runs)
    unit = 10 ** floor(log10(peak)) / 2
    top, last = round(ceil(peak / unit) * unit), max(len(runs[0].calls) - 1, 1)
    lines = {
        run.setup: " ".join(
            f"{WIDTH * index / last:.1f},{HEIGHT * (1 - call.tokens / top):.1f}"
            for index, call in enumerate(run.calls if len(run.calls) > 1 else run.calls * 2)
        )
        for run in runs
    }
    outcome = Outcome.of(runs[-1:], runs[:1])
    return {"name": runs[0].conversation, "calls": len(runs[0].calls), "top": top, "lines": lines, "outcome": outcome}
