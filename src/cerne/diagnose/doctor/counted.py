"""The checks that need no model: how much is sent, how much of it is waste, and what breaks the prompt cache."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, zip_longest
from statistics import fmean, median
from typing import Any, TypeVar

from cerne.diagnose.doctor.finding import Checkup, Findings, Load, percent
from cerne.diagnose.transcript import uses_in
from cerne.dialects import ANTHROPIC
from cerne.dialects.request import Request
from cerne.errors import InputError
from cerne.lang.phrases import DOCTOR, Phrase
from cerne.search.analyser import terms
from cerne.text import tokens, wire
from cerne.text.sentences import sentences
from cerne.text.wire import dump
from cerne.tools.use.prune import prune
from cerne.tools.use.reads import is_unchanged, read_key, rule_for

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


MANY, USED_SHARE, WASTED_TOKENS = 8, 0.25, 300
_PROSE_WORDS = 12
_TAGGED = re.compile(
    r"<(cerne-knowledge|document|doc|passage|chunk|source)\b[^<>]{0,500}>((?:(?!<\1\b).)*?)</\1>", re.DOTALL
)
_HEADED = Phrase(r"(?m:^)\W{0,4}{doctor.passage} ?#?\d+\b")


def unused_documents(checkup: Checkup) -> Findings:
    turns = checkup.transcript.turns
    said: defaultdict[int, set[str]] = defaultdict(set)
    for position, reply in checkup.replies.items():
        said[turns[position]] |= set(terms(reply.full_text)) if reply.speech else set()
    places, retrieved, used, wasted = [], 0, 0, 0
    for position, documents in _retrievals(checkup):
        if len(documents) < MANY or not said[turns[position]]:
            continue
        unused = _unused(documents, said[turns[position]])
        if len(documents) - len(unused) <= USED_SHARE * len(documents):
            places.append(position)
            retrieved, used = retrieved + len(documents), used + len(documents) - len(unused)
            wasted += sum(tokens.count_each(unused))
    if wasted >= WASTED_TOKENS:
        yield checkup.finding("unused_documents", places, retrieved=retrieved, used=used, tokens=wasted)


def _unused(documents: list[str], said: set[str]) -> list[str]:
    """A document was used if the replies have two terms, or one figure, that few of the others have."""
    vocabularies = [set(terms(document)) for document in documents]
    spread = Counter(term for vocabulary in vocabularies for term in vocabulary)
    telling = {term for term in said if spread[term] <= max(len(documents) // 4, 1)}
    weights = [sum(1 + (not term.isalpha()) for term in vocabulary & telling) for vocabulary in vocabularies]
    return [document for document, weight in zip(documents, weights, strict=True) if weight < 2]


def _retrievals(checkup: Checkup) -> Iterator[tuple[int, list[str]]]:
    for position, request in checkup.logged or [(len(checkup.messages), checkup.transcript.whole)]:
        # Documents in a system prompt were put there for the turn that it was sent with.
        if position >= len(checkup.messages) or checkup.messages[position - 1].role == "user":
            yield position - 1, _marked(request.system)
    for position, message in enumerate(checkup.messages):
        if call := checkup.answered.get(position):
            yield (
                position,
                _marked(message.text) or _listed(message.text, bool(DOCTOR.search.any_case.search(call.name))),
            )
        elif message.role != "assistant":
            yield position, _marked(message.text)


def _marked(text: str) -> list[str]:
    return [body for _, body in _TAGGED.findall(text)] or _HEADED.any_case.split(text)[1:]


def _listed(text: str, is_search: bool) -> list[str]:
    """The longest list of prose in a result. A catalogue's rows or a program's lines are not documents."""
    try:
        found = max(_lists(wire.parse(text), depth=4), key=len, default=[])
    except InputError:
        found = text.split("\n\n") if is_search else []
    return [item if isinstance(item, str) else wire.text(item) for item in found if _is_prose(item, depth=3)]


def _lists(value: Any, depth: int) -> Iterator[list[Any]]:
    if isinstance(value, list):
        yield value
    if depth and isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _lists(child, depth - 1)


def _is_prose(item: Any, depth: int) -> bool:
    if isinstance(item, dict):
        return depth > 0 and any(_is_prose(value, depth - 1) for value in item.values())
    return isinstance(item, str) and sum(word.isalpha() for word in item.split()) >= _PROSE_WORDS


LONG_SYSTEM = 1500  # tokens
MIDDLE = (0.15, 0.8)
_MOST_RULES = 100


def buried_rule(checkup: Checkup) -> Findings:
    """Models follow the start and the end of a long prompt better than its middle."""
    system = checkup.system
    if tokens.count(system) < LONG_SYSTEM:
        return
    depths = {
        rule: percent(system.find(rule), len(system))
        for rule in _stressed(system)[:_MOST_RULES]
        if system.find(rule) >= MIDDLE[0] * len(system) and system.rfind(rule) <= MIDDLE[1] * len(system)
    }
    if depths:
        deepest = min(depths, key=lambda rule: abs(depths[rule] - 50))
        yield checkup.finding("buried_rule", [0], rule=deepest, percent=depths[deepest], rules=len(depths))


def _stressed(system: str) -> list[str]:
    """What the prompt's author stressed. Where many rules are stressed, none stands out as the important one."""
    said = sentences(system)
    emphatic = [each for each in said if DOCTOR.emphatic.regex.search(each)]
    stressed = emphatic or [each for each in said if DOCTOR.forbids.any_case.match(each)]
    return stressed if len(stressed) <= len(said) / 10 else []


