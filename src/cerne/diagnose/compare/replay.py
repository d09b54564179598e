"""One conversation under each set-up: what is sent, what it costs, and whether each reply had what it used."""

from collections.abc import Callable, Iterator

from cerne import tokens
from cerne.call import summary
from cerne.diagnose.compare.bench import SETUPS, Bench, Step
from cerne.diagnose.compare.deferral import missing_tools
from cerne.diagnose.compare.meter import Meter
from cerne.diagnose.compare.result import ReplayedCall, Run
from cerne.diagnose.cost import Price, price_of
from cerne.diagnose.transcript import Transcript
from cerne.diagnose.uses import Use, is_in_view, uses_in
from cerne.log.messages import Usage
from cerne.log.report import Report
from cerne.plan.profiles import profile_of

NOTE_TOKENS = 50  # one note of a model's summary, with its quote


def replay(bench: Bench, transcript: Transcript, model: str, tick: Callable[[], None]) -> Iterator[Run]:
    settings = bench.settings
    profile, price = profile_of(model, settings.profiles), price_of(model, settings.profiles)
    uses, unseen = uses_in(transcript, bench.base), _unseen(transcript, profile.token_ratio)
    limit = bench.budget or settings.context.budget or profile.input_room()
    for setup in SETUPS:
        meter, run, summarised = Meter(profile, unseen), Run(transcript.name, setup, model), set[str]()
        for step in bench.steps(setup, transcript, model):
            position, written = step.recorded.position, [*step.searches, step.recorded.reply]
            usages = [meter.measure(sent, step.at, reply) for sent, reply in zip(step.rounds, written, strict=True)]
            for usage in usages:
                run.charge(usage, price.billed(usage), price.dollars(usage))
            reports = [turn.report for turn in step.turns if turn.report.epoch_reason]
            if settings.model and (usage := _summary(reports, summarised)).input:
                _charge_summary(run, usage, price_of(settings.model.name, settings.profiles), price)
            run.calls.append(
                ReplayedCall(
                    position=position,
                    turn=transcript.turns[max(position - 1, 0)],
                    tokens=max(usage.input for usage in usages),
                    over_budget=max(usage.input for usage in usages) - unseen > limit,
                    hidden_rounds=len(step.searches),
                    seconds=step.seconds,
                    missing=_missing(step, uses.get(position, []), transcript),
                )
            )
            tick()
        yield run


def _missing(step: Step, uses: list[Use], transcript: Transcript) -> tuple[str, ...] | None:
    """What the recorded reply used and could not have seen. None if it used nothing that can be checked."""
    reply, sent = step.recorded.reply, step.rounds[-1]
    if not reply or not (uses or any(call.name in transcript.whole.toolset.by_name for call in reply.calls)):
        return None
    visible = [*reversed(sent.messages), *sent.leading, *sent.preamble]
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
    read = sum(tokens.count_each([summary.INSTRUCTIONS, *(text[: summary.MESSAGE_LENGTH] for text in digested)]))
    return Usage(read, NOTE_TOKENS * min(len(digested), summary.MAX_POINTS))


def _charge_summary(run: Run, usage: Usage, own: Price, main: Price) -> None:
    """In `billed`, a summary counts as the main model's input that costs as much."""
    dollars, token = own.dollars(usage), main.dollars(Usage(1))
    billed = dollars / token if dollars is not None and token else usage.input + usage.output
    run.charge(usage, billed, main.dollars(usage) if dollars is None else dollars)
    run.summaries += 1
