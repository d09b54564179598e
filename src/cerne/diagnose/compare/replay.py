"""One conversation under each set-up: what is sent, what it costs, and whether a call still sees what it is for."""

import re
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from cerne.case.prompt import INSTRUCTIONS
from cerne.case.turns import ACTION_TOKENS
from cerne.diagnose.compare.bench import Baseline, Bench, Step, missing_tools, tools_loaded_by
from cerne.diagnose.compare.result import ReplayedCall, Run
from cerne.diagnose.cost import Price, price_of
from cerne.diagnose.transcript import Transcript, Use, is_in_view, uses_in
from cerne.dialects.request import Request
from cerne.log.messages import Call, Message, Usage
from cerne.log.report import Report
from cerne.plan.caching import caching_of
from cerne.plan.profiles import Profile, profile_of
from cerne.text import tokens, wire
from cerne.tools.use.reads import holds_plan, strings_in, tools_called

RECENT = 20  # requests
SHORTEST_REQUEST, SHORTEST_STEP, OPENING = 5, 3, 30  # words
CASE_TOKENS = 600  # about what an update reads of the case, and what it writes
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")
_WORD = re.compile(r"\w+")


class Aims:
    def __init__(self, transcript: Transcript) -> None:
        self._requests: list[tuple[int, str]] = []
        self._plans: list[tuple[int, list[str]]] = []
        self._words: dict[str, str] = {}
        for position, message in enumerate(transcript.messages):
            if message.role == "user" and (opening := _opening(message.speech, SHORTEST_REQUEST)):
                self._requests.append((position, opening))
            self._plans += [(position, _steps(call)) for call in message.calls if holds_plan(call)]

    def requests_in_view(self, position: int, visible: Sequence[Message]) -> list[bool]:
        """For each recent request before `position`, whether its opening words are in view."""
        end = bisect_left(self._requests, position, key=lambda request: request[0])
        distinct = dict.fromkeys(opening for _, opening in self._requests[max(end - RECENT, 0) : end])
        return [self._shows(opening, visible) for opening in distinct]

    def plan_in_view(self, position: int, visible: Sequence[Message]) -> bool | None:
        """Whether every step of the newest plan is in view. None when there is no plan."""
        end = bisect_left(self._plans, position, key=lambda plan: plan[0])
        steps = self._plans[end - 1][1] if end else []
        return all(self._shows(step, visible) for step in steps) if steps else None

    def _shows(self, opening: str, visible: Sequence[Message]) -> bool:
        texts = (text for each in visible for text in (each.text, *(call.arguments for call in each.calls)))
        return any(opening in self._spaced(text) for text in texts)

    def _spaced(self, text: str) -> str:
        if text not in self._words:
            self._words[text] = f" {' '.join(_words(text))} "
        return self._words[text]


def _steps(call: Call) -> list[str]:
    texts = strings_in(call.arguments) if tools_called(call) else _texts(wire.parse(call.arguments))
    lines = (line for text in texts for line in text.splitlines())
    return [opening for line in lines if (opening := _opening(line, SHORTEST_STEP))]


