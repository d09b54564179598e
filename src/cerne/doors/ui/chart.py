"""The geometry of a chart, in percentages, so that it stretches to any width and its labels keep their size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from statistics import fmean

from cerne.diagnose.cost import BillLine, Charge

MAX_BARS = 100
MIN_SLOTS = 12
STEPS = 4


@dataclass(frozen=True, slots=True)
class Bar:
    """One call, or the average of several neighbours."""

    lines: Sequence[BillLine]
    everything: float
    cerne: float
    cached: float

    @property
    def digested(self) -> bool:
        return any(line.digested for line in self.lines)


class Chart:
    def __init__(self, lines: Sequence[BillLine], measure: Callable[[Charge], float]) -> None:
        self.calls_per_bar = size = max(ceil(len(lines) / MAX_BARS), 1)
        self.bars = [_bar(lines[start : start + size], measure) for start in range(0, len(lines), size)]
        self.slot = 100 / max(len(self.bars), MIN_SLOTS)
        peak = max((max(bar.everything, bar.cerne) for bar in self.bars), default=0) or 1
        step = _round_up(peak / STEPS)
        self.ticks = [step * index for index in range(ceil(peak / step) + 1)]
        self.places = max(2, -floor(log10(step)))
        """The decimal places that tell one tick from the next."""
        self.labelled_every = max(int(_round_up(max(len(self.bars), MIN_SLOTS) / 8)), 1)

    def height(self, value: float) -> float:
        return round(100 * value / self.ticks[-1], 2)


def _bar(lines: Sequence[BillLine], measure: Callable[[Charge], float]) -> Bar:
    everything, cerne = fmean(measure(line.everything) for line in lines), fmean(measure(line.cerne) for line in lines)
    return Bar(lines, everything, cerne, fmean(line.cerne.cached for line in lines))


def _round_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    unit = 10.0 ** floor(log10(value))
    return next(unit * multiple for multiple in (1, 2, 5, 10) if unit * multiple >= value)
