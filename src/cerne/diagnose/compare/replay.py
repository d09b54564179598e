"""One conversation under each set-up: what is sent, what it costs, and whether each reply had what it used."""

from collections.abc import Callable
from dataclasses import replace

from cerne import tokens
from cerne.case.prompt import INSTRUCTIONS
from cerne.case.turns import ACTION_TOKENS
from cerne.diagnose.compare.aims import Aims
from cerne.diagnose.compare.baselines import Baseline
from cerne.diagnose.compare.bench import Bench, Step
from cerne.diagnose.compare.deferral import missing_tools
from cerne.diagnose.compare.meter import Meter
from cerne.diagnose.compare.result import ReplayedCall, Run
from cerne.diagnose.cost import Price, price_of
from cerne.diagnose.transcript import Transcript
from cerne.diagnose.uses import Use, is_in_view, uses_in
from cerne.dialects.request import Request
from cerne.log.messages import Message, Usage
from cerne.log.report import Report
from cerne.plan.profiles import profile_of

CASE_TOKENS = 600  # about what an update reads of the case, and what it writes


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
                self._charge(run, meter.measure(asked, step.at, history.messages[0]))
                run.summaries += 1
            self._count(replace(step, rounds=[replace(whole, messages=list(history.messages))]), meter, run)
        return run

    def _count(self, step: Step, meter: Meter, run: Run) -> None:
        position, written = step.recorded.position, [*step.searches, step.recorded.reply]
        usages = [meter.measure(sent, step.at, reply) for sent, reply in zip(step.rounds, written, strict=True)]
        for usage in usages:
            self._charge(run, usage)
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

    def _charge(self, run: Run, usage: Usage) -> None:
        run.charge(usage, self._price.billed(usage), self._price.dollars(usage))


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
    if transcript.reports:
        return transcript.reports[-1].before.get("tools", 0)
    first = next(((position, usage) for position, usage in enumerate(transcript.usages) if usage), None)
    if transcript.is_complete or not first:
        return 0
    position, usage = first
    return max(usage.input - round(ratio * sum(each.tokens for each in transcript.messages[:position])), 0)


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