def _texts(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        if isinstance(value := pending.pop(), str):
            yield value
        elif isinstance(value, (list, dict)):
            pending += value.values() if isinstance(value, dict) else value


def _opening(text: str, fewest: int) -> str:
    words = _words(text)[:OPENING]
    return f" {' '.join(words)} " if len(words) >= fewest else ""


def _words(text: str) -> list[str]:
    """The same whether or not the text is inside JSON."""
    return _WORD.findall(_ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", text).lower())


class _Prefix(NamedTuple):
    key: int
    tokens: int

    def then(self, content: Hashable, size: int) -> "_Prefix":
        return _Prefix(hash((self.key, content)), self.tokens + size)


class Meter:
    """The longest start that an earlier request shares is read from the cache, and the rest is written to it."""

    def __init__(self, profile: Profile, unseen: int = 0) -> None:
        """`unseen` are the tokens of a system prompt and tools that the recording left out."""
        self._profile, self._unseen = profile, unseen
        self._cached: set[int] = set()
        self._last_at: datetime | None = None
        self._last: tuple[_Prefix, list[Message], _Prefix] | None = None
        """The previous request's fixed layer, its messages and its whole."""

    def measure(self, request: Request, at: datetime, reply: Message | None) -> Usage:
        profile = self._profile
        if self._last_at and (at - self._last_at).total_seconds() >= caching_of(request, profile).seconds:
            self._cached.clear()
        prefixes, self._last_at = self._prefixes(request), at
        total = self._scaled(prefixes[-1].tokens) + self._unseen
        read = max(
            (self._scaled(each.tokens) + self._unseen for each in prefixes if each.key in self._cached), default=0
        )
        self._cached.update(each.key for each in (prefixes[-1:] if profile.cache_at == "breakpoints" else prefixes))
        output = self._scaled(reply.tokens) if reply else 0
        if not profile.cache_seconds or total < profile.cache_minimum:
            return Usage(total, output)
        read = read if read >= profile.cache_minimum else 0
        return Usage(total, output, read, total - read)

    def _prefixes(self, request: Request) -> list[_Prefix]:
        """In the order that providers cache: tools, system prompt, messages. A deferred tool counts once loaded."""
        sent = (tool.tokens for tool in request.toolset.tools if not tool.definition.get("defer_loading"))
        tools = _Prefix(hash(request.toolset.id), sum(sent))
        fixed = tools.then(request.system, request.system_tokens)
        prefixes, known = [tools, fixed], 0
        if self._last and self._last[0] == fixed and self._last[2].key in self._cached:
            _, before, whole = self._last
            if request.messages[: len(before)] == before:
                prefixes, known = [whole], len(before)
        for message in request.messages[known:]:
            loaded = sum(tool.tokens for tool in tools_loaded_by(message, request))
            content = (message.role, message.text, message.calls, message.opaque, message.thinking)
            prefixes.append(prefixes[-1].then(content, message.tokens + loaded))
        self._last = fixed, request.messages, prefixes[-1]
        return prefixes

    def _scaled(self, size: int) -> int:
        return round(size * self._profile.token_ratio)


class Replay:
    """One conversation, priced as one model."""

    def __init__(self, bench: Bench, transcript: Transcript, model: str, tick: Callable[[], None]) -> None:
        settings = bench.settings
        self._bench, self._transcript, self._model, self._tick = bench, transcript, model, tick
        self._profile, self._price = profile_of(model, settings.profiles), price_of(model, settings.profiles)
        self._uses, self._aims = uses_in(transcript, bench.base), Aims(transcript)
        self._budget = bench.budget or settings.context.budget
        self.unseen = _unseen(transcript, self._profile.token_ratio)
        """The tokens of a system prompt and tools that every call had, and that the recording leaves out."""

    def under(self, setup: str) -> Run:
        settings, summarised = self._bench.settings, set[str]()
        meter, run = Meter(self._profile, self.unseen), Run(self._transcript.name, setup, self._model)
        for step in self._bench.steps(setup, self._transcript, self._model, unseen=self.unseen):
            self._count(step, meter, run)
            reports = [turn.report for turn in step.turns if turn.report.epoch_reason]
            if settings.model and (usage := _summary(reports, summarised)).input:
                _charge_summary(run, usage, price_of(settings.model.name, settings.profiles), self._price)
        return run

    def without_cerne(self, baseline: Baseline) -> Run:
        meter, run = Meter(self._profile, self.unseen), Run(self._transcript.name, baseline.setup, self._model)
        cut = baseline.start(self._profile.token_ratio)
        for step in self._bench.steps("full", self._transcript, self._model):
            whole, history = step.rounds[0], cut(self._transcript.messages[: step.recorded.position])
            if history.summarised:  # by the same model, so it reads what the last call left in the cache
                asked = replace(whole, messages=list(history.summarised))
                self._charge(run, asked, meter.measure(asked, step.at, history.messages[0]))
                run.summaries += 1
            self._count(replace(step, rounds=[replace(whole, messages=list(history.messages))]), meter, run)
        return run

    def _count(self, step: Step, meter: Meter, run: Run) -> None:
        position, written = step.recorded.position, [*step.searches, step.recorded.reply]
        usages = [meter.measure(sent, step.at, reply) for sent, reply in zip(step.rounds, written, strict=True)]
        for sent, usage in zip(step.rounds, usages, strict=True):
            self._charge(run, sent, usage)
        largest, visible = max(usage.input for usage in usages), _visible(step.rounds[-1])
        requests = self._aims.requests_in_view(position, visible)
        run.calls.append(
            ReplayedCall(
                position=position,
                turn=self._transcript.turns[max(position - 1, 0)],
                tokens=largest,
                over_budget=largest > (self._budget or self._profile.window - self._profile.output_reserve),
                hidden_rounds=len(step.searches),
                seconds=step.seconds,
                missing=_missing(step, self._uses.get(position, []), self._transcript),
                requests=len(requests),
                requests_in_view=sum(requests),
                plan_in_view=self._aims.plan_in_view(position, visible),
            )
        )
        self._tick()

    def _charge(self, run: Run, sent: Request, usage: Usage) -> None:
        price = self._price.lasting(caching_of(sent, self._profile).seconds)
        run.charge(usage, price.billed(usage), price.dollars(usage))


def _visible(sent: Request) -> list[Message]:
    """The newest first, where a search is likeliest to end."""
    return [*reversed(sent.messages), *sent.leading, *sent.preamble]


def _missing(step: Step, uses: list[Use], transcript: Transcript) -> tuple[str, ...] | None:
    """What the recorded reply used and could not have seen. None if it used nothing that can be checked."""
    reply, sent = step.recorded.reply, step.rounds[-1]
    if not reply or not (uses or any(call.name in transcript.whole.toolset.by_name for call in reply.calls)):
        return None
    visible = _visible(sent)
    values = [use.value for use in uses if not is_in_view(use.value, visible)]
    return (*missing_tools(reply, sent, transcript), *values)


def _unseen(transcript: Transcript, ratio: float) -> int:
    """The size of a system prompt or of tools that were not recorded, from a report or from the first usage."""
    if transcript.reports and not transcript.is_complete:
        return transcript.reports[-1].before.get("tools", 0)
    first = next(((position, usage) for position, usage in enumerate(transcript.usages) if usage), None)
    if transcript.is_complete or not first:
        return 0
    position, usage = first
    recorded = tokens.count(transcript.whole.system) + sum(tool.tokens for tool in transcript.whole.toolset.tools)
    recorded += sum(each.tokens for each in transcript.messages[:position])
    return max(usage.input - round(ratio * recorded), 0)


def _summary(reports: list[Report], summarised: set[str]) -> Usage:
    """What a model would read and write for the messages that these epochs digested for the first time."""
    digested = {item.text for report in reports for item in report.items if item.fate == "digested"} - summarised
    summarised |= digested
    if not digested:
        return Usage()
    read = sum(min(size, ACTION_TOKENS) for size in tokens.count_each(list(digested)))
    return Usage(tokens.count(INSTRUCTIONS) + CASE_TOKENS + read, CASE_TOKENS)


def _charge_summary(run: Run, usage: Usage, own: Price, main: Price) -> None:
    """In `billed`, a summary counts as the main model's input that costs as much."""
    dollars, token = own.dollars(usage), main.dollars(Usage(1))
    billed = dollars / token if dollars is not None and token else usage.input + usage.output
    run.charge(usage, billed, main.dollars(usage) if dollars is None else dollars)
    run.summaries += 1
