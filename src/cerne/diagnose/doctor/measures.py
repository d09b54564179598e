"""How much is sent, how much of it is waste, and which way that is going."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from statistics import fmean, median
from typing import TypeVar

from cerne.diagnose.doctor.checkup import Checkup, Findings, Load, percent
from cerne.diagnose.transcript import uses_in
from cerne.lang.phrases import DOCTOR
from cerne.text import tokens
from cerne.tools.use.effects import is_unchanged
from cerne.tools.use.prune import prune
from cerne.tools.use.reads import read_key, rule_for

T = TypeVar("T")

NOISE_SHARE, NOISE_TOKENS = 0.2, 1000
HISTORY_SHARE, TOOLS_SHARE = 0.4, 0.1
RECURRING = 3
UNDIGESTED_TOKENS = 5000
SHORT_HISTORY = 1000  # tokens: a digest would save nothing
FAR_MESSAGES, FAR_TOKENS, FAR_SHARE = 20, 2000, 0.05
CLIMB, CLIMB_TOKENS, CLIMB_SECONDS = 2, 5000, 3
ENOUGH_CALLS = 9
LOOP = 4
_SHORTEST_REPEAT = 15  # tokens: "ok" and "obrigada" are not waste


def noise(checkup: Checkup) -> Findings:
    if checkup.is_managed or not checkup.loads:
        return
    wasted: Counter[str] = Counter()
    places = []
    for position, kind, size in _waste(checkup):
        wasted[kind] += size
        places.append(position)
    whole = checkup.transcript.whole.tokens
    if wasted.total() >= max(NOISE_TOKENS, NOISE_SHARE * whole):
        parts = {kind: wasted[kind] for kind in ("metadata", "repeats", "stale")}
        yield checkup.finding("noise", places, percent=percent(wasted.total(), whole), tokens=wasted.total(), **parts)


def _waste(checkup: Checkup) -> list[tuple[int, str, int]]:
    """From the newest message back, since the newest of each repeat or read is the one that counts."""
    waste: list[tuple[int, str, int]] = []
    seen: set[str] = set()
    reads: set[str] = set()
    for position, message in reversed(list(enumerate(checkup.messages))):
        call = checkup.answered.get(position)
        lean = prune(message.text, rule_for(call, checkup.prune_rules), call.name) if call else message.text
        left = message.tokens
        if lean != message.text and (saved := tokens.count(message.text) - tokens.count(lean)) > 0:
            waste.append((position, "metadata", saved))
            left -= saved
        read = read_key(call, checkup.prune_rules) if call and not message.failed else None
        if lean in seen and not message.calls and left >= _SHORTEST_REPEAT:
            waste.append((position, "repeats", left))
        elif read in reads:
            waste.append((position, "stale", left))
        seen.add(lean)
        reads |= {read} if read and not is_unchanged(message.text) else set()
    return waste


def history_share(checkup: Checkup) -> Findings:
    window = checkup.profile.window
    heavy = [load for load in checkup.loads if load.history > HISTORY_SHARE * window]
    if len(heavy) >= RECURRING:
        share = percent(max(load.history for load in heavy), window)
        yield checkup.finding("history_share", _asking(heavy), calls=len(heavy), percent=share, window=window)


def distant_references(checkup: Checkup) -> Findings:
    before, far = checkup.tokens_before, {}
    for position, uses in uses_in(checkup.transcript).items():
        sources = [use.source for use in uses if use.source is not None]
        oldest = min(sources, default=position)
        if position - oldest > FAR_MESSAGES and before[position] - before[oldest] > FAR_TOKENS:
            far[position] = position - oldest
    if len(far) >= max(RECURRING, FAR_SHARE * len(checkup.replies)):
        share = percent(len(far), len(checkup.replies))
        yield checkup.finding("distant_references", far, replies=len(far), percent=share, farthest=max(far.values()))


def no_digest(checkup: Checkup) -> Findings:
    long = [load for load in checkup.loads if load.total > UNDIGESTED_TOKENS and load.history > SHORT_HISTORY]
    # A system prompt and a first message may be long, but there is nothing in them to digest.
    long = [load for load in long if load.position > 2 * RECURRING]
    if long and not checkup.is_managed and not _has_digest(checkup):
        yield checkup.finding("no_digest", _asking(long), calls=len(long), peak=max(load.total for load in long))


def _has_digest(checkup: Checkup) -> bool:
    last = checkup.logged[-1][1] if checkup.logged else checkup.transcript.whole
    starts = [message.text[:500] for message in last.messages if message.role != "tool"]
    return any(map(DOCTOR.digest.any_case.search, [last.system, *starts[:3]]))


def tools_share(checkup: Checkup) -> Findings:
    window = checkup.profile.window
    heavy = [load for load in checkup.loads if load.tools > TOOLS_SHARE * window]
    if heavy and not checkup.transcript.whole.toolset.client_defers:
        size, used = max(load.tools for load in heavy), {call.name for each in checkup.messages for call in each.calls}
        share = percent(size, window)
        yield checkup.finding("tools_share", _asking(heavy), tokens=size, percent=share, window=window, used=len(used))


def tool_loop(checkup: Checkup) -> Findings:
    """The same call, with the same result, several times running in one turn."""

    def step(position: int) -> tuple[int, str, str, str]:
        call = checkup.answered[position]
        return checkup.transcript.turns[position], call.name, call.arguments, checkup.messages[position].text

    runs = [(key, list(run)) for key, run in groupby(checkup.answered, step)]
    loops = [
        (name, run)
        for (_, name, given, _), run in runs
        if len(run) >= LOOP and not DOCTOR.polls.any_case.search(name + given)
    ]
    if loops:
        name, longest = max(loops, key=lambda loop: len(loop[1]))
        yield checkup.finding("tool_loop", [place for _, run in loops for place in run], tool=name, times=len(longest))


def cost_climbing(checkup: Checkup) -> Findings:
    if len(checkup.loads) < ENOUGH_CALLS:
        return
    early, late = _ends(checkup.loads)
    first, last = (round(fmean(load.total for load in loads)) for loads in (early, late))
    if last >= max(CLIMB * first, first + CLIMB_TOKENS):
        yield checkup.finding("cost_climbing", _asking(late), first=first, last=last, times=round(last / first, 1))


def latency_climbing(checkup: Checkup) -> Findings:
    waits = _waits(checkup)
    if len(waits) < ENOUGH_CALLS:
        return
    early, late = _ends(list(waits))
    first, last = (median(waits[position] for position in part) for part in (early, late))
    short, long = (median(checkup.messages[position].tokens for position in part) for part in (early, late))
    # A longer reply takes longer to write, whatever the context.
    if last >= max(CLIMB * first * max(long / short, 1), first + CLIMB_SECONDS):
        yield checkup.finding("latency_climbing", late, first=round(first, 1), last=round(last, 1))


def _waits(checkup: Checkup) -> dict[int, float]:
    """Seconds until each reply. One that was only logged along with the next message has no time of its own."""
    times, waits = [*checkup.transcript.times, None, None], {}
    for position in checkup.transcript.call_positions:
        asked, replied, following = times[position - 1 : position + 2]
        if asked and replied and replied > asked and replied != following:
            waits[position] = (replied - asked).total_seconds()
    return waits


def _ends(series: Sequence[T]) -> tuple[Sequence[T], Sequence[T]]:
    third = len(series) // 3
    return series[:third], series[-third:]


def _asking(loads: Sequence[Load]) -> list[int]:
    """The newest message of each call."""
    return [load.position - 1 for load in loads]
