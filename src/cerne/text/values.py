"""Exact values, which a model cannot make up once they are out of view, and cutting text without cutting them."""

import re
from collections.abc import Iterable
from itertools import groupby

from cerne.lang.phrases import TOOLS
from cerne.text import tokens
from cerne.text.folding import fold

MAX_LENGTH = 120

IDENTIFIER = re.compile(r"(?<![^\s@])[^\s@]++@\S+|\+?\(?\d(?:[ .()/-]{0,2}\d){8,}")
"""An e-mail address, or as many digits as a CPF, a phone or a card has."""
_WORD = re.compile(r"\w+(?:[./@:-]\w+)*")
_EXACT = re.compile(r"\d|\w[_./@]\w|[a-z][A-Z]")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")


def exact_values(text: str) -> frozenset[str]:
    return frozenset(word for word in _words(text) if _is_exact(word))


def terms_of(text: str) -> tuple[frozenset[str], frozenset[str]]:
    """The exact values, and the other words that are long enough to carry meaning."""
    words = _words(text)
    exact = frozenset(word for word in words if _is_exact(word))
    return exact, frozenset(fold(word)[:6] for word in words - exact if len(word) > 3)


def is_code(term: str, *, short_numbers: bool = False) -> bool:
    """Whether a search term looks like a SKU or an id, which only an exact match can answer.

    With `short_numbers`, so do four digits that are no year.
    """
    digits = sum(map(str.isdigit, term))
    if short_numbers and digits == len(term) == 4:
        return not term.startswith(("19", "20"))
    return digits >= 5 or (digits >= 2 and len(term) >= 4 and term[0].isalpha())


def is_file(value: str) -> bool:
    return TOOLS.file_name.regex.search(value) is not None


def clip(text: str, length: int) -> str:
    """One line of at most `length` characters, which ends between words so that no value is cut in half."""
    line = " ".join(text[: 4 * length].split())
    if len(line) <= length and len(text) <= 4 * length:
        return line
    return f"{line[:length].rpartition(' ')[0] or line[:length]}…"


def _words(text: str) -> set[str]:
    return set(_WORD.findall(_ESCAPED_SPACE.sub(" ", text) if "\\" in text else text))


def _is_exact(word: str) -> bool:
    return 3 < len(word) <= MAX_LENGTH and _EXACT.search(word) is not None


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
