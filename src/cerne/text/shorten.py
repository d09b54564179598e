"""Cutting long text so that both its ends stay. The marker says what is left out and how to get it."""

import re
from collections.abc import Iterable
from itertools import groupby

from cerne.lang.phrases import TOOLS
from cerne.text import tokens

START_SHARE, ALARM_SHARE = 0.6, 0.15
MAX_ALARMS = 8
GAP_TOKENS = 14
MIN_RUN = 5
GAP = "[…]"
LONGEST_TOKEN = 16  # characters, for all but rare tokens

_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
# Half of an id or an amount would read as another one.
_BROKEN_START, _BROKEN_END = re.compile(r'\A[^\s",]{0,80}(?:,\d+)?[\s",]+'), re.compile(r'[\s"][^\s"]{0,80}\Z')


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


def quieten(text: str) -> str:
    """Output as a terminal showed it: no colour codes, progress bars at their end, and runs of a line counted."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in without_colours(text).split("\n"))
    kept: list[str] = []
    for line, run in groupby(lines):
        count = sum(1 for _ in run)
        kept += (
            [line, f"[the line above, {count} times in all]"] if count >= MIN_RUN and line.strip() else [line] * count
        )
    return "\n".join(kept)


def shorten(text: str, limit: int, reach: str) -> str:
    """The start, the end and the lines that report errors, in about `limit` tokens. `reach` is how to get the rest."""
    lines = text.split("\n")
    if len(lines) == 1 and text.count("\\n") > 2:  # a JSON string holds the lines
        lines = text.replace("\\n", "\\n\n").split("\n")
    room = limit - tokens.count(reach) - 2 * GAP_TOKENS
    sizes = [size + 1 for size in tokens.count_each(lines)]
    kept = _taken(range(len(lines)), sizes, room * START_SHARE)
    alarms = [number for number in range(len(kept), len(lines)) if TOOLS.alarm.any_case.search(lines[number])][
        :MAX_ALARMS
    ]
    kept |= _taken(alarms, [size + GAP_TOKENS for size in sizes], room * ALARM_SHARE)
    spent = sum(sizes[number] for number in kept) + GAP_TOKENS * len(kept.intersection(alarms))
    kept |= _taken(reversed(range(len(lines))), sizes, room - spent)
    if not kept.issuperset((0, len(lines) - 1)) or sum(sizes[number] for number in kept) < room / 10:
        return both_ends(text, room, f"\n[… the middle is left out; {reach}]\n")
    return "\n".join(_with_gaps(lines, kept, reach))


def both_ends(text: str, limit: int, gap: str = f" {GAP} ") -> str:
    """In about `limit` tokens, cut between words."""
    if len(text) <= limit or (len(text) < LONGEST_TOKEN * limit and tokens.count(text) <= limit):
        return text
    head = max(1, int(START_SHARE * limit))
    start = tokens.truncate(text[: LONGEST_TOKEN * head], head)
    end, tail = text[max(len(start), len(text) - LONGEST_TOKEN * limit) :], limit - head - 2
    while end and (size := tokens.count(end)) > tail:
        end = end[-(len(end) * tail // size) :] if len(end) * tail >= size else ""
    return f"{_BROKEN_END.sub('', start) or start}{gap}{_BROKEN_START.sub('', end)}".strip()


def _taken(numbers: Iterable[int], sizes: list[int], room: float) -> set[int]:
    taken = set()
    for number in numbers:
        if (room := room - sizes[number]) < 0:
            break
        taken.add(number)
    return taken


def _with_gaps(lines: list[str], kept: set[int], reach: str) -> Iterable[str]:
    expected, how = 0, f" of {len(lines)} left out; {reach}"
    for number in [*sorted(kept), len(lines)]:
        if number > expected:
            yield f"[… lines {expected + 1}–{number}{how}]"
            how = " left out"
        yield from lines[number : number + 1]
        expected = number + 1
