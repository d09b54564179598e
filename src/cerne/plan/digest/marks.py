"""What a transcript's lines mean to each other: which were replaced or repeated, and which an agent goes on from."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath
from posixpath import dirname

from cerne.lang.wording import Wording
from cerne.plan.digest.transcript import Exchange, Quote
from cerne.speech import asks_for_work
from cerne.text.folding import fold
from cerne.text.sentences import without_repeats
from cerne.text.values import clip, exact_values, is_file
from cerne.tools.use.reads import command_of, files_shown, is_same_file, is_unchanged, runs_tests, shows_file
from cerne.tools.use.records import ToolUse

COMPARED = 200  # exchanges; older ones will not fit anyway
STOCK_QUESTION = 3  # times that it is asked
MIN_REPEAT_LENGTH = 100  # characters


def mark_stale(exchanges: Sequence[Exchange], wording: Wording) -> None:
    """Reads that a later read or write overtook, and the replies that stood on them alone."""
    newest: dict[str, Quote] = {}
    written: set[str] = set()
    for exchange in reversed(exchanges):
        for line in reversed(exchange.lines):
            if (record := line.record) is None:
                continue
            written.update(record.written)
            if not record.read or record.failed or is_unchanged(record.result.text):
                continue
            later = newest.setdefault(record.read, line).record
            if written and any(is_same_file(shown, each) for shown in files_shown(record.call) for each in written):
                line.is_stale, line.marks = True, [wording.file_changed]
            elif later and later.result.text != record.result.text and later.rows != record.rows:
                line.is_stale, line.marks = True, [wording.replaced]
        if (calls := [line for line in exchange.lines if line.record]) and all(line.is_stale for line in calls):
            for reply in exchange.of_kind("reply"):
                reply.marks.append(wording.outdated)


def drop_repeated_sentences(lines: Sequence[Quote]) -> None:
    later: set[str] = set()
    replies = [line for line in reversed(lines) if line.kind == "reply" and not line.told.is_covered][: 2 * COMPARED]
    asked = Counter(line.question for line in replies)
    for line in replies:
        if asked[line.question] >= STOCK_QUESTION:  # as "Anything else?", which gives no answer its meaning
            line.question = ""
        line.words = without_repeats(line.words, later)


def fold_repeats(exchanges: Sequence[Exchange]) -> list[Exchange]:
    """Exchanges that did and said the same become the last of them, with a count."""
    same: dict[tuple[str, ...], list[Exchange]] = {}
    outlines = {exchange: _outline(exchange) for exchange in exchanges[-COMPARED:]}
    counts = Counter(outlines.values())
    for exchange, outline in outlines.items():
        if counts[outline] > 1 and (key := _repeat_key(exchange)):
            same.setdefault(key, []).append(exchange)
    earlier = set()
    for *others, last in same.values():
        earlier.update(others)
        last.lines[0].marks += [f"{len(others) + 1}×"] if others else []
        for line in last.of_kind("action") if others else ():
            line.marks.append(f"{len(others) + 1}×")
    return [exchange for exchange in exchanges if exchange not in earlier]


def _outline(exchange: Exchange) -> tuple[str, ...]:
    """What repeats share, short of their results, which are slow to read."""
    return tuple(line.words for line in exchange.lines if line.kind != "user")


def _repeat_key(exchange: Exchange) -> tuple[str, ...]:
    asked, rest = exchange.of_kind("user"), [line for line in exchange.lines if line.kind != "user"]
    done = [f"{r.call.name} {r.call.arguments} {r.rows}" for line in rest if len(rest) < 8 and (r := line.record)]
    said = [line.words for line in rest]
    if exchange.question or not asked or len(rest) >= 8 or not (done or sum(map(len, said)) >= MIN_REPEAT_LENGTH):
        return ()
    return (fold(" ".join(line.words for line in asked)), *done, *said)


MAX_FILES = 40
LISTING_LENGTH, ROW_LENGTH = 20_000, 80  # characters
OPEN_ERROR_CALLS = 8  # an error older than this many calls was worked around
MIN_STEPS = 3
TALK_LINES, PLAY_LINES = 4, 40
LOOKUP_LENGTH = 1500  # characters; most rows of a longer listing will never matter

_WRITER = re.compile(r"\b(?:cat|echo|printf|tee|sed|perl|apply_patch)\b")
_LISTED = re.compile(r"^(?:\./)?([\w./-]+)(?::.*|$)", re.MULTILINE)
_STEP = re.compile(r"^\W{0,6}(?:\w+ )?\d{1,2}[.):]\W|^\s*[-*] \[[ x]\]", re.MULTILINE)


def newest_plans(lines: Sequence[Quote]) -> list[Quote]:
    """One for each tool that holds a plan, and the last list of steps that the user simply said yes to."""
    by_tool = {line.record.call.name: line for line in lines if line.kind == "plan" and line.record}
    answers = (line for line in reversed(lines) if line.asked and len(_STEP.findall(line.asked.words)) >= MIN_STEPS)
    approval = next((line for line in answers if _goes_ahead(line.words)), None)
    return [*by_tool.values(), *([approval, approval.asked] if approval and approval.asked else [])]


def last_test(lines: Sequence[Quote]) -> Quote | None:
    runs = (line for line in reversed(lines) if line.record and not line.record.read and runs_tests(line.record.call))
    return next(runs, None)


def open_error(lines: Sequence[Quote]) -> Quote | None:
    """The last of the recent calls that failed, and has not been made again with success."""
    worked = set()
    for line in [line for line in reversed(lines) if line.record][:OPEN_ERROR_CALLS]:
        if record := line.record:
            same = command_of(record.call) or record.call.name
            if record.failed and same not in worked:
                return line
            worked.add(same)
    return None


def in_play(lines: Sequence[Quote], cut: int) -> list[Quote]:
    """Recent lookups of something that is still being talked about, or that gave a value which is still in use."""
    start = next((number for number, line in enumerate(lines) if line.told.position >= cut), len(lines))
    talk = frozenset().union(*(exact_values(line.words) for line in lines[max(0, start - TALK_LINES) :]))
    recent = (line for line in lines[max(0, start - PLAY_LINES) : start] if line.kind == "lookup" and not line.is_stale)
    return [line for line in recent if _is_about(line, talk)]


def _is_about(line: Quote, talk: frozenset[str]) -> bool:
    result = line.told.message.text
    if line.record is None or len(result) > LOOKUP_LENGTH or shows_file(line.record.call):
        return False
    return bool(exact_values(line.words)) and not talk.isdisjoint(exact_values(f"{line.words} {result}"))


def files_changed(lines: Sequence[Quote]) -> tuple[list[str], list[str]]:
    """Those written, each with what wrote it, which tells a new file from an edited one, and those deleted."""
    writers: dict[str, set[str]] = {}
    deleted: list[str] = []
    for record in (line.record for line in lines if line.record):
        for path in record.written:
            command = (command_of(record.call) or "").partition("\n")[0]
            writers[path] = {*writers.pop(path, ()), next(reversed(_WRITER.findall(command)), record.call.name)}
            deleted = [each for each in deleted if not is_same_file(each, path)]
        for name in record.removed:
            writers = {path: names for path, names in writers.items() if not _is_named(path, name)}
            deleted.append(name)
    return [f"{path} ({', '.join(sorted(names))})" for path, names in writers.items()][-MAX_FILES:], deleted[
        -MAX_FILES:
    ]


def _is_named(path: str, name: str) -> bool:
    """By itself, a folder of its or a pattern. Where the agent stands is unknown, so a relative name is any ending."""
    file, pattern = PurePosixPath(path), PurePosixPath(name)
    if file.is_absolute() == pattern.is_absolute():
        return any(len(each.parts) == len(pattern.parts) > 0 and each.match(name) for each in (file, *file.parents))
    return is_same_file(path, name) or ("*" not in name and f"/{pattern}/" in path)


def files_read(lines: Sequence[Quote]) -> list[str]:
    """Those that were only read, the most recent last."""
    records = [line.record for line in reversed(lines) if line.record]
    written = {path for record in records for path in record.written}
    shown = (path for record in records if record.read and not record.failed for path in files_shown(record.call))
    return _not_removed([path for path in dict.fromkeys(shown) if path not in written][:MAX_FILES][::-1], records)


def files_found(lines: Sequence[Quote]) -> list[str]:
    """What searches said of files that lie beside those in hand, a row for each. Else the agent would search again."""
    records = [line.record for line in lines if line.record][-COMPARED:]
    known = {path for record in records for path in (*record.written, *files_shown(record.call))}
    folders = {dirname(path).lstrip("/") for path in known} - {""}
    searches = (record for record in records if record.read and not shows_file(record.call))
    rows = (row for record in searches for row in _LISTED.finditer(record.result.text[:LISTING_LENGTH]))
    near = {row[1]: row[0] for row in rows if dirname(row[1]).lstrip("/") in folders and is_file(row[1])}
    others = [path for path in list(near)[-MAX_FILES:] if not any(is_same_file(path, each) for each in known)]
    return [clip(near[path], len(path) + ROW_LENGTH) for path in _not_removed(others, records)]


def _not_removed(paths: list[str], records: Sequence[ToolUse]) -> list[str]:
    removed = [name for record in records for name in record.removed][:MAX_FILES]
    return [path for path in paths if not any(_is_named(path, name) for name in removed)]


def _goes_ahead(words: str) -> bool:
    """It may go on to add something: "Looks good, but keep the old flag". A question approves nothing."""
    return "?" not in words and not asks_for_work(re.split(r"[,.!;\n]", words, maxsplit=1)[0])
