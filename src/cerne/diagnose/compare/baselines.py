"""What people do today without Cerne: keep a window of messages, or summarise when the history passes a threshold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cerne.errors import InputError
from cerne.log.messages import Message

LONGEST_SUMMARY = 2000  # tokens
SUMMARY_SHARE, KEPT_SHARE = 0.1, 0.25  # of the threshold


class CutHistory(NamedTuple):
    messages: Sequence[Message]
    summarised: Sequence[Message] = ()
    """What a model read just now to write the first of `messages`."""


Cutter = Callable[[Sequence[Message]], CutHistory]
"""Called with the whole history before each call of one conversation, in order."""


@dataclass(frozen=True, slots=True)
class Baseline:
    setup: str
    title: str
    start: Callable[[float], Cutter]
    """Called for each conversation, with its model's tokens for each of Cerne's."""


def baselines(window: int | None, summarise_at: int | None) -> list[Baseline]:
    if any(number is not None and number < 1 for number in (window, summarise_at)):
        raise InputError("`window` and `summarise_at` must be at least 1.")
    found = []
    if window:
        found.append(Baseline("window", f"Last {window:,} messages", lambda _: _window(window)))
    if summarise_at:
        found.append(
            Baseline("summary", f"Summary at {summarise_at:,}", lambda ratio: _Summariser(summarise_at / ratio))
        )
    return found


def _window(size: int) -> Cutter:
    return lambda history: CutHistory(history[_valid_start(history, len(history) - size) :])


class _Summariser:
    """No model writes the summary, so it has a size and no words."""

    def __init__(self, threshold: float) -> None:
        self._threshold, self._start = threshold, 0
        self._summary: list[Message] = []

    def __call__(self, history: Sequence[Message]) -> CutHistory:
        held = [*self._summary, *history[self._start :]]
        if sum(each.tokens for each in held) <= self._threshold or (start := self._kept_from(history)) <= self._start:
            return CutHistory(held)
        size = min(LONGEST_SUMMARY, round(SUMMARY_SHARE * self._threshold))
        self._summary, self._start = [Message("user", opaque=(f"summary to {start}",), opaque_tokens=size)], start
        return CutHistory([*self._summary, *history[start:]], held)

    def _kept_from(self, history: Sequence[Message]) -> int:
        start, room = len(history), KEPT_SHARE * self._threshold
        while start and (room := room - history[start - 1].tokens) >= 0:
            start -= 1
        return _valid_start(history, start)


def _valid_start(history: Sequence[Message], start: int) -> int:
    """Providers refuse a result without its call, and the newest message always stays."""
    start = max(min(start, len(history) - 1), 0)
    while start and history[start].role == "tool":
        start -= 1
    return start