HABIT = 2  # one change is a digest or a new release; more is a habit
_AROUND = 40


def changed_start(checkup: Checkup) -> Findings:
    changes: defaultdict[str, list[int]] = defaultdict(list)
    example = ""
    for (_, before), (position, after) in pairwise(checkup.logged):
        if before.tokens < checkup.profile.cache_minimum or not checkup.profile.cache_seconds or after.remote:
            continue
        if part := _changed_part(before, after):
            changes[part].append(position - 1)
        if part == "system":
            same = next((at for at, pair in enumerate(zip_longest(before.system, after.system)) if pair[0] != pair[1]))
            example = after.system[max(same - _AROUND, 0) : same + _AROUND]
    for part, places in changes.items():
        if len(places) >= HABIT:
            quotes = {"text": example} if part == "system" else {}
            yield checkup.finding(f"cache_{part}_changed", places, calls=len(places), **quotes)


def _changed_part(before: Request, after: Request) -> str | None:
    if before.toolset.id != after.toolset.id:
        return "tools"
    if before.system != after.system:
        return "system"
    # The newest message is left out: rewriting it costs little, and clients often do.
    settled = [(message.role, message.text) for message in before.messages[:-1]]
    return "history" if settled != [(each.role, each.text) for each in after.messages[: len(settled)]] else None


def clock_in_prompt(checkup: Checkup) -> Findings:
    """With a log of the requests, `changed_start` has seen whether the prompt really changes."""
    system = checkup.transcript.whole.system
    if checkup.logged or not (calls := _cacheable(checkup)):
        return
    # The pattern skips a time on the hour, which someone typed. Any other was read from a clock.
    for found in DOCTOR.clock.regex.finditer(system):
        if DOCTOR.now.any_case.search(system, max(found.start() - _AROUND, 0), found.start()):
            yield checkup.finding("cache_clock", calls, text=found[0])
            return


def unmarked(checkup: Checkup) -> Findings:
    """Anthropic caches nothing unless the request says where."""
    transcript = checkup.transcript
    is_as_sent = transcript.whole.dialect is ANTHROPIC and transcript.is_complete and not transcript.reports
    if is_as_sent and transcript.model.startswith("claude") and (calls := _cacheable(checkup)):
        last = checkup.logged[-1][1] if checkup.logged else transcript.whole
        if b'"cache_control":' not in dump(last.body):
            yield checkup.finding("cache_unmarked", calls, calls=len(calls))


def missed(checkup: Checkup) -> Findings:
    """By the provider's own counts. One that never reports a read may have no cache, which is not a miss."""
    reported = [(position, usage) for position, usage in enumerate(checkup.transcript.usages) if usage]
    lost = {
        position: before.input - after.cache_read
        for (_, before), (position, after) in pairwise(reported)
        if checkup.profile.cache_minimum <= before.input <= after.input and after.cache_read < before.input / 2
    }
    if len(lost) >= HABIT and any(usage.cache_read or usage.cache_write for _, usage in reported):
        yield checkup.finding("cache_missed", lost, calls=len(lost), tokens=sum(lost.values()))


def _cacheable(checkup: Checkup) -> list[int]:
    """The calls that could have read a cache, if there are enough of them to matter."""
    calls = [
        load.position - 1 for before, load in pairwise(checkup.loads) if before.total >= checkup.profile.cache_minimum
    ]
    return calls if len(calls) >= HABIT and checkup.profile.cache_seconds else []


CHECKS = (
    tool_loop,
    cost_climbing,
    latency_climbing,
    unused_documents,
    buried_rule,
    noise,
    history_share,
    distant_references,
    no_digest,
    tools_share,
    changed_start,
    clock_in_prompt,
    unmarked,
    missed,
)
